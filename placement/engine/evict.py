"""Takes overdue clusters from a decision that is otherwise frozen: suspended, invalid, or without a Placement."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from placement.api.decision import Decision, Wave
from placement.api.names import Ref
from placement.api.placement import PlacementSpec
from placement.engine.causes import Cause
from placement.engine.filters.review import review
from placement.engine.filters.run import run_filters
from placement.engine.fleet.fleet import Fleet
from placement.engine.index import PlacementIndex
from placement.engine.pressure import pressure_on
from placement.engine.request import Request, Tenure


class Eviction(NamedTuple):
    """What is left of such a decision."""

    decision: Decision
    causes: Mapping[Ref, Cause]
    tenure: Tenure
    deadline: float | None


def evict(request: Request, fleet: Fleet, index: PlacementIndex, now: float) -> Eviction:
    previous, pressure = request.previous, pressure_on(request, fleet, index, now)
    causes, deadlines = dict(pressure.overdue), list(pressure.due.values())
    if Cause.NOT_GRANTED in causes.values():  # the grant may have gone with the labels of half the inventory
        guard = review(run_filters(replace(request, spec=PlacementSpec()), fleet, index, now))
        waits = {ref: wait for ref, wait in guard.waits.items() if causes.get(ref) == Cause.NOT_GRANTED}
        causes = {ref: cause for ref, cause in causes.items() if ref not in waits}
        deadlines += [wait.until for wait in waits.values() if wait.until]
    kept = {ref: index.may_keep(request.ref, ref) for ref, cause in causes.items() if cause == Cause.PREEMPTED}
    gone = {ref for ref in causes if not kept.get(ref)}
    waves = [Wave(it.name, tuple(ref for ref in it.clusters if ref not in gone)) for it in previous.waves]
    while waves and not waves[-1].clusters:
        waves.pop()
    shares = {ref: kept.get(ref, share) for ref, share in previous.replicas.items() if ref not in gone}
    decision = replace(previous, waves=tuple(it if it.clusters else Wave("", ()) for it in waves), replicas=shares)
    since = {ref: at for ref, at in pressure.tenure.since.items() if ref not in causes}
    tenure = pressure.tenure._replace(since=since).within(decision.clusters)
    return Eviction(decision if causes else previous, causes, tenure, min(deadlines, default=None))
