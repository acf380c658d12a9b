"""Shares among bookings what they have in common: landed pods, free room and the agent's caps. No I/O."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from placement.agent.bookings.wants import Want
from placement.api.names import Json, Ref
from placement.engine.capacity.packing import Seating
from placement.engine.fleet.resources import ONE, PODS, Amounts, Nodes, amounts, shape_of
from placement.hub.members import read_member


def landed_of(wants: Iterable[Want], bound: Callable[[str, str], int]) -> dict[Ref, int]:
    """Placements that share a key share its pods in order of name, as in the scheduler's ledger."""
    taken: Counter[tuple[str, str]] = Counter()
    landed = {}
    for want in sorted(wants, key=lambda want: want.placement):
        key = want.placement.namespace, want.key
        landed[want.placement] = min(want.replicas, bound(*key) - taken[key])
        taken[key] += landed[want.placement]
    return landed


def waiting_of(wants: Iterable[Want], landed: Mapping[Ref, int], waiting: Callable[[str, str], int]) -> dict[Ref, int]:
    """Likewise, of the pods that wait for a node."""
    return landed_of((replace(it, replicas=it.replicas - landed[it.placement]) for it in wants), waiting)


class Seats:
    """Tells how much of the free room the bookings seated so far have taken, so that two never count the same."""

    def __init__(self, report: Callable[[], Json]) -> None:
        self._report = report
        self._unseated: list[tuple[Want, int]] = []
        self._nodes: tuple[Seating, Seating] | None = None  # before and after

    def seat(self, want: Want, replicas: int) -> None:
        self._unseated.append((want, replicas))

    def taken_from(self, want: Want) -> int:
        """In its own replicas."""
        if self._nodes is None and not self._unseated:
            return 0
        before, after = self._nodes or (Seating(self._ready_nodes()),) * 2
        for other, replicas in self._unseated:
            after = after.after({shape_of(other.replica.per_replica): replicas})
        self._unseated, self._nodes = [], (before, after)
        shape = shape_of(want.replica.per_replica)
        return before.room(shape)[0] - after.room(shape)[0] if shape.requests else 0

    def _ready_nodes(self) -> list[Nodes]:
        capacity = read_member(None, {"status": self._report()}, None, None).capacity
        return [group for group in (capacity and capacity.nodes) or () if not group.to_come]


class Budget:
    """The caps, against all that is held at once."""

    def __init__(self, caps: Mapping[str, int | str]) -> None:
        self._caps = amounts(caps)
        self._held: dict[Ref, Amounts] = {}
        self._total: Counter[str] = Counter()

    def enter(self, want: Want, replicas: int) -> None:
        self.forget(want.placement)
        self._held[want.placement] = {name: amount * replicas for name, amount in _needs(want).items()}
        self._total.update(self._held[want.placement])

    def forget(self, placement: Ref) -> None:
        self._total.subtract(self._held.pop(placement, {}))

    def allowance(self, want: Want) -> tuple[int, str]:
        """How many replicas it may hold, and the cap that says so."""
        own = self._held.get(want.placement, {})
        limits = [
            (max(0, (self._caps[name] - self._total[name] + own.get(name, 0)) // amount), name)
            for name, amount in _needs(want).items()
            if name in self._caps
        ]
        return min(limits, default=(want.replicas, PODS))


def _needs(want: Want) -> Amounts:
    return {**shape_of(want.replica.per_replica).needs, PODS: ONE}
