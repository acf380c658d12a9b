"""A drain that lasts, goes where it is told, and can be undone."""

import random

import pytest

from placement.api import names
from placement.api.maintenance import Maintenance
from placement.api.names import Ref
from placement.api.times import format_time
from placement.cli.tainting import cordoned, uncordoned
from tests.support.demands import cluster, job, named, shared, shares
from tests.support.objects import labelled, member, placement, profile, taint
from tests.support.world import World


def stored(world, name):
    return world.objects.get((names.MEMBER, Ref("fleet", name))) or member(name)


def drain(world, name, to=None, reason=""):
    asked = Maintenance(at=format_time(world.now), by="kim", reason=reason, to=f"fleet/{to}" if to else "")
    world.apply(cordoned(stored(world, name), names.DRAIN_TAINT, asked))
    world.advance(300)


def uncordon(world, name, *, restore=True):
    world.apply(uncordoned(stored(world, name), restore=restore))
    world.advance(300)


def on_a(clusters="abcd", **spec):
    """Has no reason to be on a, other than that it was there first."""
    world = World(profile("a"), placement("p", count=1, **spec))
    world.apply(*map(profile, clusters[1:]))
    return world


def test_a_drain_outlasts_the_taints_of_its_member():
    world = World(profile("a"), profile("b"), placement("p"))
    drain(world, "a", reason="new kernel")
    world.apply(stored(world, "a") | {"spec": {"taints": []}})
    world.restart()
    assert world.chosen() == ["b"]
    assert world.verdicts()["a"].detail.endswith("(by kim at 2026-01-01T00:00:00Z: new kernel)")
    uncordon(world, "a")
    assert world.chosen() == ["a", "b"]


@pytest.mark.parametrize("green", "bcd")
def test_a_drain_sends_services_to_the_cluster_that_it_names(green):
    world = on_a(tiers=[named("a", "b")])
    drain(world, "a", to=green)
    assert world.chosen() == [green]


def test_a_named_cluster_that_is_not_eligible_is_passed_over():
    world = on_a(select=[named("a", "b")])
    world.apply(*cluster("a", 2), *cluster("b", 2), *cluster("c", 1))
    world.apply(job("big", 2, tiers=[named("a")]))
    drain(world, "a", to="c")
    assert (world.chosen(), world.chosen("big")) == (["b"], ["b"])


def test_a_named_cluster_breaks_no_hard_spread():
    fleet = [profile(name, labels={"zone": zone}) for name, zone in zip("abcd", "xyxy", strict=True)]
    world = World(*fleet, placement("p", count=2, tiers=[named("a", "b")], spread=[{"key": "zone"}]))
    drain(world, "a", to="d")
    assert world.chosen() == ["b", "c"]


def test_divided_replicas_go_to_the_named_cluster_as_far_as_it_has_room_and_come_back():
    world = World(*cluster("a", 9), *cluster("b", 9), *cluster("c", 9), shared(12, gpus=1))
    world.apply(*cluster("d", 3))
    drain(world, "a", to="d")
    assert (shares(world)["d"], sum(shares(world).values())) == (3, 12)
    uncordon(world, "a")
    assert (shares(world), "detours" in world.status()) == ({"a": 4, "b": 4, "c": 4}, False)


def test_a_restore_passes_the_gates_and_survives_a_restart():
    world = on_a()
    world.report(a="Healthy")
    drain(world, "a", to="c")
    world.report(c="Healthy")
    uncordon(world, "a")
    world.restart()
    assert (world.chosen(), world.held()["reason"]) == (["a", "c"], "Replacement")
    world.report(a="Healthy", c="Healthy")
    assert (world.chosen(), "detours" in world.status()) == (["a"], False)


def test_a_restore_waits_until_the_cluster_is_eligible():
    world = on_a()
    drain(world, "a", to="c")
    world.apply(profile("a", healthy=False))
    uncordon(world, "a")
    assert world.chosen() == ["c"]
    world.apply(profile("a"))
    assert world.chosen() == ["a"]


def test_a_plain_uncordon_moves_nothing_and_a_later_restore_undoes_only_its_own_drain():
    world = on_a()
    drain(world, "a", to="c")
    uncordon(world, "a", restore=False)
    drain(world, "a")
    uncordon(world, "a")
    assert (world.chosen(), "detours" in world.status()) == (["c"], False)


def test_a_drain_that_is_only_a_taint_can_be_restored():
    world = on_a()
    world.apply(member("a", taints=[taint()]))
    uncordon(world, "a")
    assert world.chosen() == ["a"]


SPECS = [
    placement("one", count=1),
    placement("three", count=3, spread=[{"key": "zone"}]),
    placement("slow", count=2, disruption={"delaySeconds": 60}),
    placement("half", count="50%"),
    placement("tiered", tiers=[named("a"), labelled(zone="y")]),
    shared(17, "divided"),
    shared(7, "pair", count=2, disruption={"delaySeconds": 60}),
    shared(5, "packed", "Pack"),
]


@pytest.mark.parametrize("seed", range(20))
def test_a_rolling_upgrade_ends_where_it_began(seed):
    rng, clusters = random.Random(seed), list("abcdefghi")
    fleet = [profile(name, labels={"zone": "xyz"[at % 3]}) for at, name in enumerate(clusters)]
    world = World(*fleet[:5], *SPECS)
    world.apply(*fleet[5:])

    def decisions():
        return {it["metadata"]["name"]: world.status(it["metadata"]["name"])["decisions"] for it in SPECS}

    before = decisions()
    rng.shuffle(clusters)
    while batch := [clusters.pop() for _ in range(min(len(clusters), rng.choice([1, 2])))]:
        for name in batch:
            drain(world, name)
        for name in rng.sample(batch, len(batch)):
            uncordon(world, name)
        assert decisions() == before
    world.forget()
    world.restart()
    assert world.writes == []
