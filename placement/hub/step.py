"""One Placement, brought up to date: the engine's result, and the writes that would store it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from pydantic import ValidationError

from placement.api.decision import Decision
from placement.api.names import Json, Ref, shorten
from placement.api.placement import PlacementSpec
from placement.api.release import released_among
from placement.api.status import READY, PlacementStatus
from placement.api.taints import Toleration
from placement.api.times import parse_time
from placement.decisions.layout import Layout, lay_out, recover
from placement.decisions.order import Write, write_order
from placement.decisions.parts import unite
from placement.decisions.slices import Owner, Slice
from placement.engine.capacity.account import Claim
from placement.engine.capacity.ledger import claims_of
from placement.engine.decide import decide
from placement.engine.evict import evict
from placement.engine.fleet.fleet import Fleet
from placement.engine.index import PlacementIndex, Selection
from placement.engine.interest import Heed, heed_after
from placement.engine.request import Memory, Request, Tenure
from placement.engine.result import Decided, Undecided
from placement.hub.census import Census, counts_in
from placement.hub.events import Event, events_of
from placement.hub.history import changes_of, evictions_of, extended
from placement.hub.memory import is_ahead_of, recall
from placement.hub.records import Record, freeze
from placement.hub.status import build_status

MAX_OBJECT_BYTES = 1_400_000
"""etcd takes 1.5 MiB by default. The rest is for metadata, and for the condition that says so."""
_TOLERANT = PlacementSpec.model_construct(tolerations=[Toleration.model_construct(operator="Exists")])


@dataclass(frozen=True)
class Step:
    """One decision, and how to store it: `writes` to the slices in their order, then the status."""

    record: Record
    owner: Owner
    before: Decision
    result: Decided | Undecided
    layout: Layout | None
    writes: list[Write]
    status: Json
    status_changed: bool
    events: list[Event]
    deadline: float | None = None
    """When to take the next step, if nothing wakes the Placement before."""
    changes: Sequence[Json] = ()
    """For the log: what goes into the history, with no cluster left out."""

    @property
    def claims(self) -> dict[Ref, Claim]:
        return claims_of(self.record.ref, shorten(self.owner.key), self.layout.decision) if self.layout else {}

    @property
    def promises(self) -> bool:
        """Whether it writes slices that claim capacity."""
        return bool(self.writes and self.claims)

    @property
    def tenure(self) -> Tenure | None:
        return _tenure_of(self.result)

    @property
    def heed(self) -> Heed | None:
        result = self.result
        if isinstance(result, Undecided):
            return Heed(all=True) if result.reason == "TooLarge" else None
        if self.status.get("neverPlaced"):
            return Heed(all=True)
        return heed_after(result.allocation.filtered, result.decision, result.memory, result.waiting)


class Stored:
    """What the hub holds of one Placement."""

    def __init__(self, record: Record, slices: Collection[Slice], census: Census) -> None:
        self._census = census
        self._sees_all_of: Callable[[str], bool] = lambda name: any(it.inventory == name for it in record.counts)
        self.record, self.slices, self.raw_status = record, slices, record.status
        try:
            self.status = PlacementStatus.model_validate(self.raw_status) if self.raw_status else None
        except ValidationError:
            self.status = None
        self.layout = recover(slices, self.status)
        self.decision = self.layout.decision if self.layout else Decision()
        self.owner = record.owner(_key_label(slices))
        if record.terminating and not all(each.owner_uid for each in slices):
            self.owner = self.owner._replace(uid="")  # they are being orphaned, which a write must not undo
        self._max_hold = min((each.max_hold for each in slices if each.max_hold), default=())

    @property
    def claims(self) -> dict[Ref, Claim]:
        ref, key = self.record.ref, _key_label(self.slices) or shorten(self.owner.key)
        claims = claims_of(ref, key, self.decision)
        # Amid a rewrite to another size of replica, each slice promises its own.
        for each in self.slices:
            if each.position and each.part.demand != self.decision.demand:
                claims |= claims_of(ref, key, unite([each.part]))
        return claims

    @property
    def selection(self) -> Selection:
        entries = self.status.leaving if self.status else ()
        leaving = {Ref.parse(name): entry.gate for entry in entries for name in entry.clusters}
        return Selection.of(self.decision, leaving)

    def step(self, fleet: Fleet, index: PlacementIndex, now: float, is_taken: Callable[[str], bool]) -> Step:
        """`is_taken` says whether a slice's name belongs to somebody else."""

        def left_as_it_is(why: Undecided) -> Step:
            return self._step(self._with_eviction(why, fleet, index, now), now)

        self._sees_all_of = partial(fleet.sees_all_of, self.record.ref.namespace)
        if self.record.terminating:
            return self._without_a_status(left_as_it_is(Undecided("Terminating", "")))
        result = self._decide(fleet, index, now)
        step = self._step(result, now) if isinstance(result, Decided) else left_as_it_is(result)
        if step.status_changed and self.record.size + len(freeze(step.status)) > MAX_OBJECT_BYTES:
            message = f"the Placement and its status would pass {MAX_OBJECT_BYTES} bytes; select fewer clusters"
            step = left_as_it_is(Undecided("TooLarge", message))
        if taken := next(
            (write.name for write in step.writes if write.verb == "create" and is_taken(write.name)), None
        ):
            message = f"the PlacementDecision {taken} is somebody else's; delete it, or rename this Placement"
            shrunk = left_as_it_is(why := Undecided("SliceNameTaken", message))
            return (
                shrunk
                if shrunk.changes and all(it.verb != "create" for it in shrunk.writes)
                else self.refusal(why, now)
            )
        return step

    def sketch(self, fleet: Fleet, index: PlacementIndex, now: float) -> Step | None:
        """The decision, without the work of storing it. None if there is none."""
        if self.record.terminating or not isinstance(result := self._decide(fleet, index, now), Decided):
            return None
        ready = {"type": READY, **result.ready._asdict(), "status": str(result.ready.status)}
        return Step(self.record, self.owner, self.decision, result, None, [], {"conditions": [ready]}, False, [])

    def refusal(self, why: Undecided, now: float) -> Step:
        """Touches no slice, and only says why."""
        layout = recover((), self.status) or self.layout
        return self._finish(why, layout, [], now)

    def _with_eviction(self, why: Undecided, fleet: Fleet, index: PlacementIndex, now: float) -> Undecided:
        if not self.decision.clusters:
            return why
        spec = self.record.spec or PlacementSpec()
        memory = self._recall(spec, now, now)
        # Where the spec cannot be read, the tolerations that were last decided on still count.
        request = Request(self.record.ref, self.record.spec or memory.spec or _TOLERANT, self.decision, memory)
        return why._replace(eviction=evict(request, fleet, index, now))

    @cached_property
    def _is_ahead(self) -> bool:
        return is_ahead_of(self.status, self.decision)

    def warmed(self) -> "Stored":
        """With what every step reads worked out."""
        _ = self._is_ahead, self.decision.clusters, self.decision.inventories
        return self

    def _recall(self, spec: PlacementSpec, now: float, written_at: float) -> Memory:
        memory = recall(self.status, spec, self.decision, now, written_at, is_ahead=self._is_ahead)
        if not self._max_hold:
            return memory
        return replace(memory, tenure=memory.tenure._replace(limits=dict(self._max_hold)))

    def _without_a_status(self, step: Step) -> Step:
        """A Placement that is going, or gone, is not told. Its slices are touched only to evict, or to note a limit."""
        limits = step.tenure.limits if step.tenure else dict(self._max_hold)
        is_whole = self.layout is not None and all(each.revision == self.layout.revision for each in self.slices)
        notes_a_limit = is_whole and limits != dict(self._max_hold) and all(it.verb == "update" for it in step.writes)
        writes = step.writes if (step.changes or notes_a_limit) and self.slices else []
        layout = step.layout if writes else self.layout
        return replace(step, layout=layout, writes=writes, status=self.raw_status, status_changed=False, events=[])

    def _decide(self, fleet: Fleet, index: PlacementIndex, now: float) -> Decided | Undecided:
        record, status = self.record, self.status
        if record.spec is None:
            return Undecided("InvalidSpec", record.problem or "")
        # With no status the requests came from a backup or a copy, and are not for now.
        rebalance = status is not None and record.rebalance not in (None, "", status.rebalanced)
        release = status is not None and record.release not in (None, "", status.released)
        written_at = parse_time(max((each.written_at or "" for each in self.slices), default=None))
        memory = self._recall(record.spec, now, written_at or now)
        named = released_among(record.release or "", self.decision.clusters) if release else frozenset()
        request = Request(
            record.ref,
            record.spec,
            self.decision,
            memory,
            rebalance,
            named is None,
            named or frozenset(),
            created=record.created,
        )
        return decide(request, fleet, index, now)

    def _step(self, result: Decided | Undecided, now: float) -> Step:
        if isinstance(result, Undecided) and result.until:
            nothing: list[Write] = []
            return Step(
                self.record,
                self.owner,
                self.decision,
                result,
                self.layout,
                nothing,
                self.raw_status,
                False,
                [],
                result.until,
            )
        # Without a new decision, the old one is still defended against edits and deletions of its slices.
        if isinstance(result, Undecided) and self.layout is None:
            return self._finish(result, None, [], now)
        decision = (
            result.decision
            if isinstance(result, Decided)
            else result.eviction.decision
            if result.eviction
            else self.decision
        )
        layout = lay_out(decision, self.layout, self.slices, key=self.owner.key)
        max_hold = tuple(sorted(tenure.limits.items())) if (tenure := _tenure_of(result)) else self._max_hold
        owner = self.owner._replace(max_hold=max_hold) if max_hold else self.owner
        return self._finish(result, layout, write_order(owner, layout, self.slices), now)

    def _finish(self, result: Decided | Undecided, layout: Layout | None, writes: list[Write], now: float) -> Step:
        inventories = {ref.namespace for ref in layout.decision.clusters} if layout else ()
        sizes = self._census.record(filter(self._sees_all_of, inventories), self.raw_status, now)
        changes = (
            changes_of(self.raw_status, result) if isinstance(result, Decided) else evictions_of(self.decision, result)
        )
        history = extended(self.raw_status.get("history", []), changes, now)
        status = build_status(self.record, self.raw_status, layout, result, sizes, history, now)
        changed = status is not self.raw_status
        events = list(events_of(result, self.decision, self.raw_status, status)) if changed else []
        deadlines = [
            result.deadline if isinstance(result, Decided) else result.eviction.deadline if result.eviction else None
        ]
        deadlines += (self._census.next_change(each, now) for each in counts_in(status))
        deadline = min(filter(None, deadlines), default=None)
        return Step(
            self.record, self.owner, self.decision, result, layout, writes, status, changed, events, deadline, changes
        )


def orphaned_claims(placement: Ref, slices: Collection[Slice]) -> dict[Ref, Claim]:
    """Slices without a Placement still drive workloads."""
    layout = recover(slices, None)
    return claims_of(placement, _key_label(slices) or "", layout.decision) if layout else {}


def _tenure_of(result: Decided | Undecided) -> Tenure | None:
    return result.memory.tenure if isinstance(result, Decided) else result.eviction.tenure if result.eviction else None


def _key_label(slices: Collection[Slice]) -> str | None:
    return next((each.key for each in slices if each.position), None)
