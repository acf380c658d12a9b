"""Finds what a new allocation would take away from the previous decision. No other code does."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

from placement.api.names import Ref
from placement.api.placement import PlacementSpec
from placement.engine.allocate.allocation import Allocation
from placement.engine.causes import Cause, Hold, Wait
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.match import match_any
from placement.engine.fleet.twins import Twins
from placement.engine.gates.move import Move
from placement.engine.request import HeldLoss, Request
from placement.engine.typos import Typo


class Loss(NamedTuple):
    """A cluster that leaves a decision, or whose share of the replicas falls."""

    cluster: Ref
    before: int
    after: int | None
    """None if the cluster leaves."""
    cause: Cause
    by_edit: bool
    since: float
    preempted: bool
    """A preemptor waits for the room, whatever the first cause."""

    @property
    def leaves(self) -> bool:
        return self.after is None


@dataclass(frozen=True)
class GateContext:
    """What a gate may read."""

    request: Request
    allocation: Allocation
    now: float
    losses: Sequence[Loss]
    """All of this pass, also those that pass freely or that another gate holds."""
    suspects: Sequence[Typo]
    """What the latest edits have brought into the spec, and no cluster has."""

    @cached_property
    def all_replaced(self) -> bool:
        """Whether a new cluster has come for each that leaves, with room for its replicas."""
        if self.allocation.unplaced > 0 and sum(self.allocation.wanted_shares.values()) < sum(
            self.request.previous.replicas.values()
        ):
            return False
        gained = self.allocation.wanted_shares.keys() - self.request.regulars
        return len(gained) >= sum(loss.leaves for loss in self.losses)

    @cached_property
    def move(self) -> Move:
        # The twin of a leaving name is added only as that goes, so it cannot be waited for.
        allocation, leaving = self.allocation, {loss.cluster for loss in self.losses if loss.leaves}
        return Move(allocation, without_twins_of(leaving, allocation.wanted_shares, allocation), self.now)


def without_twins_of(leaving: Collection[Ref], shares: Mapping[Ref, int], allocation: Allocation) -> dict[Ref, int]:
    """Twins are one cluster. While one name waits to leave, the other is not added, and gains no replica."""
    request, columns, twins = allocation.request, allocation.columns, Twins.of(allocation.columns)
    ids = [member_id for ref in leaving if (member_id := request.memory.member_ids.get(ref))]
    same, kept = twins.widen(columns.mask_of(leaving)) | twins.with_ids(ids), dict(shares)
    for ref in columns.refs_in(same & allocation.chosen):
        if ref not in request.previous.clusters:
            del kept[ref]
        elif ref in request.previous.replicas:
            kept[ref] = min(kept[ref], request.previous.replicas[ref])
    return kept


Gate: TypeAlias = Callable[[GateContext, Sequence[Loss]], Mapping[Ref, Wait]]
"""Is given the losses that earlier gates let pass, oldest first, and returns those that it holds."""


def find_losses(allocation: Allocation, unedited: Callable[[PlacementSpec], Allocation], now: float) -> list[Loss]:
    """`unedited` allocates under the spec from before an edit, to tell the edit's losses from the fleet's."""
    request, wanted, memory = allocation.request, allocation.wanted_shares, allocation.request.memory
    before = request.previous.replicas
    lost = list(request.previous.clusters.difference(wanted))
    lost += [ref for ref, share in before.items() if wanted.get(ref, share) < share] if allocation.fit else []
    edited = _caused_by_edit(lost, allocation, unedited) if lost and request.edited else ()
    displaced = allocation.filtered.index.displaced_from(request.ref) if lost else ()
    losses = []
    for ref in lost:
        cause, after, held = allocation.cause_of_loss(ref), wanted.get(ref), memory.held.get(ref)
        still_by_edit = held is not None and held.by_edit and (held.cause == cause or not request.edited)
        by_edit = ref in edited or still_by_edit or cause == Cause.NO_ROOM or (Cause.NO_ROOM, ref) in memory.timers
        since = memory.timers.get((Cause.NO_ROOM, ref), now)
        if held and _goes_on(held, cause, after, allocation):
            since = held.since
        losses.append(Loss(ref, before.get(ref, 0), after, cause, by_edit, since, ref in displaced))
    return sorted(losses, key=lambda loss: (loss.since, loss.cluster))


def _goes_on(held: HeldLoss, cause: Cause, after: int | None, allocation: Allocation) -> bool:
    """Whether a loss keeps its timer. Not if it has grown, a grant has just gone, or a replacement has just come."""
    grown = held.replicas is not None and (after is None or after < held.replicas)
    replaced = held.hold == Hold.LAST_CLUSTERS and allocation.has_a_home
    return not (grown or replaced or cause == Cause.NOT_GRANTED != held.cause)


def _caused_by_edit(
    lost: Sequence[Ref], allocation: Allocation, unedited: Callable[[PlacementSpec], Allocation]
) -> set[Ref]:
    """The clusters that the old spec would have kept, and those that only the new one rules out."""
    request, fleet = allocation.request, allocation.filtered.fleet
    before = request.memory.spec or request.spec
    kept, shares = unedited(before).wanted_shares, request.previous.replicas
    caused = {ref for ref in lost if ref in kept and (not before.demand or kept[ref] >= shares.get(ref, 0))}
    caused.update(ref for ref in lost if _admits(before, ref, fleet) and not _admits(request.spec, ref, fleet))
    if request.ranking_edited:
        caused.update(fleet.columns.refs_in(allocation.incumbents.staying))
    return caused


def _admits(spec: PlacementSpec, ref: Ref, fleet: Fleet) -> bool:
    if spec.inventories and ref.namespace not in spec.inventories:
        return False
    position = fleet.columns.position_of.get(ref)
    if position is None:
        return not spec.select or any(term.names is None or ref.name in term.names for term in spec.select)
    return bool(match_any(spec.select, fleet.columns).possibly[position])
