"""Schedulers that split the Placements promise one inventory's capacity in turns."""

import asyncio
from collections import Counter
from contextlib import suppress

import pytest

from placement.api import names
from placement.api.names import Ref
from placement.hub.state import HubState
from placement.kube.errors import KubeError
from placement.kube.lease import Lease
from placement.kube.manager import Election
from placement.kube.resource import LEASE
from placement.scheduler import turn
from tests.support.demands import cluster, job
from tests.support.live import Live, condition
from tests.support.objects import grant
from tests.support.proxy import Answer
from tests.support.schedulers import digested, scheduling
from tests.support.waiting import eventually, running


@pytest.fixture(autouse=True)
def lease(namespace, monkeypatch):
    monkeypatch.setattr(turn, "CAPACITY_LEASE", Ref(namespace, "capacity"))
    monkeypatch.setattr(turn, "_LONGEST_TURN", 0.2)
    monkeypatch.setattr(turn, "_LOOK_SECONDS", 0.1)
    return turn.CAPACITY_LEASE


def shard(via, team):
    return scheduling(via.kubeconfig, team.namespace, election=Election(Ref(team.namespace, "scheduler")))


async def test_two_shards_promise_no_more_than_there_is_though_one_lags(live, hub, proxy, new_namespace):
    teams = [Live(live.client, await new_namespace()) for _ in range(2)]
    for obj in (
        *cluster("a", 10, live.namespace),
        grant("g", live.namespace, namespaces=[it.namespace for it in teams]),
    ):
        await live.create(obj)

    async def reasons():
        stored = [it for team in teams for it in await live.client.list(names.PLACEMENT, team.namespace)]
        return Counter(condition(each).get("reason") for each in stored)

    async def come_to(satisfied, short):
        assert await reasons() == Counter(Satisfied=satisfied, NotEnoughCapacity=short)
        return True

    async with shard(hub, teams[0]), shard(proxy, teams[1]) as lagging:
        await eventually(lambda: lagging.manager.at_rest)
        proxy.stall_watches("placementdecisions")
        await asyncio.gather(*(it.create(job(f"p{at}", namespace=it.namespace)) for at in range(8) for it in teams))
        await eventually(lambda: come_to(10, 6), timeout=60)
        for at in range(8):
            await teams[0].delete(names.PLACEMENT, f"p{at}")
        await eventually(lambda: come_to(8, 0), timeout=60)


async def test_room_that_another_shard_gives_up_is_used_with_no_other_change(live, hub, new_namespace):
    first, second = [Live(live.client, await new_namespace()) for _ in range(2)]
    granted = grant("g", live.namespace, namespaces=[first.namespace, second.namespace])
    for obj in (*cluster("a", 2, live.namespace), granted, job("old", replicas=2, namespace=first.namespace)):
        await live.create(obj)
    async with shard(hub, first), shard(hub, second) as waiting:
        await first.reported("old", "Satisfied")
        await second.create(job("new", namespace=second.namespace))
        await second.reported("new", "NotEnoughCapacity")
        await digested(waiting, second)
        await first.edit("old", demand={"replicas": 1})
        await second.reported("new", "Satisfied")


async def test_a_placement_that_fails_before_its_step_holds_up_no_line(live, hub, monkeypatch):
    for obj in (*cluster("a", 2, live.namespace), job("first", namespace=live.namespace, priority=9)):
        await live.create(obj)
    await live.create(job("second", namespace=live.namespace))
    would_promise = HubState.would_promise

    def failing(self, ref, now):
        if ref.name == "first":
            raise KubeError("no answer")
        return would_promise(self, ref, now)

    monkeypatch.setattr(HubState, "would_promise", failing)
    async with shard(hub, live):
        await live.reported("second", "Satisfied")


async def test_a_placement_says_that_its_scheduler_may_not_use_the_lease(live, proxy, lease):
    for obj in (*cluster("a", 1, live.namespace), job("training", namespace=live.namespace)):
        await live.create(obj)
    refusal = proxy.add(Answer(403), path=f"/leases/{lease.name}")
    async with shard(proxy, live):
        assert "may not use the Lease" in (await live.reported("training", "WaitingForScheduler"))["message"]
        proxy.remove(refusal)
        await live.reported("training", "Satisfied")


async def test_a_turn_that_is_lost_amid_a_write_is_left_to_run_out(live, lease):
    capacity = turn.CapacityTurn(live.client, "ours", 15, catch_up=lambda: asyncio.sleep(0), wake=lambda _: None)
    capacity.wait(Ref(live.namespace, "p"))
    async with running(capacity.run()):
        with suppress(TimeoutError), capacity.writing():
            await eventually(lambda: capacity.is_ours)
            capacity._on_lease(leading=False)
            raise TimeoutError
        await eventually(lambda: capacity._lease is None)
    assert (await live.client.get(LEASE, *lease))["spec"]["holderIdentity"].startswith("ours")


async def test_a_placement_says_whom_it_waits_for_and_one_without_demand_does_not_wait(live, hub, lease):
    for obj in cluster("a", 1, live.namespace):
        await live.create(obj)
    other = Lease(live.client, *lease, identity="the other", on_change=lambda _: None, leader=False)
    async with running(other.run()), shard(hub, live):
        await eventually(lambda: other.leading)
        await live.create(job("training", namespace=live.namespace))
        await live.place("web")
        await live.decided("web", ["a"])
        assert "waits for the other" in (await live.reported("training", "WaitingForScheduler"))["message"]
        assert await live.slices("training") == []
        await other.release()
        await live.reported("training", "Satisfied")
