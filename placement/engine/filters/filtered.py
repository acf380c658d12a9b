"""The filters: which clusters may be added, and which must go. Getting in is stricter than staying."""

from dataclasses import dataclass

from placement.api.names import Ref
from placement.api.placement import PlacementSpec
from placement.engine.causes import Cause
from placement.engine.filters.affinity import AffinityResult, judge_affinity
from placement.engine.filters.fit import Fit
from placement.engine.fleet.columns import Mask
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.match import Match, match_any
from placement.engine.fleet.taints import Taints, judge_taints
from placement.engine.fleet.twins import Twins
from placement.engine.index import PlacementIndex


@dataclass(frozen=True)
class Filtered:
    offered: Match
    matching: Match
    taints: Taints
    affinities: list[AffinityResult]
    rejections: list[tuple[Cause, Mask]]
    """What keeps newcomers out. The first that holds for a cluster is its cause."""
    eligible: Mask
    fit: Fit | None


def run_filters(ref: Ref, spec: PlacementSpec, fleet: Fleet, index: PlacementIndex, fit: Fit | None) -> Filtered:
    columns = fleet.columns
    offered = fleet.offered(ref.namespace, spec.inventories)
    matching = match_any(spec.select, columns)
    taints = judge_taints(spec.tolerations, columns)
    twins = Twins.of(columns)
    if twins.any:
        # Only among the profiles on offer, or anybody could taint a cluster by claiming its id.
        taints = Taints(*(mask | twins.widen(mask & offered.surely) for mask in taints))
    affinities = list(judge_affinity(ref, spec.affinity, fleet, index))
    rejections = [
        (Cause.UNREADABLE, columns.unreadable),
        *([] if matching.failed is None else [(Cause.CEL_ERROR, matching.failed)]),
        (Cause.NO_MATCH, ~matching.surely),
        (Cause.TERMINATING, columns.terminating),
        (Cause.UNHEALTHY, columns.unhealthy),
        (Cause.TAINTED, taints.barred),
        *((Cause.AFFINITY, ~tie.may_join) for tie in affinities),
        *((Cause.NO_DOMAIN, ~columns.domain(each.key).present) for each in spec.spread if each.hard),
        *(fit.rejections if fit else ()),
    ]
    barred = ~offered.surely
    for _, mask in rejections:
        barred |= mask
    return Filtered(offered, matching, taints, affinities, rejections, ~barred, fit)
