import gc
import subprocess
import sys
import textwrap

from placement.kube.pauses import collect_regularly
from tests.support.waiting import eventually, running


async def test_a_cache_that_only_replaces_its_objects_does_not_stay_young():
    def young():
        return sum(type(each) is Entry for generation in (0, 1) for each in gc.get_objects(generation))

    class Entry(list):
        pass

    cache = [Entry() for _ in range(10_000)]
    gc.collect(1)
    for at in range(len(cache)):
        cache[at] = Entry()
    assert young() == len(cache)
    async with running(collect_regularly(every=0.01)):
        await eventually(lambda: young() == 0)


def test_a_large_cache_is_left_out_of_later_collections_and_cycles_are_still_collected():
    script = """
        import gc, weakref
        from placement.kube.pauses import keep_collections_short
        keep_collections_short()
        cache = [[at] for at in range(1_500_000)]
        gc.collect()
        assert len(gc.get_objects()) < len(cache) / 2
        class Cycle: pass
        cycle = Cycle()
        cycle.own, alive = cycle, weakref.ref(cycle)
        del cycle
        gc.collect()
        assert alive() is None
    """
    assert subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=False).returncode == 0
