"""Says which clusters of the previous decision may stay, before anything new is chosen."""

import math

from placement.engine.causes import GONE, Cause, Hold, Wait
from placement.engine.filters.arriving import await_arrivals
from placement.engine.filters.degraded import time_workload_failovers
from placement.engine.filters.failover import time_failovers
from placement.engine.filters.filtered import Filtered, Incumbents
from placement.engine.filters.outage import SETTLE_SECONDS, watch_inventories
from placement.engine.filters.run import FILTERS
from placement.engine.filters.stripped import find_stripped
from placement.engine.fleet.columns import Mask
from placement.engine.fleet.fleet import Departures, Fleet
from placement.engine.fleet.history import MISSING_SECONDS
from placement.engine.request import Request


def review(filtered: Filtered) -> Incumbents:
    request, fleet, now = filtered.request, filtered.fleet, filtered.now
    columns, previous = fleet.columns, request.previous.clusters
    if not previous:
        return Incumbents(columns.nobody, columns.nobody, columns.nobody, {})
    positions = columns.positions(previous)
    selected = columns.mask(positions)
    deleted = [] if len(positions) == len(previous) else sorted(previous.difference(columns.position_of))
    incumbents = Incumbents(selected, selected.copy(), columns.nobody.copy(), {}, dict.fromkeys(deleted, Cause.DELETED))

    def evict(cause: Cause, mask: Mask) -> None:
        if (evicted := incumbents.staying & mask).any():
            incumbents.causes.update(dict.fromkeys(columns.refs_in(evicted), cause))
            incumbents.staying &= ~evicted

    # Gone clusters come before the filters, as the outage guard may keep their slots.
    evict(Cause.TERMINATING, columns.terminating)
    evict(Cause.NOT_GRANTED, ~filtered.offered.possibly)
    for each in FILTERS:
        for cause, mask in each.evictions(filtered, incumbents):
            evict(cause, mask)
    if overdue := filtered.pressure.overdue:
        evict(Cause.TAINTED, columns.mask_of(ref for ref, cause in overdue.items() if cause == Cause.TAINTED))
    incumbents.deadlines += filtered.pressure.due.values()

    stripped = find_stripped(filtered, incumbents)
    incumbents.stripped = set(columns.refs_in(stripped.own))
    incumbents.inventories = inventories = watch_inventories(filtered, selected, deleted, stripped)
    _keep_slots(incumbents, request, fleet, now)
    await_arrivals(filtered, incumbents)
    if request.spec.failover.enabled:
        time_failovers(filtered, incumbents)
    if policy := request.spec.failover.workload:
        time_workload_failovers(filtered, incumbents, policy.after_seconds)
    incumbents.deadlines += [it.wait.until for it in inventories.values() if it.wait and it.wait.until]
    # A lost label that no gate holds a cluster for is forgotten in time, and may take an outage along.
    for name in (name for name, it in inventories.items() if it.memory.matching is not None):
        times = stripped.last_at(name), fleet.departures.get(name, Departures()).last_at
        incumbents.deadlines += [at + MISSING_SECONDS for at in times if at]
    return incumbents


def _keep_slots(incumbents: Incumbents, request: Request, fleet: Fleet, now: float) -> None:
    """A cluster that may be about to come back is not replaced."""
    for ref, cause in incumbents.causes.items():
        wait = incumbents.inventories[ref.namespace].wait
        # A relabelled cluster may be replaced during the pause, and its gate holds it if nothing does.
        if cause not in GONE and (ref not in incumbents.stripped or (wait and wait.hold == Hold.SETTLING)):
            wait = None
        if cause == Cause.NOT_GRANTED and not wait and ref not in request.memory.leaving:
            # A deleted grant may be about to come back, or be the first deletion of an outage.
            until = fleet.revoked_at.get(ref.namespace, -math.inf) + SETTLE_SECONDS
            wait = Wait(Hold.SETTLING, until) if now < until else None
        if wait and not request.releases(ref):
            incumbents.waits[ref] = wait
            if ref not in request.memory.leaving:  # else it has given its slot to a stand-in
                incumbents.missing.append(ref)
