"""What a deleted Placement brought is given back."""

import gc
import tracemalloc

import pytest

from placement.api import names
from placement.api.names import Ref
from placement.hub import offline
from tests.support.objects import placement, profile
from tests.support.world import START

SELECT = {
    "names": lambda number: {"names": [f"n{number}-{at}" for at in range(200)]},
    "cel": lambda number: {"cel": f"cluster.name != 'c{number}'"},
}


@pytest.mark.parametrize("term", SELECT.values(), ids=SELECT)
def test_placements_that_come_and_go_leave_little_behind(term):
    hub = offline.hub_of(profile(f"c{at}") for at in range(50))

    def come_and_go(numbers):
        for number in numbers:
            offline.load(hub, [placement("p", count=1, select=[term(number)])])
            assert list(offline.steps(hub, START))
            hub.take(names.PLACEMENT, Ref("fleet", "p"), None)
            hub.take(names.DECISION, Ref("fleet", "p-0"), None)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before, after = come_and_go(range(70)), come_and_go(range(70, 100))
    finally:
        tracemalloc.stop()
    assert after - before < 30 * 3000
