import random

import pytest

from placement.engine.allocate import spread
from tests.support.objects import placement, profile
from tests.support.world import World


@pytest.mark.parametrize("seed", range(5))
def test_the_shortcut_for_large_pools_changes_no_choice(seed, monkeypatch):
    dice = random.Random(seed)
    fleet = [
        profile(f"c{it}", labels={"zone": dice.choice("abc"), "rack": dice.choice("xxy")}, properties={"cost": it % 7})
        for it in range(200)
    ]
    spreads = [{"key": "zone"}, {"key": "rack", "whenUnsatisfiable": dice.choice(["DoNotSchedule", "ScheduleAnyway"])}]
    wanted = placement("p", count=dice.randint(1, 12), spread=spreads, prefer=[{"property": "cost", "order": "Lowest"}])
    sorted_whole = World(*fleet, wanted).chosen()
    monkeypatch.setattr(spread, "_SORTED_WHOLE", 8)
    assert World(*fleet, wanted).chosen() == sorted_whole
