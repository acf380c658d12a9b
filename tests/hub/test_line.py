"""Nobody's backlog holds up a failover, or another inventory. Cost is counted in steps, never in seconds."""

import pytest

from placement.api.names import Ref
from placement.engine import decide
from placement.engine.affinity_graph import MOST_HEEDED
from placement.engine.allocate import preempt
from placement.hub import offline
from placement.hub.agenda import Agenda
from placement.hub.line import PATIENCE, Lines, Place, Precedence, Standing
from placement.hub.wake import Lane
from tests.support.demands import cluster, job, named, reported, shared, shares
from tests.support.objects import grant, member, placement, profile, taint
from tests.support.world import START, World

WEB = Ref("fleet", "web")
DRAINED = member("a", capacity={"nvidia.com/gpu": 1}, taints=[taint()])


def steps_after(world, *objects):
    taken = []
    world.on_step = lambda step: taken.append(step.record.ref.name)
    world.apply(*objects)
    return taken


def with_a_backlog(size, room):
    web = job("web", tiers=[named("a"), {}])
    hub = World(*cluster("a", 1), *cluster("b", room), web).hub
    offline.load(hub, [DRAINED, *(job(f"urgent{at:03}", priority=9) for at in range(size))])
    return hub


def test_a_failover_lets_only_a_few_of_a_backlog_go_first():
    order = [step.record.ref for step in offline.steps(with_a_backlog(3 * PATIENCE, room=999), START)]
    assert order.index(WEB) == PATIENCE
    assert [ref for ref in order if ref != WEB] == [Ref("fleet", f"urgent{at:03}") for at in range(3 * PATIENCE)]


def test_on_a_calm_hub_priority_still_goes_before_a_failover():
    steps = offline.settle(with_a_backlog(2, room=2), START)
    assert [ref.name for ref, step in steps.items() if step.result.ready.status] == ["urgent000", "urgent001"]


def test_nobody_waits_for_a_placement_that_shares_no_inventory():
    hub = offline.hub_of([*cluster("a", 1), job("web"), job("first", namespace="elsewhere", priority=9)])
    assert hub.waits_for(WEB) == []


@pytest.mark.parametrize("slow", ["first", "peer"])
def test_nobody_waits_for_one_that_is_slow_to_get_ready_or_for_its_follower(slow):
    first = job("first", priority=9, affinity=[{"with": "peer"}] * (slow == "peer"))
    hub = offline.hub_of([*cluster("a", 2), job("web"), first, placement("peer")])
    assert hub.waits_for(WEB) == [Ref("fleet", slow)]
    hub.step_aside(Ref("fleet", slow))
    assert hub.waits_for(WEB) == []
    assert {step.record.ref.name for step in offline.steps(hub, START)} == {"web", "first", "peer"}


@pytest.mark.parametrize("slow_at_first", [False, True])
def test_one_that_waits_behind_a_follower_is_called_when_its_peer_is_slow(slow_at_first):
    first, peer = job("first", priority=9, affinity=[{"with": "peer"}]), Ref("fleet", "peer")
    world = World(*cluster("a", 2), job("web"), first, placement("peer"))
    hub = world.hub
    if slow_at_first:
        hub.wake([peer], Lane.FLEET)
        hub.step_aside(peer)
    hub.wake([Ref.of(first), WEB], Lane.FLEET)
    if slow_at_first:
        hub.take_woken()
        assert hub.waits_for(Ref.of(first)) == [peer]
    else:
        hub.wake([peer], Lane.FLEET)
        assert hub.waits_for(WEB) == [peer]
        hub.take_woken()
        hub.step_aside(peer)
    assert WEB in hub.take_woken()


def test_a_preemptor_that_waits_for_its_peer_does_not_lock_out_its_victim():
    urgent, peer = job("urgent", priority=9, preemption="LowerPriority", affinity=[{"with": "peer"}]), placement("peer")
    hub = World(*cluster("a", 1), job("web"), peer).hub
    offline.load(hub, [urgent])
    offline.take_step(hub, Ref.of(urgent), START)
    hub.wake([Ref.of(urgent), Ref.of(peer)], Lane.URGENT)
    hub.take_woken()
    assert hub.waits_for(WEB) == hub.waits_for(Ref.of(urgent)) == [Ref.of(peer)]
    last = {step.record.ref.name: step.result.ready.reason for step in offline.steps(hub, START)}
    assert last == {"peer": "Satisfied", "urgent": "Satisfied", "web": "NotEnoughCapacity"}


def place(name, *, must_move):
    return Place(Precedence(Standing.ORDINARY, 0, 0.0, Ref("fleet", name)), ("fleet",), must_move)


def test_those_that_cannot_leave_and_keep_trying_starve_no_failover():
    lines, stuck, web = Lines(), [place(f"stuck{at}", must_move=True) for at in range(3)], place("web", must_move=True)
    for _ in range(3):
        lines.join(web)
        for _ in range(PATIENCE + 2 * len(stuck)):
            for each in stuck:
                lines.join(each)
            (first,) = [it for it in (*stuck, web) if not lines.ahead_of(it)]
            lines.leave(first.precedence.ref)
            if first is web:
                break
        assert first is web


def test_a_line_keeps_nothing_of_those_who_left_from_behind_its_first():
    lines = Lines()
    lines.join(place("first", must_move=False))
    for _ in range(100):
        lines.join(place("web", must_move=False))
        lines.leave(WEB)
    assert len(lines._heaps["fleet", False]) <= 4


def test_leaders_of_two_lines_that_follow_each_others_peers_all_get_their_step():
    fleet = [*cluster("a", 9), *cluster("b", 9, "other")]
    granted = grant("g", "other", namespaces=["fleet"], maxPriority=9)
    jobs = [
        job(name, inventories=[inventory], priority=9 * bool(peer), affinity=[{"awayFrom": peer}] * bool(peer))
        for name, inventory, peer in [("f", "fleet", "p"), ("g", "other", "q"), ("p", "other", ""), ("q", "fleet", "")]
    ]
    assert len(offline.settle(offline.hub_of([*fleet, granted, *jobs]), START)) == 4


def test_a_report_that_leaves_no_room_for_them_wakes_none_of_those_who_wait():
    waiting = [job(f"big{at}", gpus=8) for at in range(20)]
    world = World(profile("a"), reported("a", 4), shared(3, "part", gpus=4, priority=1), *waiting)
    assert shares(world, "part") == {"a": 1}
    assert steps_after(world, reported("a", 4, 3)) == []
    assert "part" in steps_after(world, reported("a", 4, 4))
    world.apply(reported("a", 4, 4, 4, 8))
    assert (shares(world, "part"), world.chosen("big0")) == ({"a": 3}, ["a"])


def test_a_preemptor_does_not_look_again_after_each_of_its_victims():
    world = World(*cluster("a", 120), *(job(f"low{at:03}") for at in range(120)))
    taken = steps_after(world, job("urgent", gpus=60, priority=1, preemption="LowerPriority"))
    assert world.chosen("urgent") == ["a"]
    assert sum(bool(world.chosen(f"low{at:03}")) for at in range(120)) == 60
    assert taken.count("urgent") <= 3
    assert len(taken) <= 2 * 60 + 3


def test_among_many_clusters_the_least_important_victim_is_found_whatever_priority_it_claims():
    names = [f"c{at:03}" for at in range(100)]
    held = [job(name, select=[named(name)], priority=1) for name in names if name != "c077"]
    boaster = job(namespace="shop", select=[named("c077")], priority=1000)
    world = World(*(it for name in names for it in cluster(name, 1)), *held, boaster, grant("g", namespaces=["shop"]))
    world.apply(job("urgent", priority=5, preemption="LowerPriority"))
    assert world.chosen("urgent") == ["c077"]


def test_a_long_ring_takes_a_step_a_member_and_ends_on_one_cluster():
    size = 4 * MOST_HEEDED
    ring = [placement(f"p{at:03}", count=1, affinity=[{"with": f"p{(at + 1) % size:03}"}]) for at in range(size)]
    world = World(*map(profile, "abc"))
    assert len(steps_after(world, *ring)) <= size + 2 * MOST_HEEDED
    assert len({tuple(world.chosen(f"p{at:03}")) for at in range(size)}) == 1


def test_the_links_of_a_long_chain_do_not_call_each_other_again_and_again(monkeypatch):
    size, asked, waits_for = 100, [], Agenda.waits_for
    monkeypatch.setattr(Agenda, "waits_for", lambda self, ref: asked.append(ref) or waits_for(self, ref))
    chain = [placement(f"p{at:03}", count=1, affinity=[{"with": f"p{at + 1:03}"}]) for at in range(size)]
    world = World(*map(profile, "abc"), *chain, placement(f"p{size}", count=1))
    assert len({tuple(world.chosen(f"p{at:03}")) for at in range(size + 1)}) == 1
    assert len(asked) <= 4 * size


def test_a_chain_that_is_closed_to_a_ring_while_all_wait_is_still_decided():
    links = [placement(name, count=1, affinity=[{"with": peer}]) for name, peer in ("pq", "qr")]
    hub = offline.hub_of([profile("a"), *links, placement("r", count=1)])
    hub.take_woken()
    assert all(hub.waits_for(Ref("fleet", name)) for name in "qp")
    offline.load(hub, [placement("r", count=1, affinity=[{"with": "p"}])])
    assert {step.record.ref.name for step in offline.steps(hub, START)} == set("pqr")


def test_a_preemptor_looks_no_further_while_the_room_that_it_waits_for_will_do(monkeypatch):
    slow = {"disruption": {"delaySeconds": 60}}
    world = World(*(it for name in "abcd" for it in (*cluster(name, 1), job(name, select=[named(name)], **slow))))
    world.apply(job("urgent", priority=1, preemption="LowerPriority"))
    looked_at, option = set(), preempt._Finder._option
    monkeypatch.setattr(preempt._Finder, "_option", lambda self, at: looked_at.add(at) or option(self, at))
    assert len(world.hub.preview(Ref("fleet", "urgent"), world.now).result.reservations) == len(looked_at) == 1


def test_a_loss_is_not_decided_over_and_over(monkeypatch):
    world, passes, one_pass = World(*map(profile, "abc"), placement("p")), [], decide._pass
    monkeypatch.setattr(decide, "_pass", lambda *given: passes.append(1) or one_pass(*given))
    offline.load(world.hub, [member("a", taints=[taint()])])
    assert world.hub.preview(Ref("fleet", "p"), world.now).result.removed
    assert len(passes) == 2


def test_a_cluster_that_joins_during_a_drain_is_no_replacement_where_all_are_selected():
    world = World(*map(profile, "ab"), placement("p"))
    world.apply(member("a", taints=[taint()]), profile("c"))
    assert world.chosen() == ["b", "c"]
    assert "detours" not in world.status()


def test_a_preemptor_thinks_again_when_another_scheduler_promises_its_room():
    slow = job("low", disruption={"delaySeconds": 600})
    world = World(*cluster("a", 2), slow)
    world.apply(job("urgent", gpus=2, priority=1, preemption="LowerPriority"))
    assert world.ready("urgent")["reason"] == "Preempting"
    offline.load(world.hub, [it for it in World(*cluster("a", 2), job("web")).objects.values() if "decisions" in it])
    world.hub.catch_up_at_once()
    assert Ref("fleet", "urgent") in world.hub.take_woken()
