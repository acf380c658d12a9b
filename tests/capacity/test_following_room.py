"""Replicas that follow real capacity: weights, caps, all or nothing, and room that has gone."""

import pytest

from placement.api import names
from tests.support.demands import GPU, change_demand, cluster, job, named, reported, shared, shares, usage, weights
from tests.support.objects import labelled, member, placement, profile, taint
from tests.support.world import World

BY_ROOM, WHOLE = {"weightBy": "FreeRoom"}, {"allOrNothing": True}


def after_losing_nodes(pods=("p",), **spec):
    """Three replicas each, and then room for one on a."""
    world = World(profile("a"), reported("a", 3), *cluster("b", 9), shared(6, gpus=1, **spec))
    world.apply(reported("a", 0, usage=[usage(key, 1, 1) for key in pods]))
    return world


def test_replicas_without_room_or_a_pod_move_on_a_rebalance_and_not_before():
    world = after_losing_nodes()
    assert shares(world) == {"a": 3, "b": 3}
    world.ask(names.REBALANCE_ANNOTATION)
    assert shares(world) == {"a": 1, "b": 5}
    assert shares(after_losing_nodes(rebalance={"afterSeconds": 0})) == {"a": 1, "b": 5}


def test_replicas_without_room_or_a_pod_go_first_on_a_scale_down():
    world = after_losing_nodes()
    change_demand(world, replicas=4)
    assert shares(world) == {"a": 1, "b": 3}


def test_pods_without_the_label_are_not_taken_for_missing():
    assert shares(after_losing_nodes(pods=(), rebalance={"afterSeconds": 0})) == {"a": 3, "b": 3}


@pytest.mark.parametrize("name", "pqrstu")
@pytest.mark.parametrize("gpus", [(1, 1, 9, 9), (1, 1, 4, 1), (9, 9, 9, 1), (2, 2, 2, 2), (1, 2, 3, 1)])
def test_a_hard_spread_leaves_no_replica_unplaced_beside_room_that_it_allows(name, gpus):
    fleet = [
        it
        for at, each in zip("abcd", gpus, strict=True)
        for it in cluster(at, each, labels={"region": "y" if at == "d" else "x"})
    ]
    placed = shares(World(*fleet, shared(6, name, gpus=1, spread=[{"key": "region"}])), name)
    assert (sum(placed.values()), "d" in placed, len(placed) <= 3) == (6, True, True)


def test_a_cluster_without_a_suitable_node_does_not_grow():
    fleet = [profile("a"), reported("a", 9), profile("b"), reported("b", 9, pool={"labels": {"disk": "ssd"}})]
    world = World(*fleet, shared(4, gpus=1))
    world.apply(reported("a", 7, usage=[usage("p", 2, 2)]))
    change_demand(world, nodeSelector={"disk": "ssd"})
    change_demand(world, replicas=8)
    assert shares(world) == {"a": 2, "b": 6}


def test_each_replica_takes_a_pod_where_pods_are_stated():
    cpus = shared(5, demand={"requests": {"cpu": 1}})
    other = placement("first", demand={"requests": {"memory": 1}})
    world = World(profile("a"), member("a", capacity={"cpu": 64, "memory": 9, "pods": "3"}), other, cpus)
    assert (shares(world), "allows 3 pods" in world.verdicts()["a"].detail) == ({"a": 2}, True)
    world.delete(other)
    assert shares(world) == {"a": 3}


def test_free_room_weighs_the_clusters_and_moves_nothing_for_a_small_change():
    fleet = [*cluster("a", 6), *cluster("b", 12), *cluster("c", 18)]
    world = World(*fleet, shared(12, gpus=1, demand=BY_ROOM, rebalance={"afterSeconds": 0}))
    assert shares(world) == {"a": 2, "b": 4, "c": 6}
    world.apply(*cluster("a", 9))
    assert shares(world) == {"a": 2, "b": 4, "c": 6}
    world.apply(*cluster("a", 30))
    assert shares(world) == {"a": 6, "b": 2, "c": 4}


@pytest.mark.parametrize(("west", "replicas", "east"), [(3, 12, 6), (10, 4, 2)])
def test_the_clusters_of_a_term_share_its_weight(west, replicas, east):
    fleet = [
        profile("e", labels={"region": "east"}),
        *(profile(f"w{at}", labels={"region": "west"}) for at in range(west)),
    ]
    by_region = [{"weight": 1, "per": "Term", "match": labelled(region=name)} for name in ("east", "west")]
    placed = shares(World(*fleet, shared(replicas, demand={"weights": by_region})))
    assert (placed.pop("e"), sum(placed.values()), len(set(placed.values()))) == (east, replicas - east, 1)


def test_a_weight_of_zero_gets_no_replica_and_takes_none_that_has_nowhere_to_go():
    world = World(*cluster("a", 9), *cluster("b", 3), shared(6, gpus=1, count=2))
    change_demand(world, **weights(a=0))
    assert shares(world) == {"a": 3, "b": 3}
    world.apply(*cluster("c", 9))
    world.ask(names.REBALANCE_ANNOTATION)
    assert (shares(world), world.verdicts()["a"].cause) == ({"b": 3, "c": 3}, "NoWeight")


@pytest.mark.parametrize("distribution", ["Divide", "Pack"])
def test_a_cap_binds_and_is_named(distribution):
    world = World(profile("a"), profile("b"), shared(10, distribution=distribution, demand={"maxPerCluster": 4}))
    assert (shares(world), world.verdicts()["a"].detail.endswith("maxPerCluster")) == ({"a": 4, "b": 4}, True)
    assert "maxPerCluster is reached on fleet/a, fleet/b" in world.ready()["message"]


def test_a_lower_cap_moves_replicas_through_the_gates():
    world = World(
        *map(profile, "ab"), shared(6, distribution="Pack", tiers=[named("a")], disruption={"delaySeconds": 60})
    )
    change_demand(world, maxPerCluster=4)
    assert shares(world) == {"a": 6, "b": 2}
    world.advance(60)
    assert shares(world) == {"a": 4, "b": 2}


def test_a_preemptor_displaces_no_more_than_its_cap_lets_it_use():
    world = World(*cluster("a", 8), *cluster("b", 8), shared(16, "low", gpus=1))
    world.apply(shared(4, gpus=1, demand={"maxPerCluster": 2}, priority=1, preemption="LowerPriority"))
    assert (shares(world), shares(world, "low")) == ({"a": 2, "b": 2}, {"a": 6, "b": 6})


def test_all_or_nothing_promises_nothing_until_all_fit():
    world = World(*cluster("a", 2), *cluster("b", 3), shared(8, gpus=1, demand=WHOLE), job("small", gpus=3))
    assert (world.chosen(), world.chosen("small")) == ([], ["b"])
    world.delete(job("small"))
    assert "short of 3 replicas" in world.ready()["message"]
    world.apply(*cluster("c", 3))
    assert shares(world) == {"a": 2, "b": 3, "c": 3}


def test_all_or_nothing_keeps_and_moves_what_runs_while_a_scale_up_does_not_fit():
    world = World(*cluster("a", 4), shared(4, gpus=1, demand=WHOLE))
    world.apply(*cluster("b", 3))
    change_demand(world, replicas=20)
    world.apply(member("a", capacity={GPU: 4}, taints=[taint()]))
    assert (shares(world), world.held()["reason"]) == ({"a": 4}, "LastClusters")
    world.apply(*cluster("b", 6))
    assert shares(world) == {"b": 4}


def test_all_or_nothing_with_duplicate_waits_for_every_cluster_and_grows_on_all_or_none():
    world = World(*cluster("a", 4), job(replicas=2, count=2, demand=WHOLE))
    assert world.chosen() == []
    world.apply(*cluster("b", 2))
    change_demand(world, replicas=3)
    assert shares(world) == {"a": 2, "b": 2}


def test_an_all_or_nothing_preemptor_displaces_only_what_it_lacks():
    world = World(*cluster("a", 8), *cluster("b", 2), shared(5, "low", gpus=1, select=[named("a")]))
    world.apply(shared(8, gpus=1, demand=WHOLE, priority=1, preemption="LowerPriority"))
    assert (shares(world), shares(world, "low")) == ({"a": 6, "b": 2}, {"a": 2})


def test_a_range_scores_a_missing_value_as_zero_and_stretches_nothing():
    fleet = [
        profile("a"),
        profile("b", properties={"score": -5}),
        profile("c", properties={"score": 1}, labels={"x": "y"}),
    ]
    ranged = {"property": "score", "order": "Lowest", "range": {"min": -100, "max": 100}}
    world = World(*fleet, placement("p", count=2, prefer=[ranged]))
    assert {name: it.parts for name, it in world.verdicts().items()} == {"a": (50,), "b": (52.5,), "c": (49.5,)}


def test_a_cap_is_named_where_it_keeps_all_or_nothing_from_placing():
    world = World(*cluster("a", 8), *cluster("b", 8), shared(10, gpus=1, demand=WHOLE | {"maxPerCluster": 4}))
    assert "maxPerCluster is reached on fleet/a, fleet/b" in world.ready()["message"]
    assert (world.chosen(), "maxPerCluster" in world.verdicts()["a"].detail) == ([], True)


def test_a_cap_is_named_where_it_keeps_replicas_from_failing_over():
    world = World(*cluster("a", 8), *cluster("b", 8), shared(8, gpus=1, demand={"maxPerCluster": 4}))
    world.apply(profile("a", healthy=False))
    world.advance(300)
    assert world.ready()["message"].endswith("no replacement; maxPerCluster is reached on fleet/b")


def test_a_rebalance_is_advised_only_where_another_cluster_would_take_more():
    world = World(*cluster("a", 8), shared(10, gpus=1, count=1, demand={"maxPerCluster": 8}))
    world.apply(*cluster("b", 16))
    assert "rebalance" not in world.ready()["message"]
    change_demand(world, maxPerCluster=10)
    assert "rebalance" in world.ready()["message"]
