"""Schedulers that split the Placements promise one inventory's capacity in turns."""

import asyncio
from collections import Counter

import pytest

from placement.api import names
from placement.api.names import Ref
from placement.kube.lease import Lease
from placement.kube.manager import Election
from placement.scheduler import turn
from tests.support.demands import cluster, job
from tests.support.live import Live, condition
from tests.support.objects import grant
from tests.support.schedulers import scheduling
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
