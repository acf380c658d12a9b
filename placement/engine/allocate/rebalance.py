"""Swaps selected clusters for better ones, one for one. Every swap is a strict gain, so none is undone."""

from collections.abc import Iterator

import numpy as np

from placement.engine.allocate.allocation import Choice
from placement.engine.allocate.rank import POINT
from placement.engine.causes import Cause
from placement.engine.fleet.columns import Mask, Positions


def rebalance(choice: Choice, now: float) -> None:
    request, columns, policy = choice.request, choice.columns, choice.request.spec.rebalance
    asked = columns.everybody if request.rebalance else choice.leaving_for(Cause.REBALANCED)
    if asked.any():
        _swap(choice, asked, 0, Cause.REBALANCED)
    if policy is None:
        return
    timers = request.memory.timers.items()
    overdue = (
        ref for (state, ref), since in timers if state == Cause.OUTRANKED and now >= since + policy.after_seconds
    )
    due = columns.mask_of(overdue) if policy.after_seconds else columns.everybody
    swapped = _swap(choice, due, policy.margin, Cause.OUTRANKED)
    waiting = list(_outranked(choice, choice.chosen.copy(), ~due, policy.margin))
    for ref in map(columns.refs.__getitem__, swapped + waiting):
        choice.outranked[ref] = choice.outranked_since(ref, now)


def _swap(choice: Choice, due: Mask, margin: int, cause: Cause) -> list[int]:
    swapped = list(_outranked(choice, choice.chosen, due, margin))
    choice.passed_over.append((cause, choice.columns.mask(swapped)))
    return swapped


def _outranked(choice: Choice, chosen: Mask, among: Mask, margin: int) -> Iterator[int]:
    """Makes the swaps in `chosen`, worst cluster first, and yields each that gives way."""
    columns, ranking, spreads = choice.columns, choice.ranking, choice.request.spec.spread
    judged = chosen & among & choice.standing.held & ~columns.unreadable
    for spread in spreads:
        judged &= ~columns.without_status | columns.domain(spread.key).present
    incumbents = ranking.best(judged.nonzero()[0])[::-1]
    if not len(incumbents):
        return
    # A stand-in is deployed already, so it goes before any newcomer that would also do.
    pools = [(choice.stand_ins & ~columns.unhealthy), choice.newcomers]
    limit = None if spreads else len(incumbents)
    rivals = [_Rivals(choice, ranking.best((pool & ~chosen).nonzero()[0], limit)) for pool in pools]
    merits = zip(incumbents.tolist(), ranking.levels(incumbents), ranking.scores(incumbents), strict=True)
    for incumbent, level, score in merits:
        chosen[incumbent] = False
        found = (each.beating(incumbent, level, score + max(1, margin * POINT), chosen) for each in rivals)
        winner = next((position for position in found if position is not None), incumbent)
        chosen[winner] = True
        if winner != incumbent:
            yield incumbent
        elif not spreads:
            return


class _Rivals:
    def __init__(self, choice: Choice, best_first: Positions) -> None:
        self._picker, self._clusters = choice.picker, best_first
        self._levels, self._scores = choice.ranking.levels(best_first), choice.ranking.scores(best_first)

    def beating(self, incumbent: int, level: int, score_to_reach: int, others: Mask) -> int | None:
        """The best that could take the incumbent's seat, if it is better: by hard spread, tier, soft spread, score."""
        hard, soft = self._picker.strain(np.append(self._clusters, incumbent), others)
        free = ((hard[:-1] == 0) & ~others[self._clusters]).nonzero()[0]
        if not len(free):
            return None
        best = free[np.argmin((self._levels[free] << 32) | soft[free])]
        wins = (0, self._levels[best], soft[best], -self._scores[best]) <= (hard[-1], level, soft[-1], -score_to_reach)
        return int(self._clusters[best]) if wins else None
