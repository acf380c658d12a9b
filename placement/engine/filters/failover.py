"""Times the failover of selected clusters that are unhealthy."""

from placement.engine.causes import Cause, Hold, Wait
from placement.engine.filters.filtered import Filtered, Incumbents
from placement.engine.filters.health import recovering


def time_failovers(filtered: Filtered, incumbents: Incumbents) -> None:
    request, columns, now = filtered.request, filtered.columns, filtered.now
    unwell = columns.unhealthy | recovering(filtered) if request.spec.failover.recovery_seconds else columns.unhealthy
    for position in (incumbents.staying & unwell).nonzero()[0].tolist():
        cluster = columns.clusters[position]
        ref, timer = cluster.ref, (Cause.UNHEALTHY.value, cluster.ref)
        inventory, replaced = incumbents.inventories[ref.namespace], ref in request.memory.leaving
        since = _unhealthy_since(filtered, incumbents, position)
        if since is None:
            continue
        since = incumbents.timers[timer] = now if inventory.recovered and not replaced else since
        due = since + request.spec.failover.after_seconds
        if not (cluster.unhealthy_reason or (replaced and request.memory.leaving[ref].cause == Cause.UNHEALTHY)):
            continue  # it may be up for good
        if now < due:
            incumbents.deadlines.append(due)
            continue
        guarded = inventory.holds_failover and not request.releases(ref)
        if guarded:
            incumbents.waits[ref] = Wait(Hold.OUTAGE, None)
        # A cluster that already waits to leave for its tier needs no replacement, and keeps Tier as its cause.
        left_behind = replaced and request.memory.leaving[ref].cause == Cause.TIER
        if (replaced or not guarded) and not left_behind:
            incumbents.staying[position] = False
            incumbents.failing[position] = True


def _unhealthy_since(filtered: Filtered, incumbents: Incumbents, position: int) -> float | None:
    """Under recoverySeconds a timer runs on through short recoveries. None for a recovering cluster without one."""
    cluster, timers, now = filtered.columns.clusters[position], filtered.request.memory.timers, filtered.now
    recovery, up = filtered.request.spec.failover.recovery_seconds, (Cause.RECOVERING.value, cluster.ref)
    timer = timers.get((Cause.UNHEALTHY, cluster.ref))
    if not cluster.unhealthy_reason:
        if timer is not None and cluster.healthy_since is not None:
            incumbents.timers[up] = cluster.healthy_since
        return timer
    known = [it for it in (timer, cluster.unhealthy_since) if it is not None and it <= now]
    had_recovered = up in timers and (cluster.unhealthy_since or now) >= timers[up] + recovery
    return timer if recovery and timer in known and not had_recovered else max(known, default=now)
