"""What has changed in the fleet and the ledger, until it has woken the Placements that it affects."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from placement.api.names import Ref
from placement.engine.fleet.cluster import LIFECYCLE
from placement.engine.index import PlacementIndex
from placement.hub.agenda import Agenda
from placement.hub.census import Census
from placement.hub.inventory import Inventory
from placement.hub.records import Record
from placement.hub.wake import Lane, Waker, Waking, freed_room, in_batches, overdrawn_by


class News:
    """A change may wake every Placement, so it is only noted at first, and worked off in pieces."""

    def __init__(
        self,
        ours: Callable[[Ref], Record | None],
        inventory: Inventory,
        index: PlacementIndex,
        census: Census,
        waker: Waker,
        agenda: Agenda,
    ) -> None:
        self._ours, self._inventory, self._index = ours, inventory, index
        self._census, self._waker, self._agenda = census, waker, agenda
        self.recount: set[str] = set()
        """The inventories whose size may have changed."""
        self.load_changed = False
        self.over_quota: dict[str, set[Ref]] = {}
        """By namespace, the Placements that wait for its promises to change."""
        self._reoffered: dict[Ref, None] = {}
        self._waking: Iterator[Waking] | None = None

    def __bool__(self) -> bool:
        return self._waking is not None or self._inventory.has_changes or bool(self.recount or self._reoffered)

    def reoffer(self, refs: Iterable[Ref]) -> None:
        """Other clusters may be on offer to these."""
        self._reoffered.update(dict.fromkeys(refs))

    def work_off(self) -> Iterator[None]:
        """Yields so that callers can pause. They share progress."""
        yield from self._go_on_waking()
        self._waking = self._wakings()
        yield from self._go_on_waking()

    def work_off_at_once(self) -> None:
        self._wake_over_quota()
        if self or self._index.ledger.has_freed:
            deque(self.work_off(), maxlen=0)

    def wake_readers_of_decisions(self) -> None:
        """Those that go by a quota, or by how many Placements a cluster has."""
        self._wake_over_quota()
        if self.load_changed:
            self._agenda.wake(self._waker.watching_load(), Lane.RECHECK)
        self.load_changed = False

    def counter_of(self, inventory: str) -> list[Ref]:
        """One Placement that can record the inventory's size."""
        fleet = self._inventory.fleet_of(self._inventory.columns())

        def can_record(ref: Ref) -> bool:
            record = self._ours(ref)
            return record is not None and not record.terminating and fleet.sees_all_of(ref.namespace, inventory)

        if (keeper := self._census.keeper(inventory)) and can_record(keeper):
            return [keeper]
        clusters = sorted(cluster for cluster in self._index.selected_clusters() if cluster.namespace == inventory)
        able = (ref for cluster in clusters for ref in sorted(self._index.placements_on(cluster)) if can_record(ref))
        return list(islice(able, 1))

    def _wake_over_quota(self) -> None:
        while changed := self._index.ledger.changed_namespaces:
            self._agenda.wake(self.over_quota.pop(changed.pop(), ()), Lane.FLEET)

    def _go_on_waking(self) -> Iterator[None]:
        while self._waking and (piece := next(self._waking, None)):
            self._agenda.wake(piece.refs, piece.lane, has_tried=piece.has_tried)
            yield
        self._waking = None

    def _wakings(self) -> Iterator[Waking]:
        changes = list(self._inventory.take_changes())
        for change in changes if self._index.ledger.claimed_clusters() else ():
            yield Waking(overdrawn_by(change, self._inventory, self._index), Lane.FLEET)
        recount, self.recount = self.recount, set()
        recount.update(it.ref.namespace for each in changes if LIFECYCLE in each.facets for it in each[:2] if it)
        for name in sorted(recount):
            yield Waking(self.counter_of(name), Lane.FLEET, has_tried=True)
        yield from self._waker.affected([*changes, *freed_room(self._inventory, self._index)])
        reoffered, self._reoffered = list(self._reoffered), {}
        yield from in_batches(reoffered, Lane.FLEET)
