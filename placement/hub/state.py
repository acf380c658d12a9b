"""The state of a hub. Objects go in; out come the Placements that are due, and for each the next step."""

from collections import deque
from collections.abc import Collection, Container, Iterable, Iterator, Mapping

from placement.api import names
from placement.api.inventory import GrantSpec
from placement.api.names import Json, Kind, Ref
from placement.api.placement import PlacementSpec
from placement.api.terms import LabelSelector
from placement.decisions.layout import whole_layout
from placement.decisions.slices import Slice
from placement.engine.capacity.account import Claim
from placement.engine.index import PlacementIndex, Reservation, Selection
from placement.engine.interest import READ_BY_ALL, Interest, Reach, interest_of, shared_interest
from placement.engine.reports import Word
from placement.engine.request import Tenure
from placement.engine.result import Decided, Undecided
from placement.engine.workload import Workload
from placement.hub.agenda import Agenda
from placement.hub.census import Census
from placement.hub.events import Event, invalid_warning, pruned_warning, twin_warning
from placement.hub.inventory import Inventory
from placement.hub.line import Precedence
from placement.hub.memory import member_ids_of
from placement.hub.news import News
from placement.hub.records import Record
from placement.hub.reports import Listeners
from placement.hub.slices import SliceIndex
from placement.hub.spec_fields import differ_in_claim, differ_only_in_pace
from placement.hub.steady import is_steady
from placement.hub.step import Step, Stored, orphaned_claims
from placement.hub.tally import Tally
from placement.hub.wake import Lane, Waker, in_trouble
from placement.hub.warming import warm_expressions, warm_tables

_MOST_READ_AHEAD = 16


class HubState:
    """All that the scheduler knows of a hub, with no I/O. `take` feeds it, and `step` decides one Placement."""

    def __init__(self, selector: LabelSelector | None = None, namespaces: Collection[str] = ()) -> None:
        """Placements that the selector or the namespaces leave out are another scheduler's to decide."""
        self._namespaces = namespaces
        self.inventory = Inventory()
        self.placements: dict[Ref, Record] = {}
        self.slices = SliceIndex()
        self.index = PlacementIndex()
        self.tally = Tally()
        self._selector = selector
        self._census = Census(self.inventory)
        self._waker = Waker(self.inventory, self.index)
        self._agenda = Agenda(self._ours, self.inventory, self.index)
        self._news = News(self._ours, self.inventory, self.index, self._census, self._waker, self._agenda)
        self._listeners = Listeners(self.index, self.placements)
        self._postponed: set[Ref] = set()  # first decisions that wait for an inventory to be filled
        self._frozen: set[Ref] = set()  # undecided, terminating or gone: only a grant's maxHoldSeconds moves them
        self._not_indexed: set[Ref] = set()
        self._unconfirmed: set[Ref] = set()
        self._blocked: dict[Ref, Ref] = {}  # a Placement by the slice that has its name
        self._read_ahead: dict[Ref, Stored] = {}

    def is_ours(self, ref: Ref) -> bool:
        return ref in self.placements and ref not in self.index.foreign

    def take(self, kind: Kind, ref: Ref, obj: Json | None, now: float | None = None) -> Event | None:
        """Takes in an object, or with None its deletion. Returns a warning about it, if it deserves one.

        `now` is given for a change that is seen as it happens.
        """
        if kind == names.PROFILE:
            known = self.inventory.twins_in_inventory(ref)
            self.inventory.set_profile(ref, obj, now)
            twins = self.inventory.twins_in_inventory(ref)
            return twin_warning(twins) if twins and twins != known else None
        if kind == names.MEMBER:
            if now is not None and self.inventory.has_member(ref) != (obj is not None):
                self._news.recount.add(ref.namespace)
            return invalid_warning(self.inventory.set_member(ref, obj, now))
        if kind == names.GRANT:
            return invalid_warning(self._set_grant(ref, obj, now))
        if kind == names.NAMESPACE:
            if self.inventory.set_namespace(ref.name, obj):
                self._news.reoffer(self.index.in_namespace(ref.name))
                self._news.reoffer(it for it in self._frozen if it.namespace == ref.name)
        elif kind == names.REPORT:
            self._agenda.wake(list(self._listeners.take(ref, obj, now)), Lane.URGENT, has_tried=True)
        elif kind == names.DECISION:
            for placement in self._set_slice(ref, obj):
                self._not_indexed.add(placement)
                self._agenda.wake([placement], Lane.URGENT if self._waker.knows(placement) else Lane.RECHECK)
            if blocked := self._blocked.pop(ref, None):
                self._agenda.wake([blocked], Lane.URGENT)
        elif kind == names.PLACEMENT:
            old = self.placements.get(ref)
            self._set_placement(ref, obj)
            self.index.reports.note_existence(ref, exists=obj is not None, now=now)
            if new := self.placements.get(ref):
                for count in new.counts if now is None else ():
                    self.inventory.recall_size(count.inventory, (self._census.latest(count.inventory) or count).size)
                return pruned_warning(new.pruned) if new.pruned and not (old and old.pruned == new.pruned) else None
        return None

    def wrote_slice(self, ref: Ref, obj: Json | None) -> None:
        """Takes in our own write, which wakes nobody."""
        for placement in self._set_slice(ref, obj):
            if placement not in self.placements:
                self.recheck(placement)

    def wrote_slices(self, step: Step) -> None:
        """Confirms a step's slices. Only now is what it gives up free for others."""
        self._unconfirmed.discard(step.record.ref)
        self.index.ledger.promise(step.record.ref, step.claims, confirmed=True)
        allocation = step.result.allocation if step.writes and isinstance(step.result, Decided) else None
        if allocation and allocation.fit and (allocation.unplaced > 0 or allocation.request.spec.rebalance):
            # Pods that ran before the claim now count as its own, which may leave room for more.
            self._agenda.wake([step.record.ref], Lane.FLEET, has_tried=True)

    def wrote_status(self, step: Step, resource_version: str = "") -> None:
        if self.placements.get(step.record.ref) is step.record:
            self.placements[step.record.ref] = step.record.with_status(step.status, resource_version)
            self._record_changed(step.record.ref, step.record)

    def take_woken(self, most: int | None = None) -> dict[Ref, Lane]:
        """The Placements woken since the last call. A name with slices and no Placement is woken too."""
        self._news.work_off_at_once()
        return self.take_woken_so_far(most)

    def take_woken_so_far(self, most: int | None = None) -> dict[Ref, Lane]:
        """`take_woken`, without first looking at the clusters' changes that wait."""
        self._news.wake_readers_of_decisions()
        return self._agenda.take_woken(most)

    @property
    def has_changes(self) -> bool:
        return bool(self._news)

    def work_off_changes(self) -> Iterator[None]:
        """Wakes the Placements that cluster changes affect, yielding so that callers can pause. They share progress."""
        return self._news.work_off()

    def recheck(self, ref: Ref) -> None:
        """Wakes a Placement whose stored state may not be what its last step made of it."""
        self._not_indexed.add(ref)
        self._agenda.wake([ref], Lane.URGENT)

    def recheck_all(self) -> None:
        deque(self.recheck_each(), maxlen=0)

    def recheck_each(self, checked: Container[Ref] = ()) -> Iterator[None]:
        """Wakes all but the `checked`, those on troubled clusters first. The caller can pause after each."""
        for selecting in in_trouble(self.inventory, self.index):
            self._agenda.wake(selecting, Lane.URGENT)
            yield
        for ref in list(self.placements):
            self._wake_unless_checked(ref, checked)
            yield
        for ref in list(self.slices.placements()):
            if ref not in self.placements:
                self._wake_unless_checked(ref, checked)
            yield

    def _wake_unless_checked(self, ref: Ref, checked: Container[Ref]) -> None:
        if ref not in checked or self._agenda.is_due(ref):
            self._agenda.wake([ref], _lane_of_recheck(self.placements.get(ref)))

    def precedence(self, ref: Ref) -> Precedence:
        return self._agenda.precedence(ref)

    def waits_for(self, ref: Ref) -> list[Ref]:
        """Those that are due and go first: peers that it follows, or one before it in the line for capacity.

        They are woken now, and it is woken again when they are done.
        """
        self._news.work_off_at_once()
        if ref in self._postponed:  # their timers end together, and they must still go in order
            self._agenda.wake(self._postponed, Lane.NEW)
            self._postponed = set()
        return self._agenda.waits_for(ref)

    def wake(self, refs: Iterable[Ref], lane: Lane) -> None:
        self._agenda.wake(refs, lane)

    def would_promise(self, ref: Ref, now: float) -> bool:
        """Whether its step would write slices that claim capacity."""
        spec = self.index.spec(ref)
        may = (spec and spec.needs_capacity) or self.index.ledger.clusters_of(ref)
        return bool(may) and self._has_a_step(ref) and self.preview(ref, now).promises

    def put_off(self, ref: Ref) -> None:
        """Its step is not taken now, and nobody waits for it. The caller wakes it again."""
        self._agenda.done(ref)

    def step_aside(self, ref: Ref) -> None:
        """`prepare` is taking long, and the line for capacity does not wait for it."""
        self._agenda.step_aside(ref)

    def warm_up(self, ref: Ref, most_kept: int = _MOST_READ_AHEAD) -> Iterator[None]:
        """In pieces, the parts of `step` that grow with the fleet. The hub may change between them."""
        record = self.placements.get(ref)
        if not (record and (spec := record.spec)):
            return
        yield from warm_tables(spec, self.inventory, self.index)
        if len(self.slices.of(ref)) > 1 and ref in self.placements:
            self._read_ahead[ref] = self._stored(ref).warmed()
            if len(self._read_ahead) > most_kept:
                del self._read_ahead[next(iter(self._read_ahead))]
            yield

    def prepare(self, ref: Ref, now: float) -> Iterator[None]:
        """What `step` needs first and may take seconds, in pieces. Ask anew once the hub has changed."""
        yield from self.catch_up()
        if record := self.placements.get(ref):
            yield from warm_expressions(record, self.inventory.fleet(now), self.index)

    def catch_up(self) -> Iterator[None]:
        """Puts the stored decisions into the index, one Placement a piece."""
        while self._not_indexed:
            self._index_stored(self._not_indexed.pop())
            yield

    def catch_up_at_once(self) -> None:
        deque(self.catch_up(), maxlen=0)

    def step(self, ref: Ref, now: float) -> Step | None:
        """Decides, and shows the result to other Placements at once. None if there is nothing of ours to decide."""
        self._begin(ref)
        if not self._has_a_step(ref):
            if ref in self.index.foreign or not self.slices.of(ref):  # or a new Placement that adopts them gains time
                self.index.tenures.pop(ref, None)
            self._waker.forget(ref)
            return None
        return self._commit(self.preview(ref, now))

    def rehearse(self, ref: Ref, now: float) -> Step | None:
        """For a standby: takes the step only if it writes nothing. Any other Placement stays due."""
        if not (self.is_ours(ref) and not self.placements[ref].terminating):
            if not self.slices.of(ref):
                self.step(ref, now)
            return None
        step = self.preview(ref, now)
        if step.writes or step.status_changed or (isinstance(step.result, Undecided) and step.result.until):
            return None
        self._begin(ref)
        return self._commit(step)

    def confirm(self, ref: Ref, now: float) -> bool:
        """Does what `step` would, at a fraction of the cost, if that is surely no write. Returns whether it has."""
        self.catch_up_at_once()
        record = self._ours(ref)
        is_ahead = ref in self._unconfirmed or self.index.selection(ref).leaving  # of a write that failed
        if not (record and record.spec) or is_ahead or ref in self.index.tenures:
            return False
        fleet = self.inventory.fleet(now)
        if not is_steady(record, self.slices.of(ref), fleet, self._census, now):
            return False
        self._begin(ref)
        self._read_ahead.pop(ref, None)
        self._listeners.listen(ref, None)
        self._reserve(ref, {})  # a standby does not take the step that ends a preemption
        self._waker.watch(ref, record.spec, shared_interest(record.spec, fleet, at_rest=True))
        return True

    def _index_stored(self, ref: Ref) -> None:
        record, slices = self.placements.get(ref), self.slices.of(ref)
        layout = whole_layout(slices) if record and not record.held else None
        if record and layout and layout.revision == record.revision and not layout.decision.demand:
            self._post(ref, Selection.of(layout.decision, {}))  # the status, which is slow to read, adds nothing
            self._promise(ref, {})
            return
        stored = self._stored(ref) if record else None
        self._post(ref, stored.selection if stored else Selection())
        self._promise(ref, stored.claims if stored else orphaned_claims(ref, slices))
        if stored and stored.status:
            self.index.ledger.recall_ids(member_ids_of(stored.status))

    def _has_a_step(self, ref: Ref) -> bool:
        return ref not in self.index.foreign and (ref in self.placements or self._is_orphaned(ref))

    def _begin(self, ref: Ref) -> None:
        self._agenda.done(ref)
        self._frozen.discard(ref)
        self._news.over_quota.get(ref.namespace, set()).discard(ref)

    def _commit(self, step: Step) -> Step | None:
        ref = step.record.ref
        if (tenure := step.tenure) is not None:
            self._keep_tenure(ref, tenure)
        if step.record.terminating and not (step.writes or step.deadline or ref in self.index.tenures):
            self._frozen.add(ref)
            return None
        self._read_ahead.pop(ref, None)
        spec, result = step.record.spec, step.result
        self._listeners.listen(ref, step.heed)
        if isinstance(result, Undecided) and result.until:
            self._postponed.add(ref)
        self._reserve(ref, result.reservations if isinstance(result, Decided) else {})
        if step.writes:
            self._unconfirmed.add(ref)
            self._promise(ref, step.claims)
        else:
            self.wrote_slices(step)
        if isinstance(result, Decided):
            self._post(ref, result.selection)
            # It may have been woken to count an inventory that it has now left.
            if result.removed:
                self._news.recount |= {it.namespace for it in result.removed} - {
                    it.namespace for it in result.decision.clusters
                }
            self._waker.watch(ref, result.allocation.request.spec, result.interest)
            if (
                result.allocation.fit
                and result.allocation.fit.quotas
                and (not result.ready.status or (spec and spec.rebalance))
            ):
                self._news.over_quota.setdefault(ref.namespace, set()).add(ref)
        elif spec and result.reason in ("TooLarge", "SliceNameTaken"):
            self._waker.watch(ref, spec, interest_of(spec, at_rest=False))
        elif ref in self.index.tenures:
            self._waker.watch(
                ref, PlacementSpec(), Interest(Reach.SELECTED, READ_BY_ALL, frozenset(), clusters=step.before.clusters)
            )
        else:
            self._waker.forget(ref)
        if isinstance(result, Undecided):
            self._frozen.add(ref)
            if result.eviction and step.changes and ref in self.placements:
                self._post(ref, Selection.of(result.eviction.decision, {}))
        return step

    def _promise(self, ref: Ref, claims: Mapping[Ref, Claim]) -> None:
        """A preemptor whose room is taken must think again, whichever scheduler has promised it."""
        taken = self.index.ledger.promise(ref, claims, confirmed=ref not in self._unconfirmed)
        outbid = {each.claim.placement for cluster in taken for each in self.index.reservations(cluster)}
        self._agenda.wake(outbid - {ref}, Lane.URGENT)

    def _is_orphaned(self, ref: Ref) -> bool:
        """Whether it has slices that no garbage collector will take."""
        slices = self.slices.of(ref)
        return bool(slices) and not any(each.owner_uid for each in slices)

    def _keep_tenure(self, ref: Ref, tenure: Tenure) -> None:
        if bool(self.index.tenures.pop(ref, Tenure()).limits) != bool(tenure.limits):
            self.index.ledger.note_contested(ref)
        if tenure.limits:
            self.index.tenures[ref] = tenure

    def preview(self, ref: Ref, now: float) -> Step:
        """What `step` would do."""
        self.catch_up_at_once()

        def is_taken(name: str) -> bool:
            if taken := self.slices.get(Ref(ref.namespace, name)):
                self._blocked[taken.ref] = ref
            return taken is not None

        return self._stored(ref).step(self.inventory.fleet(now), self.index, now, is_taken)

    def workload(self, ref: Ref, now: float) -> dict[Ref, Word]:
        """The word on each cluster that is reported or in the stored decision. Some have none."""
        stored, reported = self._stored(ref), self.index.reports.words(ref)
        workload = Workload(ref, stored.record.spec or PlacementSpec(), self.index.reports, self.inventory.fleet(now))
        clusters, shares = sorted(stored.decision.clusters.union(reported)), stored.decision.replicas
        return {at: word for at in clusters if (word := workload.word(at, shares.get(at, 0)))}

    def sketch(self, ref: Ref, now: float) -> Step | None:
        """For a what-if: a step with no slices, and only Ready for a status. Others see its clusters, and no claim."""
        self.catch_up_at_once()
        step = self._stored(ref).sketch(self.inventory.fleet(now), self.index, now)
        if step and isinstance(result := step.result, Decided):
            self._agenda.done(ref)
            self._post(ref, result.selection)
        return step

    def refusal(self, ref: Ref, why: Undecided, now: float) -> Step:
        """The step that reports why the API server would not take a Placement's slices."""
        self._not_indexed.add(ref)
        self._unconfirmed.discard(ref)
        return self._stored(ref).refusal(why, now)

    def _stored(self, ref: Ref) -> Stored:
        record = self.placements.get(ref) or Record.of_orphans(ref)
        slices, ready = self.slices.of(ref), self._read_ahead.get(ref)
        return (
            ready
            if ready and ready.record is record and ready.slices is slices
            else Stored(record, slices, self._census)
        )

    def _record_changed(self, ref: Ref, old: Record | None) -> None:
        new = self.placements.get(ref)
        self._count(ref)
        self.index.last_valid.pop(ref, None)
        if new and new.former_spec and not new.spec:
            self.index.last_valid[ref] = new.former_spec
        if (before := old.counts if old else ()) != (after := new.counts if new else ()):
            self._census.enter(ref, before, after)
            for inventory in {count.inventory for count in before} - {count.inventory for count in after}:
                self._agenda.wake(self._news.counter_of(inventory), Lane.FLEET, has_tried=True)
        if (new is not None and (new.frozen or new.terminating)) != (ref in self.index.frozen):
            self.index.frozen ^= {ref}
            self.index.ledger.note_contested(ref)

    def _count(self, ref: Ref) -> None:
        self.tally.count(ref, self._ours(ref), len(self.slices.of(ref)))

    def _set_slice(self, ref: Ref, obj: Json | None) -> set[Ref]:
        placements = self.slices.store(ref, Slice.read(obj) if obj else None)
        for placement in placements:
            self._count(placement)
            if self._namespaces and placement.namespace not in self._namespaces:
                (self.index.foreign.add if self.slices.of(placement) else self.index.foreign.discard)(placement)
        return placements

    def _set_placement(self, ref: Ref, obj: Json | None) -> None:
        was_ours, old = self.is_ours(ref), self.placements.pop(ref, None)
        new = Record.read(obj) if obj else None
        self.index.foreign.discard(ref)
        if obj and new:
            self.placements[ref] = new
            if self._selector and not self._selector.matches(obj["metadata"].get("labels") or {}):
                self.index.foreign.add(ref)
        self._record_changed(ref, old)
        if old and new and old.inputs == new.inputs and was_ours == self.is_ours(ref):
            return
        if not self.is_ours(ref):
            self._let_go(ref)
        undecided = new and not (old or new.stored_status or self.slices.of(ref))
        if not undecided and not (old and new and old.stored_status == new.stored_status):
            self._not_indexed.add(ref)
        # Who leads whom may change, and a leader reads the specs of its whole cycle.
        peers = {each.peer for each in new.spec.affinity} if new and new.spec else set()
        retied = peers != self.index.affinity_graph(ref.namespace).peers_of(ref.name)
        if retied:
            self._agenda.note_retied()
        self._wake_tied(ref, whole_cycle=retied)
        self.index.set_spec(ref, new.spec if new else None, new.created if new else 0.0)
        self.index.ledger.set_job(ref, new.spec if new and not new.terminating else None)
        self._wake_tied(ref, whole_cycle=retied)
        self._news.load_changed |= bool(old and new and old.spec != new.spec)  # a rebalance may heed its load no longer
        asked = old and new and (old.rebalance, old.release) != (new.rebalance, new.release)
        lane = Lane.URGENT if asked or not new else Lane.EDIT if new.stored_status else Lane.NEW
        self._agenda.wake([ref], lane, has_tried=not asked and self._waker.knows(ref) and _wants_the_same(old, new))
        if old and new and old.spec and new.spec and differ_in_claim(old.spec, new.spec):
            self._agenda.join_line(ref)
            self.index.ledger.note_contested(ref)

    def _let_go(self, ref: Ref) -> None:
        """It is gone, or another scheduler's. No step follows for the latter."""
        self._begin(ref)
        self._waker.forget(ref)
        self._listeners.listen(ref, None)
        self._postponed.discard(ref)
        self._reserve(ref, {})
        if ref in self._unconfirmed:
            self._unconfirmed.discard(ref)
            self._not_indexed.add(ref)
        if ref in self.index.foreign:
            self._keep_tenure(ref, Tenure())

    def _wake_tied(self, ref: Ref, *, whole_cycle: bool) -> None:
        if self._waker:  # before any decision, all are due as it is
            self._agenda.wake(self._agenda.tied_to(ref, whole_cycle=whole_cycle), Lane.EDIT)

    def _set_grant(self, ref: Ref, obj: Json | None, now: float | None) -> str | None:
        def grant() -> list[GrantSpec | None]:
            return [spec for name, spec in self.inventory.grants.get(ref.namespace, {}).items() if name == ref.name]

        before, problem, after = grant(), self.inventory.set_grant(ref, obj, now), grant()
        if before != after:
            self._news.reoffer(self._frozen)
            for namespace in self.index.namespaces():
                labels = self.inventory.namespace_labels.get(namespace)
                if any(spec is None or labels is None or spec.admits(namespace, labels) for spec in before + after):
                    self._news.reoffer(self.index.in_namespace(namespace))
        return problem

    def _reserve(self, preemptor: Ref, reservations: Mapping[Ref, Reservation]) -> None:
        before = self.index.reserve(preemptor, reservations)
        if before != reservations:
            named = (*before.values(), *reservations.values())
            self._agenda.wake(victims := {victim for each in named for victim in each.victims}, Lane.URGENT)
            self._agenda.let_go_first(preemptor, victims)  # its room is reserved meanwhile

    def _post(self, ref: Ref, selection: Selection) -> None:
        if self.index.set_selection(ref, selection):
            self._agenda.wake_readers(ref)
            self._news.load_changed = True

    def _ours(self, ref: Ref) -> Record | None:
        return None if ref in self.index.foreign else self.placements.get(ref)


def _lane_of_recheck(record: Record | None) -> Lane:
    if record is None or record.observed_generation == record.generation:
        return Lane.RECHECK
    return Lane.EDIT if record.stored_status else Lane.NEW


def _wants_the_same(old: Record | None, new: Record | None) -> bool:
    """Whether an edit is only to the pace and order of changes."""
    if not (old and new and old.spec and new.spec) or (old.uid, old.stored_status) != (new.uid, new.stored_status):
        return False
    return differ_only_in_pace(old.spec, new.spec)
