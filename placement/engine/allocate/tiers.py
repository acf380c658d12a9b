"""The one tier in use, for a Placement with tiers and no count."""

import numpy as np

from placement.engine.allocate.allocation import Allocation
from placement.engine.allocate.redirect import restoring
from placement.engine.allocate.spread import Picker
from placement.engine.causes import Cause
from placement.engine.fleet.columns import Integers, Mask


def settle_tier(allocation: Allocation, *, afresh: bool) -> Mask:
    """Limits the newcomers to that tier, and returns the selected clusters that stay with it.

    Those of an earlier tier do stay: they were failing, and too few took their place.
    """
    request, staying = allocation.request, allocation.incumbents.staying
    tiers = allocation.ranking.tiers(np.arange(allocation.columns.size))
    had_count = request.memory.spec is not None and request.memory.spec.count is not None
    tier = None if afresh or had_count else _tier_in_use(allocation, tiers)
    if tier is None:
        tier = _first(tiers, allocation.newcomers | staying, request.spec.min_count)
    if tier is None:
        tier = _first(tiers, allocation.newcomers | staying)
    if tier is None:
        allocation.tier = request.memory.tier
        return staying
    allocation.tier = tier = _fail_back(allocation, tiers, tier)
    kept = staying & (tiers <= tier)
    allocation.passed_over.append((Cause.TIER, (allocation.newcomers | staying) & (tiers != tier)))
    allocation.newcomers = allocation.newcomers & (tiers == tier)
    allocation.picker = Picker(
        request.spec.spread,
        allocation.columns,
        allocation.newcomers | kept,
        allocation.ranking,
        allocation.picker.terms,
    )
    return kept


def _first(tiers: Integers, clusters: Mask, at_least: int = 1) -> int | None:
    filled = (np.bincount(tiers[clusters]) >= max(1, at_least)).nonzero()[0]
    return int(filled[0]) if len(filled) else None


def _tier_in_use(allocation: Allocation, tiers: Integers) -> int | None:
    """The remembered tier while it has a cluster, unless a move to it that is still under way has lost its cause."""
    staying, tier = allocation.incumbents.staying, allocation.request.memory.tier
    if tier is None:
        return int(tiers[staying].max()) if staying.any() else None
    regulars, in_tier = staying & ~allocation.stand_ins, staying & (tiers == tier)
    for anchors in (
        in_tier & regulars,
        regulars & (tiers < tier),
        in_tier & ~allocation.columns.unhealthy,
        regulars & allocation.leaving_for(Cause.TIER),
        in_tier,
    ):
        if anchors.any():
            return _first(tiers, anchors)
    return tier if allocation.missing else None


def _fail_back(allocation: Allocation, tiers: Integers, tier: int) -> int:
    request, staying = allocation.request, allocation.incumbents.staying
    healthy = (allocation.newcomers | staying) & ~allocation.columns.unhealthy
    better = _first(tiers, healthy, request.spec.min_count)
    if better is None or better >= tier:
        return tier
    home = allocation.columns.mask_of(detour.cluster for detour in restoring(allocation))
    if request.rebalance or (home & healthy & (tiers == better)).any():
        return better
    if request.spec.rebalance is None:
        return tier
    later = allocation.columns.refs_in(staying & (tiers > better))
    since = allocation.outranked_since(later)
    allocation.outranked.update(dict.fromkeys(later, since))
    return better if allocation.rebalance_is_due(since) else tier
