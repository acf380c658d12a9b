"""Totals over a scheduler's Placements. They are kept as things change, so that reading them takes no pass."""

from operator import add, sub
from typing import NamedTuple

from placement.api.names import Ref
from placement.hub.records import Record


class Totals(NamedTuple):
    """The values of the scheduler's gauges."""

    placements: int = 0
    unsatisfied_placements: int = 0
    held_removals: int = 0
    guarded_placements: int = 0
    slices: int = 0


class Tally:
    """Running totals, with what each Placement adds to them."""

    def __init__(self) -> None:
        self.totals = Totals()
        self._shares: dict[Ref, Totals] = {}

    def count(self, ref: Ref, record: Record | None, slices: int) -> None:
        """With None, it no longer counts."""
        if old := self._shares.pop(ref, None):
            self.totals = Totals(*map(sub, self.totals, old))
        if record:
            unsatisfied = not record.ready and not (record.spec and record.spec.suspend)
            guarded = unsatisfied and b'"reason":"Outage"' in record.stored_status
            self._shares[ref] = new = Totals(1, unsatisfied, sum(count for _, count in record.held), guarded, slices)
            self.totals = Totals(*map(add, self.totals, new))
