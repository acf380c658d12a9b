"""Where each cluster of the previous decision stands, before anything new is chosen."""

import math
from dataclasses import dataclass, field

from placement.api.decision import Decision
from placement.api.names import Ref
from placement.api.taints import Taint
from placement.api.times import parse_time
from placement.engine.causes import Cause
from placement.engine.filters.filtered import Filtered
from placement.engine.fleet.columns import Columns, Mask
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.taints import untolerated
from placement.engine.fleet.twins import Twins
from placement.engine.outage import SETTLE_SECONDS, Hold, OutageState, Wait, watch_inventories
from placement.engine.request import InventoryMemory, Request


@dataclass
class Incumbents:
    selected: Mask
    """Of the previous decision."""
    staying: Mask
    failing: Mask
    """Unhealthy for long enough to go, if a replacement can be had."""
    inventories: dict[str, OutageState]
    causes: dict[Ref, Cause] = field(default_factory=dict)
    """Why a cluster is neither staying nor failing."""
    waits: dict[Ref, Wait] = field(default_factory=dict)
    """The clusters that the guard does not let go."""
    missing: list[Ref] = field(default_factory=list)
    """Those of them that are gone. They keep their seats, as they are expected back."""
    timers: dict[tuple[str, Ref], float] = field(default_factory=dict)
    deadlines: list[float] = field(default_factory=list)

    def inventories_after(self, decision: Decision, fleet: Fleet) -> dict[str, InventoryMemory]:
        """What the guard must remember, with the inventories that the decision has just entered."""
        entered = {ref.namespace for ref in decision.clusters} - self.inventories.keys()
        spans = {name: fleet.columns.inventory(name) for name in entered}
        known = {name: inventory.memory for name, inventory in self.inventories.items()}
        return known | {name: InventoryMemory(span.stop - span.start) for name, span in spans.items()}


def review(request: Request, fleet: Fleet, filtered: Filtered, now: float) -> Incumbents:
    columns, previous = fleet.columns, request.previous.clusters
    if not previous:
        return Incumbents(columns.nobody, columns.nobody, columns.nobody, {})
    positions = columns.positions(previous)
    selected = columns.mask(positions)
    deleted = [] if len(positions) == len(previous) else sorted(ref for ref in previous if not columns.get(ref))
    inventories = watch_inventories(request, fleet, selected, deleted, now)
    incumbents = Incumbents(
        selected, selected.copy(), columns.nobody.copy(), inventories, dict.fromkeys(deleted, Cause.DELETED)
    )

    def evict(cause: Cause, mask: Mask) -> None:
        dismissed = incumbents.staying & mask
        if dismissed.any():
            incumbents.causes.update(dict.fromkeys(columns.refs_in(dismissed), cause))
            incumbents.staying &= ~dismissed

    evict(Cause.TERMINATING, columns.terminating)
    evict(Cause.NOT_GRANTED, ~filtered.offered.possibly)
    _keep_slots(incumbents, request, fleet, now)
    evict(Cause.NO_MATCH, ~filtered.matching.possibly)
    evict(Cause.TAINTED, _evicted(incumbents, request, filtered, columns, now))
    for tie in filtered.affinities:
        evict(Cause.AFFINITY, ~tie.may_stay)
    for cause, evicted in filtered.fit.evictions if filtered.fit else ():
        evict(cause, evicted)
    evict(Cause.TWIN, ~Twins.of(columns).once(incumbents.staying))
    if request.spec.failover.enabled:
        _time_failovers(incumbents, request, columns, now)
    incumbents.deadlines += [each.wait.until for each in inventories.values() if each.wait and each.wait.until]
    return incumbents


def _keep_slots(incumbents: Incumbents, request: Request, fleet: Fleet, now: float) -> None:
    for ref, cause in incumbents.causes.items():
        wait = incumbents.inventories[ref.namespace].wait
        if cause == Cause.NOT_GRANTED:
            # A deleted grant may be about to come back, or be the first deletion of an outage.
            until = fleet.revoked_at.get(ref.namespace, -math.inf) + SETTLE_SECONDS
            settles = now < until and not request.release and ref not in request.memory.leaving
            wait = Wait(Hold.SETTLING, until) if settles else None
        if wait:
            incumbents.waits[ref] = wait
            if ref not in request.memory.leaving:  # else it has given its seat to a stand-in
                incumbents.missing.append(ref)


def _evicted(incumbents: Incumbents, request: Request, filtered: Filtered, columns: Columns, now: float) -> Mask:
    evicted = incumbents.staying & filtered.taints.evicting
    for position in evicted.nonzero()[0].tolist():
        ref, ends = columns.refs[position], []
        for taint, seconds in untolerated(taints_on(position, filtered, columns), request.spec.tolerations):
            if taint.effect == "NoExecute":
                since = parse_time(taint.time_added) if seconds else now
                if since is None:
                    timer = (f"{Cause.TAINTED} {taint}", ref)
                    since = incumbents.timers[timer] = request.memory.timers.get(timer, now)
                ends.append(since + seconds)
        if now < min(ends):
            evicted[position] = False
            incumbents.deadlines.append(min(ends))
    return evicted


def taints_on(position: int, filtered: Filtered, columns: Columns) -> list[Taint]:
    """With those of its twins."""
    twins = Twins.of(columns)
    if not twins.any:
        return list(columns.clusters[position].taints)
    same = twins.widen(columns.mask([position])) & filtered.offered.surely
    same[position] = True
    return [taint for at in same.nonzero()[0].tolist() for taint in columns.clusters[at].taints]


def _time_failovers(incumbents: Incumbents, request: Request, columns: Columns, now: float) -> None:
    for position in (incumbents.staying & columns.unhealthy).nonzero()[0].tolist():
        cluster = columns.clusters[position]
        ref, timer = cluster.ref, (Cause.UNHEALTHY.value, cluster.ref)
        inventory = incumbents.inventories[ref.namespace]
        replaced = ref in request.memory.leaving
        known = [
            it for it in (request.memory.timers.get(timer), cluster.unhealthy_since) if it is not None and it <= now
        ]
        since = incumbents.timers[timer] = now if inventory.recovered and not replaced else max(known, default=now)
        due = since + request.spec.failover.after_seconds
        if now < due:
            incumbents.deadlines.append(due)
            continue
        if inventory.memory.outage:
            incumbents.waits[ref] = Wait(Hold.OUTAGE, None)
        # One that its tier has left behind needs no replacement, and goes for that cause.
        left_behind = replaced and request.memory.leaving[ref].cause == Cause.TIER
        if (replaced or not inventory.memory.outage) and not left_behind:
            incumbents.staying[position] = False
            incumbents.failing[position] = True
