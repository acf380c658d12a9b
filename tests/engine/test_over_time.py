"""Failover, failback, pacing and the outage guard, in virtual time."""

import pytest

from placement.api.names import REBALANCE_ANNOTATION, RELEASE_ANNOTATION
from placement.engine.causes import Hold, Wait
from placement.engine.fleet.cluster import label_facet
from placement.engine.gates import run
from tests.support.objects import grant, labelled, member, placement, profile, taint
from tests.support.world import World

A_FIRST = [{"match": {"names": ["a"]}}]
CHEAP = [{"property": "cost", "order": "Lowest"}]
TIERS = [{"names": ["a"]}, {"names": ["b"]}]


def numbered(count, **fields):
    return [profile(f"c{number:02}", **fields) for number in range(count)]


def drained(*names):
    return [member(name, taints=[taint()]) for name in names]


def one_of_two(**spec):
    return World(profile("a"), profile("b"), placement("p", count=1, prefer=A_FIRST, **spec))


def priced(**costs):
    return [profile(name, properties={"cost": cost}) for name, cost in costs.items()]


@pytest.mark.parametrize("count", [None, 10, "100%"])
def test_nothing_leaves_when_every_profile_is_deleted_and_recreated_without_status(count):
    fleet = numbered(10, version="1.33.0")
    world = World(*fleet, placement("p", count=count, select=[{"kubernetesVersion": ">=1.30"}]))
    world.forget()
    for obj in fleet:
        world.delete(obj)
        world.advance(1)
    world.advance(60)
    for obj in numbered(10, healthy=None) + fleet:
        world.apply(obj)
        world.advance(10)
    assert {verb for _, verb, _ in world.writes} == {"status"}
    assert (len(world.chosen()), world.ready()["status"]) == (10, "True")


def test_nothing_leaves_when_most_of_an_inventory_turns_unknown():
    world = World(*numbered(20), placement("p"), placement("few", count=2, prefer=[{"match": {"names": ["c00"]}}]))
    few = world.chosen("few")
    world.apply(*numbered(18, healthy="Unknown"))
    world.advance(3600)
    assert (len(world.chosen()), world.chosen("few")) == (20, few)
    assert (world.ready()["reason"], world.held()["reason"]) == ("Outage", "Outage")


def test_illness_is_timed_afresh_when_an_outage_ends():
    world = World(*numbered(4), placement("p", count=1, prefer=[{"match": {"names": ["c00"]}}]))
    world.apply(*numbered(4, healthy=False))
    world.advance(3600)
    world.apply(*numbered(4)[1:])
    world.advance(299)
    assert world.chosen() == ["c00"]
    world.advance(1)
    assert "c00" not in world.chosen()


def test_the_last_to_return_from_an_outage_get_five_minutes():
    world = World(*numbered(4), placement("p"))
    world.delete(*numbered(4))
    world.restart(down_for=3600)
    world.apply(*numbered(3))
    world.advance(299)
    assert (len(world.chosen()), world.held()["reason"]) == (4, "Returning")
    world.advance(1)
    assert len(world.chosen()) == 3


@pytest.mark.parametrize(("size", "deleted", "left"), [(3, 2, 1), (4, 2, 2), (4, 3, 4)])
def test_the_guard_takes_over_half_of_four_or_more(size, deleted, left):
    world = World(*numbered(size), placement("p"))
    world.delete(*numbered(deleted))
    world.advance(2)
    assert len(world.chosen()) == size
    world.advance(3600)
    assert len(world.chosen()) == left


def test_a_restart_amid_deletions_does_not_shrink_a_percentage():
    world = World(*numbered(10), placement("p", count="50%"))
    others = [obj for obj in numbered(10) if obj["metadata"]["name"] not in world.chosen()]
    world.delete(*others[:2])
    world.restart(down_for=1)
    assert len(world.chosen()) == 5
    world.advance(3)
    assert len(world.chosen()) == 4


def test_release_lets_held_clusters_go_once():
    world = World(*numbered(8), placement("p", disruption={"maxRemovals": 0}))
    world.delete(*numbered(5))
    world.ask(RELEASE_ANNOTATION)
    assert world.chosen() == ["c05", "c06", "c07"]
    world.apply(*drained("c05"))
    world.restart(down_for=3600)
    assert "c05" in world.chosen()
    assert world.held()["message"].endswith("to let go: placement release p -n fleet")


def test_failover_waits_and_does_not_return():
    world = one_of_two()
    world.apply(profile("a", healthy=False))
    world.advance(30)
    world.apply(profile("a"))
    world.apply(profile("a", healthy=False))
    world.advance(150)
    world.restart(down_for=149)
    assert world.chosen() == ["a"]
    world.advance(1)
    assert world.chosen() == ["b"]
    world.apply(profile("a"))
    world.advance(3600)
    assert world.chosen() == ["b"]


def test_failover_can_be_switched_off():
    world = one_of_two(failover={"enabled": False})
    world.apply(profile("a", healthy=False))
    world.advance(3600)
    assert world.chosen() == ["a"]


@pytest.mark.parametrize("count", [1, None])
def test_a_failing_cluster_without_a_replacement_stays_and_ready_says_so(count):
    world = World(profile("a"), placement("p", count=count))
    world.apply(profile("a", healthy=False))
    world.advance(300)
    assert (world.chosen(), world.ready()["status"], world.ready()["reason"]) == (["a"], "False", "NoReplacement")


def test_a_drained_cluster_stays_beside_its_replacement_across_a_restart():
    world = one_of_two(disruption={"delaySeconds": 120})
    world.apply(*drained("a"))
    assert world.held()["message"] == (
        "fleet/a (tainted) held by Delay until 2026-01-01T00:02:00Z: disruption.delaySeconds"
        "; to let go: placement release p -n fleet"
    )
    world.advance(60)
    world.restart()
    world.advance(59)
    assert world.chosen() == ["a", "b"]
    world.advance(1)
    assert (world.chosen(), world.held()["status"]) == (["b"], "False")


def test_a_cluster_whose_cause_passes_never_leaves():
    good = profile("a", labels={"engine": "v1"})
    world = World(good, placement("p", select=[labelled(engine="v1")], disruption={"delaySeconds": 600}))
    world.forget()
    world.apply(profile("a", labels={"engine": "v2"}))
    world.advance(60)
    world.apply(good)
    world.advance(3600)
    assert {verb for _, verb, _ in world.writes} == {"status"}


def test_the_stand_in_goes_when_the_leaver_returns():
    world = one_of_two(disruption={"delaySeconds": 120})
    world.apply(*drained("a"))
    world.delete(*drained("a"))
    world.advance(120)
    assert world.chosen() == ["a"]


BUDGETS = {
    "the default is at least five": (12, None, [7, 2, 0]),
    "the default is a quarter of many": (40, None, [30, 22, 16]),
    "a number": (12, 2, [10, 8, 6]),
    "a percentage is rounded up": (12, "10%", [10, 9, 8]),
    "zero holds all": (12, 0, [12, 12, 12]),
}


@pytest.mark.parametrize(("size", "limit", "sizes"), BUDGETS.values(), ids=BUDGETS)
def test_budget(size, limit, sizes):
    world = World(*numbered(size), placement("p", disruption={"maxRemovals": limit}))
    world.apply(*drained(*world.chosen()), profile("spare"))
    for expected in sizes:
        world.restart(down_for=299)
        assert len(world.chosen()) == expected + 1
        world.advance(1)


EDITS = {
    "a lower count": ({"count": 1}, "a"),
    "count zero": ({"count": 0}, ""),
    "a narrower select": ({"select": [{"names": ["b", "c"]}]}, "bc"),
    "other inventories": ({"inventories": ["elsewhere"]}, "e"),
    "another order": ({"prefer": [{"property": "cost", "order": "Highest"}]}, "bc"),
    "new tiers": ({"tiers": [{"names": ["c"]}]}, "ac"),
}


@pytest.mark.parametrize(("fields", "expected"), EDITS.values(), ids=EDITS)
@pytest.mark.parametrize("how", ["Immediate", "released", "delayed"])
def test_what_an_edit_removes_goes_when_the_gates_let_it(fields, expected, how):
    held = {"maxRemovals": None if how == "delayed" else 0, "delaySeconds": 600}
    held["edits"] = "Immediate" if how == "Immediate" else "Gated"
    world = World(*priced(a=1, b=2, c=3), placement("p", count=2, prefer=CHEAP, disruption=held))
    world.apply(
        *([profile("e", "elsewhere"), grant("g", "elsewhere", namespaces=["fleet"])] * ("inventories" in fields))
    )
    world.edit(**fields)
    if how != "Immediate" and expected:
        world.restart(down_for=599)
        assert world.chosen() == sorted({"a", "b", *expected})
        world.ask(RELEASE_ANNOTATION) if how == "released" else world.advance(1)
    assert world.chosen() == list(expected)


def test_an_edit_does_not_hurry_what_the_fleet_removes():
    world = one_of_two(disruption={"delaySeconds": 120})
    world.apply(*drained("a"))
    world.edit(failover={"afterSeconds": 10})
    assert world.chosen() == ["a", "b"]


def test_scores_and_respelled_preferences_move_nothing():
    world = World(*priced(a=1, b=2), placement("p", count=1, prefer=CHEAP))
    world.apply(*priced(a=3))
    world.edit(prefer=[CHEAP[0] | {"weight": 1}], minCount=1)
    world.advance(3600)
    assert world.chosen() == ["a"]


def test_a_rebalance_on_request_is_paced():
    world = World(*priced(a=1, b=2), placement("p", count=1, prefer=CHEAP, disruption={"delaySeconds": 60}))
    world.apply(*priced(a=3))
    world.ask(REBALANCE_ANNOTATION)
    assert world.chosen() == ["a", "b"]
    world.advance(60)
    assert world.chosen() == ["b"]


@pytest.mark.parametrize(("cost", "expected"), [(9, "a"), (10, "b")])
def test_rebalance_takes_its_margin(cost, expected):
    world = World(*priced(a=0, b=1, dear=100), placement("p", count=1, prefer=CHEAP, rebalance={"margin": 10}))
    world.apply(*priced(a=cost, b=0))
    world.advance(600)
    assert world.chosen() == [expected]


def test_rebalance_by_load_notices_what_other_placements_do():
    world = World(profile("a"), placement("p", count=1, prefer=[{"strategy": "FewestPlacements"}], rebalance={}))
    world.apply(profile("b"))
    world.apply(placement("other", select=[{"names": ["a"]}]))
    world.advance(600)
    assert world.chosen() == ["b"]


@pytest.mark.parametrize("count", [1, None])
def test_failback_comes_on_time_each_time(count):
    world = World(profile("a"), profile("b"), placement("p", count=count, tiers=TIERS, rebalance={"afterSeconds": 600}))
    for _ in range(2):
        world.apply(profile("a", healthy=False))
        world.advance(300)
        assert world.chosen() == ["b"]
        world.apply(profile("a"))
        world.advance(599)
        assert world.chosen() == ["b"]
        world.advance(1)
        assert world.chosen() == ["a"]


@pytest.mark.parametrize("count", [1, None])
def test_without_rebalance_failback_is_on_request(count):
    world = World(profile("b"), placement("p", count=count, tiers=TIERS))
    world.apply(profile("a"))
    world.advance(3600)
    assert world.chosen() == ["b"]
    world.ask(REBALANCE_ANNOTATION)
    assert world.chosen() == ["a"]


def test_a_cluster_left_behind_by_failback_goes_even_if_it_fails_meanwhile():
    world = World(profile("b"), placement("p", tiers=TIERS, disruption={"delaySeconds": 600}))
    world.apply(profile("a"))
    world.ask(REBALANCE_ANNOTATION)
    world.apply(profile("b", healthy=False))
    world.advance(600)
    assert world.chosen() == ["a"]


def test_a_failed_tier_gives_up_one_cluster_for_each_replacement():
    world = World(*numbered(2), profile("b"), placement("p", tiers=[{"names": ["c00", "c01"]}]))
    world.apply(*numbered(2, healthy=False))
    world.advance(3600)
    assert (len(world.chosen()), world.chosen()[0]) == (2, "b")


def test_suspend_freezes_the_decision_until_it_is_lifted():
    world = one_of_two()
    world.edit(suspend=True)
    world.apply(*drained("a"))
    world.advance(3600)
    assert (world.chosen(), world.ready()["reason"]) == (["a"], "Suspended")
    world.edit(suspend=None)
    assert world.chosen() == ["b"]


@pytest.mark.parametrize(("incumbents", "expected"), [("a", "c"), ("ab", "ab")])
def test_an_edit_of_prefer_adds_nothing_beyond_a_spread_limit(incumbents, expected):
    spread = [{"key": "zone", "maxPerDomain": 1}]
    world = World(*(profile(it, labels={"zone": it}) for it in incumbents), placement("p", count=2, spread=spread))
    world.apply(*(profile(it, labels={"zone": "a"}) for it in incumbents + "c"))
    world.edit(prefer=[{"match": {"names": ["c"]}}])
    assert world.chosen() == list(expected)


def test_an_outage_is_seen_to_end_in_an_inventory_whose_grant_is_lost():
    shared, lent = numbered(4, namespace="shared"), grant("g", "shared", namespaces=["fleet"])
    world = World(*shared, lent, placement("p"))
    world.delete(*shared, lent)
    world.apply(*shared[:3], profile("own"))
    world.advance(300)
    assert world.chosen() == ["own"]


def test_a_gate_is_asked_again_when_what_it_reads_changes(monkeypatch):
    def pinned(context, losses):
        wait = Wait(Hold.DELAY, None, frozenset([label_facet("pinned")]))
        return {it.cluster: wait for it in losses if "pinned" in context.allocation.columns.get(it.cluster).labels}

    monkeypatch.setattr(run, "GATES", (pinned,))
    world = World(profile("a", labels={"pinned": "yes"}), profile("b"), placement("p"))
    world.apply(member("a", taints=[taint()]))
    assert world.chosen() == ["a", "b"]
    world.apply(profile("a"))
    assert world.chosen() == ["b"]
