"""What `decide` returns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from placement.api.decision import Decision
from placement.api.names import Ref
from placement.engine.allocate.allocation import Allocation
from placement.engine.causes import Cause, Waiting
from placement.engine.evict import Eviction
from placement.engine.index import Reservation, Selection
from placement.engine.interest import Interest
from placement.engine.report import Condition
from placement.engine.request import Memory


class Undecided(NamedTuple):
    """No decision could be made. There is nothing here that a writer could take for an empty one."""

    reason: str
    message: str
    until: float | None = None
    """Set for a pause of seconds, which is worth no write."""
    eviction: Eviction | None = None
    """What `maxHoldSeconds` takes from the decision all the same."""


@dataclass(frozen=True)
class Decided:
    """A decision, with what the status, the Events and the work queue need to know of it."""

    decision: Decision
    memory: Memory
    ready: Condition
    removed: Mapping[Ref, Cause]
    causes: Mapping[Ref, Cause]
    """Of every loss, also of falling shares and of those that are held."""
    waiting: Mapping[Ref, Waiting]
    """The clusters that a gate holds."""
    deadline: float | None
    """When time alone will change the result."""
    interest: Interest
    allocation: Allocation
    """What the allocate phase chose and passed over, which `explain` reads."""
    reservations: Mapping[Ref, Reservation]
    """The room that the Placement waits for, as a preemptor."""
    displaced: Collection[Ref]
    """The clusters on which the Placement is a preemptor's victim."""

    @property
    def selection(self) -> Selection:
        return Selection.of(self.decision, {ref: loss.hold for ref, loss in self.memory.leaving.items()})

    def since(self, before: Decision, earlier: "Decided") -> "Decided":
        """This result and the one that it follows, as one change from `before`."""
        causes = {**earlier.causes, **self.causes}
        removed = {ref: causes[ref] for ref in sorted(before.clusters - self.decision.clusters)}
        return replace(self, removed=removed, causes=causes)
