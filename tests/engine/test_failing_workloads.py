"""Failover from a Degraded workload, and from a cluster that is up only now and then."""

import pytest

from placement.api.times import format_time
from tests.engine.test_replacement import COMING, DOWN, UP, in_order, running, with_canary
from tests.support.demands import reported, shared, shares, usage
from tests.support.objects import placement, profile
from tests.support.world import World

FAILOVER = {"workload": {"afterSeconds": 300}}


def test_a_degraded_workload_moves_nothing_by_default():
    world = running()
    world.report(a=DOWN)
    world.advance(7200)
    assert world.chosen() == ["a"]


def test_a_degraded_workload_fails_over_and_its_cluster_is_avoided_for_a_while():
    world = running(failover=FAILOVER, rebalance={"afterSeconds": 0})
    world.report(a=DOWN)
    world.advance(299)
    assert world.chosen() == ["a"]
    world.advance(1)
    assert world.chosen() == ["a", "b"]
    world.report(a=DOWN, b=UP)
    world.report(b=UP)
    world.advance(299)
    assert (world.chosen(), world.verdicts()["a"].cause) == (["b"], "WorkloadDegraded")
    assert "WorkloadDegraded" in [event.reason for event in world.events]
    world.advance(1)
    assert world.chosen() == ["a", "b"]


@pytest.mark.parametrize(("wait_for", "left"), [("Healthy", ["a", "b"]), ("Nothing", ["b"])])
def test_a_workload_that_fails_again_on_its_replacement_moves_once(wait_for, left):
    world = running(failover=FAILOVER, disruption={"waitFor": wait_for})
    world.report(a=DOWN)
    world.advance(300)
    world.report(a=DOWN, b=DOWN)
    world.restart()
    world.advance(86400)
    assert (world.chosen(), world.ready()["status"], world.ready()["reason"]) == (left, "False", "WorkloadDegraded")
    assert "Degraded again on fleet/b" in world.ready()["message"]


@pytest.mark.parametrize(("up_for", "moves"), [(120, False), (3600, True)])
def test_a_replacement_is_trusted_once_the_workload_has_been_healthy_there_for_an_hour(up_for, moves):
    world = running(failover=FAILOVER)
    world.report(a=DOWN)
    world.advance(300)
    world.report(a=DOWN, b=UP)
    world.advance(up_for)
    world.report(b=DOWN)
    world.advance(300)
    assert (world.chosen() != ["b"]) == moves


def test_a_workload_that_fails_on_most_clusters_or_on_a_canary_is_a_bad_release():
    most, canary = running(count=3, failover=FAILOVER), with_canary(count=2, tiers=in_order(*"ab"), failover=FAILOVER)
    most.report(a=DOWN, b=DOWN, c=UP)
    canary.report(a=DOWN, b=UP)
    for world, chosen in ((most, list("abc")), (canary, list("ab"))):
        world.advance(7200)
        assert (world.chosen(), world.ready()["reason"]) == (chosen, "WorkloadDegraded")


def test_a_degraded_workload_with_nowhere_to_go_stays():
    world = running(clusters="a", failover=FAILOVER)
    world.report(a=DOWN)
    world.advance(7200)
    assert (world.chosen(), world.ready()["reason"]) == (["a"], "NoReplacement")


def test_divided_replicas_leave_a_cluster_where_they_are_degraded():
    world = World(*map(profile, "abc"), shared(6, failover=FAILOVER))
    world.report(a=(DOWN, 2), b=(UP, 2), c=(UP, 2))
    world.advance(300)
    world.report(a=(DOWN, 2), b=(UP, 3), c=(UP, 3))
    assert shares(world) == {"b": 3, "c": 3}


def test_without_a_report_pods_of_which_none_is_ready_are_a_failure():
    world = World(profile("a"), profile("b"), placement("p", count=1, tiers=in_order("a"), failover=FAILOVER))
    world.apply(reported("a", 8, usage=[usage("p", 2, 2) | {"ready": 0}]))
    world.report(a=COMING)
    world.advance(600)
    assert world.chosen() == ["a"]
    world.report()
    world.advance(300)
    assert world.chosen() == ["a", "b"]


def flap(world, down, up):
    for healthy, seconds in ((False, down), (True, up)):
        world.apply(profile("a", healthy=healthy, since=format_time(world.now)))
        world.restart()
        world.advance(seconds)


@pytest.mark.parametrize(("recovery", "left"), [(0, "a"), (20, "a"), (600, "b")])
def test_a_cluster_that_is_up_only_now_and_then_fails_over_and_returns_once_it_has_recovered(recovery, left):
    spec = {"failover": {"recoverySeconds": recovery}, "rebalance": {"afterSeconds": 0}}
    world = World(profile("a"), profile("b"), placement("p", count=1, tiers=in_order("a"), **spec))
    for _ in range(5):
        flap(world, down=200, up=20)
    world.advance(579)
    assert world.chosen() == [left]
    world.advance(1)
    assert world.chosen() == ["a"]


def test_a_cluster_that_recovers_for_good_does_not_fail_over():
    world = running(failover={"recoverySeconds": 600})
    flap(world, down=200, up=600)
    assert (world.chosen(), "timers" in world.status()) == (["a"], False)


def test_a_short_recovery_does_not_take_back_a_failover_that_waits_for_its_replacement():
    world = running(failover={"recoverySeconds": 600})
    flap(world, down=400, up=20)
    assert (world.chosen(), world.held()["reason"]) == (["a", "b"], "Replacement")


def test_ready_says_when_a_failover_is_due_and_is_false_if_no_cluster_is_healthy():
    world = World(*map(profile, "abcde"), shared(6, count=2, tiers=in_order(*"ab")))
    due = f"unhealthy; a failover is due at {format_time(world.now + 300)}"
    world.apply(profile("a", healthy=False))
    assert (world.ready()["status"], world.ready()["message"].endswith(f"fleet/a {due}")) == ("True", True)
    world.apply(profile("b", healthy=False))
    assert (world.ready()["status"], world.ready()["reason"]) == ("False", "FailoverDue")
    assert due in world.ready()["message"]
