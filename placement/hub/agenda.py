"""Which Placements are due, and which must go before which.

A Placement goes after the peers that it follows. One that wants capacity also goes after those before it in line:
higher priority first, then older.
"""

import heapq
from collections.abc import Callable, Iterable
from typing import NamedTuple

from placement.api.names import Ref
from placement.engine.index import PlacementIndex
from placement.hub.inventory import Inventory
from placement.hub.records import Record
from placement.hub.wake import Lane


class Precedence(NamedTuple):
    """A place in the line for capacity. The least goes first."""

    is_new: bool
    """False for one that is yet to start from its reports: its workload is in its room already."""
    negated_priority: int
    created: float
    ref: Ref


class Agenda:
    """The Placements that have been woken and not yet decided."""

    def __init__(self, ours: Callable[[Ref], Record | None], inventory: Inventory, index: PlacementIndex) -> None:
        self._ours, self._inventory, self._index = ours, inventory, index
        self._woken: dict[Ref, Lane] = {}
        self._due: set[Ref] = set()
        self._in_line: dict[Ref, Precedence] = {}
        self._heap: list[Precedence] = []

    def wake(self, refs: Iterable[Ref], lane: Lane, *, has_tried: bool = False) -> None:
        """For `has_tried`, see `Waking`."""
        for ref in refs:
            self._woken[ref] = min(lane, self._woken.get(ref, lane))
            if record := self._ours(ref):
                self._due.add(ref)
                # A Placement that is only rechecked or harmlessly edited keeps nobody waiting.
                if not has_tried and (lane <= Lane.FLEET or not record.ready):
                    self.join_line(ref)

    def take_woken(self) -> dict[Ref, Lane]:
        woken, self._woken = self._woken, {}
        return woken

    def done(self, ref: Ref) -> None:
        """Wakes those that waited for it."""
        self._due.discard(ref)
        self._woken.pop(ref, None)
        if self._in_line.pop(ref, None) and (first := self._first_in_line()):
            self._woken[first.ref] = Lane.URGENT
        self.wake(self._due.intersection(self._followers(ref)), Lane.FLEET)

    def join_line(self, ref: Ref) -> None:
        if self._needs_capacity(ref) and self._in_line.get(ref) != (place := self.precedence(ref)):
            self._in_line[ref] = place
            heapq.heappush(self._heap, place)

    def precedence(self, ref: Ref) -> Precedence:
        record = self._ours(ref)
        if record is None or record.spec is None or not record.spec.needs_capacity:
            return Precedence(True, 0, record.created if record else 0.0, ref)
        priority = self._inventory.priority_in_line(ref.namespace, record.spec.inventories, record.spec.priority)
        returns = not record.stored_status and bool(self._index.reports.words(ref))
        return Precedence(not returns, -priority, record.created, ref)

    def waits_for(self, ref: Ref) -> list[Ref]:
        before = self._due_peers(ref)
        if not before and self._needs_capacity(ref) and (first := self._first_in_line()):
            unblocks = first.ref
            while peers := self._due_peers(unblocks):
                unblocks = peers[0]
            if first < self.precedence(ref) and ref not in (unblocks, first.ref):
                self.join_line(ref)
                before = [unblocks]
        if before:
            self._due.add(ref)  # it may have come by its deadline, which the hub does not see
            self._woken.update(dict.fromkeys(before, Lane.URGENT))
        return before

    def tied_to(self, ref: Ref) -> list[Ref]:
        """Those whose affinities read it."""
        if not (graph := self._index.affinity_graph(ref.namespace)):
            return []
        cycle = graph.cycle_of(ref.name)
        return self._followers(ref) + [Ref(ref.namespace, name) for name in cycle if name != ref.name]

    def _first_in_line(self) -> Precedence | None:
        while self._heap and self._in_line.get(self._heap[0].ref) != self._heap[0]:
            heapq.heappop(self._heap)
        return self._heap[0] if self._heap else None

    def _needs_capacity(self, ref: Ref) -> bool:
        record = self._ours(ref)
        return record is not None and record.spec is not None and record.spec.needs_capacity

    def _due_peers(self, ref: Ref) -> list[Ref]:
        peers = (Ref(ref.namespace, name) for name in self._index.affinity_graph(ref.namespace).followed_by(ref.name))
        return [peer for peer in peers if peer in self._due]

    def _followers(self, ref: Ref) -> list[Ref]:
        return [Ref(ref.namespace, name) for name in self._index.affinity_graph(ref.namespace).named_by(ref.name)]
