"""The inventory as a controller. Names are given out across the whole inventory, so that is its one key."""

import asyncio
import logging
import time

from prometheus_client import Gauge

from placement.api import names
from placement.api.names import Kind, Ref
from placement.api.text import clip
from placement.inventory import probes
from placement.inventory.keeper import Keeper
from placement.inventory.profiles import Found
from placement.kube.client import Client
from placement.kube.informer import Change
from placement.kube.informer_group import InformerGroup
from placement.kube.manager import Election, Manager
from placement.kube.queue import WorkQueue

log = logging.getLogger(__name__)

GRACE_SECONDS = 300.0
"""How long a profile waits for a cluster that the source has lost, as when a Secret is deleted and made again."""

_CLUSTERS = Gauge("placement_inventory_clusters", "The source's clusters, as the leader sees them.", ["state"])
_FAILING = Gauge("placement_inventory_failing_queries", "Prometheus queries whose last try had a problem.")


class Inventory:
    """The Controller that keeps ClusterProfiles."""

    def __init__(self, client: Client, keeper: Keeper, election: Election | None = None) -> None:
        self._keeper = keeper
        informers = InformerGroup(client, self._take, lambda _: self.manager.note_change())
        informers.add(names.PROFILE, namespace=keeper.namespace)
        for watch in keeper.source.watches:
            informers.add(**watch._asdict())
        queue: WorkQueue[str] = WorkQueue("inventory", tenant=str)
        self.manager: Manager[str] = Manager(client, "placement-inventory", informers, queue, election)
        self._missing_since: dict[str, float] = {}
        self._warned: set[str] = set()

    async def run(self, stop: asyncio.Event) -> None:
        await self.manager.run(stop, self, self._reconcile, 1, self._keep_probing, self._keep_querying)

    async def stand_by(self) -> None:
        self._missing_since.clear()
        self._warned.clear()
        _CLUSTERS.clear()
        if self._keeper.prober:
            self._keeper.prober.follow({})

    async def take_over(self) -> None:
        await self.stand_by()
        log.info("keeping ClusterProfiles in %s for the %s", self._keeper.namespace, self._keeper.source.things)

    async def enqueue_affected(self) -> None:
        self.manager.queue.add(self._keeper.namespace)

    def _take(self, change: Change[Kind]) -> None:
        ref = Ref(*change.key)
        if change.kind == names.PROFILE:
            self._keeper.take(ref.name, change.obj, change.version)
        else:
            self._keeper.source.take(change.kind, ref, change.obj)
        self.manager.note_change()

    async def _reconcile(self, key: str) -> None:
        keeper, now = self._keeper, time.time()
        if keeper.prometheus and not keeper.prometheus.asked:
            return  # a status without its properties would tell the scheduler that the cluster lacks them
        if keeper.source.empty:
            self._missing_since.clear()
        given_up = {name for name, since in self._missing_since.items() if now >= since + GRACE_SECONDS}
        found = keeper.find(given_up)
        if not keeper.source.empty:
            self._missing_since = {name: self._missing_since.get(name, now) for name in found.missing}
        waiting = [since + GRACE_SECONDS for name, since in self._missing_since.items() if name not in given_up]
        self.manager.queue.add_at(key, min(waiting, default=None))
        self._report(found)
        keeper.aim_probes(found)
        await keeper.write(keeper.wanted(found, sole_writer=True), found.ended | (found.missing & given_up))

    def _report(self, found: Found) -> None:
        """Each warning is logged once for as long as it holds."""
        warnings = {f"skipping {it.source}: {it.reason}" for it in found.skipped}
        warnings |= {
            f"the cluster of {it} is gone; its profile follows in {GRACE_SECONDS:g} s" for it in self._missing_since
        }
        if self._keeper.source.empty:
            warnings.add(f"there are no {self._keeper.source.things}, so no profile is deleted")
        for warning in sorted(warnings - self._warned):
            log.warning("%s", clip(warning))
        self._warned = warnings
        for state, clusters in (("kept", found.profiles), ("skipped", found.skipped), ("missing", found.missing)):
            _CLUSTERS.labels(state).set(len(clusters))

    async def _keep_probing(self) -> None:
        while prober := self._keeper.prober:
            next_round = time.monotonic() + probes.INTERVAL_SECONDS
            if await prober.probe():
                self.manager.note_change()
            await asyncio.sleep(next_round - time.monotonic())

    async def _keep_querying(self) -> None:
        while prometheus := self._keeper.prometheus:
            before = prometheus.problems
            await prometheus.ask()
            for name, problem in sorted(prometheus.problems.items() - before.items()):
                log.warning("the query of %s %s; the last values stay", name, problem)
            _FAILING.set(len(prometheus.problems))
            self.manager.note_change()
            await asyncio.sleep(prometheus.queries.interval_seconds)
