"""Swaps selected clusters for better ones, one for one. Every swap is a strict gain, so none is undone."""

from collections.abc import Iterator

import numpy as np

from placement.engine.allocate.allocation import Allocation
from placement.engine.allocate.gain import is_worth_moving
from placement.engine.allocate.rank import POINT
from placement.engine.causes import Cause
from placement.engine.fleet.columns import Mask, Positions


def rebalance(allocation: Allocation) -> None:
    request, columns, policy = allocation.request, allocation.columns, allocation.request.spec.rebalance
    asked = columns.everybody if request.rebalance else allocation.leaving_for(Cause.REBALANCED)
    if asked.any():
        _swap(allocation, asked, None, Cause.REBALANCED)
    if policy is None or (request.spec.demand and not request.spec.demand.replicas):  # at zero the clusters stay
        return
    timers = request.memory.timers.items()
    overdue = (ref for (state, ref), since in timers if state == Cause.OUTRANKED and allocation.rebalance_is_due(since))
    due = columns.mask_of(overdue) if policy.after_seconds else columns.everybody
    swapped = _swap(allocation, due, policy.margin, Cause.OUTRANKED)
    waiting = list(_outranked(allocation, allocation.chosen.copy(), ~due, policy.margin))
    for ref in map(columns.refs.__getitem__, swapped + waiting):
        allocation.outranked[ref] = allocation.outranked_since([ref])


def _swap(allocation: Allocation, due: Mask, margin: int | None, cause: Cause) -> list[int]:
    swapped = list(_outranked(allocation, allocation.chosen, due, margin))
    allocation.passed_over.append((cause, allocation.columns.mask(swapped)))
    return swapped


def _outranked(allocation: Allocation, chosen: Mask, among: Mask, margin: int | None) -> Iterator[int]:
    """Makes the swaps in `chosen`, worst cluster first, and yields each that gives way. A request has no margin."""
    columns, ranking, spreads = allocation.columns, allocation.ranking, allocation.request.spec.spread
    judged = chosen & among & allocation.incumbents.selected & ~columns.unreadable
    for spread in spreads:
        judged &= ~columns.without_status | columns.domain(spread.key).present
    incumbents = ranking.best(judged.nonzero()[0])[::-1]
    if not len(incumbents):
        return
    # A stand-in is deployed already, so it goes before any newcomer that would also do.
    pools = [(allocation.stand_ins & ~columns.unhealthy), allocation.newcomers]
    limit = None if allocation.picker.has_limits else len(incumbents)
    rivals = [_Rivals(allocation, ranking.best((pool & ~chosen).nonzero()[0], limit)) for pool in pools]
    merits = zip(incumbents.tolist(), ranking.levels(incumbents), ranking.scores(incumbents), strict=True)
    for incumbent, level, score in merits:
        chosen[incumbent] = False
        found = (each.beating(incumbent, level, score, margin, chosen) for each in rivals)
        winner = next((position for position in found if position is not None), incumbent)
        chosen[winner] = True
        if winner != incumbent:
            yield incumbent
        elif not allocation.picker.has_limits:
            return


class _Rivals:
    """Clusters that could take a selected one's place, best first."""

    def __init__(self, allocation: Allocation, best_first: Positions) -> None:
        self._allocation, self._clusters = allocation, best_first
        self._levels, self._scores = allocation.ranking.levels(best_first), allocation.ranking.scores(best_first)

    def beating(self, incumbent: int, level: int, score: int, margin: int | None, others: Mask) -> int | None:
        """The best that could take the incumbent's slot, if it is better: by hard spread, tier, soft spread, score."""
        hard, soft = self._allocation.picker.strain(np.append(self._clusters, incumbent), others)
        free = ((hard[:-1] == 0) & ~others[self._clusters]).nonzero()[0]
        if not len(free):
            return None
        best = free[np.argmin((self._levels[free] << 32) | soft[free])]
        rival, defence = int(self._clusters[best]), (hard[-1], level, soft[-1])
        if (challenge := (0, self._levels[best], soft[best])) != defence:
            return rival if challenge < defence else None
        if self._scores[best] < score + max(1, (margin or 0) * POINT):
            return None
        before, after = (self._allocation.columns.mask([at]).astype(np.int64) for at in (incumbent, rival))
        return rival if margin is None or is_worth_moving(self._allocation, before, after, margin) else None
