import pytest

from placement.api import names
from placement.api.names import MEMBER_ID_LABEL, RELEASE_ANNOTATION, Ref
from placement.api.times import format_time
from placement.hub import offline
from tests.support.demands import GPU, change_demand, cluster, job, named, reported, shares, usage
from tests.support.objects import grant, member, placement, profile, taint
from tests.support.world import START, World


def placed(world):
    found = (ref for kind, ref in world.objects if kind == names.PLACEMENT)
    return sorted(ref.name for ref in found if world.chosen(str(ref)))


@pytest.mark.parametrize(
    ("capacity", "requests", "fitting"),
    [
        ({"cpu": 1}, {"cpu": "100m"}, 10),
        ({"cpu": "0.3"}, {"cpu": "0.1"}, 3),
        ({"memory": "1Gi"}, {"memory": "128Mi"}, 8),
        ({"memory": "1G"}, {"memory": "128Mi"}, 7),
        ({"storage": "3Pi"}, {"storage": "1Pi"}, 3),
        ({"cpu": 8, "example.com/fpga": 2}, {"cpu": 1, "example.com/fpga": 1}, 2),
        pytest.param({"cpu": 8}, {"cpu": 1, GPU: 1}, 0, id="an unlisted resource does not fit"),
        pytest.param({}, {"cpu": 1}, 0, id="unknown capacity does not fit"),
    ],
)
def test_exactly_as_many_fit_as_there_is_room_for(capacity, requests, fitting):
    jobs = [placement(f"p{number:02}", demand={"requests": requests}) for number in range(12)]
    assert len(placed(World(profile("a"), member("a", capacity=capacity), *jobs))) == fitting


def test_a_claim_counts_before_its_write_and_is_freed_only_after():
    hub = offline.hub_of([*cluster("a", 1), job("first"), job("second")])
    first, second = Ref("fleet", "first"), Ref("fleet", "second")
    unwritten = hub.step(first, START)
    assert not hub.preview(second, START).result.decision.clusters
    for write in unwritten.writes:
        hub.wrote_slice(Ref("fleet", write.name), write.body)
    hub.take(names.PLACEMENT, first, job("first", count=0))
    leaving = hub.step(first, START)
    assert not hub.preview(second, START).result.decision.clusters
    hub.wrote_slices(leaving)
    assert hub.preview(second, START).result.decision.clusters


def test_a_cluster_that_waits_to_leave_still_counts_also_after_a_restart():
    world = World(*cluster("a", 1), *cluster("b", 1), job("first", tiers=[named("a")], disruption={"delaySeconds": 60}))
    world.apply(member("a", capacity={GPU: 1}, taints=[taint()]), job("second", tolerations=[{"operator": "Exists"}]))
    world.restart()
    assert (world.chosen("first"), world.chosen("second")) == (["a", "b"], [])
    world.advance(60)
    assert (world.chosen("first"), world.chosen("second")) == (["b"], ["a"])


def test_twins_share_one_capacity():
    twins = [profile("a", ns, labels={MEMBER_ID_LABEL: "x"}) for ns in ("fleet", "other")]
    world = World(*twins, member("a", capacity={GPU: 1}), job("second", namespace="other"), job("first"))
    assert placed(world) == ["first"]
    world.delete(job("first"))
    assert placed(world) == ["second"]


@pytest.mark.parametrize(
    ("free", "pool", "demand", "fits"),
    [
        pytest.param([1] * 8, {}, {}, False, id="eight nodes with one GPU each are no node with eight"),
        pytest.param([8], {}, {}, True, id="one node with eight"),
        pytest.param([8], {"labels": {"gpu": "l4"}}, {"nodeSelector": {"gpu": "h100"}}, False, id="other labels"),
        pytest.param([8], {"labels": {"gpu": "l4"}}, {"nodeSelector": {"gpu": "l4"}}, True, id="the labels"),
        pytest.param([8], {"taints": [taint("gpu", "NoSchedule")]}, {}, False, id="a node taint"),
        pytest.param([8], {"taints": [taint("gpu", "PreferNoSchedule")]}, {}, True, id="a soft node taint"),
        pytest.param([8], {"taints": [taint("gpu")]}, {"tolerations": [{"operator": "Exists"}]}, True, id="tolerated"),
        pytest.param([], {"headroom": [{"count": 1, "free": {GPU: 8}}]}, {}, False, id="headroom unasked"),
        pytest.param([], {"headroom": [{"count": 1, "free": {GPU: 8}}]}, {"provision": True}, True, id="headroom"),
    ],
)
def test_a_replica_needs_one_node_that_suits_it(free, pool, demand, fits):
    assert bool(World(profile("a"), reported("a", *free, pool=pool), job(gpus=8, demand=demand)).chosen()) == fits


def test_promises_take_up_nodes_and_not_only_sums():
    world = World(profile("a"), reported("a", 8, 8), job("first", gpus=5, replicas=2))
    world.apply(job("wide", gpus=4), job("narrow", gpus=3, replicas=2))
    assert placed(world) == ["first", "narrow"]


def test_a_promise_is_counted_once_as_its_pods_land():
    world = World(profile("a"), reported("a", 8), job("first", replicas=6))
    for landed in (0, 2, 6):
        world.apply(reported("a", 8 - landed, usage=[usage("first", landed, landed)]))
        world.apply(job("probe", replicas=3))
        assert (world.chosen("probe"), world.ready("first")["status"]) == ([], "True")
        change_demand(world, "probe", replicas=2)
        assert world.chosen("probe") == ["a"]
        world.delete(job("probe"))


def test_stated_capacity_caps_a_report():
    world = World(profile("a"), reported("a", 8, spec={"capacity": {GPU: 2}}), job("big", gpus=3), job("small", gpus=2))
    assert placed(world) == ["small"]


def test_a_gpu_that_is_reported_free_is_taken_at_once():
    world = World(profile("a"), reported("a", 0), job())
    assert world.ready()["message"] == f"0 of 1, short of 1 replica ({GPU} 1): 1 without room"
    world.apply(reported("a", 1))
    assert world.chosen() == ["a"]


def test_a_stale_report_admits_nobody_and_evicts_nobody_and_heartbeats_wake_nobody():
    world = World(profile("a"), reported("a", 8, reportedAt=format_time(START)), job("first"), job("huge", gpus=99))
    world.forget()
    world.advance(200)
    world.apply(reported("a", 8, reportedAt=format_time(START + 200)))
    assert world.steps == []
    world.advance(300)
    world.apply(job("late"))
    assert (placed(world), world.ready("first")["status"]) == (["first"], "True")
    assert "1 of unknown capacity" in world.ready("late")["message"]
    world.apply(reported("a", 8, reportedAt=format_time(START + 500)))
    assert placed(world) == ["first", "late"]


def test_capacity_that_falls_below_the_promises_evicts_nobody_and_is_reported():
    world = World(*cluster("a", 8), job(gpus=8))
    world.apply(member("a", capacity={GPU: 4}))
    assert (shares(world), world.ready()["reason"], world.events[-1].reason) == ({"a": 1}, *["Overcommitted"] * 2)
    world.apply(member("a", capacity={GPU: 8}))
    assert world.ready()["status"] == "True"


def test_freed_capacity_goes_by_priority_then_age_and_wakes_nobody_else():
    world = World(*cluster("a", 2), profile("b"), job("holder", gpus=2))
    for name, priority in [("old", 0), ("young", 0), ("important", 5)]:
        world.advance(1)
        world.apply(job(name, priority=priority))
    world.apply(
        job("elsewhere", select=[named("b")]), placement("cpu", demand={"requests": {"cpu": 1}}), placement("idle")
    )
    world.forget()
    world.edit("holder", count=0)
    assert placed(world) == ["idle", "important", "old"]
    # Who has no cluster cannot keep the count of the inventory, so "idle" takes that over.
    assert {step.record.ref.name for step in world.steps} == {"holder", "old", "young", "important", "idle"}


def test_a_grant_bounds_a_tenants_place_in_line():
    grants = [grant("low", namespaces=["low"]), grant("high", namespaces=["high"], maxPriority=10)]
    jobs = [job("loud", namespace="low", priority=1000), job("modest", namespace="high", priority=1)]
    assert placed(World(*cluster("a", 1), *grants, *jobs)) == ["modest"]


@pytest.mark.parametrize(("strategy", "expected"), [("MostFree", "b"), ("LeastFree", "a")])
def test_most_and_least_free_rank_by_room(strategy, expected):
    fleet = [*cluster("a", 2), *cluster("b", 8), *cluster("full", 0)]
    assert World(*fleet, job(prefer=[{"strategy": strategy}])).chosen() == [expected]


def test_duplicates_grow_where_they_are_as_far_as_there_is_room():
    world = World(*cluster("a", 6), job(replicas=4))
    world.apply(*cluster("b", 100))
    change_demand(world, replicas=8)
    assert (shares(world), world.ready()["reason"]) == ({"a": 6}, "NotEnoughCapacity")
    world.apply(member("a", capacity={GPU: 8}))
    assert shares(world) == {"a": 8}


def test_a_larger_replica_moves_if_it_can_and_otherwise_changes_nothing():
    world = World(*cluster("a", 4), job(gpus=4))
    world.forget()
    change_demand(world, requests={GPU: 8})
    assert (world.ready()["reason"], world.writes) == ("NoRoomForEdit", [("p", "status", "p")])
    world.restart()
    assert len(world.writes) == 1
    world.apply(*cluster("b", 8))
    assert (world.chosen(), world.ready()["status"]) == (["b"], "True")


def test_adding_demand_where_capacity_is_unknown_removes_nothing():
    world = World(profile("a"), profile("b"), placement("p"))
    world.edit(demand={"requests": {GPU: 1}})
    assert (world.chosen(), world.ready()["reason"]) == (["a", "b"], "NoRoomForEdit")


def test_explain_names_the_namespaces_own_placements_and_sums_the_rest():
    others = [job(name, gpus=2, namespace="other") for name in ("secret", "hidden")]
    world = World(*cluster("a", 8), grant("g", namespaces=["other"]), *others, job("mine", gpus=3))
    world.apply(job(gpus=4))
    assert world.verdicts()["a"].detail == (
        f"needs {GPU} 4; free {GPU} 1; room for 0 replicas; promised to mine ({GPU} 3), other namespaces ({GPU} 4)"
    )


@pytest.mark.parametrize(("free", "reason"), [(1, "Satisfied"), (0, "NoRoomForEdit")])
@pytest.mark.parametrize("distribution", ["Duplicate", "Divide"])
def test_running_pods_grow_in_place_or_not_at_all(free, reason, distribution):
    world = World(profile("a"), reported("a", 2, 2, 2), job(gpus=2, replicas=3, demand={"distribution": distribution}))
    world.apply(reported("a", *[free] * 3, usage=[usage("p", 3, 6)]), *cluster("b", 100))
    change_demand(world, requests={GPU: 3})
    assert (shares(world), world.ready()["reason"]) == ({"a": 3}, reason)


def test_an_edit_under_a_stale_report_evicts_nobody():
    world = World(profile("a"), reported("a", 8, reportedAt=format_time(START)), job())
    world.advance(600)
    world.apply(*cluster("b", 100))
    change_demand(world, requests={GPU: 2})
    assert (world.chosen(), world.ready()["reason"]) == (["a"], "NoRoomForEdit")


def test_a_deleted_twin_counts_until_it_has_left_also_after_a_restart():
    first, second = (profile(name, labels={MEMBER_ID_LABEL: "x"}) for name in "ab")
    holder = job(select=[named("a")], disruption={"delaySeconds": 600})
    world = World(first, second, member("b", capacity={GPU: 1}), holder, job("q"))
    world.delete(first)
    world.restart()
    assert (world.chosen(), world.chosen("q")) == (["a"], [])
    world.ask(RELEASE_ANNOTATION)
    assert (world.chosen(), world.chosen("q")) == ([], ["b"])


def test_a_cap_on_one_twin_holds_for_the_report_of_another():
    twins = [profile(name, labels={MEMBER_ID_LABEL: "x"}) for name in "ab"]
    assert World(*twins, reported("a", 8), member("b", capacity={GPU: 4}), job(gpus=8)).chosen() == []


@pytest.mark.parametrize("distribution", ["Duplicate", "Divide"])
def test_a_placement_that_has_outgrown_its_cluster_says_how_to_move(distribution):
    world = World(*cluster("a", 8), job(replicas=4, demand={"distribution": distribution}))
    world.apply(*cluster("b", 16))
    change_demand(world, replicas=10)
    assert (shares(world), "placement rebalance" in world.ready()["message"]) == ({"a": 8}, True)
    world.ask(names.REBALANCE_ANNOTATION)
    assert shares(world) == {"b": 10}
