"""Chooses the clusters that a Placement wants now. What it stops wanting is `pace`'s business.

Selected clusters are seated first, then newcomers, and last the failing ones: so health alone shrinks nothing.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from placement.api.base import resolve
from placement.api.placement import PlacementSpec
from placement.engine.allocate.allocation import Choice
from placement.engine.allocate.divide import Division
from placement.engine.allocate.rank import Ranking
from placement.engine.allocate.rebalance import rebalance
from placement.engine.allocate.redivide import steady_or_fresh
from placement.engine.allocate.spread import Picker
from placement.engine.allocate.tiers import settle_tier
from placement.engine.board import Board
from placement.engine.causes import Cause
from placement.engine.filters.filtered import Screen
from placement.engine.filters.fit import Fit
from placement.engine.filters.incumbents import Standing
from placement.engine.fleet.columns import Columns, Mask
from placement.engine.fleet.twins import Twins
from placement.engine.request import Request


def choose(request: Request, columns: Columns, board: Board, screen: Screen, standing: Standing, now: float) -> Choice:
    spec, twins, fit = request.spec, Twins.of(columns), screen.fit
    unselected = screen.eligible & ~standing.held
    newcomers = twins.once(unselected & ~twins.widen(standing.staying | columns.mask_of(standing.reserved)))
    ranking = Ranking(request, columns, board, screen, newcomers | standing.staying, standing.held)
    stand_ins = standing.staying & columns.mask_of(request.memory.stand_ins)

    def begin(pool: Mask) -> Choice:
        picker = Picker(spec.spread, columns, pool | standing.staying, ranking)
        choice = Choice(request, columns, screen, standing, ranking, picker, pool, stand_ins, columns.nobody.copy())
        choice.passed_over.append((Cause.TWIN, unselected & ~newcomers))
        return choice

    if fit and fit.demand.divided:
        return _choose_divided(begin, fit, newcomers, now)

    def attempt(pool: Mask, *, afresh: bool) -> Choice:
        choice = begin(pool)
        if fit and not fit.demand.replicas:
            _choose_some(choice, 0, now, afresh=False)
        elif spec.count is None:
            _choose_all(choice, now, afresh=afresh)
        else:
            _choose_some(choice, spec.count, now, afresh=afresh)
        return choice

    choice = attempt(newcomers, afresh=request.ranking_edited)
    if choice.size < spec.min_count and choice.target != 0:
        usable = choice.chosen & newcomers
        choice = attempt(columns.nobody, afresh=False)
        choice.passed_over += [(Cause.MIN_COUNT, usable), (Cause.SPREAD if spec.spread else Cause.TIER, newcomers)]
    _keep_failing(choice)
    if fit:
        # A selected cluster grows as far as it has room. Moving to a larger one would take replicas away.
        wanted, shares = fit.demand.replicas, request.previous.replicas
        choice.shares = np.minimum(fit.room, wanted) * choice.chosen
        choice.reserved_shares = {ref: min(shares.get(ref, wanted), wanted) for ref in choice.reserved}
    return choice


def _choose_divided(begin: Callable[[Mask], Choice], fit: Fit, newcomers: Mask, now: float) -> Choice:
    first = begin(newcomers)
    spec, before, standing = first.request.spec, first.request.memory.spec, first.standing
    too_few = np.count_nonzero(newcomers | standing.staying) + len(standing.reserved) < spec.min_count
    limit = _percentage(first, spec.count) if isinstance(spec.count, str) else spec.count

    def deal_within(within: Fit, pool: Mask, *, afresh: bool) -> Choice:
        choice = begin(first.columns.nobody if too_few else pool)
        choice.passed_over += [(Cause.MIN_COUNT, newcomers)] if too_few else []
        Division(choice, within, limit).deal(afresh=afresh)
        return choice

    def deal(afresh: bool) -> Choice:
        choice = deal_within(fit, newcomers, afresh=afresh)
        if not (choice.shares > fit.at_hand).any():
            return choice
        # No node is bought while idle ones of the same tiers would do.
        idle = deal_within(replace(fit, room=fit.at_hand), newcomers & (fit.at_hand >= fit.least), afresh=afresh)
        last_tiers = [first.ranking.tiers(each.chosen.nonzero()[0]).max(initial=0) for each in (idle, choice)]
        return choice if idle.falls_short or last_tiers[0] > last_tiers[1] else idle

    keyless = any((standing.staying & ~first.columns.domain(each.key).present).any() for each in spec.spread)
    tightened = before is not None and not _hard_limits(spec) <= _hard_limits(before) and not keyless
    return steady_or_fresh(deal, fit, now, tightened=tightened)


def _choose_some(choice: Choice, count: int | str, now: float, *, afresh: bool) -> None:
    standing, unhealthy = choice.standing, choice.columns.unhealthy
    choice.target = count if isinstance(count, int) else _percentage(choice, count)
    if afresh:
        choice.reserved = standing.reserved[: choice.target]
        _choose_afresh(choice, standing.staying)
    elif not choice.request.previous.clusters:
        choice.add(choice.newcomers)
    else:
        regulars, surplus = standing.staying & ~choice.stand_ins, choice.leaving_for(Cause.SURPLUS)
        choice.keep(regulars & ~surplus & ~unhealthy)
        choice.keep(regulars & ~surplus)
        choice.reserved = standing.reserved[: choice.seats]
        choice.keep(regulars)
        choice.keep(choice.stand_ins & ~surplus & ~unhealthy)
        choice.keep(choice.stand_ins)
        choice.add(choice.newcomers)
    rebalance(choice, now)
    choice.passed_over.append((Cause.SPREAD if choice.seats > 0 else Cause.OUTRANKED, choice.newcomers))


def _percentage(choice: Choice, percent: str) -> int:
    """Clusters in doubt, or gone and expected back, let a decision neither grow nor shrink."""
    screen, standing, columns = choice.screen, choice.standing, choice.columns

    def share(matching: Mask, more: int = 0) -> int:
        total = int(np.count_nonzero(Twins.of(columns).once(matching & ~columns.terminating))) + more
        return 0 if percent == "0%" else max(resolve(percent, total), choice.request.spec.min_count)

    expected = sum(inventory.gone for inventory in standing.inventories.values() if inventory.wait)
    least = share(screen.offered.surely & screen.selected.surely)
    most = share(screen.offered.possibly & screen.selected.possibly, expected)
    seated = int(np.count_nonzero((standing.staying | standing.failing) & ~choice.leaving_for()))
    return max(least, min(most, seated + len(standing.reserved)))


def _choose_all(choice: Choice, now: float, *, afresh: bool) -> None:
    spec, standing = choice.request.spec, choice.standing
    choice.reserved = standing.reserved
    staying = settle_tier(choice, now, afresh=afresh) if spec.tiers else standing.staying
    limited = _hard_limits(spec)
    if limited and choice.reserved:
        # The domain of a missing cluster is unknown, and would look empty.
        choice.passed_over.append((Cause.SPREAD, choice.newcomers))
        choice.newcomers = choice.columns.nobody
    if afresh:
        _choose_afresh(choice, staying)
    else:
        returned = bool((staying & choice.leaving_for()).any())
        on_trial = staying & choice.stand_ins if limited and returned else choice.columns.nobody
        choice.keep(staying & ~on_trial)
        choice.add(on_trial)
        choice.add(choice.newcomers)
    if limited:
        rebalance(choice, now)
    choice.passed_over.append((Cause.SPREAD, choice.newcomers | staying))


def _choose_afresh(choice: Choice, staying: Mask) -> None:
    """After an edit of what counts as better, selected clusters only win ties."""
    columns, spec, before = choice.columns, choice.request.spec, choice.request.memory.spec
    for spread in spec.spread:
        choice.keep(staying & (columns.unreadable | (columns.without_status & ~columns.domain(spread.key).present)))
    choice.add(staying | choice.newcomers)
    fewer = choice.seats > 0 and np.count_nonzero(choice.chosen) < np.count_nonzero(staying)
    if fewer and before is not None and _hard_limits(spec) <= _hard_limits(before):
        # The selected were over a limit already. That turns none of them out, and lets nobody in beside them.
        choice.chosen &= staying
        choice.keep(staying)
        choice.add(choice.newcomers)
    # A key that they lack may be a typo, so they go only for a replacement.
    for spread in spec.spread:
        choice.keep(staying & ~columns.domain(spread.key).present)
    choice.passed_over.append((Cause.SPREAD if choice.seats > 0 else Cause.OUTRANKED, staying))


def _hard_limits(spec: PlacementSpec) -> set[tuple[str, int, int]]:
    return {(each.key, each.skew_limit, each.domain_limit) for each in spec.spread if each.hard}


def _keep_failing(choice: Choice) -> None:
    failing = choice.standing.failing
    if not failing.any():
        return
    failing = failing & ~Twins.of(choice.columns).widen(choice.chosen)
    replaced = choice.leaving_for(Cause.UNHEALTHY) & failing
    if choice.target is None:
        # With no count to fill, a newcomer replaces only a failing cluster that it could not stand beside.
        replacements = int(np.count_nonzero(choice.chosen & ~choice.standing.held))
        replacements += min(int(np.count_nonzero(replaced)), int(np.count_nonzero(choice.chosen & choice.stand_ins)))
        in_tier = failing.copy()
        if choice.tier is not None:
            in_tier[failing] = choice.ranking.tiers(failing.nonzero()[0]) == choice.tier
        choice.chosen[choice.picker.add(in_tier, choice.chosen, choice.seats)] = True
        seats = int(np.count_nonzero(failing & ~choice.chosen)) - replacements
    else:
        seats = choice.seats
    for pool in [failing] if choice.request.spec.spread else [failing & ~replaced, failing]:
        kept = choice.picker.keep(pool & ~choice.chosen, choice.chosen, seats)
        choice.chosen[kept] = True
        seats -= len(kept)
