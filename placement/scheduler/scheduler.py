"""The scheduler as a controller: it wires the mirror and the reconciler to a Manager."""

import asyncio
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain

from placement.api.names import Json, Kind, Ref
from placement.api.terms import LabelSelector
from placement.api.text import counted
from placement.hub.events import Event
from placement.hub.state import HubState
from placement.hub.warming import build_ahead
from placement.kube.client import Client
from placement.kube.manager import Election, Manager
from placement.kube.queue import WorkQueue
from placement.scheduler import metrics
from placement.scheduler.excerpts import Excerpts
from placement.scheduler.mirror import Mirror
from placement.scheduler.reconciler import Reconciler
from placement.scheduler.silence import Silence
from placement.scheduler.standby import Standby
from placement.scheduler.turn import CapacityTurn
from placement.scheduler.validity import Validity

log = logging.getLogger(__name__)

WORKERS = 16


@dataclass(frozen=True)
class Settings:
    namespaces: Sequence[str] = ()
    """Of the Placements to decide. Empty: all."""
    selector: LabelSelector | None = None
    election: Election | None = None
    workers: int = WORKERS

    @property
    def takes_turns(self) -> bool:
        """Whether other schedulers may decide the other Placements."""
        return self.election is not None and bool(self.namespaces or self.selector)


class Scheduler:
    """The Controller that decides Placements."""

    def __init__(self, client: Client, settings: Settings) -> None:
        self._settings = settings
        build_ahead()
        self.hub = HubState(settings.selector, settings.namespaces)
        self.standby = Standby(self.hub)
        self.queue: WorkQueue[Ref] = WorkQueue("placements", tenant=lambda ref: ref.namespace)
        self._silence = Silence(client, leading=lambda: self.manager.leading)
        self._validity = Validity(client, leading=lambda: self.manager.leading)
        self.excerpts = Excerpts(client, self.hub, settings.namespaces, may_write=self._may_write)
        self._mirror = Mirror(
            client,
            self.hub,
            settings.namespaces,
            all_claims=settings.takes_turns,
            on_change=self._changed,
            on_object=self._take,
        )
        self.manager = Manager(client, "placement-scheduler", self._mirror.informers, self.queue, settings.election)
        self._capacity: CapacityTurn | None = None
        if settings.election and settings.takes_turns:
            self._capacity = CapacityTurn(
                client,
                "/".join(settings.election.lease),
                settings.election.seconds,
                catch_up=self._mirror.informers.catch_up,
                wake=self._wake,
            )
        self._reconciler = Reconciler(client, self.hub, self._mirror, self.queue, self.manager.recorder, self._capacity)
        metrics.expose(self.hub)

    async def run(self, stop: asyncio.Event) -> None:
        services = [self._silence.run, self._validity.run, self.excerpts.run]
        services += [self._capacity.run] if self._capacity else []
        await self.manager.run(stop, self, self._reconciler.reconcile, self._settings.workers, *services)
        if self._capacity:
            await self._capacity.finish()

    async def stand_by(self) -> None:
        """A standby does ahead of time the part of a takeover that grows with the hub."""
        self.excerpts.stand_by()
        if self._stands_by():
            await self._digest_caches()
            await self._reconciler.turns.run(self.standby.check(self._stands_by))
            if self._stands_by() and (self.standby.is_behind or self.hub.has_changes):
                self.manager.note_change()

    async def take_over(self) -> None:
        self._validity.look()
        self.excerpts.take_over()
        await self._digest_caches()
        await self._reconciler.turns.run(self._reconciler.enqueue_all(self.standby.hand_over()))
        if self.manager.leading:
            sizes = counted(len(self.hub.placements), "Placement"), counted(len(self.hub.inventory.clusters), "cluster")
            log.info("scheduling %s over %s", *sizes)

    async def enqueue_affected(self) -> None:
        await self._reconciler.enqueue_affected()

    async def _digest_caches(self) -> None:
        await self._reconciler.turns.run(chain(self.hub.catch_up(), self.hub.work_off_changes()))

    def _stands_by(self) -> bool:
        return self._mirror.informers.synced and not self.manager.leading

    def _wake(self, refs: Collection[Ref]) -> None:
        self._reconciler.wake(refs)

    def _may_write(self) -> bool:
        return self.manager.leading and self._mirror.informers.synced

    def _changed(self) -> None:
        self.manager.note_change()
        self._silence.listen(self._mirror.informers.synced)

    def _take(self, kind: Kind, ref: Ref, obj: Json | None, warning: Event | None) -> None:
        self._silence.take(kind, ref, obj)
        self.excerpts.take(kind, ref, obj)
        self._validity.take(kind, ref, obj, warning and warning.message)
        if warning and obj:
            log.warning("%s %s %s", kind.kind, ref, warning.message)
            reference = {"apiVersion": obj["apiVersion"], "kind": obj["kind"], **obj["metadata"]}
            self.manager.recorder.record(reference, *warning, standing=True)
