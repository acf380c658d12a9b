"""The one tier in use, for a Placement with tiers and no count."""

import numpy as np

from placement.engine.allocate.allocation import Choice
from placement.engine.allocate.spread import Picker
from placement.engine.causes import Cause
from placement.engine.fleet.columns import Integers, Mask


def settle_tier(choice: Choice, now: float, *, afresh: bool) -> Mask:
    """Limits the newcomers to that tier, and returns the selected clusters that stay with it.

    Those of an earlier tier do stay: they were failing, and too few took their place.
    """
    request, staying = choice.request, choice.standing.staying
    tiers = choice.ranking.tiers(np.arange(choice.columns.size))
    had_count = request.memory.spec is not None and request.memory.spec.count is not None
    tier = None if afresh or had_count else _tier_in_use(choice, tiers)
    if tier is None:
        tier = _first(tiers, choice.newcomers | staying, request.spec.min_count)
    if tier is None:
        tier = _first(tiers, choice.newcomers | staying)
    if tier is None:
        choice.tier = request.memory.tier
        return staying
    choice.tier = tier = _fail_back(choice, tiers, tier, now)
    kept = staying & (tiers <= tier)
    choice.passed_over.append((Cause.TIER, (choice.newcomers | staying) & (tiers != tier)))
    choice.newcomers = choice.newcomers & (tiers == tier)
    choice.picker = Picker(request.spec.spread, choice.columns, choice.newcomers | kept, choice.ranking)
    return kept


def _first(tiers: Integers, clusters: Mask, at_least: int = 1) -> int | None:
    filled = (np.bincount(tiers[clusters]) >= max(1, at_least)).nonzero()[0]
    return int(filled[0]) if len(filled) else None


def _tier_in_use(choice: Choice, tiers: Integers) -> int | None:
    """The remembered tier while it has a cluster, unless a move to it that is still under way has lost its cause."""
    staying, tier = choice.standing.staying, choice.request.memory.tier
    if tier is None:
        return int(tiers[staying].max()) if staying.any() else None
    regulars, in_tier = staying & ~choice.stand_ins, staying & (tiers == tier)
    for anchors in (
        in_tier & regulars,
        regulars & (tiers < tier),
        in_tier & ~choice.columns.unhealthy,
        regulars & choice.leaving_for(Cause.TIER),
        in_tier,
    ):
        if anchors.any():
            return _first(tiers, anchors)
    return tier if choice.reserved else None


def _fail_back(choice: Choice, tiers: Integers, tier: int, now: float) -> int:
    request, staying = choice.request, choice.standing.staying
    healthy = (choice.newcomers | staying) & ~choice.columns.unhealthy
    better = _first(tiers, healthy, request.spec.min_count)
    if better is None or better >= tier:
        return tier
    if request.rebalance:
        return better
    if request.spec.rebalance is None:
        return tier
    later = choice.columns.refs_in(staying & (tiers > better))
    since = min((choice.outranked_since(ref, now) for ref in later), default=now)
    if now >= since + request.spec.rebalance.after_seconds:
        return better
    choice.outranked.update(dict.fromkeys(later, since))
    return tier
