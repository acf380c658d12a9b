"""Plays Kueue's part on a real API server, by the same applies under the same field managers."""

import asyncio
import contextlib
import time

from placement.api import names
from placement.bridges.multikueue.dispatcher import Dispatcher
from placement.bridges.multikueue.kueue import KINDS, WORKER, WORKLOAD
from placement.bridges.multikueue.step import Policy
from placement.kube.connection import connect
from placement.kube.manager import Election
from tests.multikueue import kueue
from tests.support import objects
from tests.support.live import Live
from tests.support.waiting import eventually, running

_BY_NAME = {kind.kind: kind for kind in (*KINDS, names.TEMPLATE)}


class Kueue:
    """Workers w-a, w-b and w-c, whose profiles a, b and c cost more in that order."""

    def __init__(self, client, team, inventory):
        self.client, self.team, self.fleet = client, Live(client, team), Live(client, inventory)
        self._applied = {}

    async def set_up(self, cpus=4):
        for cost, name in enumerate("abc"):
            await self.fleet.join(name)
            member = objects.member(name, self.fleet.namespace, capacity={"cpu": cpus}, properties={"cost": str(cost)})
            await self.fleet.create(member)
            await self.apply(kueue.worker(f"w-{name}", name))
        await self.fleet.create(objects.grant("teams", self.fleet.namespace, namespaces=[self.team.namespace]))
        queues = kueue.cluster_queue(), kueue.local_queue(self.team.namespace)
        await self.apply(kueue.config("w-a", "w-b", "w-c"), kueue.check(), *queues)

    async def apply(self, *objs):
        for obj in objs:
            kind = _BY_NAME[obj["kind"]]
            await self.client.apply(kind, obj, field_manager="kueue")
            if kind == WORKER:
                await self.client.apply(kind, obj, field_manager="kueue", subresource="status")

    async def template(self, **spec):
        cheapest = [{"property": "cost", "order": "Lowest"}]
        await self.apply(kueue.template("t", self.team.namespace, prefer=cheapest, **spec))

    async def submit(self, name="w", usage=None, **fields):
        await self.client.create(WORKLOAD, kueue.workload(name, self.team.namespace, **fields))
        await self.reserve(name, usage)

    async def reserve(self, name="w", usage=None):
        evictions = kueue.evictions_in(self._applied.get(name, {}))
        await self._admission(name, kueue.reserved(int(time.time()), evictions, usage=usage))

    async def admit(self, worker, name="w"):
        assert worker in await self.nomination(name), "Kueue's webhook would refuse"
        await self.move(kueue.admitted, worker, name=name)

    async def move(self, transition, *arguments, name="w"):
        await self._admission(name, transition(self._applied[name], *arguments, int(time.time())))

    async def report_pods(self, name="w"):
        """A write of another of Kueue's controllers."""
        await self._apply_status(name, {"conditions": [kueue.condition("PodsReady", False, 0)]}, "kueue-pods-ready")

    async def status(self, name="w"):
        return (await self.team.get(WORKLOAD, name))["status"]

    async def nomination(self, name="w"):
        return (await self.status(name)).get("nominatedClusterNames", [])

    async def nominated(self, workers, name="w"):
        """Waits for this list. What Kueue wrote must have survived."""

        async def found():
            status = await self.status(name)
            assert status.get("nominatedClusterNames") == workers
            return status

        status, applied = await eventually(found), self._applied[name]
        assert (status["admission"], status["admissionChecks"]) == (applied["admission"], applied["admissionChecks"])
        assert all(each in status["conditions"] for each in applied["conditions"])

    async def placements(self):
        return await self.client.list(names.PLACEMENT, self.team.namespace)

    async def pinned(self, profile):
        async def frozen():
            return [each for each in await self.placements() if each["spec"].get("suspend")]

        (placement,) = await eventually(frozen)
        await self.team.decided(placement["metadata"]["name"], [profile])
        return placement

    async def cleared(self):
        async def empty():
            return not await self.placements() and not await self.team.slices()

        await eventually(empty)

    async def said(self, reason, name="w"):
        async def found():
            return (name, reason) in await self.team.events()

        await eventually(found)

    @contextlib.asynccontextmanager
    async def dispatching(self, kubeconfig, lease=None):
        async with connect(str(kubeconfig)) as client:
            dispatcher, stop = (
                Dispatcher(client, Policy(self.fleet.namespace), lease and Election(lease)),
                asyncio.Event(),
            )
            async with running(dispatcher.run(stop)) as task:
                await eventually(lambda: dispatcher.manager.problem() is None)
                yield
                stop.set()
                await asyncio.wait([task])

    async def _admission(self, name, status):
        self._applied[name] = status
        stored = await self._apply_status(name, status, "kueue-admission")
        assert "nominatedClusterNames" not in stored["status"], "Kueue cannot clear a list that it does not own"

    async def _apply_status(self, name, status, manager):
        body = {"metadata": {"namespace": self.team.namespace, "name": name}, "status": status}
        return await self.client.apply(WORKLOAD, body, field_manager=manager, subresource="status")
