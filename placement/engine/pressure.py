"""`maxHoldSeconds`: the clusters that a tenant has been asked to give up, and when it must."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from placement.api.names import DRAIN_TAINT, Ref
from placement.api.taints import Taint
from placement.api.times import parse_time
from placement.engine.causes import Cause
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.taints import untolerated
from placement.engine.index import PlacementIndex
from placement.engine.request import Request, Tenure


class Pressure(NamedTuple):
    """What presses on one Placement's clusters."""

    tenure: Tenure = Tenure()
    overdue: Mapping[Ref, Cause] = {}
    due: Mapping[Ref, float] = {}
    """When each of the others will be overdue."""


def pressure_on(request: Request, fleet: Fleet, index: PlacementIndex, now: float) -> Pressure:
    """A tenant can delete its status along with its Placement, so the scheduler remembers the tenure too."""
    placement, columns = request.ref, fleet.columns
    stored, seen = request.memory.tenure, index.tenures.get(placement, Tenure())
    has_limits = any(it.max_hold_seconds is not None for _, it in fleet.limiting_grants(placement.namespace))
    if not (stored.limits or seen.limits or has_limits):
        return Pressure()
    remembered, offered = {**seen.limits, **stored.limits}, fleet.offered(placement.namespace, ()).possibly
    limits: dict[str, int] = {}
    timers, overdue, due = dict[Ref, float](), dict[Ref, Cause](), dict[Ref, float]()
    for ref in sorted(request.previous.clusters):
        position = columns.position_of.get(ref)
        is_offered = position is not None and offered[position]
        limit = (
            fleet.hold_limit(position, placement.namespace)
            if position is not None and is_offered
            else remembered.get(ref.namespace)
        )
        if limit is None:
            continue
        limits[ref.namespace] = min(limit, limits.get(ref.namespace, limit))
        first_seen = min(each.since.get(ref, now) for each in (stored, seen))
        causes = [] if position is None else list(_causes(request, position, fleet, index, is_offered=bool(is_offered)))
        if causes:
            since, cause = min((first_seen if at is None else min(at, first_seen), cause) for cause, at in causes)
            timers[ref] = since
            if now < since + limit:
                due[ref] = since + limit
            else:
                overdue[ref] = cause
    return Pressure(Tenure(limits, timers), overdue, due)


def _causes(
    request: Request, position: int, fleet: Fleet, index: PlacementIndex, *, is_offered: bool
) -> Iterator[tuple[Cause, float | None]]:
    """Each with its time, where the cluster records one."""
    cluster = fleet.columns.clusters[position]
    if not is_offered:
        yield Cause.NOT_GRANTED, None
    for taint in cluster.taints:
        if taint.effect == "NoExecute" and (taint.key == DRAIN_TAINT or _evicts(taint, request, position, fleet)):
            yield Cause.TAINTED, parse_time(taint.time_added)
    if cluster.ref in index.displaced_from(request.ref):
        may_keep = index.may_keep(request.ref, cluster.ref)
        if not may_keep or request.previous.replicas.get(cluster.ref, 0) > may_keep:
            yield Cause.PREEMPTED, None


def _evicts(taint: Taint, request: Request, position: int, fleet: Fleet) -> bool:
    return any(untolerated([taint], fleet.tolerations_on(position, request.ref.namespace, request.spec.tolerations)))
