"""The page's copy of a hub: a live one that is followed, or one that was decided from files."""

import time
from collections.abc import Collection, Iterator

import orjson

from placement.api import names
from placement.api.names import Json, Kind, Ref
from placement.hub.applying import Key, Objects
from placement.hub.offline import as_written, hub_of, settle
from placement.hub.records import freeze
from placement.hub.state import HubState
from placement.hub.step import Step
from placement.hub.warming import build_ahead

_MOST_KEPT = 64
_OF_A_CLUSTER = (names.PROFILE, names.MEMBER)


class Copy:
    def __init__(self, tenant: str | None = None) -> None:
        """A tenant's copy has only that namespace's Placements, slices and reports, so the engine cannot run on it."""
        self.hub, self.tenant = HubState(), tenant
        self.frozen_at: float | None = None
        """When files were decided."""
        self._steps: dict[Ref, Step] = {}
        self._sources: dict[Key, bytes] = {}

    @classmethod
    def decided(cls, objects: Objects, now: float) -> "Copy":
        """As a scheduler would leave them, which is also where `plan` starts to suppose."""
        copy = cls()
        copy.frozen_at, copy._steps = now, settle(hub_of(objects.values()), now)
        copy.hub = hub_of(as_written(objects, copy._steps).values())
        copy._sources = {key: freeze(obj) for key, obj in objects.items() if key[0] in _OF_A_CLUSTER}
        return copy

    def now(self) -> float:
        return round(time.time(), 3) if self.frozen_at is None else self.frozen_at

    def take(self, kind: Kind, ref: Ref, obj: Json | None) -> None:
        self.hub.take(kind, ref, obj)
        if obj is None:
            self._sources.pop((kind, ref), None)
        elif kind in _OF_A_CLUSTER:
            self._sources[kind, ref] = freeze(obj | {"metadata": obj["metadata"] | {"managedFields": None}})

    def warm(self) -> Iterator[None]:
        """In pieces, what every what-if would else work out anew: large decisions, and the fleet's columns."""
        hub, now, expressions = self.hub, self.now(), set[str]()
        build_ahead()
        for ref, record in list(hub.placements.items()):
            # Even a known expression costs a pass over the fleet.
            if new := {it.cel for it in (record.spec.terms.values() if record.spec else ()) if it.cel} - expressions:
                expressions |= new
                yield from hub.prepare(ref, now)
            yield from hub.warm_up(ref, _MOST_KEPT)

    def step(self, placement: Ref, now: float) -> Step:
        """From files, the step that chose the clusters. A second one would only say that they stay."""
        return self._steps.get(placement) or self.hub.preview(placement, now)

    def objects_of(self, clusters: Collection[Ref]) -> Objects:
        keys = ((kind, ref) for kind in _OF_A_CLUSTER for ref in clusters)
        return {key: orjson.loads(self._sources[key]) for key in keys if key in self._sources}
