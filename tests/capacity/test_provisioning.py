"""The scheduler's side of a booking."""

import pytest

from placement.api.names import Ref, provision_label
from placement.api.times import format_time
from tests.support.demands import GPU, change_demand, cluster, job, named, reported, shared, shares, usage
from tests.support.objects import grant, profile, report
from tests.support.world import World

HEADROOM = {"headroom": [{"count": 4, "free": {GPU: 8}}]}
PROVISION = {"provision": True}


def elastic(name, *free, **status):
    return [profile(name), reported(name, *free, pool=HEADROOM, **status)]


def book(world, cluster, state, replicas=1, **status):
    booking = {"namespace": "fleet", "placement": "p", "replicas": replicas, "state": state}
    world.apply(reported(cluster, pool=HEADROOM, bookings=[booking | {"since": format_time(world.now)}], **status))


def test_room_at_hand_is_preferred_to_headroom():
    assert World(
        *elastic("a"), *elastic("b", 8), job(gpus=8, demand=PROVISION, prefer=[{"match": named("a")}])
    ).chosen() == ["b"]


def test_only_slices_that_provision_are_labelled_for_the_agent():
    world = World(*elastic("a", 8), job(demand=PROVISION))
    label = provision_label(Ref("fleet", "a"))
    assert label in world.steps[-1].writes[0].body["metadata"]["labels"]
    change_demand(world, provision=False)
    assert label not in world.steps[-1].writes[0].body["metadata"]["labels"]


@pytest.mark.parametrize("allowed", [False, True])
def test_provisioning_needs_the_grant(allowed):
    granted = grant("g", namespaces=["shop"], allowProvisioning=allowed)
    world = World(*elastic("a", 8), granted, job(namespace="shop", demand=PROVISION), job("q", namespace="shop"))
    change_demand(world, "shop/q", provision=True)
    assert bool(world.chosen("shop/p")) == allowed
    assert ("provision" in world.status("shop/q")["demand"], world.chosen("shop/q")) == (allowed, ["a"])


def test_ready_waits_for_the_nodes():
    world = World(*elastic("a"), job(demand=PROVISION))
    book(world, "a", "Pending")
    assert (world.ready()["reason"], "booking Pending" in world.verdicts()["a"].detail) == ("Provisioning", True)
    book(world, "a", "Booked")
    assert world.ready()["status"] == "True"


def test_a_failed_booking_tries_the_next_cluster():
    world = World(*elastic("a"), *elastic("b"), job(demand=PROVISION, tiers=[named("a")]))
    book(world, "a", "Failed")
    assert (world.chosen(), world.events[-1].reason) == (["b"], "BookingFailed")


def test_the_last_cluster_does_not_leave_for_one_whose_booking_has_already_failed():
    world = World(*elastic("a"), *elastic("b"), job(demand=PROVISION, tiers=[named("a")]))
    book(world, "b", "Failed")
    world.edit(select=[named("b")])
    assert (world.chosen(), world.held()["reason"]) == (["a"], "LastClusters")


def test_a_cluster_is_avoided_for_longer_each_time_also_across_a_restart():
    world = World(*elastic("a"), job(demand=PROVISION))
    for seconds in (300, 600, 1200):
        book(world, "a", "Failed")
        world.restart()
        world.advance(seconds - 1)
        assert world.chosen() == []
        world.advance(1)
        assert world.chosen() == ["a"]


def test_running_pods_stay_and_the_rest_go_elsewhere():
    world = World(*elastic("a"), *elastic("b"), shared(4, gpus=8, demand=PROVISION, tiers=[named("a")]))
    book(world, "a", "Failed", replicas=4, usage=[usage("p", 1, 8)])
    assert shares(world) == {"a": 1, "b": 3}


def test_revoking_the_grant_to_provision_stops_the_agent_and_moves_nothing():
    granted = grant("g", namespaces=["shop"], allowProvisioning=True)
    world = World(*elastic("a"), granted, job(namespace="shop", demand=PROVISION))
    world.apply(*elastic("b", 8), grant("g", namespaces=["shop"]))
    world.restart()
    assert (world.chosen("shop/p"), "provision" in world.status("shop/p")["demand"]) == (["a"], False)
    world.apply(granted)
    assert (world.chosen("shop/p"), "provision" in world.status("shop/p")["demand"]) == (["a"], True)


@pytest.mark.parametrize("division", [{"distribution": "Pack"}, {"minPerCluster": 1}])
def test_no_node_is_bought_while_idle_ones_would_do(division):
    idle = [each for name in "ab" for each in (profile(name), reported(name, 8, 8))]
    assert shares(World(*idle, *elastic("c"), shared(4, gpus=8, demand=PROVISION | division))) == {"a": 2, "b": 2}


@pytest.mark.parametrize("since", ["9999-12-31T23:59:59.999999Z", "0001-01-01T00:00:00+01:00"])
def test_a_booking_that_failed_at_an_absurd_time_counts_as_failed(since):
    world = World(*elastic("a"), *elastic("b"), job(demand=PROVISION, tiers=[named("a")]))
    booking = {"namespace": "fleet", "placement": "p", "replicas": 1, "state": "Failed", "since": since}
    world.apply(reported("a", pool=HEADROOM, bookings=[booking], reportedAt=since))
    world.restart()
    assert (world.chosen(), world.status()["avoided"][0]["failures"]) == (["b"], 1)


def fails_beside_unlabelled_pods(world, gpus, **status):
    booking = {
        "namespace": "fleet",
        "placement": "p",
        "replicas": 1,
        "state": "Failed",
        "since": format_time(world.now),
    }
    world.apply(reported("a", pool=HEADROOM | {"unlabelled": {GPU: gpus}}, bookings=[booking], **status))


NO_LABEL = "no pod on fleet/a carries the label multicluster.x-k8s.io/placement-key=p"
HEALTHY = report(a="Healthy")


@pytest.mark.parametrize(("unlabelled", "reports"), [(8, []), (0, [HEALTHY])], ids=["unlabelled pods", "a report"])
def test_a_failed_booking_passes_the_gates_where_the_workload_may_run_unlabelled(unlabelled, reports):
    world = World(*elastic("a"), job(gpus=8, demand=PROVISION))
    world.apply(*reports)
    fails_beside_unlabelled_pods(world, unlabelled)
    assert (world.chosen(), world.held()["reason"]) == (["a"], "LastClusters")
    assert NO_LABEL in world.ready()["message"]


@pytest.mark.parametrize(
    ("unlabelled", "used"), [(7, []), (8, [usage("p", 0, 0) | {"ready": 0, "unbound": 1}])], ids=["too few", "labelled"]
)
def test_it_passes_freely_where_the_unlabelled_pods_cannot_be_the_workload(unlabelled, used):
    world = World(*elastic("a"), job(gpus=8, demand=PROVISION))
    fails_beside_unlabelled_pods(world, unlabelled, usage=used)
    assert world.chosen() == []


def test_ready_names_the_label_while_a_healthy_workload_has_no_pod_with_it():
    world = World(*elastic("a", 8), job())
    assert NO_LABEL not in world.ready()["message"]
    world.apply(HEALTHY)
    assert NO_LABEL in world.ready()["message"]
    world.apply(reported("a", 7, usage=[usage("p", 1, 1) | {"ready": 1}]))
    assert NO_LABEL not in world.ready()["message"]


@pytest.mark.parametrize("agent_first", [False, True])
@pytest.mark.parametrize("replicas", [1, 16], ids=["satisfied", "short of room"])
def test_ready_names_the_label_where_the_agent_comes_after_the_decision(agent_first, replicas):
    world, agent = World(*cluster("a", 8), shared(replicas, gpus=1)), reported("a", 8)
    for change in (agent, HEALTHY) if agent_first else (HEALTHY, agent):
        world.apply(change)
    assert NO_LABEL in world.ready()["message"]


@pytest.mark.parametrize("message", ["", "the pods that came for it lack the label"])
def test_ready_names_the_label_where_a_booking_has_landed_only_by_the_agents_guess(message):
    world = World(*elastic("a"), job(gpus=8, demand=PROVISION))
    booking = {"namespace": "fleet", "placement": "p", "replicas": 1, "state": "Landed", "message": message}
    world.apply(reported("a", pool=HEADROOM, bookings=[booking | {"since": format_time(world.now)}]))
    assert (NO_LABEL in world.ready()["message"]) == bool(message)
