"""The filters: which clusters may be added, and which must go. Getting in is stricter than staying."""

from dataclasses import dataclass

from placement.api.names import Ref
from placement.api.placement import PlacementSpec
from placement.engine.board import Board
from placement.engine.causes import Cause
from placement.engine.filters.affinity import Tie, judge_affinity
from placement.engine.filters.fit import Fit
from placement.engine.fleet.columns import Mask
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.match import Match, match_any
from placement.engine.fleet.taints import Taints, judge_taints
from placement.engine.fleet.twins import Twins


@dataclass(frozen=True)
class Screen:
    offered: Match
    selected: Match
    taints: Taints
    ties: list[Tie]
    bars: list[tuple[Cause, Mask]]
    """What keeps newcomers out. The first that holds for a cluster is its cause."""
    eligible: Mask
    fit: Fit | None


def screen(ref: Ref, spec: PlacementSpec, fleet: Fleet, board: Board, fit: Fit | None) -> Screen:
    columns = fleet.columns
    offered = fleet.offered(ref.namespace, spec.inventories)
    selected = match_any(spec.select, columns)
    taints = judge_taints(spec.tolerations, columns)
    twins = Twins.of(columns)
    if twins.any:
        # Only among the profiles on offer, or anybody could taint a cluster by claiming its id.
        taints = Taints(*(mask | twins.widen(mask & offered.surely) for mask in taints))
    ties = list(judge_affinity(ref, spec.affinity, fleet, board))
    bars = [
        (Cause.UNREADABLE, columns.unreadable),
        *([] if selected.failed is None else [(Cause.CEL_ERROR, selected.failed)]),
        (Cause.NO_MATCH, ~selected.surely),
        (Cause.TERMINATING, columns.terminating),
        (Cause.UNHEALTHY, columns.unhealthy),
        (Cause.TAINTED, taints.barred),
        *((Cause.AFFINITY, ~tie.may_join) for tie in ties),
        *((Cause.NO_DOMAIN, ~columns.domain(each.key).present) for each in spec.spread if each.hard),
        *(fit.bars if fit else ()),
    ]
    barred = ~offered.surely
    for _, mask in bars:
        barred |= mask
    return Screen(offered, selected, taints, ties, bars, ~barred, fit)
