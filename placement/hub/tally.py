"""Totals over a scheduler's Placements. They are kept as things change, so that reading them takes no pass."""

from collections import Counter
from collections.abc import Mapping
from operator import add, sub
from typing import NamedTuple

from placement.api.names import Ref
from placement.engine.causes import Hold
from placement.hub.holds import holds_in, replacement_is_overdue
from placement.hub.records import Record

FROZEN = "Frozen"
"""Stands for the gate of a loss whose Placement is not being decided."""
GATES = (*(hold.value for hold in Hold), FROZEN)


class Totals(NamedTuple):
    """The values of the scheduler's gauges."""

    placements: int = 0
    unsatisfied_placements: int = 0
    held_removals: int = 0
    guarded_placements: int = 0
    overdue_replacements: int = 0
    slices: int = 0


_NOTHING = Totals()


class _Held(NamedTuple):
    status: bytes
    """What the rest was read from."""
    by_gate: Counter[str]
    due: float | None
    overdue: bool
    """It has waited too long for a replacement to become Healthy."""


class Tally:
    """Running totals, with what each Placement adds to them."""

    def __init__(self) -> None:
        self.totals = Totals()
        self.held_by_gate: Counter[str] = Counter()
        self._shares: dict[Ref, Totals] = {}
        self._held: dict[Ref, _Held] = {}

    @property
    def next_due(self) -> float | None:
        """When time next opens a gate. This looks only at the Placements that hold a loss."""
        return min((each.due for each in self._held.values() if each.due is not None), default=None)

    def count(self, ref: Ref, record: Record | None, slices: int) -> None:
        """With None, it no longer counts."""
        old, new, by_gate = self._shares.pop(ref, _NOTHING), _NOTHING, self._count_held(ref, record)
        if record:
            unsatisfied = not record.ready and not (record.spec and record.spec.suspend)
            held, overdue = sum(by_gate.values()), ref in self._held and self._held[ref].overdue
            self._shares[ref] = new = Totals(1, unsatisfied, held, Hold.OUTAGE in by_gate, overdue, slices)
        if new != old:
            self.totals = Totals(*map(add, self.totals, map(sub, new, old)))

    def _count_held(self, ref: Ref, record: Record | None) -> Mapping[str, int]:
        if old := self._held.pop(ref, None):
            self.held_by_gate -= old.by_gate
        if not (record and record.held):
            return {}
        # Each write of a slice counts its Placement again, and a large status is slow to parse.
        self._held[ref] = new = old if old and old.status is record.stored_status else _read_held(record)
        self.held_by_gate += new.by_gate
        return new.by_gate


def _read_held(record: Record) -> _Held:
    status = record.status
    waits = [hold.wait for hold in holds_in(status).values()]
    due = min((wait.until for wait in waits if wait and wait.until is not None), default=None)
    by_gate = Counter(wait.hold.value if wait else FROZEN for wait in waits)
    return _Held(record.stored_status, by_gate, due, replacement_is_overdue(status))
