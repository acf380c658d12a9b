import gc

from placement.kube.pauses import collect_young_objects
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
    async with running(collect_young_objects(every=0.01)):
        await eventually(lambda: young() == 0)
