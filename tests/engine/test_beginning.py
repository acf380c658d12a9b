"""A Placement with no past starts from where its workload runs."""

import random

import pytest

from placement.api import names
from tests.support.demands import GPU, cluster, job, named, reported, shared, shares, usage
from tests.support.objects import LONG_AGO, grant, labelled, member, placement, profile, report, taint
from tests.support.world import World

UP = "Healthy"
FLEET = [f"c{number}" for number in range(12)]


def running_on(*clusters, name="p", **fields):
    return report(name, since=LONG_AGO, **fields, **dict.fromkeys(clusters, UP))


@pytest.mark.parametrize("seed", range(12))
def test_a_hub_that_comes_back_in_any_order_loses_no_cluster_that_runs(seed):
    rng, prod = random.Random(seed), {"select": [labelled(env="prod")]}
    running = {"all": set(FLEET), "three": set(rng.sample(FLEET, 3)), "divided": set(rng.sample(FLEET, 2))}
    objects = [placement("all", **prod), placement("three", count=3, **prod), shared(6, "divided", count=2)]
    objects += [profile(name, healthy=None) for name in FLEET] + [member(it, labels={"env": "prod"}) for it in FLEET]
    rng.shuffle(objects)

    def check(step):
        if step.layout:
            assert {ref.name for ref in step.layout.decision.clusters} == running[step.record.ref.name]

    world = World(*(running_on(*clusters, name=name) for name, clusters in running.items()), on_step=check)
    for obj in objects:
        world.apply(obj)
        world.advance(rng.choice([0, 1, 10, 30]))
        if rng.random() < 0.1:
            world.restart()
    world.advance(7200)
    assert [world.ready(name)["reason"] for name in running] == ["Satisfied"] * 3
    assert set(shares(world, "divided").values()) == {3}


def test_slices_that_come_back_before_their_profiles_keep_their_clusters():
    before = World(*map(profile, "abc"), placement("p", count=2))
    slices = [obj for (kind, _), obj in before.objects.items() if kind == names.DECISION]
    world = World(*slices, placement("p", count=2))
    for name in sorted("abc", key=lambda it: it in before.chosen()):
        world.apply(profile(name))
        world.advance(400)
        assert world.chosen() == before.chosen()


def test_a_first_decision_waits_until_a_new_inventory_has_been_filled():
    world = World(profile("other", "elsewhere"))
    world.apply(profile("a"), placement("p", count=1, tiers=[named("e")]))
    for name in "bcde":
        world.advance(2)
        world.apply(profile(name))
    assert world.writes == []
    world.advance(4)
    assert (world.chosen(), len(world.writes)) == (["e"], 2)


def test_a_cluster_that_joins_an_old_inventory_delays_nobody():
    world = World(profile("a"))
    world.apply(profile("b"), placement("p"))
    assert world.chosen() == ["a", "b"]


def test_first_decisions_that_have_waited_go_by_priority():
    world = World(profile("other", "elsewhere"))
    world.apply(*cluster("a", 1), job("low"), job("urgent", priority=1))
    world.advance(4)
    assert (world.chosen("low"), world.chosen("urgent")) == ([], ["a"])


def test_a_restore_in_the_middle_of_a_move_goes_on_waiting_for_the_replacement():
    fleet = [profile("a"), profile("b"), profile("c"), member("a", taints=[taint()])]
    world = World(*fleet, report(a=UP, b="Progressing", since=LONG_AGO), placement("p", count=1))
    assert (world.chosen(), world.status()["adopted"]) == (["a", "b"], ["fleet/a", "fleet/b"])
    world.report(a=UP, b=UP)
    assert world.chosen() == ["b"]


def test_a_reported_cluster_that_never_comes_gives_way_through_the_gates():
    world = World(*map(profile, "ab"), running_on(*FLEET), placement("p", count=1))
    assert world.held()["status"] == "True"
    world.advance(600)
    assert {"a", "b"}.intersection(world.chosen())


def test_a_report_adds_no_cluster_to_a_placement_that_has_a_past():
    world = World(*map(profile, "ab"), placement("p", select=[named("a")], disruption={"maxRemovals": 0}))
    world.apply(running_on("b"))
    world.restart()
    assert world.chosen() == ["a"]


def test_a_placement_that_has_never_had_a_cluster_starts_from_a_late_report():
    world = World(profile("other", "elsewhere"), placement("p", count=1))
    world.apply(running_on("a"))
    assert world.chosen() == ["a"]


def test_a_report_gets_a_tenant_no_cluster_beyond_its_grant():
    fleet = [profile("a"), profile("b"), profile("x", "other"), grant("g", namespaces=["shop"], select=[named("a")])]
    reports = [running_on("b", "unborn", namespace="shop", inventory="fleet")]
    reports.append(report(namespace="shop", name="q", inventory="other", x=UP, y=UP))
    world = World(*fleet, *reports, placement("p", "shop", disruption={"maxRemovals": 0}))
    world.advance(60)
    assert world.chosen("shop/p") == ["a"]


def test_a_report_gets_no_room_that_is_promised_to_another():
    world = World(*cluster("a", 8), *cluster("b", 2), job("first", replicas=2), job("second", 6, select=[named("a")]))
    free = {"a": 2, "b": 2} | {world.chosen("first")[0]: 0}
    world.apply(report(a=(UP, 1000), b=(UP, 1000)), shared(100, gpus=1))
    assert shares(world) == {name: gpus for name, gpus in free.items() if gpus}


def test_the_pods_that_run_are_the_room_that_a_restored_placement_needs():
    full = reported("a", 0, usage=[usage("p", 4, 4)])
    world = World(profile("a"), full, *cluster("b", 8), report(a=(UP, 4)), shared(4, gpus=1))
    assert (shares(world), world.ready()["reason"]) == ({"a": 4}, "Satisfied")
    assert GPU in world.status()["demand"]


def test_a_decision_of_which_only_some_slices_are_back_is_completed_from_the_report():
    fleet, spec = [profile(name) for name in FLEET], placement("p", count=4, groupSize=2)
    before = World(*fleet, spec, running_on(*FLEET[:4]))
    first = before.objects[names.DECISION, names.Ref("fleet", "p-0")]
    assert World(*fleet, spec, first, running_on(*FLEET[:4])).chosen() == FLEET[:4]
