"""Which Placements are due, and which must go before which.

A Placement goes after the peers that it follows. One that wants capacity also goes after those before it in line.
"""

from collections.abc import Callable, Iterable
from itertools import islice

from placement.api.names import Ref
from placement.engine.index import PlacementIndex
from placement.hub.inventory import Inventory
from placement.hub.line import PATIENCE, Lines, Place, Precedence, Standing
from placement.hub.records import Record
from placement.hub.wake import Lane


class Agenda:
    """The Placements that have been woken and not yet decided."""

    def __init__(self, ours: Callable[[Ref], Record | None], inventory: Inventory, index: PlacementIndex) -> None:
        self._ours, self._inventory, self._index = ours, inventory, index
        self._woken: dict[Ref, Lane] = {}
        self._due: set[Ref] = set()
        self._lines = Lines()
        self._let_through: set[Ref] = set()  # peers of the first in a line
        self._aside: set[Ref] = set()
        self._awaited: dict[Ref, set[Ref]] = {}  # by the Placement that lets them go first
        self._awaiting: dict[Ref, set[Ref]] = {}
        self._put_off: set[Ref] = set()
        self._behind_peers: set[Ref] = set()  # they have called their peers, and wake when those are done

    def wake(self, refs: Iterable[Ref], lane: Lane, *, has_tried: bool = False) -> None:
        """For `has_tried`, see `Waking`."""
        for ref in refs:
            # One that is due may be first in a line, with those that it awaits behind it.
            if lane == Lane.FLEET and ref in self._awaited and ref not in self._due:
                self._put_off.add(ref)
                continue
            self._woken[ref] = min(lane, self._woken.get(ref, lane))
            if record := self._ours(ref):
                self._due.add(ref)
                # A Placement that is only rechecked or harmlessly edited keeps nobody waiting.
                if not has_tried and (lane <= Lane.FLEET or not record.ready):
                    self.join_line(ref)

    def let_go_first(self, ref: Ref, others: Iterable[Ref]) -> None:
        """It looks at the fleet again when those of the others that are due have had a step, and not after each."""
        for other in self._due.intersection(others):
            self._awaited.setdefault(ref, set()).add(other)
            self._awaiting.setdefault(other, set()).add(ref)

    def take_woken(self, most: int | None = None) -> dict[Ref, Lane]:
        """The oldest, leaving out other schedulers' Placements."""
        taken: dict[Ref, Lane] = {}
        while self._woken and len(taken) != most:
            for ref in list(islice(self._woken, most and most - len(taken))):
                lane = self._woken.pop(ref)
                if ref not in self._index.foreign:
                    taken[ref] = lane
        if not self._woken:
            self._woken = {}  # an emptied dict stays as slow to walk as it was at its largest
        return taken

    def is_due(self, ref: Ref) -> bool:
        return ref in self._due

    def done(self, ref: Ref) -> None:
        """Wakes those that waited for it."""
        for waiting in (self._due, self._let_through, self._aside, self._put_off, self._behind_peers):
            waiting.discard(ref)
        self._woken.pop(ref, None)
        self._call(self._lines.leave(ref))
        self.wake(followers := self._due.intersection(self._followers(ref)), Lane.FLEET)
        self._call(followers & self._behind_peers)  # their turn had come, and one that must move may wait for them
        for other in self._awaiting.pop(ref, ()):
            self._awaited[other].discard(ref)
            if not self._awaited[other]:
                del self._awaited[other]
                self.wake(self._put_off & {other}, Lane.FLEET)

    def step_aside(self, ref: Ref) -> None:
        """It is slow to get ready. Until it asks `waits_for`, only its followers wait for it, and nobody for them."""
        graph, slow = self._index.affinity_graph(ref.namespace), [ref]
        for each in slow:
            if each in self._due and each not in self._aside:
                self._aside.add(each)
                self._call(self._lines.leave(each, turns=PATIENCE // 4))
                slow += (it for it in self._followers(each) if not graph.leads(it.name, each.name))

    def note_retied(self) -> None:
        """Who waits for whom has changed, so an earlier call may have gone to the wrong peer."""
        self._behind_peers.clear()

    def join_line(self, ref: Ref) -> None:
        if ref not in self._aside and (place := self._place(ref)):
            self._call(self._lines.join(place))

    def precedence(self, ref: Ref) -> Precedence:
        if place := self._place(ref):
            return place.precedence
        record = self._ours(ref)
        return Precedence(Standing.ORDINARY, 0, record.created if record else 0.0, ref)

    def waits_for(self, ref: Ref) -> list[Ref]:
        if ref in self._index.foreign:  # it was queued while it was ours, and nothing would wake it again
            return []
        self._aside.discard(ref)
        before = self._due_peers(ref)
        (self._behind_peers.add if before else self._behind_peers.discard)(ref)
        place = None if before or ref in self._let_through else self._place(ref)
        while place and not before and (first := self._lines.ahead_of(place)) and first != ref:
            unblocks = first
            while peers := self._due_peers(unblocks):
                unblocks = peers[0]
            if unblocks == ref:
                break
            if unblocks in self._aside:
                self.step_aside(first)
                continue
            self._let_through |= {unblocks} - {first}
            self._call(self._lines.join(place))
            before = [unblocks]
        if before:
            self._due.add(ref)  # it may have come by its deadline, which the hub does not see
            self._call(it for it in before if it not in self._aside and not self._is_behind_peers(it))
            if not self._aside.isdisjoint(before):
                self.step_aside(ref)
        return before

    def wake_readers(self, ref: Ref) -> None:
        """Its clusters have changed. A leader that heeds it looks again once its other followers have had their say."""
        if not (graph := self._index.affinity_graph(ref.namespace)):
            return
        leaders = {Ref(ref.namespace, name) for name in graph.heeding(ref.name)}
        self.wake([it for it in self._followers(ref) if it not in leaders], Lane.FLEET)
        for leader in sorted(leaders):
            if leader not in self._awaited and graph.leads(leader.name, ref.name):
                self.let_go_first(leader, (Ref(ref.namespace, name) for name in graph.heeded_by(leader.name)))
            self.wake([leader], Lane.FLEET)

    def tied_to(self, ref: Ref, *, whole_cycle: bool = False) -> list[Ref]:
        """Those whose affinities read it."""
        if not (graph := self._index.affinity_graph(ref.namespace)):
            return []
        others = graph.cycle_of(ref.name) if whole_cycle else graph.heeding(ref.name)
        return self._followers(ref) + [Ref(ref.namespace, name) for name in others if name != ref.name]

    def _call(self, refs: Iterable[Ref]) -> None:
        self._woken.update(dict.fromkeys(refs, Lane.URGENT))

    def _is_behind_peers(self, ref: Ref) -> bool:
        """To call it again would send a call down a whole chain for each of its links."""
        return ref in self._behind_peers and bool(self._due_peers(ref))

    def _place(self, ref: Ref) -> Place | None:
        record = self._ours(ref)
        if record is None or record.spec is None or not record.spec.needs_capacity:
            return None
        bounds = self._inventory.priority_bounds(ref.namespace, record.spec.inventories)
        priority = min([record.spec.priority, *bounds.values()])
        precedence = Precedence(self._standing(record), -priority, record.created, ref)
        must_move = any(map(self._inventory.is_in_trouble, self._index.selection(ref).clusters))
        return Place(precedence, tuple(bounds), must_move)

    def _standing(self, record: Record) -> Standing:
        if not record.stored_status and self._index.reports.words(record.ref):
            return Standing.RETURNING
        is_forgotten = record.displaced and not self._index.displaced_from(record.ref)
        return Standing.DISPLACED if is_forgotten else Standing.ORDINARY

    def _due_peers(self, ref: Ref) -> list[Ref]:
        peers = (Ref(ref.namespace, name) for name in self._index.affinity_graph(ref.namespace).followed_by(ref.name))
        return [peer for peer in peers if peer in self._due]

    def _followers(self, ref: Ref) -> list[Ref]:
        return [Ref(ref.namespace, name) for name in self._index.affinity_graph(ref.namespace).named_by(ref.name)]
