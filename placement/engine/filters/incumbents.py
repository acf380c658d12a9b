"""Where each cluster of the previous decision stands, before anything new is chosen."""

import math
from dataclasses import dataclass, field

from placement.api.decision import Decision
from placement.api.names import Ref
from placement.api.taints import Taint
from placement.api.times import parse_time
from placement.engine.causes import Cause
from placement.engine.filters.filtered import Screen
from placement.engine.fleet.columns import Columns, Mask
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.taints import untolerated
from placement.engine.fleet.twins import Twins
from placement.engine.outage import SETTLE_SECONDS, Hold, Inventory, Wait, watch_inventories
from placement.engine.request import InventoryMemory, Request


@dataclass
class Standing:
    held: Mask
    """Of the previous decision."""
    staying: Mask
    failing: Mask
    """Unhealthy for long enough to go, if a replacement can be had."""
    inventories: dict[str, Inventory]
    causes: dict[Ref, Cause] = field(default_factory=dict)
    """Why a cluster is neither staying nor failing."""
    waits: dict[Ref, Wait] = field(default_factory=dict)
    """The clusters that the guard does not let go."""
    reserved: list[Ref] = field(default_factory=list)
    """Those of them that are gone. They keep their seats, as they are expected back."""
    timers: dict[tuple[str, Ref], float] = field(default_factory=dict)
    deadlines: list[float] = field(default_factory=list)

    def inventories_after(self, decision: Decision, fleet: Fleet) -> dict[str, InventoryMemory]:
        """What the guard must remember, with the inventories that the decision has just entered."""
        entered = {ref.namespace for ref in decision.clusters} - self.inventories.keys()
        spans = {name: fleet.columns.inventory(name) for name in entered}
        known = {name: inventory.memory for name, inventory in self.inventories.items()}
        return known | {name: InventoryMemory(span.stop - span.start) for name, span in spans.items()}


def review(request: Request, fleet: Fleet, screen: Screen, now: float) -> Standing:
    columns, previous = fleet.columns, request.previous.clusters
    if not previous:
        return Standing(columns.nobody, columns.nobody, columns.nobody, {})
    positions = columns.positions(previous)
    held = columns.mask(positions)
    missing = [] if len(positions) == len(previous) else sorted(ref for ref in previous if not columns.get(ref))
    inventories = watch_inventories(request, fleet, held, missing, now)
    standing = Standing(held, held.copy(), columns.nobody.copy(), inventories, dict.fromkeys(missing, Cause.DELETED))

    def dismiss(cause: Cause, mask: Mask) -> None:
        dismissed = standing.staying & mask
        if dismissed.any():
            standing.causes.update(dict.fromkeys(columns.refs_in(dismissed), cause))
            standing.staying &= ~dismissed

    dismiss(Cause.TERMINATING, columns.terminating)
    dismiss(Cause.NOT_GRANTED, ~screen.offered.possibly)
    _reserve_seats(standing, request, fleet, now)
    dismiss(Cause.NO_MATCH, ~screen.selected.possibly)
    dismiss(Cause.TAINTED, _evicted(standing, request, screen, columns, now))
    for tie in screen.ties:
        dismiss(Cause.AFFINITY, ~tie.may_stay)
    for cause, evicted in screen.fit.evictions if screen.fit else ():
        dismiss(cause, evicted)
    dismiss(Cause.TWIN, ~Twins.of(columns).once(standing.staying))
    if request.spec.failover.enabled:
        _time_illness(standing, request, columns, now)
    standing.deadlines += [each.wait.until for each in inventories.values() if each.wait and each.wait.until]
    return standing


def _reserve_seats(standing: Standing, request: Request, fleet: Fleet, now: float) -> None:
    for ref, cause in standing.causes.items():
        wait = standing.inventories[ref.namespace].wait
        if cause == Cause.NOT_GRANTED:
            # A deleted grant may be about to come back, or be the first deletion of an outage.
            until = fleet.revoked_at.get(ref.namespace, -math.inf) + SETTLE_SECONDS
            settles = now < until and not request.release and ref not in request.memory.leaving
            wait = Wait(Hold.SETTLING, until) if settles else None
        if wait:
            standing.waits[ref] = wait
            if ref not in request.memory.leaving:  # else it has given its seat to a stand-in
                standing.reserved.append(ref)


def _evicted(standing: Standing, request: Request, screen: Screen, columns: Columns, now: float) -> Mask:
    evicted = standing.staying & screen.taints.evicting
    for position in evicted.nonzero()[0].tolist():
        ref, ends = columns.refs[position], []
        for taint, seconds in untolerated(taints_on(position, screen, columns), request.spec.tolerations):
            if taint.effect == "NoExecute":
                since = parse_time(taint.time_added) if seconds else now
                if since is None:
                    timer = (f"{Cause.TAINTED} {taint}", ref)
                    since = standing.timers[timer] = request.memory.timers.get(timer, now)
                ends.append(since + seconds)
        if now < min(ends):
            evicted[position] = False
            standing.deadlines.append(min(ends))
    return evicted


def taints_on(position: int, screen: Screen, columns: Columns) -> list[Taint]:
    """With those of its twins."""
    twins = Twins.of(columns)
    if not twins.any:
        return list(columns.clusters[position].taints)
    same = twins.widen(columns.mask([position])) & screen.offered.surely
    same[position] = True
    return [taint for at in same.nonzero()[0].tolist() for taint in columns.clusters[at].taints]


def _time_illness(standing: Standing, request: Request, columns: Columns, now: float) -> None:
    for position in (standing.staying & columns.unhealthy).nonzero()[0].tolist():
        cluster = columns.clusters[position]
        ref, timer = cluster.ref, (Cause.UNHEALTHY.value, cluster.ref)
        inventory = standing.inventories[ref.namespace]
        replaced = ref in request.memory.leaving
        known = [it for it in (request.memory.timers.get(timer), cluster.ill_since) if it is not None and it <= now]
        since = standing.timers[timer] = now if inventory.recovered and not replaced else max(known, default=now)
        due = since + request.spec.failover.after_seconds
        if now < due:
            standing.deadlines.append(due)
            continue
        if inventory.memory.outage:
            standing.waits[ref] = Wait(Hold.OUTAGE, None)
        # One that its tier has left behind needs no replacement, and goes for that cause.
        left_behind = replaced and request.memory.leaving[ref].cause == Cause.TIER
        if (replaced or not inventory.memory.outage) and not left_behind:
            standing.staying[position] = False
            standing.failing[position] = True
