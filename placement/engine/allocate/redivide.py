"""Decides whether divided replicas stay as they are or are divided afresh."""

from collections.abc import Callable

import numpy as np

from placement.engine.allocate.allocation import Allocation
from placement.engine.allocate.gain import is_worth_moving
from placement.engine.allocate.rank import POINT
from placement.engine.allocate.weights import Weights
from placement.engine.causes import Cause
from placement.engine.filters.fit import Fit

_LEAST_PERCENT = 10


def steady_or_fresh(
    divide: Callable[[bool], Allocation], fit: Fit, limit: int | None, *, tightened: bool
) -> Allocation:
    """Keeps the shares or divides anew. A new division places fewer replicas only if a hard spread was tightened."""
    steady = divide(False)
    request, policy = steady.request, steady.request.spec.rebalance
    asked = request.rebalance or steady.held_for(Cause.REBALANCED)
    edited = _division_edited(steady)
    over_count = limit is not None and steady.size > limit and not steady.incumbents.failing.any()
    if not request.previous.clusters or not (asked or edited or policy or over_count):
        return steady
    fresh = divide(True)
    if fresh.unplaced > steady.unplaced and not (edited and tightened):
        return steady
    if edited or over_count:
        return fresh
    if asked and _is_better(fresh, steady, fit, margin=None):
        fresh.passed_over.insert(0, (Cause.REBALANCED, fresh.incumbents.staying))
        return fresh
    if policy is None or not _is_better(fresh, steady, fit, policy.margin):
        return steady
    losers = steady.columns.refs_in((fresh.shares < steady.shares) & steady.incumbents.selected)
    since = steady.outranked_since(losers)
    allocation = fresh if steady.rebalance_is_due(since) else steady
    allocation.outranked.update(dict.fromkeys(losers, since))
    return allocation


def _division_edited(allocation: Allocation) -> bool:
    request = allocation.request
    spec, before = request.spec, request.memory.spec
    if not request.previous.replicas or request.ranking_edited:
        return True
    if before is None or spec.demand is None:
        return False
    if [term.count for term in before.select if term.count is not None] != [
        term.count for term in spec.select if term.count is not None
    ]:
        return True
    return before.count != spec.count or (before.demand and before.demand.division) != spec.demand.division


def _is_better(fresh: Allocation, steady: Allocation, fit: Fit, margin: int | None) -> bool:
    """By replicas placed, those with room, tiers, fewer clusters or a fairer division, and last the mean score."""
    if (fresh.shares < steady.shares)[steady.columns.unhealthy].any():
        return False  # that is failover's business, and it has its own timer
    weights = Weights(fit, steady.columns, steady.incumbents.selected)

    def cost(allocation: Allocation, handicap: int) -> tuple[float, ...]:
        used = allocation.shares.nonzero()[0]
        shares = allocation.shares[used]
        shape = (len(used), 0) if fit.demand.distribution == "Pack" else weights.unevenness(allocation.shares)
        unbacked = np.maximum(np.minimum(allocation.shares, fit.current) - fit.backed, 0).sum()
        score = (
            int(np.dot(shares.astype(object), allocation.ranking.scores(used).astype(object))) - handicap * shares.sum()
        )
        levels = int(shares @ allocation.ranking.levels(used, provisioning=False))
        return allocation.unplaced, int(unbacked), levels, *shape, -score

    new, old = cost(fresh, max(0, (margin or 0) * POINT - 1)), cost(steady, 0)
    if margin is not None and fit.demand.weight_by == "FreeRoom" and new[:3] == old[:3]:
        # Free room changes with every pod, and with each move of a Placement that weighs by it too.
        return new[3] * 100 < old[3] * (100 - max(margin, _LEAST_PERCENT))
    if margin is None or new[:-1] != old[:-1]:  # a request has no margin: any gain will do
        return new < old
    return new < old and is_worth_moving(steady, steady.shares, fresh.shares, margin)
