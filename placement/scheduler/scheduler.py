"""Wires informers, queue, lease and reconciler together, and starts and stops them in the right order."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from placement.api import names
from placement.api.names import Json, Ref
from placement.api.terms import LabelSelector
from placement.api.text import clip, counted
from placement.hub.state import HubState, build_ahead
from placement.kube.client import Client
from placement.kube.events import Recorder
from placement.kube.lease import Lease
from placement.kube.queue import WorkQueue
from placement.scheduler import metrics
from placement.scheduler.mirror import Mirror
from placement.scheduler.reconciler import Reconciler
from placement.scheduler.silence import Silence

log = logging.getLogger(__name__)

WORKERS = 16
_STOP_SECONDS = 10


@dataclass(frozen=True)
class Election:
    lease: Ref
    seconds: float = 15


@dataclass(frozen=True)
class Settings:
    namespaces: Sequence[str] = ()
    """Of the Placements to decide. Empty: all."""
    selector: LabelSelector | None = None
    election: Election | None = None
    workers: int = WORKERS


class Scheduler:
    def __init__(self, client: Client, settings: Settings) -> None:
        self._settings = settings
        build_ahead()
        self.hub = HubState(settings.selector)
        self.queue: WorkQueue[Ref] = WorkQueue("placements", tenant=lambda ref: ref.namespace)
        self.queue.pause()
        self._recorder = Recorder(client, "placement-scheduler")
        self._silence = Silence(client, leading=lambda: self._leading)
        self._mirror = Mirror(
            client,
            self.hub,
            settings.namespaces,
            on_change=self._changed,
            on_invalid=self._invalid,
            on_object=self._silence.take,
        )
        self._reconciler = Reconciler(client, self.hub, self._mirror, self.queue, self._recorder)
        self._lease: Lease | None = None
        if election := settings.election:
            self._lease = Lease(client, *election.lease, duration=election.seconds, on_change=self._lead)
            client.fence = self._lease.fence
        self._news = asyncio.Event()
        self._leading = self._lease is None
        self._taking_over, self._dispatching = True, False
        self._term = 0  # counts every gain and loss of the lease
        metrics.expose(self.hub)

    def problem(self) -> str | None:
        """Why it is not ready. A warm standby is ready."""
        if not self._mirror.synced:
            return str(self._mirror.error or "the caches are filling")
        return str(self._lease.error) if self._lease and self._lease.error else None

    @property
    def at_rest(self) -> bool:
        """Nothing is left to do but for timers and retries."""
        busy = self._taking_over or self._dispatching or self._news.is_set()
        return self._mirror.synced and not busy and self.queue.idle

    async def run(self, stop: asyncio.Event) -> None:
        """On `stop`, finishes the writes in flight and hands the lease over."""
        if self._lease:
            await self._lease.survey()
        async with asyncio.TaskGroup() as group:
            services = [
                *(informer.run() for informer in self._mirror.informers.values()),
                self._recorder.run(),
                self._silence.run(),
                self._dispatch(),
            ]
            tasks = [group.create_task(service) for service in services]
            tasks.append(group.create_task(self._campaign()))
            group.create_task(self.queue.run(self._reconciler.reconcile, self._settings.workers))
            await stop.wait()
            log.info("stopping, after the writes in flight")
            await self.queue.stop(_STOP_SECONDS)
            await self._recorder.flush(0.5)
            if self._lease:
                await self._lease.release()
            for task in tasks:
                task.cancel()

    async def _campaign(self) -> None:
        """Only with full caches: a process that cannot decide must not keep one that can from leading."""
        if self._lease:
            await self._mirror.first_loaded.wait()
            await self._lease.run()

    async def _dispatch(self) -> None:
        """Turns a burst of events into one look at who is affected."""
        while True:
            await self._news.wait()
            self._news.clear()
            if not (self._leading and self._mirror.synced):
                self.queue.pause()
                await self._keep_warm()
            elif self._taking_over:
                await self._take_over()
            else:
                self.queue.resume()
                self._dispatching = True
                await self._reconciler.enqueue_affected()
                self._dispatching = False

    async def _keep_warm(self) -> None:
        """A standby does ahead of time the part of a takeover that grows with the hub."""
        if not self._leading and self._mirror.synced:
            await self._digest_caches()

    async def _digest_caches(self) -> None:
        """Who is woken meanwhile does not matter, as a takeover looks at every Placement."""
        await self._reconciler.turns.run(chain(self.hub.catch_up(), self.hub.work_off_changes()))
        self.hub.take_woken()

    async def _take_over(self) -> None:
        term = self._term
        if self._lease and not self._lease.uncontested:
            # Preconditions guard one Placement, but not what is decided from the decisions of others.
            await self._mirror.catch_up()
        await self._digest_caches()
        await self._reconciler.turns.run(self._reconciler.enqueue_all())
        if term != self._term:
            return
        self._taking_over = False
        self._news.set()
        sizes = counted(len(self.hub.placements), "Placement"), counted(len(self.hub.inventory.clusters), "cluster")
        log.info("scheduling %s over %s", *sizes)

    def _changed(self) -> None:
        self._news.set()
        self._silence.listen(synced := self._mirror.synced)
        if not synced:
            self.queue.pause()

    def _lead(self, leading: bool) -> None:
        self._leading, self._taking_over = leading, True
        self._term += 1
        self.queue.pause()
        self._news.set()

    def _invalid(self, obj: Json, problem: str) -> None:
        reference = {"apiVersion": names.API_VERSION, "kind": obj["kind"], **obj["metadata"]}
        self._recorder.record(reference, "Warning", "InvalidSpec", clip(f"changes no decision: {problem}"))
