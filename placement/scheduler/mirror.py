"""Feeds a Hub from informers, and from the answers to our own requests.

An informer may lag behind what an answer has told us. So an event no newer than that answer is dropped, and the
events of a Placement that is being written wait until its writes are done.
"""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from placement.api import names
from placement.api.names import Json, Kind, Ref
from placement.decisions.slices import slice_name
from placement.hub.events import Event
from placement.hub.slices import placement_of
from placement.hub.state import HubState
from placement.hub.step import Step
from placement.kube.client import Client
from placement.kube.errors import NotFound
from placement.kube.informer import Change, Informer
from placement.kube.informer_group import InformerGroup

_WRITTEN = (names.PLACEMENT, names.DECISION)


class Mirror:
    """The informers of the scheduler, and what its own requests have shown ahead of them."""

    def __init__(
        self,
        client: Client,
        hub: HubState,
        namespaces: Sequence[str],
        *,
        all_claims: bool = False,
        on_change: Callable[[], None],
        on_object: Callable[[Kind, Ref, Json | None, Event | None], None],
    ) -> None:
        """With `all_claims`, the hub also gets the slices of other namespaces that have demand."""
        self._client, self._hub, self._on_change, self._namespaces = client, hub, on_change, namespaces
        self._on_object = on_object
        self._ahead: dict[tuple[Kind, Ref], int] = {}
        self._deferred: dict[Ref, list[Callable[[], None]]] = {}
        self._stale: dict[Ref, set[str]] = {}
        self.arrivals: dict[Ref, float] = {}
        """When slices turned up without their Placement, as during a restore."""
        self.informers = InformerGroup(client, self._on_event, self._on_state)
        for kind in names.HUB_KINDS:
            is_split = kind in (names.PLACEMENT, names.REPORT) or (kind == names.DECISION and not all_claims)
            for namespace in namespaces if namespaces and is_split else [""]:
                self.informers.add(kind, namespace=namespace)

    @contextmanager
    def writing(self, placement: Ref) -> Iterator[None]:
        self._deferred[placement] = []
        try:
            yield
        finally:
            for replay in self._deferred.pop(placement):
                replay()

    def wrote_slice(self, ref: Ref, obj: Json | None, replaced_version: str) -> None:
        self._ahead[names.DECISION, ref] = _version(obj) if obj else int(replaced_version)
        self._hub.wrote_slice(ref, obj)
        self._on_object(names.DECISION, ref, obj, None)

    def wrote_status(self, step: Step, obj: Json) -> None:
        self._ahead[names.PLACEMENT, step.record.ref] = _version(obj)
        self._hub.wrote_status(step, obj["metadata"]["resourceVersion"])

    def mark_stale(self, placement: Ref, *slice_names: str) -> None:
        """A write failed, or may have: read all of it again before the next step."""
        self._stale.setdefault(placement, set()).update(slice_names)

    @property
    def stale(self) -> Collection[Ref]:
        return self._stale.keys()

    async def reread_stale(self, placement: Ref) -> None:
        if placement not in self._stale:
            return
        known = {each.ref.name for each in self._hub.slices.of(placement)}
        slice_names = sorted({*self._stale.pop(placement), *known, slice_name(placement.name, 0)})
        with self.writing(placement):
            try:
                await self.read(names.PLACEMENT, placement)
                for name in slice_names:
                    await self.read(names.DECISION, Ref(placement.namespace, name))
            except BaseException:
                self.mark_stale(placement, *slice_names)
                raise

    async def read(self, kind: Kind, ref: Ref) -> None:
        """From the API server itself."""
        try:
            obj = await self._client.get(kind, *ref)
        except NotFound:
            obj = None
        known = self._hub.placements.get(ref) if kind == names.PLACEMENT else self._hub.slices.get(ref)
        known_version = int(known.resource_version) if known else 0
        if (_version(obj) if obj else 0) != known_version:
            self._ahead[kind, ref] = _version(obj) if obj else known_version
            self._take(kind, ref, obj)

    def _on_event(self, change: Change[Kind]) -> None:
        kind, ref, obj, version = change.kind, Ref(*change.key), change.obj, change.version
        if kind == names.DECISION and self._namespaces and ref.namespace not in self._namespaces:
            claims = obj and names.DEMAND_ANNOTATION in (obj["metadata"].get("annotations") or {})
            if claims or self._hub.slices.get(ref):
                self._hub.take(kind, ref, obj if claims else None)
                self._on_change()
            return
        if kind in _WRITTEN:
            placement = ref if kind == names.PLACEMENT else _named_after(ref, obj)
            if placement in self._deferred:
                self._deferred[placement].append(partial(self._on_event, change))
                return
            if (ahead := self._ahead.get((kind, ref))) is not None:
                if version is None:
                    self.mark_stale(placement, *([ref.name] if kind == names.DECISION else []))
                if version is None or version >= ahead:
                    del self._ahead[kind, ref]
                if version is not None and version <= ahead:
                    return
            if kind == names.PLACEMENT:
                self.arrivals.pop(ref, None)
            elif obj and self.informers.loaded.is_set() and placement not in self._hub.placements and _is_ours(obj):
                self.arrivals.setdefault(placement, time.time())
        self._take(kind, ref, obj)

    def _take(self, kind: Kind, ref: Ref, obj: Json | None) -> None:
        warning = self._hub.take(kind, ref, obj, clock() if self.informers.loaded.is_set() else None)
        self._on_object(kind, ref, obj, warning)
        self._on_change()

    def _on_state(self, informer: Informer[Kind]) -> None:
        if informer.synced:
            self._mark_unseen_stale(informer)
        if self.informers.synced:
            self._hub.inventory.start_watching(clock())
        self._on_change()

    def _mark_unseen_stale(self, listed: Informer[Kind]) -> None:
        """A list says nothing of what was made and deleted while no watch was open."""
        for (kind, ref), version in list(self._ahead.items()):
            if kind == listed.kind and listed.namespace in ("", ref.namespace) and version <= listed.position:
                del self._ahead[kind, ref]
                if kind == names.PLACEMENT:
                    placement, slice_names = ref, []
                else:
                    placement = placement_of(self._hub.slices.get(ref)) or _named_after(ref, None)
                    slice_names = [ref.name]
                self.mark_stale(placement, *slice_names)
                self._hub.recheck(placement)


def clock() -> float:
    """Times go into statuses, to the millisecond."""
    return round(time.time(), 3)


def _version(obj: Json) -> int:
    return int(obj["metadata"]["resourceVersion"])


def _is_ours(obj: Json) -> bool:
    return obj.get("schedulerName") == names.SCHEDULER_NAME


def _named_after(slice_ref: Ref, obj: Json | None) -> Ref:
    stated = ((obj["metadata"].get("annotations") or {}).get(names.OWNER_ANNOTATION)) if obj else None
    return Ref(slice_ref.namespace, stated or slice_ref.name.rpartition("-")[0])
