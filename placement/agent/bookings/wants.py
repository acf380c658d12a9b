"""What the decisions ask of this cluster. No I/O and no clock."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import orjson
from pydantic import ValidationError

from placement.api.demand import Replica
from placement.api.names import Json, Ref
from placement.decisions import excerpts

UNMENTIONED_SECONDS = 86400
"""How long a booking outlives every mention of it. A deleted namespace can hold no withdrawal."""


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
    """Read from the cluster's excerpts. An excerpt may be late or missing, so only a withdrawal ends a booking."""

    def __init__(self, linger_seconds: float) -> None:
        self._linger_seconds = linger_seconds
        self._stated: dict[str, list[Want]] = {}  # by namespace
        self._withdrawn: set[Ref] = set()
        self._withdrawn_since: dict[Ref, float] = {}
        self._unmentioned_since: dict[Ref, float] = {}

    def take(self, obj: Json) -> None:
        if (asks := excerpts.read(obj)) is None:
            return  # edited: what it said before stands until the scheduler restores it
        namespace = Ref.of(obj).namespace
        self._stated[namespace] = []
        for name, ask in asks.items():
            placement = Ref(namespace, name)
            if ask is None:
                self._withdrawn.add(placement)
                continue
            self._withdrawn.discard(placement)
            with suppress(ValidationError):
                replica = Replica.model_validate_json(ask.demand)
                self._stated[namespace].append(Want(placement, ask.key, replica, ask.replicas))

    def drop(self, namespace: str) -> None:
        """Its withdrawals stand."""
        self._stated.pop(namespace, None)

    def interrupt(self) -> None:
        """While the hub could not be seen, a withdrawal may have been taken back."""
        self._withdrawn_since.clear()

    def current(self, booked: set[Ref], now: float) -> tuple[dict[Ref, Want], dict[Ref, float]]:
        """The wants, and until when to leave alone those of `booked` that are not among them."""
        wants = {want.placement: want for stated in self._stated.values() for want in stated}
        self._withdrawn &= booked
        unmentioned = booked - wants.keys() - self._withdrawn
        self._withdrawn_since = {ref: self._withdrawn_since.get(ref, now) for ref in self._withdrawn}
        self._unmentioned_since = {ref: self._unmentioned_since.get(ref, now) for ref in unmentioned}
        ends = {ref: since + self._linger_seconds for ref, since in self._withdrawn_since.items()}
        ends |= {ref: since + UNMENTIONED_SECONDS for ref, since in self._unmentioned_since.items()}
        return wants, {ref: end for ref, end in ends.items() if now < end}
