"""The old cluster goes only when the new one works."""

from copy import deepcopy

import pytest

from placement.api import names
from placement.api.times import format_time
from tests.support.demands import GPU, change_demand, cluster, job, named, reported, shared, shares, usage
from tests.support.objects import LONG_AGO, grant, labelled, member, placement, profile, report, taint
from tests.support.world import START, World

UP, COMING, DOWN = "Healthy", "Progressing", "Degraded"


def in_order(*clusters):
    return [named(name) for name in clusters]


def running(count=1, clusters="abcd", **spec):
    """On the first clusters, and Healthy there for a while."""
    world = World(*map(profile, clusters), placement("p", count=count, tiers=in_order(*clusters), **spec))
    world.report(**dict.fromkeys(clusters[:count], UP))
    world.advance(100)
    return world


def drain(*clusters):
    return [member(name, taints=[taint()]) for name in clusters]


def test_a_drained_cluster_stays_until_its_replacement_is_healthy_also_across_a_restart():
    world = running()
    world.apply(*drain("a"))
    world.report(a=UP, b=COMING)
    assert (world.held()["reason"], world.ready()["status"]) == ("Replacement", "True")
    assert "until the workload is Healthy on fleet/b" in world.held()["message"]
    world.advance(1800)
    world.forget()
    world.restart(down_for=60)
    world.advance(1800)
    assert (world.chosen(), world.writes) == (["a", "b"], [])
    assert (world.ready()["status"], world.ready()["reason"]) == ("False", "ReplacementNotHealthy")
    assert "not come up on fleet/b (Progressing), so it stays on fleet/a" in world.ready()["message"]
    world.report(a=UP, b=UP)
    assert (world.chosen(), world.ready()["reason"], "awaited" in world.status()) == (["b"], "Satisfied", False)


@pytest.mark.parametrize(
    "words",
    [
        {},
        {"b": "Unknown"},
        {"b": DOWN},
        {"b": UP, "since": LONG_AGO},
        {"b": UP, "since": "9999-01-01T00:00:00Z"},
        {"c": UP, "nowhere": UP},
    ],
)
def test_only_a_healthy_word_from_after_the_cluster_was_added_counts(words):
    world = running()
    world.apply(*drain("a"))
    world.report(**words)
    world.advance(7200)
    assert world.chosen() == ["a", "b"]


def test_a_word_without_a_time_counts_only_if_it_comes_after_the_cluster():
    world = running()
    world.apply(report(a=UP, b=UP))
    world.advance(10)
    world.apply(*drain("a"))
    world.apply(report(a=DOWN, b=UP))
    world.restart()
    assert world.chosen() == ["a", "b"]
    world.apply(report(b=COMING))
    world.apply(report(b=UP))
    assert world.chosen() == ["b"]


def test_the_worst_of_several_reports_counts():
    world = running()
    world.apply(*drain("a"), other := report(name="other", b=COMING))
    world.report(a=UP, b=UP)
    assert world.chosen() == ["a", "b"]
    world.delete(other)
    assert world.chosen() == ["b"]


def test_without_a_report_or_with_nothing_to_wait_for_a_move_is_made_at_once():
    silent = World(profile("a"), profile("b"), placement("p", count=1, tiers=in_order("a")))
    hasty = running(disruption={"waitFor": "Nothing"})
    for world in (silent, hasty):
        world.apply(*drain("a"))
        assert world.chosen() == ["b"]


def test_one_old_cluster_goes_for_each_new_one_that_is_healthy_and_a_broken_one_first():
    world = running(count=2)
    world.report(a=UP, b=DOWN)
    world.apply(*drain("a", "b"))
    assert world.chosen() == list("abcd")
    world.report(a=UP, b=DOWN, c=COMING, d=UP)
    world.restart()
    assert world.chosen() == list("acd")
    world.report(a=UP, c=UP, d=UP)
    assert world.chosen() == list("cd")


def test_one_healthy_replacement_of_several_is_enough_for_one_old_cluster():
    world = running(select=[named("a")])
    world.edit(count=3, select=[named("b", "c", "d")])
    world.report(a=UP, c=UP)
    assert world.chosen() == list("bcd")


def test_a_loss_with_no_replacement_does_not_wait():
    world = running(count=3)
    world.apply(*drain("a", "b"))
    assert len({"a", "b"}.intersection(world.chosen())) == 1


def test_a_replacement_that_is_drained_before_it_is_up_goes_in_place_of_the_copy_that_works():
    world = running()
    world.apply(*drain("a"))
    world.apply(*drain("b"))
    assert world.chosen() == ["a", "c"]


@pytest.mark.parametrize(("ending", "left"), [("uncordon", "a"), ("release", "b"), ("no report", "b")])
def test_a_wait_ends_with_its_cause_with_a_release_or_with_the_report(ending, left):
    world = running()
    world.apply(*drain("a"))
    if ending == "release":
        world.ask(names.RELEASE_ANNOTATION)
    else:
        world.delete(member("a") if ending == "uncordon" else report())
    assert world.chosen() == [left]


def test_divided_replicas_leave_when_the_larger_shares_are_all_healthy():
    world = World(*map(profile, "abc"), shared(12))
    world.report(a=(UP, 4), b=(UP, 4), c=(UP, 4))
    world.advance(100)
    world.apply(*drain("a"))
    world.report(a=(UP, 4), b=(UP, 6), c=(UP, 5))
    assert shares(world) == {"a": 4, "b": 6, "c": 6}
    world.report(a=(UP, 4), b=(UP, 6), c=(UP, 6))
    assert shares(world) == {"b": 6, "c": 6}


def test_a_word_without_replicas_counts_for_a_share_only_if_it_is_newer():
    world = World(*map(profile, "ab"), shared(4))
    world.report(a=UP, b=UP)
    world.advance(100)
    world.apply(*drain("a"))
    assert shares(world) == {"a": 2, "b": 4}
    world.report(a=UP, b=COMING)
    world.report(a=UP, b=UP)
    assert shares(world) == {"b": 4}


def test_shares_fall_for_a_rebalance_as_the_new_replicas_come_up():
    world = World(*map(profile, "ab"), shared(12))
    world.report(a=(UP, 6), b=(UP, 6))
    world.apply(profile("c"))
    world.ask(names.REBALANCE_ANNOTATION)
    assert shares(world) == {"a": 6, "b": 6, "c": 4}
    world.report(a=(UP, 6), b=(UP, 6), c=(UP, 4))
    assert shares(world) == {"a": 4, "b": 4, "c": 4}


def test_a_replica_that_outgrows_its_cluster_moves_at_the_old_size_and_then_grows():
    world = World(*cluster("a", 1), *cluster("b", 4), job(tiers=in_order("a")))
    world.report(a=UP)
    world.advance(100)
    change_demand(world, requests={GPU: 2})
    assert (world.chosen(), world.status()["demand"]) == (["a", "b"], f'{{"requests":{{"{GPU}":1}}}}')
    world.report(a=UP, b=UP)
    assert (world.chosen(), world.status()["demand"]) == (["b"], f'{{"requests":{{"{GPU}":2}}}}')


def test_a_twin_is_not_waited_for_as_it_joins_only_when_the_other_name_has_gone():
    same = {names.MEMBER_ID_LABEL: "m"}
    world = World(profile("a", labels=same), profile("b", labels=same), placement("p", select=[named("a")]))
    world.report(a=UP)
    world.edit(select=[named("b")])
    assert world.chosen() == ["b"]


@pytest.mark.parametrize("demand", [None, {"replicas": 2}])
def test_ready_pods_do_without_a_report(demand):
    def pods(ready, **status):
        return reported("b", 8, usage=[usage("p", 2, 2) | {"ready": ready}], **status)

    spec = {"count": 1, "tiers": in_order("a"), "disruption": {"waitFor": "Healthy"}} | (
        {"demand": demand} if demand else {}
    )
    world = World(profile("a"), profile("b"), placement("p", **spec))
    world.apply(*drain("a"))
    world.apply(pods(1, reportedAt=format_time(START - 1000)))
    world.apply(pods(2, reportedAt=format_time(START - 1000)))
    assert world.chosen() == ["a", "b"]
    world.apply(pods(2, reportedAt=format_time(START)))
    assert world.chosen() == ["b"]


def with_canary(**spec):
    fleet = [profile("a", labels={"ring": "canary"}), profile("b"), profile("c")]
    return World(*fleet, placement("p", groups=[{"name": "canary", "match": labelled(ring="canary")}], **spec))


@pytest.mark.parametrize("word", [COMING, DOWN])
def test_a_canary_that_blocks_a_release_is_not_drained(word):
    world = with_canary(disruption={"waitFor": "Nothing"})
    world.report(a=word, b=UP, c=word)
    world.apply(*drain("a", "c"))
    world.advance(7200)
    assert (world.waves(), world.held()["reason"]) == ({0: ["a"], 1: ["b"]}, "Rollout")
    world.report(a=UP, b=UP)
    assert world.chosen() == ["b"]


def test_a_group_without_a_cluster_is_named():
    world = with_canary(select=[named("b", "c")])
    assert world.ready()["message"] == "2 clusters; no selected cluster is in the group canary, so a rollout skips it"


def test_a_word_that_does_not_matter_causes_no_decision():
    world = running(count=2, failover={"workload": {}})
    world.forget()
    world.report(a=COMING, b="Unknown", c=DOWN)
    world.delete(report())
    world.report(a=UP, b=UP)
    assert world.steps == []
    world.apply(*drain("a"))
    world.forget()
    world.report(a=UP, b=COMING, d=UP)
    assert world.steps == []


@pytest.mark.parametrize("gone", [profile("a"), grant("g")], ids=["deleted", "revoked"])
def test_a_cluster_that_consumers_may_refuse_waits_for_its_replacement_only_for_a_while(gone):
    fleet = [profile("a"), profile("b", "shop"), grant("g", namespaces=["shop"])]
    world = World(*fleet, report(namespace="shop"), placement("p", "shop", count=1, tiers=in_order("a")))
    world.delete(gone)
    world.advance(899)
    assert world.chosen("shop/p") == ["a", "b"]
    world.advance(5)
    assert world.chosen("shop/p") == ["b"]


def test_a_cluster_that_was_added_lately_does_not_stand_for_a_replacement_that_is_still_coming():
    world = running()
    world.edit(count=2)
    world.apply(*drain("a"))
    world.report(a=UP, b=UP, c=COMING)
    assert world.chosen() == ["a", "b", "c"]
    world.report(a=UP, b=COMING, c=UP)
    assert world.chosen() == ["b", "c"]


def saying(world, cluster, **fields):
    obj = deepcopy(world.objects[names.REPORT, names.Ref("fleet", "p")])
    next(it for it in obj["spec"]["clusters"] if it["name"] == cluster).update(fields)
    world.apply(obj)


def test_a_cluster_that_is_in_the_way_of_its_replacement_goes_first_and_no_other_with_it():
    world = running(count=2, disruption={"maxRemovals": "100%"})
    world.apply(*drain("a", "b"))
    world.report(a=UP, b=UP, c=COMING, d=COMING)
    saying(world, "c", takesOverFrom="fleet/b")
    assert world.chosen() == ["a", "c", "d"]
    world.report(a=UP, c=UP, d=COMING)
    assert world.chosen() == ["a", "c", "d"]
    world.report(a=UP, c=UP, d=UP)
    assert world.chosen() == ["c", "d"]


def test_ready_quotes_why_a_replacement_is_late():
    world = running()
    world.apply(*drain("a"))
    world.report(a=UP, b=COMING)
    saying(world, "b", message="nobody has synced it")
    world.advance(600)
    assert "fleet/b (Progressing: nobody has synced it), so it stays on fleet/a" in world.ready()["message"]


def test_an_old_copy_that_is_wanted_again_replaces_no_other():
    world = running(count=2, clusters="abc", disruption={"delaySeconds": 30})
    world.apply(*drain("a", "b"))
    world.apply(member("b"))
    world.advance(60)
    assert world.chosen() == ["a", "b", "c"]
    world.report(a=UP, b=UP, c=UP)
    world.advance(60)
    assert world.chosen() == ["b", "c"]


def test_a_gain_that_a_quota_withholds_is_not_awaited_and_causes_no_writes():
    fleet = [*cluster("a", 4, "shared"), *cluster("b", 4, "shared")]
    quota = grant("g", "shared", namespaces=["fleet"], quota={GPU: 4})
    world = World(*fleet, quota, shared(4, gpus=1))
    world.apply(report(inventory="shared", a=UP, b=UP))
    world.apply(member("a", "shared", capacity={GPU: 4}, taints=[taint()]))
    assert (shares(world), world.ready()["reason"]) == ({"a": 2, "b": 2}, "QuotaExceeded")
    world.forget()
    world.advance(3600)
    world.recheck()
    assert (world.writes, "awaited" in world.status()) == ([], False)


def test_a_cluster_in_the_way_stays_while_another_deployer_is_not_up_on_the_replacement():
    world = running()
    world.apply(*drain("a"))
    world.report(a=UP, b=COMING)
    other = deepcopy(world.objects[names.REPORT, names.Ref("fleet", "p")])
    world.apply(other | {"metadata": {"namespace": "fleet", "name": "other"}})
    saying(world, "b", takesOverFrom="fleet/a")
    assert world.chosen() == ["a", "b"]
    world.delete(world.objects[names.REPORT, names.Ref("fleet", "other")])
    assert world.chosen() == ["b"]


def test_a_cluster_does_not_make_way_for_an_unhealthy_one():
    world = running()
    world.apply(*drain("a"))
    world.report(a=UP, b=COMING)
    world.apply(profile("b", healthy=False))
    saying(world, "b", takesOverFrom="fleet/a")
    assert "a" in world.chosen()
    world.apply(profile("b"))
    assert world.chosen() == ["b"]


def test_a_typo_that_is_mended_during_a_move_lets_no_replica_go_early():
    fleet = [*cluster("a", 3), *cluster("b", 2), *cluster("c", 1)]
    world = World(*fleet, shared(4, gpus=1, distribution="Pack"))
    world.edit(disruption={"waitFor": "Healthy", "delaySeconds": 30}, failover={"afterSeconds": 0})
    assert shares(world) == {"a": 3, "b": 1}
    world.apply(profile("a", healthy=False))
    world.report(a=UP, b=(UP, 2), c=(COMING, 1))
    before = shares(world)
    world.edit(select=[named("a"), labelled(env="prdo")])
    world.edit(select=None)
    world.advance(60)
    assert shares(world) == before == {"a": 3, "b": 2, "c": 1}
