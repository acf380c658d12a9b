"""Finds what a new allocation would take away from the previous decision. No other code does."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from placement.api.names import Ref
from placement.api.placement import PlacementSpec
from placement.engine.allocate.allocation import Allocation
from placement.engine.causes import Cause, Wait
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.match import match_any
from placement.engine.request import Request


class Loss(NamedTuple):
    """A cluster that leaves a decision, or whose share of the replicas falls."""

    cluster: Ref
    before: int
    after: int | None
    """None if the cluster leaves."""
    cause: Cause
    by_edit: bool
    since: float


@dataclass(frozen=True)
class GateContext:
    """What a gate may read."""

    request: Request
    allocation: Allocation
    now: float


Gate: TypeAlias = Callable[[GateContext, Sequence[Loss]], Mapping[Ref, Wait]]
"""Is given the losses that earlier gates let pass, oldest first, and returns those that it holds."""


def find_losses(allocation: Allocation, unedited: Callable[[PlacementSpec], Allocation], now: float) -> list[Loss]:
    """`unedited` allocates under the spec from before an edit, to tell the edit's losses from the fleet's."""
    request, wanted = allocation.request, allocation.wanted_shares
    before = {ref: request.previous.replicas.get(ref, 0) for ref in request.previous.clusters}
    lost = [ref for ref, share in before.items() if ref not in wanted or (allocation.fit and wanted[ref] < share)]
    by_edit = _caused_by_edit(lost, allocation, unedited) if lost and request.edited else ()
    since = {ref: each.since for ref, each in request.memory.leaving.items()}
    losses = (
        Loss(ref, before[ref], wanted.get(ref), allocation.cause_of_loss(ref), ref in by_edit, since.get(ref, now))
        for ref in lost
    )
    return sorted(losses, key=lambda loss: (loss.since, loss.cluster))


def _caused_by_edit(
    lost: Sequence[Ref], allocation: Allocation, unedited: Callable[[PlacementSpec], Allocation]
) -> set[Ref]:
    """The clusters that the old spec would have kept, and those that only the new one rules out."""
    request, fleet = allocation.request, allocation.filtered.fleet
    before = request.memory.spec or request.spec
    caused = set(unedited(before).wanted_shares)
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
