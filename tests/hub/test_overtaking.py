"""A failover waits for no bookkeeping: not for the rechecks of a restart, nor in the line for capacity."""

import pytest

from placement.api.names import Ref
from placement.hub import offline
from placement.hub.wake import Lane
from tests.support.demands import GPU, cluster, job, named
from tests.support.objects import member, placement, profile, taint
from tests.support.world import START, World

TROUBLE = {"drained": member("a", taints=[taint()]), "unhealthy": profile("a", healthy=False)}


def stored():
    on_each = [placement(f"on-{name}", select=[named(name)]) for name in "ab"]
    return list(World(profile("a"), profile("b"), *on_each).objects.values())


def lanes(hub):
    return {ref.name: lane for ref, lane in hub.take_woken().items()}


def taken_over(objects):
    hub = offline.hub_of(objects)
    hub.catch_up_at_once()
    hub.take_woken()
    hub.recheck_all()
    return hub


@pytest.mark.parametrize("trouble", TROUBLE.values(), ids=TROUBLE)
def test_trouble_from_before_a_restart_goes_first(trouble):
    assert lanes(taken_over([*stored(), trouble])) == {"on-a": Lane.URGENT, "on-b": Lane.RECHECK}


def test_a_cluster_that_was_deleted_before_a_restart_goes_first():
    rest = [obj for obj in stored() if obj["metadata"]["name"] != "a"]
    assert lanes(taken_over(rest)) == {"on-a": Lane.URGENT, "on-b": Lane.RECHECK}


@pytest.mark.parametrize("trouble", TROUBLE.values(), ids=TROUBLE)
def test_trouble_amid_the_rechecks_goes_first(trouble):
    hub = taken_over(stored())
    assert set(lanes(hub).values()) == {Lane.RECHECK}
    offline.take_step(hub, Ref("fleet", "on-b"), START)
    offline.load(hub, [trouble])
    assert lanes(hub)["on-a"] == Lane.URGENT


def test_a_drain_that_has_waited_for_its_peer_is_still_urgent():
    db, app = placement("db", count=1), placement("app", affinity=[{"with": "db"}])
    world = World(profile("a"), profile("b"), db, app)
    offline.load(world.hub, [member(world.chosen("db")[0], taints=[taint()])])
    assert lanes(world.hub) == {"db": Lane.URGENT, "app": Lane.URGENT}
    assert world.hub.waits_for(Ref.of(app)) == [Ref.of(db)]
    offline.take_step(world.hub, Ref.of(db), START)
    assert lanes(world.hub) == {"app": Lane.URGENT}


def test_a_drain_calls_a_peer_that_was_to_come_again_in_a_later_lane():
    chain = [placement("db"), placement("app", affinity=[{"with": "db"}]), placement("ui", affinity=[{"with": "app"}])]
    hub, (db, app, ui) = World(profile("a"), *chain).hub, map(Ref.of, chain)
    hub.wake([db, app], Lane.RECHECK)
    assert hub.waits_for(app) == [db]
    offline.take_step(hub, db, START)
    hub.wake([db], Lane.RECHECK)
    queued = lanes(hub)
    assert hub.waits_for(ui) == [app]
    assert (queued | lanes(hub))["app"] == Lane.URGENT


@pytest.mark.parametrize(
    ("edit", "goes_first"),
    [({"failover": {"afterSeconds": 301}}, []), ({"select": [named("full", "b")]}, [Ref("fleet", "older")])],
)
def test_an_unsatisfied_demand_is_waited_for_only_if_its_edit_may_win_it_room(edit, goes_first):
    older = job("older", select=[named("full")])
    world = World(*cluster("full", 0), *cluster("a", 1), *cluster("b", 1), older, job(tiers=[named("a"), named("b")]))
    edited = world.placement("older")
    edited = edited | {"spec": edited["spec"] | edit, "metadata": edited["metadata"] | {"generation": 2}}
    offline.load(world.hub, [edited])
    world.hub.recheck(Ref("fleet", "p"))
    assert world.hub.waits_for(Ref("fleet", "p")) == goes_first


@pytest.mark.parametrize(("spec", "waits"), [({}, False), ({"tolerations": [{"operator": "Exists"}]}, True)])
def test_jobs_that_wait_for_room_hold_up_a_drain_only_if_they_could_gain_by_it(spec, waits):
    tiers = [named("a"), named("b")]
    world = World(*cluster("a", 2), *cluster("b", 2), job("x", tiers=tiers), job("y", tiers=tiers))
    world.apply(job("waiting", gpus=3, priority=9, **spec))
    offline.load(world.hub, [member("a", capacity={GPU: 2}, taints=[taint()])])
    assert set(lanes(world.hub)) == {"x", "y", "waiting"}
    moved = [bool(offline.take_step(world.hub, Ref("fleet", name), START)) for name in "xy"]
    assert moved == [not waits] * 2
