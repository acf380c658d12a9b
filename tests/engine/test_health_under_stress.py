"""Workload health where things go wrong together: dead clusters, restores in mid-move, and stale words."""

import random
from copy import deepcopy

import pytest

from placement.api import names
from placement.api.names import Ref
from placement.api.times import format_time
from tests.engine.test_replacement import COMING, DOWN, UP, drain, in_order, running
from tests.support.demands import GPU, cluster, job, reported, shared, shares, usage
from tests.support.objects import LONG_AGO, grant, labelled, member, placement, profile, report
from tests.support.world import World

FAILOVER = {"workload": {"afterSeconds": 300}}
UNLABELLED = {"unlabelled": {GPU: 4}}
CANARY = [{"name": "canary", "match": labelled(ring="canary")}]


def pods(name, ready, **status):
    return reported(name, 8, usage=[usage("p", 2, 2) | {"ready": ready}], **status)


def restored(world):
    """Everything comes back from a backup, the Placement without its status."""
    kept = [
        {key: it for key, it in obj.items() if (kind, key) != (names.PLACEMENT, "status")}
        for (kind, _), obj in world.objects.items()
    ]
    return World(*kept, now=world.now)


@pytest.mark.parametrize(("dead", "live"), ["ab", "ba"])
def test_the_copy_on_a_dead_cluster_goes_before_the_one_that_works(dead, live):
    world = running(count=2)
    world.apply(profile(dead, healthy=False))
    world.apply(*drain(live))
    world.advance(400)
    world.report(a=UP, b=UP, c=UP, d=COMING)
    assert world.chosen() == [live, "c", "d"]


def test_healthy_on_a_replacement_that_is_down_lets_nothing_go():
    world = running()
    world.apply(*drain("a"))
    world.apply(profile("b", healthy=False))
    world.report(a=UP, b=UP)
    assert "a" in world.chosen()


def test_one_of_two_replacements_that_dies_is_no_longer_a_healthy_copy():
    world = running(count=2, clusters="abcde")
    world.apply(*drain("a", "b"))
    world.report(a=UP, b=UP, c=UP, d=COMING)
    (old,) = set(world.chosen()) - {"c", "d"}
    world.apply(profile("c", healthy=False))
    world.report(**{old: UP}, c=UP, d=UP)
    assert old in world.chosen()


@pytest.mark.parametrize("gap", [None, 0])
def test_a_queued_placement_that_is_restored_first_does_not_take_a_running_ones_room(gap):
    start = [*cluster("a", 4), report("run", a=(UP, 4), since=LONG_AGO)]
    queued, run = job("queued", replicas=4), job("run", replicas=4)
    world = World(*start, queued, run) if gap is None else World(*start)
    if gap is not None:
        world.apply(queued)
        world.apply(run)
    world.advance(60)
    assert (world.chosen("run"), world.chosen("queued")) == (["a"], [])


def test_a_running_share_is_not_cut_past_the_gates():
    world = World(*cluster("a", 4), report("run", a=(UP, 4), since=LONG_AGO))
    world.apply(job("queued", replicas=2))
    world.apply(shared(4, "run", gpus=1, disruption={"maxRemovals": 0}))
    assert shares(world, "run") == {"a": 4}


def test_a_restore_keeps_a_full_cluster_whose_pods_have_no_key_label():
    before = World(profile("a"), reported("a", 4), job(replicas=4))
    before.apply(reported("a", 0), *cluster("b", 8))
    assert before.chosen() == ["a"]
    fleet = [profile("a"), reported("a", 0, pool=UNLABELLED), *cluster("b", 8)]
    assert World(*fleet, report(a=(UP, 4), since=LONG_AGO), job(replicas=4)).chosen() == ["a"]


def test_a_restore_keeps_the_shares_of_pods_that_have_no_key_label():
    fleet = [profile("a"), reported("a", 1, pool=UNLABELLED), profile("b"), reported("b", 1, pool=UNLABELLED)]
    world = World(*fleet, report(a=(UP, 4), b=(UP, 4), since=LONG_AGO), shared(8, gpus=1))
    assert shares(world) == {"a": 4, "b": 4}


def test_a_replacement_with_no_word_is_still_waited_for_after_a_restore():
    world = running()
    world.apply(*drain("a"))
    assert restored(world).chosen() == world.chosen() == ["a", "b"]


def test_a_word_about_the_smaller_share_still_does_not_count_after_a_restore():
    world = World(*map(profile, "abc"), shared(12))
    world.report(a=(UP, 4), b=(UP, 4), c=(UP, 4))
    world.advance(100)
    world.apply(*drain("a"))
    assert shares(restored(world)) == shares(world) == {"a": 4, "b": 6, "c": 6}


def test_pods_that_are_not_ready_are_still_waited_for_after_a_restore():
    spec = placement("p", count=1, tiers=in_order("a"), disruption={"waitFor": "Healthy"})
    world = World(*map(profile, "ab"), spec)
    world.apply(*drain("a"))
    world.apply(pods("b", 0))
    assert restored(world).chosen() == world.chosen() == ["a", "b"]


def test_a_bad_canary_that_is_relabelled_out_stays():
    fleet = [profile("a", labels={"ring": "canary"}), *(profile(it, labels={"ring": "main"}) for it in "bcd")]
    world = World(*fleet, placement("p", select=[labelled(ring="canary"), labelled(ring="main")], groups=CANARY))
    world.report(a=DOWN, b=COMING, c=COMING, d=COMING)
    world.apply(profile("a", labels={"ring": "off"}))
    world.advance(4000)
    assert world.waves().get(0) == ["a"]


def test_a_restore_does_not_put_a_bad_canary_in_the_last_wave_while_its_member_is_to_come():
    world = World(*map(profile, "abc"), report(a=DOWN, b=COMING, c=COMING, since=LONG_AGO))
    world.apply(placement("p", groups=CANARY))
    assert not world.chosen() or world.waves() != {1: ["a", "b", "c"]}


@pytest.mark.parametrize("cause", ["failover", "drain"])
def test_the_last_wave_is_not_held_as_a_canary_because_its_replacement_opens_a_new_wave(cause):
    world = running(count=2, groupSize=1, **({"failover": FAILOVER} if cause == "failover" else {}))
    assert world.waves() == {0: ["a"], 1: ["b"]}
    world.report(a=UP, b=DOWN)
    world.apply(*drain("b")) if cause == "drain" else world.advance(300)
    world.report(a=UP, b=DOWN, c=UP)
    world.advance(86400)
    assert world.chosen() == ["a", "c"]


def test_a_failover_is_not_taken_back_at_the_cost_of_the_only_healthy_copy():
    world = running(failover=FAILOVER, disruption={"delaySeconds": 600})
    world.report(a=DOWN)
    world.advance(300)
    world.report(a=DOWN, b=UP)
    world.advance(100)
    world.report(a=COMING, b=UP)
    world.advance(4000)
    assert "b" in world.chosen()


def test_a_move_whose_gain_comes_seconds_before_its_loss_keeps_the_only_healthy_copy():
    on = {"app": "p"}
    world = World(profile("a", labels=on), profile("b"), profile("c"), placement("p", select=[labelled(**on)]))
    world.report(a=UP)
    world.advance(100)
    world.apply(profile("b", labels=on))
    world.report(a=UP, b=COMING)
    world.advance(5)
    world.apply(*drain("a"))
    assert world.chosen() == ["a", "b"]


def test_a_replacement_that_came_up_while_the_scheduler_was_down_counts():
    """The scheduler died between writing the slices and the status."""
    world = running()
    before = deepcopy(world.placement())
    world.apply(*drain("a"))
    world.objects[names.PLACEMENT, Ref("fleet", "p")] = before
    world.objects[names.DECISION, Ref("fleet", "p-0")]["metadata"]["managedFields"] = [{"time": format_time(world.now)}]
    word = {"namespace": "fleet", "name": "b", "health": UP, "since": format_time(world.now + 20)}
    world.objects[names.REPORT, Ref("fleet", "p")]["spec"]["clusters"].append(word)
    world.restart(down_for=60)
    world.advance(86400)
    assert world.chosen() == ["b"]


def test_a_placement_is_decided_once_an_oversized_report_is_deleted():
    oversized = report(**{"x" * 200 + str(number): UP for number in range(4000)})
    world = World(profile("a"), oversized, placement("p", count=1))
    world.delete(oversized)
    world.advance(4000)
    assert world.chosen() == ["a"]


def test_an_agents_word_from_before_the_cluster_was_added_does_not_count():
    spec = placement("p", count=1, tiers=in_order("a"), disruption={"waitFor": "Healthy"})
    world = World(*map(profile, "ab"), spec)
    world.apply(pods("b", 2, reportedAt=format_time(world.now)))
    world.advance(20)
    world.apply(*drain("a"))
    assert world.chosen() == ["a", "b"]


def test_the_last_word_of_a_dead_agent_causes_no_failover():
    world = World(*map(profile, "ab"), placement("p", count=1, tiers=in_order("a"), failover=FAILOVER))
    world.apply(pods("a", 0, reportedAt=format_time(world.now - 5000)))
    world.advance(400)
    assert world.chosen() == ["a"]


@pytest.mark.parametrize(
    "spec",
    [
        placement("p", "shop", count=3),
        placement("p", count="50%"),
        placement("p", count=2, select=[{"cel": "'tier' in cluster.labels"}]),
    ],
    ids=["grant with select", "percentage", "cel on Members' labels"],
)
def test_a_restore_in_any_order_changes_no_decision(spec):
    namespace = spec["metadata"]["namespace"]
    name, selective = f"{namespace}/p", grant("g", namespaces=["shop"], select=[labelled(env="prod")])
    objects = [profile(f"c{it}", labels={"env": "prod"}) for it in range(8)]
    objects += [member(f"c{it}", labels={"tier": "1" if it < 4 else "2"}) for it in range(8)] + [spec]
    ran_on = World(*objects, selective).chosen(name)
    for seed in range(6):
        word = report("p", namespace, inventory="fleet", since=LONG_AGO, **dict.fromkeys(ran_on, UP))
        world = World(word, selective)
        for obj in random.Random(seed).sample(objects, len(objects)):
            world.apply(obj)
            world.advance(10)
            assert set(world.chosen(name)) <= set(ran_on)
        assert world.chosen(name) == ran_on


def test_a_stand_in_does_not_hide_that_most_clusters_are_degraded():
    world = running(count=3, clusters="abcdef", failover=FAILOVER)
    world.report(a=DOWN, b=UP, c=UP)
    world.advance(300)
    world.report(a=DOWN, b=DOWN, c=UP, d=COMING)
    world.advance(300)
    assert (world.chosen(), world.ready()["reason"]) == (list("abcd"), "WorkloadDegraded")


def test_an_old_time_in_lower_case_is_still_old():
    """RFC 3339 and the API server both allow it."""
    world = running()
    world.apply(*drain("a"))
    world.apply(report(a=UP, b=UP, since="2020-01-01t00:00:00z"))
    assert world.chosen() == ["a", "b"]
