"""A change wakes the Placements that it can affect. That it misses none is for the random histories to show."""

import pytest

from placement.hub import offline
from tests.support.objects import grant, labelled, member, placement, profile, taint
from tests.support.world import World

CHEAP = [{"property": "cost", "order": "Lowest"}]


def cluster(name, cost=1, healthy=True, **labels):
    return profile(name, labels={"env": "prod"} | labels, properties={"cost": cost}, healthy=healthy)


def annotated(obj):
    return obj | {"metadata": obj["metadata"] | {"annotations": {"note": "x"}}}


PLACEMENTS = [
    placement("all", select=[labelled(env="prod")]),
    placement("one", count=1, prefer=CHEAP),
    placement("restless", count=1, prefer=CHEAP, select=[labelled(env="prod")], rebalance={}),
    placement("short", count=9, select=[{"names": ["a"]}]),
    placement("stranger", "elsewhere"),
]
CHANGES = {
    "an annotation wakes none": (annotated(cluster("a")), ""),
    "a label that nobody reads wakes none": (cluster("a", colour="red"), ""),
    "a property that nobody reads wakes none": (member("a", properties={"load": "3"}), ""),
    "a property that is ranked on wakes only who rebalances": (cluster("a", cost=0), "restless"),
    "a label wakes its readers": (cluster("b", cost=2, env="dev"), "all restless"),
    "a selected cluster's health wakes its holders": (cluster("a", healthy=False), "all one restless short"),
    "a taint elsewhere spares the satisfied": (member("b", taints=[taint()]), "all restless short"),
    "a join that does not match wakes the unsatisfied, and one to count it": (cluster("new", env="dev"), "all short"),
    "another inventory wakes none": (profile("new", "far"), ""),
    "a grant wakes whom it admits": (grant("g", namespaces=["elsewhere"]), "stranger"),
    "a Placement's own annotation wakes none": (annotated(PLACEMENTS[0]), ""),
}


@pytest.mark.parametrize(("change", "expected"), CHANGES.values(), ids=CHANGES)
def test_waking(change, expected):
    world = World(cluster("a"), cluster("b", cost=2), member("a"), member("b"), *PLACEMENTS)
    world.forget()
    world.apply(change)
    assert sorted({step.record.ref.name for step in world.steps}) == expected.split()


@pytest.mark.parametrize("fields", [{}, {"affinity": [{"awayFrom": "other"}]}], ids=["alone", "with a peer"])
@pytest.mark.parametrize(("name", "woken"), [("a", 1), ("b", 0)], ids=["granted", "not granted"])
def test_only_a_granted_cluster_wakes_an_unsatisfied_tenant(name, woken, fields):
    short = placement("short", "shop", count=9, select=[labelled(env="dev")], **fields)
    world = World(cluster("a"), cluster("b"), grant("g", namespaces=["shop"], select=[{"names": ["a"]}]), short)
    world.forget()
    world.apply(cluster(name, healthy=False))
    assert len(world.steps) == woken


def test_a_grant_that_wakes_thousands_does_so_in_pieces():
    hub = offline.hub_of(placement(f"p{at}", "shop") for at in range(2500))
    hub.take_woken()
    offline.load(hub, [grant("g", namespaces=["shop"])])
    pieces = [len(hub.take_woken_so_far()) for _ in hub.work_off_changes()]
    assert (max(pieces), sum(pieces)) == (1000, 2500)
