"""The lines for capacity: one for each inventory, as only those who share one can take each other's room.

Higher priority goes first, then the older. But a Placement that must leave a cluster lets only a few go before it.
Those that must leave have one step each in a round, so that some that cannot, and try again and again, starve no other.
"""

import heapq
from enum import IntEnum
from typing import NamedTuple

from placement.api.names import Ref

PATIENCE = 32
"""How many turns others get while Placements that must leave a cluster wait."""


class Standing(IntEnum):
    """What goes before priority."""

    RETURNING = 0
    """It is yet to start from its reports, and its workload is in its room already."""
    ORDINARY = 1
    DISPLACED = 2
    """A victim whose preemptor has yet to name it again, as after a restart. Going first, it would forget its move."""


class Precedence(NamedTuple):
    """A place in the line for capacity. The least goes first."""

    standing: Standing
    negated_priority: float
    created: float
    ref: Ref


class Place(NamedTuple):
    precedence: Precedence
    inventories: tuple[str, ...]
    must_move: bool

    @property
    def heaps(self) -> list[tuple[str, bool]]:
        return [(name, movers) for name in self.inventories for movers in {False, self.must_move}]


class Lines:
    """All lines have the same order, so the first of all waits for nobody."""

    def __init__(self) -> None:
        self._places: dict[Ref, Place] = {}
        self._heaps: dict[tuple[str, bool], list[Place]] = {}  # by inventory: everybody, and those that must move
        self._movers: set[Ref] = set()
        self._served: set[Ref] = set()  # in this round
        self._next_round: set[Ref] = set()
        self._turns = 0

    def join(self, place: Place) -> list[Ref]:
        """Returns those who have come to the front, as does `leave`."""
        ref, heads = place.precedence.ref, []
        if self._places.get(ref) != self._in_this_round(place):
            heads = self.leave(ref, turns=0)
            self._enter(self._in_this_round(place))
        (self._next_round.add if place.must_move and ref in self._served else self._next_round.discard)(ref)
        return heads

    def leave(self, ref: Ref, turns: int = 1) -> list[Ref]:
        if (place := self._places.pop(ref, None)) is None:
            return []
        was_patient = self._turns < PATIENCE
        self._movers.discard(ref)
        self._next_round.discard(ref)
        self._turns += turns * (not place.must_move)
        if not self._movers:
            self._begin_round()
        elif place.must_move and turns:
            self._served.add(ref)
        keys = place.heaps
        if was_patient and self._turns >= PATIENCE:
            keys += [key for key in self._heaps if key[1]]
        return [first.precedence.ref for first in map(self._first, keys) if first]

    def ahead_of(self, place: Place) -> Ref | None:
        place = self._in_this_round(place)
        if self._turns >= PATIENCE:
            mover = self._first_of(place.inventories, movers=True)
            if mover and (not place.must_move or mover < place.precedence):
                return mover.ref
            if place.must_move:
                return None
        first = self._first_of(place.inventories, movers=False)
        return first.ref if first and first < place.precedence else None

    def _in_this_round(self, place: Place) -> Place:
        return place._replace(must_move=False) if place.precedence.ref in self._served else place

    def _begin_round(self) -> None:
        self._turns = 0
        self._served.clear()
        while self._next_round:
            self._enter(self._places[self._next_round.pop()]._replace(must_move=True))

    def _enter(self, place: Place) -> None:
        self._places[place.precedence.ref] = place
        if place.must_move:
            self._movers.add(place.precedence.ref)
        for key in place.heaps:
            heapq.heappush(heap := self._heaps.setdefault(key, []), place)
            if len(heap) > 2 * len(self._places):  # on a standby the first may stay for good, with the dead behind it
                heap[:] = sorted(it for it in heap if self._places.get(it.precedence.ref) is it)

    def _first_of(self, inventories: tuple[str, ...], *, movers: bool) -> Precedence | None:
        return min((it.precedence for name in inventories if (it := self._first((name, movers)))), default=None)

    def _first(self, key: tuple[str, bool]) -> Place | None:
        heap = self._heaps.get(key, [])
        while heap and self._places.get(heap[0].precedence.ref) is not heap[0]:
            heapq.heappop(heap)
        if not heap:
            self._heaps.pop(key, None)
        return heap[0] if heap else None
