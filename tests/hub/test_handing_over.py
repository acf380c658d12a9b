"""A Placement that has gone to another scheduler gets no more steps here, so nothing may be left for one."""

from placement.api import names
from placement.api.names import Ref
from placement.api.terms import LabelSelector
from placement.hub import offline
from placement.hub.state import HubState
from placement.hub.wake import Lane
from tests.support.objects import grant, member, placement, profile, taint
from tests.support.world import START, World

P = Ref("fleet", "p")


def shard_of(world):
    hub = HubState(LabelSelector(matchExpressions=[{"key": "shard", "operator": "DoesNotExist"}]))
    offline.load(hub, world.objects.values())
    offline.settle(hub, world.now)
    return hub


def hand_over(hub, obj):
    hub.take(names.PLACEMENT, P, obj | {"metadata": obj["metadata"] | {"labels": {"shard": "other"}}}, START)
    list(offline.steps(hub, START))


def test_one_that_was_still_queued_keeps_no_follower_waiting():
    db, ui = placement("db"), placement("ui", affinity=[{"with": "p"}])
    world = World(profile("a"), db, placement("p", affinity=[{"with": "db"}]), ui)
    hub = shard_of(world)
    hand_over(hub, world.placement())
    hub.wake([Ref.of(db)], Lane.FLEET)
    offline.take_step(hub, P, START)
    hub.wake([Ref.of(ui)], Lane.URGENT)
    assert [step.record.ref.name for step in offline.steps(hub, START)] == ["db", "ui"]


def test_its_time_under_a_grant_is_not_remembered():
    fleet = profile("a", "shared"), grant("g", "shared", namespaces=["fleet"], maxHoldSeconds=60)
    world = World(*fleet, placement("p", disruption={"maxRemovals": 0}))
    world.apply(member("a", "shared", taints=[taint()]))
    hub = shard_of(world)
    hand_over(hub, world.placement())
    world.apply(member("a", "shared"))
    world.advance(600)
    world.apply(member("a", "shared", taints=[taint()]))
    offline.load(hub, world.objects.values())
    assert not hub.preview(P, world.now).writes


def test_a_decision_that_was_never_written_is_taken_back():
    world = World(profile("a"), placement("p"))
    hub = shard_of(world)
    offline.load(hub, [profile("b")])
    assert hub.step(P, START).writes
    hand_over(hub, world.placement())
    assert hub.index.selection(P).clusters == (Ref("fleet", "a"),)
