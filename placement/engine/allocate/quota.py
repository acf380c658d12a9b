"""Keeps an allocation within its quotas. A quota spans clusters, so it is dealt out to them as room."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from placement.engine.allocate.allocation import Allocation
from placement.engine.allocate.webster import apportion
from placement.engine.capacity.quota import Quota, as_column, trimmed
from placement.engine.causes import Cause
from placement.engine.filters.fit import Fit, limited
from placement.engine.fleet.columns import Integers, Positions
from placement.engine.request import Request


def within_quotas(allocation: Allocation, allocate_with: Callable[[Fit], Allocation]) -> Allocation:
    """Each round takes some gain's room away for good, and lets the replicas that it turns away go to other clusters.

    A quota may need several, as those replicas can stay on a cluster that was to give them up.
    """
    while (fit := allocation.fit) and fit.quotas:
        shares = allocation.shares
        quotas = (_beside_missing(it, allocation) for it in fit.quotas)
        passed = (it for it in quotas if it.excess(shares) > 0 and (shares > fit.current)[it.clusters].any())
        if (quota := min(passed, key=lambda it: it.replicas, default=None)) is None:
            break
        allocation = allocate_with(
            limited(fit, np.where(quota.clusters, _dealt(allocation, fit, quota), fit.ceiling), Cause.QUOTA)
        )
        _drop_replaced(allocation, fit, quota)
    return allocation


def stop_idle_timers(allocation: Allocation, allocate: Callable[[Request, Fit | None], Allocation]) -> None:
    """No rebalance timer runs for a move that a quota will cancel when it is due."""
    request, timers = allocation.request, allocation.outranked
    running = [ref for ref, since in timers.items() if not allocation.rebalance_is_due(since)]
    if not (running and allocation.fit and allocation.fit.quotas):
        return
    run_out = {**request.memory.timers, **{(Cause.OUTRANKED.value, ref): 0.0 for ref in running}}
    when_due = partial(allocate, replace(request, memory=replace(request.memory, timers=run_out)))
    for ref in set(running).difference(within_quotas(when_due(None), when_due).outranked):
        del timers[ref]


def _beside_missing(quota: Quota, allocation: Allocation) -> Quota:
    """Clusters that are expected back keep their shares, also those whose profiles are only terminating."""
    if not (missing := allocation.missing_shares):
        return quota
    quota, terminating = quota.beside(missing, allocation.columns), as_column(missing, allocation.filtered.fleet)
    return quota._replace(replicas=-quota.excess(terminating))


def _drop_replaced(allocation: Allocation, fit: Fit, quota: Quota) -> None:
    """A failing cluster is kept wherever replicas are unplaced. Here its quota has gone to what replaces it."""
    shares = allocation.shares
    excess = min(quota.excess(shares), int(np.maximum(shares - fit.current, 0)[quota.clusters].sum()))
    for position in (allocation.incumbents.failing & allocation.chosen & quota.clusters).nonzero()[0].tolist():
        if excess > 0:
            cut = min(excess, int(shares[position])) if allocation.divides else int(shares[position])
            shares[position], excess = shares[position] - cut, excess - cut
            allocation.chosen[position] = shares[position] > 0


def _dealt(allocation: Allocation, fit: Fit, quota: Quota) -> Integers:
    shares, ranking = allocation.shares, allocation.ranking
    kept, spec = np.minimum(shares, fit.current), allocation.request.spec
    joining = quota.clusters & (shares > 0) & (kept == 0)
    turns = allocation.picker.in_turn(joining, (shares > 0) & ~joining)
    if fit.demand.distribution != "Divide":
        order = np.concatenate([ranking.best((quota.clusters & (kept > 0)).nonzero()[0]), turns])
        return trimmed(shares, kept, quota, order[::-1], whole=not fit.demand.divided)
    dealt, order = kept.copy(), ranking.best((quota.clusters & (shares > 0)).nonzero()[0])

    def give_floors(among: Positions) -> None:
        """By weight alone, a cluster that a count or a spread needs might get nothing."""
        among = among[dealt[among] == 0]
        dealt[among[: max(0, -quota.excess(dealt)) // fit.least]] = fit.least

    give_floors(turns if spec.count is not None else turns[: max(0, spec.min_count - np.count_nonzero(kept))])
    has_floors = bool(spec.spread or fit.demand.min_per_cluster)
    levels = ranking.levels(order, provisioning=False)
    for tier in (order[levels == level] for level in np.unique(levels)):
        if has_floors:
            give_floors(turns[np.isin(turns, tier)])
        sharing = tier[dealt[tier] > 0] if has_floors else tier
        total = int(dealt[sharing].sum()) - quota.excess(dealt)
        # What is too little for one more cluster goes to those that have some.
        most = np.where(allocation.filtered.eligible, fit.room, shares) if len(sharing) < len(tier) else shares
        dealt[sharing] = apportion(total, shares[sharing], dealt[sharing], most[sharing])
    return dealt
