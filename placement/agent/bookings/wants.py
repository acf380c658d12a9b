"""What the decisions ask of this cluster. No I/O and no clock."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import orjson
from pydantic import ValidationError

from placement.api.demand import Replica
from placement.api.names import Json, Ref
from placement.decisions.slices import Slice


@dataclass(frozen=True)
class Want:
    placement: Ref
    key: str
    replica: Replica
    replicas: int

    @cached_property
    def shape(self) -> str:
        """Equal for replicas that need the same nodes."""
        needs = self.replica.model_dump(include={"requests", "node_selector", "tolerations"})
        return hashlib.sha256(orjson.dumps(needs, option=orjson.OPT_SORT_KEYS)).hexdigest()[:12]


class Wants:
    """A cluster that moves between slices may be in two, or for a moment in none, so a want lingers."""

    def __init__(self, cluster: Ref, linger_seconds: float) -> None:
        self._cluster, self._linger_seconds = cluster, linger_seconds
        self._stated: dict[Ref, tuple[int, Want]] = {}  # by slice, with its revision
        self._absent_since: dict[Ref, float] = {}

    def take(self, obj: Json) -> None:
        stored = Slice.read(obj)
        if stored.ours and stored.position is None and not stored.terminating:
            return  # edited: what it said before stands until the scheduler restores it
        self.drop(stored.ref)
        if stored.position and not stored.terminating and (want := self._read(stored)):
            self._stated[stored.ref] = stored.position.revision, want

    def drop(self, slice_ref: Ref) -> None:
        self._stated.pop(slice_ref, None)

    def interrupt(self) -> None:
        """Time in which the hub could not be seen is no evidence that a cluster has left."""
        self._absent_since.clear()

    def current(self, booked: set[Ref], now: float) -> tuple[dict[Ref, Want], dict[Ref, float]]:
        """The wants, and until when to leave alone those of `booked` that no slice names."""
        by_revision = sorted(self._stated.values(), key=lambda entry: (entry[0], entry[1].replicas))
        wants = {want.placement: want for _, want in by_revision}
        self._absent_since = {ref: self._absent_since.get(ref, now) for ref in booked - wants.keys()}
        ends = {ref: since + self._linger_seconds for ref, since in self._absent_since.items()}
        return wants, {ref: end for ref, end in ends.items() if now < end}

    def _read(self, stored: Slice) -> Want | None:
        share = dict(stored.part.shares()).get(self._cluster)
        if not share or not (stored.placement and stored.key and stored.part.demand):
            return None
        try:
            replica = Replica.model_validate_json(stored.part.demand)
        except ValidationError:
            return None
        return (
            Want(Ref(stored.ref.namespace, stored.placement), stored.key, replica, share) if replica.provision else None
        )
