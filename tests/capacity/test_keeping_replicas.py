"""Replicas stay placed while there is room, go where the weights say, and come to rest."""

import pytest

from placement.api.names import Ref
from placement.hub import offline
from tests.support.demands import GPU, change_demand, cluster, job, named, reported, shared, shares, usage, weights
from tests.support.objects import member, placement, profile, taint
from tests.support.world import START, World

FIRST = [{"match": named("a")}]


def test_a_cluster_that_has_taken_over_stays_when_the_failed_one_is_deleted():
    world = World(*cluster("a", 8), *cluster("b", 5), shared(8, gpus=1, count=1))
    world.apply(profile("a", healthy=False))
    world.advance(300)
    seen = []
    world.on_step = lambda step: seen.append(shares(world).get("b"))
    world.delete(profile("a"))
    world.advance(3600)
    assert (set(seen), shares(world)) == ({5}, {"b": 5})


@pytest.mark.parametrize("demand", [{"replicas": 4, "distribution": "Divide"}, None])
def test_a_deleted_cluster_takes_no_slot_from_one_that_exists(demand):
    world = World(profile("a"), profile("d"), placement("p", count=2, demand=demand))
    world.delete(profile("d"))
    world.edit(count=1, prefer=FIRST)
    assert "a" in world.chosen()
    world.advance(3)
    assert world.chosen() == ["a"]


def test_a_cluster_that_recovers_from_a_partial_failover_gets_its_replicas_back():
    world = World(*cluster("a", 3), *cluster("b", 8), shared(7, gpus=1, count=1, prefer=FIRST))
    world.apply(profile("b", healthy=False))
    world.advance(300)
    assert shares(world) == {"a": 3, "b": 4}
    world.apply(profile("b"))
    assert shares(world) == {"b": 7}


def test_a_lower_count_waits_until_fewer_clusters_have_room():
    world = World(*cluster("a", 4), *cluster("b", 4), shared(8, gpus=1, count=2))
    world.edit(count=1)
    assert (shares(world), world.ready()["reason"]) == ({"a": 4, "b": 4}, "NotEnoughCapacity")
    world.apply(*cluster("b", 8))
    assert shares(world) == {"b": 8}


def test_min_count_takes_only_as_many_clusters_as_it_needs():
    world = World(*map(profile, "abcdef"), shared(6, demand=weights(a=50), minCount=2))
    assert (shares(world)["a"], len(shares(world))) == (5, 2)


@pytest.mark.parametrize(("zones", "expected"), [("xyxyxy", [3, 3]), ("xxxyyy", [1, 2, 3])])
def test_a_hard_spread_takes_only_as_many_clusters_as_it_needs(zones, expected):
    fleet = [profile(name, labels={"zone": zone}) for name, zone in zip("abcdef", zones, strict=True)]
    world = World(*fleet, shared(6, demand=weights(a=50, b=50), spread=[{"key": "zone"}]))
    assert (sorted(shares(world).values()), {"a", "b"} <= shares(world).keys()) == (expected, True)


@pytest.mark.parametrize("trouble", [member("a", taints=[taint(effect="NoSchedule")]), profile("a", healthy=False)])
def test_a_closed_cluster_gains_no_duplicated_replicas(trouble):
    world = World(profile("a"), profile("b"), shared(4, distribution="Duplicate"))
    world.apply(trouble)
    change_demand(world, replicas=10)
    assert shares(world) == {"a": 4, "b": 10}


def test_nothing_grows_where_no_node_suits_the_edited_demand():
    members = reported("a", 8), reported("b", 8, pool={"labels": {"model": "h100"}})
    world = World(profile("a"), profile("b"), *members, shared(4, gpus=1, disruption={"maxRemovals": 0}))
    change_demand(world, nodeSelector={"model": "h100"}, replicas=8)
    assert shares(world) == {"a": 2, "b": 6}


@pytest.mark.parametrize(("better", "moves"), [("2.41", False), ("0.90", True)])
def test_the_margin_is_about_the_size_of_the_gain(better, moves):
    cheap = {"count": 1, "prefer": [{"property": "cost", "order": "Lowest"}], "rebalance": {"margin": 50}}
    world = World(
        profile("a", properties={"cost": "0.40"}), profile("b", properties={"cost": better}), placement("p", **cheap)
    )
    world.apply(profile("a", properties={"cost": "2.42"}))
    world.advance(3600)
    assert world.chosen() == ["b" if moves else "a"]


@pytest.mark.parametrize(("room", "moves"), [(1001, False), (3000, True)])
def test_so_is_the_margin_for_free_room(room, moves):
    world = World(*cluster("a", 1000), job(prefer=[{"strategy": "MostFree"}], rebalance={"margin": 50}))
    world.apply(*cluster("b", room))
    world.advance(3600)
    assert world.chosen() == ["b" if moves else "a"]


def restless(strategy, **spec):
    return {"prefer": [{"strategy": strategy}], "rebalance": {}, **spec}


CHASES = {
    "a leader and its follower": lambda spec: [
        job("p", **restless("FewestPlacements", **spec)),
        job("q", affinity=[{"with": "p"}], **spec),
    ],
    "one flees and one follows": lambda spec: [
        job("p", 4, **restless("MostFree", **spec)),
        job("q", 4, **restless("LeastFree", **spec)),
    ],
    "the other way round": lambda spec: [
        job("q", 4, **restless("MostFree", **spec)),
        job("p", 4, **restless("LeastFree", **spec)),
    ],
}


@pytest.mark.parametrize("placements", CHASES.values(), ids=CHASES)
@pytest.mark.parametrize("delay", [0, 900])
def test_placements_that_score_by_load_come_to_rest(placements, delay):
    world = World(*cluster("a", 16), *cluster("b", 16), *placements({"disruption": {"delaySeconds": delay}}))
    world.advance(6000)
    assert (world.deadlines, len(world.chosen("p")), len(world.chosen("q"))) == ({}, 1, 1)


@pytest.mark.parametrize("distribution", ["Duplicate", "Divide", "Pack"])
@pytest.mark.parametrize(
    "victim",
    [
        job("victim", count=None),
        shared(3, "victim", gpus=1),
        shared(2, "victim", gpus=1),
        job("victim"),
        job("victim", 2),
    ],
)
def test_a_preemptor_that_needs_several_clusters_gets_them(victim, distribution):
    world = World(*cluster("a", 2), *cluster("b", 1), victim)
    world.forget()
    replicas = {"Duplicate": 1, "Divide": 2, "Pack": 3}[distribution]
    world.apply(shared(replicas, distribution=distribution, gpus=1, minCount=2, priority=9, preemption="LowerPriority"))
    assert (world.chosen(), world.ready()["status"], len(world.writes) < 20) == (["a", "b"], "True", True)


FROZEN = {
    "a typo in CEL": lambda obj: obj | {"spec": obj["spec"] | {"select": [{"cel": "cluster.nmae"}]}},
    "a typo in inventories": lambda obj: obj | {"spec": obj["spec"] | {"inventories": ["felet"]}},
    "a finalizer": lambda obj: obj | {"metadata": obj["metadata"] | {"deletionTimestamp": "2026-01-01T00:00:00Z"}},
}


@pytest.mark.parametrize("freeze", FROZEN.values(), ids=FROZEN)
@pytest.mark.parametrize("when", ["before", "while it waits to leave"])
def test_a_placement_that_cannot_leave_is_no_victim(freeze, when):
    world = World(*cluster("a", 8), job("tenant", 4, disruption={"delaySeconds": 60}), job("other", 4, priority=5))
    steps = [freeze(world.placement("tenant")), job(gpus=4, priority=100, preemption="LowerPriority")]
    for obj in steps if when == "before" else reversed(steps):
        world.apply(obj)
    assert [world.chosen(name) for name in ("tenant", "other", "p")] == [["a"], [], ["a"]]


@pytest.mark.parametrize("apps", [{"app-1": 2, "app-2": 1}, {"app-1": 0, "app-2": 0}, {"app-1": 1, "app-2": 2}])
def test_a_plan_decides_followers_that_are_before_their_peers_in_line(apps):
    objects = [*cluster("a", 8), job("db-1"), job("db-2")]
    objects += [job(name, priority=it, affinity=[{"with": f"db-{name[-1]}"}]) for name, it in apps.items()]
    steps = offline.settle(offline.hub_of(objects), START)
    assert [step.result.decision.clusters for step in steps.values()] == [{Ref("fleet", "a")}] * 4


def test_a_victim_does_not_come_back_for_other_room_before_the_preemptor_has_its_own():
    elastic = reported("a", 3, 1, pool={"headroom": [{"count": 2, "free": {GPU: 4}}]})
    world = World(
        profile("a"), elastic, shared(8, "victim", gpus=2, demand={"provision": True}, disruption={"delaySeconds": 120})
    )
    world.apply(shared(4, distribution="Pack", gpus=1, priority=1, preemption="LowerPriority"))
    world.advance(3600)
    assert (shares(world), world.deadlines) == ({"a": 4}, {})


def test_nor_does_it_grow_into_headroom_while_the_preemptor_waits_for_pods_to_end():
    elastic = reported("a", 4, 0, pool={"headroom": [{"count": 2, "free": {GPU: 4}}]}, usage=[usage("gone", 1, 1)])
    world = World(profile("a"), elastic, shared(3, "victim", gpus=1, demand={"provision": True}))
    world.apply(job(replicas=3, priority=2, preemption="LowerPriority"))
    assert (shares(world, "victim"), world.ready()["reason"]) == ({"a": 2}, "Preempting")
