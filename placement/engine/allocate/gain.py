"""Whether a move under `rebalance` gains enough.

Scores are stretched between the worst candidate and the best, so with two candidates any gap is 100 points. Here the
gain is measured against the size of the values instead.

Placements that score by load could also chase each other for ever. So a move must be a gain even without the load of
those that would react to it: its followers, and such Placements with later names. Then each comes to rest in turn.
"""

import numpy as np
from numpy.typing import NDArray

from placement.api.names import Ref
from placement.api.placement import Preference
from placement.engine.allocate.allocation import Allocation
from placement.engine.allocate.rank import POINT
from placement.engine.fleet.columns import Integers, Positions
from placement.engine.index import PlacementIndex


def is_worth_moving(allocation: Allocation, before: Integers, after: Integers, margin: int) -> bool:
    """`before` and `after` are each cluster's replicas, or 1 for a selected cluster."""
    if _gain(allocation, before, after, lasting=False) < max(margin, 1 / POINT):
        return False
    return not allocation.request.spec.scores_by_load or _gain(allocation, before, after, lasting=True) > 0


def _gain(allocation: Allocation, before: Integers, after: Integers, *, lasting: bool) -> float:
    """In points: for each preference its weight, times the percentage by which the mean value improves."""
    clusters, gain = (before + after).nonzero()[0], 0.0
    for preference, points in zip(allocation.request.spec.prefer, allocation.ranking.parts(clusters), strict=True):
        values = _values(allocation, preference, clusters, lasting=lasting)
        if values is None or np.isnan(values).any():
            old, new = (np.average(points, weights=shares[clusters]) for shares in (before, after))
            gain += (new - old) / POINT
            continue
        old, new = (np.average(values, weights=shares[clusters]) for shares in (before, after))
        higher_is_better = preference.order == "Highest" or preference.strategy == "MostFree"
        if size := max(abs(old), abs(new)):
            gain += 100 * preference.weight * (new - old if higher_is_better else old - new) / size
    return round(float(gain), 6)


def _values(
    allocation: Allocation, preference: Preference, clusters: Positions, *, lasting: bool
) -> NDArray[np.float64] | None:
    if preference.property and not preference.range:
        return allocation.columns.quantities(preference.property).floats[clusters]
    if not preference.strategy:
        return None
    own, index, fit, values = allocation.request.ref, allocation.filtered.index, allocation.fit, []
    for position in clusters.tolist():
        others = set(index.placements_on(allocation.columns.refs[position])) - {own}
        reactive = [other for other in others if lasting and _reacts_to(own, other, index)]
        if preference.strategy == "FewestPlacements" or not (fit and fit.usage):
            values.append(len(others) - len(reactive))
        else:
            values.append(fit.usage.account(position).room(fit.shape, own, without=reactive).in_all)
    return np.array(values, dtype=np.float64)


def _reacts_to(own: Ref, other: Ref, index: PlacementIndex) -> bool:
    """Whether `other`, or a peer that it follows, may move because `own` has."""
    chain, seen = [other], {other}
    for ref in chain:
        spec = index.spec(ref)
        if ref == own or (spec and spec.rebalance and spec.scores_by_load and ref > own):
            return True
        peers = {Ref(ref.namespace, each.peer) for each in spec.affinity} - seen if spec else set()
        chain += peers
        seen |= peers
    return False
