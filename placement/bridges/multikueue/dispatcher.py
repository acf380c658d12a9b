"""Wires informers, queue, lease and reconciler together. Nothing is written while any cache is out of sync."""

import asyncio
import logging

from placement.api import names
from placement.api.names import Json, Kind, Ref
from placement.bridges.multikueue.cache import KINDS, Cache
from placement.bridges.multikueue.reconciler import Reconciler
from placement.bridges.multikueue.step import Policy
from placement.kube.client import Client
from placement.kube.events import Recorder
from placement.kube.informer import Informer
from placement.kube.lease import Lease
from placement.kube.queue import WorkQueue

log = logging.getLogger(__name__)

_WORKERS = 16
_STOP_SECONDS = 10


class Dispatcher:
    def __init__(self, client: Client, policy: Policy, lease: Ref | None = None, lease_seconds: float = 15) -> None:
        self._cache = Cache()
        self._queue: WorkQueue[Ref] = WorkQueue("workloads", tenant=lambda ref: ref.namespace)
        self._queue.pause()
        self._recorder = Recorder(client, "placement-multikueue")
        self._reconciler = Reconciler(client, self._cache, policy, self._queue, self._recorder)
        self._informers = [self._informer(client, kind) for kind in KINDS]
        self._lease = Lease(client, *lease, duration=lease_seconds, on_change=self._lead) if lease else None
        if self._lease:
            client.fence = self._lease.fence
        self._news, self._loaded = asyncio.Event(), asyncio.Event()
        self._leading = self._lease is None
        self._term, self._term_in_hand = 0, -1  # each gain and loss of the lease is a term

    def problem(self) -> str | None:
        """Why it is not ready. A warm standby is ready."""
        for informer in self._informers:
            if not informer.synced:
                return str(informer.error or "the caches are filling")
        return str(self._lease.error) if self._lease and self._lease.error else None

    async def run(self, stop: asyncio.Event) -> None:
        """On `stop`, finishes the writes in flight and hands the lease over."""
        if self._lease:
            await self._lease.survey()
        async with asyncio.TaskGroup() as group:
            services = [self._recorder.run(), self._steer(), self._campaign(), *(it.run() for it in self._informers)]
            tasks = list(map(group.create_task, services))
            group.create_task(self._queue.run(self._reconciler.reconcile, _WORKERS))
            await stop.wait()
            await self._queue.stop(_STOP_SECONDS)
            await self._recorder.flush(0.5)
            if self._lease:
                await self._lease.release()
            for task in tasks:
                task.cancel()

    @property
    def _synced(self) -> bool:
        return all(informer.synced for informer in self._informers)

    def _informer(self, client: Client, kind: Kind) -> Informer:
        def take(ref: Ref, obj: Json | None) -> None:
            self._cache.take(kind, ref, obj)
            self._news.set()

        return Informer(
            client,
            kind,
            on_update=lambda obj: take(Ref.of(obj), obj),
            on_delete=lambda namespace, name, _: take(Ref(namespace, name), None),
            on_sync=self._hold,
            label_selector=names.WORKLOAD_LABEL if kind == names.PLACEMENT else "",
        )

    async def _campaign(self) -> None:
        await self._loaded.wait()
        if self._lease:
            await self._lease.run()

    async def _steer(self) -> None:
        while True:
            await self._news.wait()
            self._news.clear()
            if self._synced:
                self._loaded.set()
            if not self._leading:
                self._cache.take_woken()
            elif self._synced and self._term_in_hand != self._term:
                await self._take_over()
            elif self._synced:
                self._reconciler.enqueue_woken()
                self._queue.resume()

    async def _take_over(self) -> None:
        term = self._term
        if self._lease and not self._lease.uncontested:
            # The last leader's writes must not be taken for a tenant's.
            await asyncio.gather(*(informer.catch_up() for informer in self._informers))
        self._cache.take_over()
        self._term_in_hand = term
        self._news.set()
        log.info("dispatching")

    def _lead(self, leading: bool) -> None:
        self._leading = leading
        self._term += 1
        self._reconciler.forget_waits()
        self._hold()

    def _hold(self) -> None:
        """Until `_steer` has had a look."""
        self._queue.pause()
        self._news.set()
