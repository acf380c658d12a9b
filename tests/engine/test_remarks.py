"""What `Ready` says of a spec that is met, but probably not as it was meant."""

import pytest

from tests.support.demands import named
from tests.support.objects import labelled, placement, profile, without_nones
from tests.support.world import World

FLEET = [profile(name, labels={"ring": "canary", "zone": name}, properties={"cost": 1}) for name in "ab"]
TYPO = labelled(ring="canray")
UNMATCHED = {
    "tiers[0]: no cluster has ring=canray": {"tiers": [TYPO]},
    "groups[0].match: no cluster has ring=canray": {"groups": [{"name": "first", "match": TYPO}]},
    "demand.weights[0].match: no cluster has ring=canray": {
        "demand": {"distribution": "Divide", "weights": [{"weight": 2, "match": TYPO}]}
    },
    "prefer[0]: no cluster has property cots": {"prefer": [{"property": "cots", "order": "Lowest"}]},
    "spread[0]: no cluster has key znoe": {"spread": [{"key": "znoe", "whenUnsatisfiable": "ScheduleAnyway"}]},
    "select[0]: no cluster has name bb": {"select": [named("a", "bb")]},
}


@pytest.mark.parametrize(("remark", "spec"), UNMATCHED.items())
def test_a_word_that_matches_nothing_is_named_until_a_cluster_has_it(remark, spec):
    world = World(*FLEET, placement("p", count=1, **spec))
    assert (world.ready()["status"], world.ready()["message"].partition("; ")[2]) == ("True", remark)
    world.apply(profile("bb", labels={"ring": "canray", "znoe": "x"}, properties={"cots": 1}))
    assert "no cluster has" not in world.ready()["message"]


@pytest.mark.parametrize("costs", [("$3.00", "$0.40"), ("3", "0,40")])
def test_a_value_that_is_no_quantity_is_named(costs):
    fleet = [profile(name, properties={"cost": cost}) for name, cost in zip("ab", costs, strict=True)]
    world = World(*fleet, placement("p", count=1, prefer=[{"property": "cost", "order": "Lowest"}]))
    assert f"property cost is no quantity on fleet/{'b' if costs[0] == '3' else 'a'}" in world.ready()["message"]


@pytest.mark.parametrize("key", ["region", "regoin"])
def test_away_from_a_peer_whose_cluster_lacks_the_key_is_still_not_on_that_cluster(key):
    away = placement("web", count=1, prefer=[{"match": named("a")}], affinity=[{"awayFrom": "db", "key": key}])
    world = World(profile("a"), profile("b", labels={"region": "eu"}), placement("db", select=[named("a")]), away)
    assert world.chosen("web") == ["b"]
    assert f"db is on fleet/a, without a label or property {key}" in world.ready("web")["message"]


@pytest.mark.parametrize(
    ("beside", "away", "valid"),
    [(None, None, False), (None, "zone", False), ("zone", "zone", False), ("ring", None, True)],
)
def test_affinities_that_can_never_both_hold_are_invalid(beside, away, valid):
    affinity = [without_nones(it) for it in ({"with": "db", "key": beside}, {"awayFrom": "db", "key": away})]
    world = World(*FLEET, placement("db", count=1), placement("p", affinity=affinity))
    assert world.ready()["reason"] == ("Satisfied" if valid else "InvalidSpec")
