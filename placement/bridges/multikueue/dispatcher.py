"""The dispatcher as a controller: it wires the cache and the reconciler to a Manager."""

import asyncio
import logging

from placement.api import names
from placement.api.names import Kind, Ref
from placement.bridges.multikueue.cache import INVENTORY_KINDS, KINDS, Cache
from placement.bridges.multikueue.reconciler import Reconciler
from placement.bridges.multikueue.step import Policy
from placement.kube.client import Client
from placement.kube.informer import Change
from placement.kube.informer_group import InformerGroup
from placement.kube.manager import Election, Manager
from placement.kube.queue import WorkQueue

log = logging.getLogger(__name__)

_WORKERS = 16


class Dispatcher:
    """The Controller that nominates workers for Workloads."""

    def __init__(self, client: Client, policy: Policy, election: Election | None = None) -> None:
        self._cache = Cache()
        informers = InformerGroup(client, self._take, lambda _: self.manager.note_change())
        for kind in KINDS:
            namespace = policy.kueue_namespace if kind in INVENTORY_KINDS else ""
            selector = names.WORKLOAD_LABEL if kind == names.PLACEMENT else ""
            informers.add(kind, namespace=namespace, label_selector=selector)
        queue: WorkQueue[Ref] = WorkQueue("workloads", tenant=lambda ref: ref.namespace)
        self.manager: Manager[Ref] = Manager(client, "placement-multikueue", informers, queue, election)
        self._reconciler = Reconciler(client, self._cache, policy, queue, self.manager.recorder)

    async def run(self, stop: asyncio.Event) -> None:
        await self.manager.run(stop, self, self._reconciler.reconcile, _WORKERS)

    async def stand_by(self) -> None:
        self._reconciler.forget_waits()
        self._cache.take_woken()

    async def take_over(self) -> None:
        self._reconciler.forget_waits()
        self._cache.take_over()
        log.info("dispatching")

    async def enqueue_affected(self) -> None:
        self._reconciler.enqueue_woken()

    def _take(self, change: Change[Kind]) -> None:
        self._cache.take(change.kind, Ref(*change.key), change.obj)
        self.manager.note_change()
