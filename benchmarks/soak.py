"""Two schedulers, under churn and one fault after another, for a stated time: `make soak MINUTES=10`.

It fails if a staying cluster is ever absent from the slices, or a decision does not end where the rules say.
"""

import asyncio
import itertools
import signal
import sys
import time
from collections import Counter
from contextlib import suppress

from benchmarks.usage import memory_mib
from placement.api import names
from placement.kube.connection import connect
from placement.kube.errors import NotFound
from placement.sandbox.control_plane import ControlPlane
from tests.support import churn, objects
from tests.support.cluster import prepare_hub
from tests.support.live import Live
from tests.support.proxy import Answer, LoseResponse, Proxy
from tests.support.schedulers import SchedulerProcess
from tests.support.waiting import eventually
from tests.support.watcher import watching

CLUSTERS, AGENTS, SMALL_PLACEMENTS, LEASE_SECONDS = 300, 20, 200, 8
SECONDS_A_FAULT = 15


class Soak:
    """The veteran is frozen but never killed, so that its memory can be followed. The other is killed."""

    def __init__(self, plane, proxy, live):
        self.plane, self.proxy, self.live = plane, proxy, live
        self.fleet = churn.Churn(live, CLUSTERS)
        self.agents = self.fleet.staying[:AGENTS]
        self.veteran, self.other = self._start(), self._start()
        self.changes, self._numbers = 0, itertools.count()
        self._small = []

    def _start(self):
        return SchedulerProcess(self.plane, self.proxy.kubeconfig, f"--lease-seconds={LEASE_SECONDS}")

    async def change(self, steps=5):
        """Clusters join and leave, agents report, specs are edited, and the oldest Placements make way for new ones."""
        for _ in range(steps):
            await self.fleet.step()
            number = next(self._numbers)
            await self.report_capacity(self.agents[number % AGENTS], number)
            self._small.append(name := f"small-{number}")
            if number % 2:
                await self.live.place(name, **churn.SPEC, count=5, demand={"requests": {"cpu": f"{10 + number}m"}})
                # Wherever it may be put. A move to a cluster that is never reported Healthy would rightly never end.
                running = dict.fromkeys(self.agents, "Healthy")
                await self.live.create(objects.report(name, self.live.namespace, **running))
                edit = {"match": {"cel": f"cluster.name.endsWith('{number}')"}}
                await self.live.edit(self._small[-2], prefer=[edit])
            else:
                await self.live.place(name, **churn.SPEC, count=5)
            if len(self._small) > SMALL_PLACEMENTS:
                await self.live.delete(names.PLACEMENT, oldest := self._small.pop(0))
                with suppress(NotFound):
                    await self.live.delete(names.REPORT, oldest)
            self.changes += 1

    async def report_capacity(self, cluster, number):
        pools = [{"name": "all", "nodes": [{"count": 50, "free": {"cpu": 1000 + number}}]}]
        await self.live.patch(names.MEMBER, cluster, {"status": {"pools": pools}}, subresource="status")

    async def populate(self):
        """Until the fleet has stopped growing, so that memory which rises later is a leak."""
        await self.fleet.populate()
        for _ in range(6 * CLUSTERS):
            await self.fleet.step()
        for cluster in self.agents:
            await self.live.create(objects.member(cluster, self.live.namespace))
            await self.report_capacity(cluster, 0)

    async def converge(self):
        async def small_ones_are_right():
            stored = {each["metadata"]["name"]: each["decisions"] for each in await self.live.slices()}
            small = {name: entries for name, entries in stored.items() if name.startswith("small-")}
            assert small.keys() == {f"{name}-0" for name in self._small}
            expected = set(self.fleet.expected)
            for name in self._small:
                chosen = {entry["clusterProfileRef"]["name"] for entry in small[f"{name}-0"]}
                assert (len(chosen), chosen - expected) == (5, set()), await self.live.get(names.PLACEMENT, name)
            return True

        async def the_large_one_is_right():
            status = (await self.live.get(names.PLACEMENT, "all"))["status"]
            listed = [entry["clusterName"] for entry in status.get("decisions", ())]
            return listed == await self.live.decision("all") == self.fleet.expected

        # A write that fails again and again is retried only every 30 s.
        await eventually(small_ones_are_right, timeout=300)
        await eventually(the_large_one_is_right, timeout=300)

    async def failing_writes(self, fault):
        self.proxy.add(fault, when=lambda seen: seen.is_write, probability=0.3, seed=self.changes)
        await self.change()
        await self.converge()

    async def expired_watches(self):
        self.proxy.expire_watches()
        await self.change()

    async def cut_lists(self):
        self.proxy.cut_lists(times=4)
        await self.expired_watches()
        await self.converge()

    async def stalled_watch(self):
        self.proxy.stall_watches("placementdecisions")
        await self.change()
        await self.live.decided("all", self.fleet.expected)
        self.proxy.break_watches()

    async def frozen_leader(self):
        self.veteran.signal(signal.SIGSTOP)
        await self.change()
        await self.converge()
        self.veteran.signal(signal.SIGCONT)

    async def killed_leader(self):
        """Follows `frozen_leader`, so the other leads."""
        await self.change()
        self.other.kill()
        self.other = self._start()
        await self.other.ready()

    async def restarted_api_server(self):
        await self.change()
        await asyncio.to_thread(self.plane.restart_api_server)

    def faults(self):
        refusals = {str(code): Answer(code) for code in (409, 429, 500)} | {"lost response": LoseResponse()}
        yield from ((name, lambda it=it: self.failing_writes(it)) for name, it in refusals.items())
        for fault in (self.expired_watches, self.cut_lists, self.stalled_watch, self.frozen_leader):
            yield fault.__name__, fault
        yield from ((fault.__name__, fault) for fault in (self.killed_leader, self.restarted_api_server))


async def soak(plane, minutes):
    await prepare_hub(plane)
    async with connect(str(plane.kubeconfig)) as client, Proxy(plane, plane.directory) as proxy:
        run, played = Soak(plane, proxy, Live(client, "default")), Counter()
        await run.populate()
        await run.live.place("all", **churn.SPEC)
        await run.change(SMALL_PLACEMENTS)
        await run.converge()
        started, reported = time.monotonic(), -1
        async with watching(run.live, "all", run.fleet.staying) as watcher:
            for name, fault in itertools.cycle(run.faults()):
                if (minute := int(time.monotonic() - started) // 60) > reported:
                    reported = minute
                    print(f"minute {minute}: {memory_mib(run.veteran.pid):.1f} MiB", *watcher.faults[:1], flush=True)
                if minute >= minutes:
                    break
                await fault()
                proxy.clear()
                proxy.requests.clear()
                await run.converge()
                played[name] += 1
                await asyncio.sleep(started + played.total() * SECONDS_A_FAULT - time.monotonic())
        print(f"{played.total()} faults: {dict(played)}")
        print(f"{run.changes} changes; {watcher.events} slice writes seen, with {watcher.gaps} gaps in the watch")
        print("no staying cluster was ever absent, and every decision converged")


if __name__ == "__main__":
    with ControlPlane() as control_plane:
        asyncio.run(soak(control_plane, int(sys.argv[1])))
