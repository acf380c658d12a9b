"""Runs the filters over the fleet."""

from placement.engine.filters.affinity import AffinityFilter, judge_affinity
from placement.engine.filters.degraded import DegradedFilter
from placement.engine.filters.filtered import Filter, Filtered
from placement.engine.filters.fit import Fit, measure
from placement.engine.filters.health import HealthFilter
from placement.engine.filters.room import RoomFilter
from placement.engine.filters.select import SelectFilter
from placement.engine.filters.spread_keys import SpreadKeyFilter
from placement.engine.filters.taints import TaintFilter, taints_with_twins
from placement.engine.filters.twins import TwinFilter
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.match import match_any
from placement.engine.index import PlacementIndex
from placement.engine.request import Request

FILTERS: tuple[Filter, ...] = (
    SelectFilter(),
    HealthFilter(),
    DegradedFilter(),
    TaintFilter(),
    AffinityFilter(),
    SpreadKeyFilter(),
    RoomFilter(),
    TwinFilter(),
)
"""The first that rules a cluster out gives the cause."""


def run_filters(request: Request, fleet: Fleet, index: PlacementIndex, now: float, fit: Fit | None = None) -> Filtered:
    """Applies every filter. Preemption passes a `fit` with the room that there would be without its victims."""
    spec, columns = request.spec, fleet.columns
    offered, matching = fleet.offered(request.ref.namespace, spec.inventories), match_any(spec.select, columns)
    taints = taints_with_twins(request, offered.surely, fleet)
    deadlines: list[float] = []

    def filter_for(follower: Request) -> Filtered:
        theirs = run_filters(follower, fleet, index, now)
        deadlines.extend(theirs.deadlines)
        return theirs

    affinities = list(judge_affinity(request, fleet, index, filter_for))
    fit = fit or measure(request, fleet, index, now)
    filtered = Filtered(request, fleet, columns, index, now, offered, matching, taints, affinities, fit, deadlines)
    filtered.rejections = [rejection for each in FILTERS for rejection in each.rejections(filtered)]
    filtered.eligible = filtered.eligible_but_for()
    return filtered
