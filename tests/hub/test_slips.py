"""A slip of the hand, or of a cluster manager, removes no workload and does not pass in silence."""

import pytest

from placement.api.names import Ref
from placement.engine.fleet import cel
from placement.hub import offline
from placement.hub.tally import Totals
from tests.support.objects import grant, placement, profile
from tests.support.world import World

NAMES = list("abcdef")


def fleet(**fields):
    return [profile(name, labels={"env": "prod", "region": name}, **fields) for name in NAMES]


def test_a_grant_that_is_deleted_and_made_again_costs_nothing():
    granted = grant("g", namespaces=["shop"])
    world = World(*fleet(), granted, placement("p", "shop", count=2))
    before = world.chosen("shop/p")
    world.delete(granted)
    world.advance(2)
    world.apply(granted)
    assert (world.chosen("shop/p"), [write for write in world.writes if write[1] == "update"]) == (before, [])
    world.delete(granted)
    world.advance(3)
    assert world.held("shop/p")["reason"] == "LastClusters"


@pytest.mark.parametrize(
    "term",
    [
        {"kubernetesVersion": ">=1.32"},
        {"properties": [{"name": "gpus", "operator": "Exists"}]},
        {"cel": '"gpus" in cluster.properties'},
    ],
)
def test_unreachable_clusters_are_not_judged_on_what_they_no_longer_report(term):
    world = World(*fleet(version="v1.33.0", properties={"gpus": 8}), placement("p", select=[term]))
    world.apply(*fleet(healthy="Unknown"))
    world.advance(3600)
    assert (world.chosen(), world.ready()["reason"]) == (NAMES, "Outage")


def test_a_version_that_is_not_collected_yet_evicts_nobody():
    world = World(*fleet(version="v1.33.0"), placement("p", select=[{"kubernetesVersion": ">=1.32"}]))
    world.apply(*fleet())
    assert world.chosen() == NAMES


@pytest.mark.parametrize("count", [None, 3])
@pytest.mark.parametrize(
    ("typo", "reason"),
    [
        ({"spread": [{"key": "regoin"}]}, "SpreadUnmet"),
        ({"inventories": ["flet"]}, "InvalidSpec"),
        ({"select": [{"cel": 'cluster.labels["evn"] == "prod"'}]}, "CelError"),
    ],
)
def test_a_typo_keeps_the_decision_and_is_reported(count, typo, reason):
    world = World(*fleet(), placement("p", count=count))
    before = world.chosen()
    world.edit(**typo)
    assert (world.chosen(), world.ready()["reason"], world.events[-1].reason) == (before, reason, reason)


def test_an_affinity_to_nobody_is_remarked_on():
    world = World(*fleet(), placement("p", affinity=[{"awayFrom": "nosuch"}]))
    assert world.ready()["message"] == "6 clusters; affinity names nosuch, and there is no such valid Placement"


@pytest.mark.parametrize(
    "source",
    [
        'cluster.name.matches("^(a?){900}$")',
        r'cluster.name.matches("(a?)\x7b900}")',
        r'cluster.name.matches(r"\pL+")',
        'cluster.name.matches("a" + cluster.name)',
        'matches(cluster.name, "a")',
        '[1, 2].exists(i, cluster.name.matches("(.?){99}"))',
    ],
)
def test_a_costly_pattern_is_refused(source):
    with pytest.raises(cel.InvalidExpressionError, match="pattern"):
        cel.compiled(source)


def test_ordinary_patterns_are_taken():
    source = r'cluster.name.matches("^[a-f]{1,8}(-[0-9]{4}){0,2}$") && cluster.labels.exists(k, k.matches(r"^en\w"))'
    assert World(*fleet(), placement("p", select=[{"cel": source}])).chosen() == NAMES


def test_a_large_rewrite_ends_even_if_every_second_write_fails():
    clusters = [profile(f"c{number:03}") for number in range(600)]
    world = World(*clusters[::2], placement("p"))
    hub, ref, sent = world.hub, Ref("fleet", "p"), 0
    offline.load(hub, clusters)
    while writes := hub.step(ref, world.now).writes:
        hub.wrote_slice(Ref("fleet", writes[0].name), writes[0].body)
        sent += 1
        assert sent <= 8, "a slice was written twice"
    assert len(world.chosen()) == 600


def test_the_totals_show_an_outage_while_it_lasts():
    world = World(*fleet(), placement("p"), placement("short", count=7, select=[{"names": ["z"]}]))
    assert world.hub.tally.totals == (calm := Totals(placements=2, unsatisfied_placements=1, slices=2))
    world.apply(*fleet(healthy="Unknown"))
    world.advance(3600)
    assert world.hub.tally.totals == calm._replace(unsatisfied_placements=2, guarded_placements=1, held_removals=6)
    world.apply(*fleet())
    world.advance(3600)
    assert world.hub.tally.totals == calm
