"""Chooses the clusters that a Placement wants now. What it stops wanting must still pass the gates.

Selected clusters get slots first, then newcomers, and last the failing ones: so health alone shrinks nothing.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from placement.api.placement import PlacementSpec
from placement.engine.allocate.allocation import Allocation
from placement.engine.allocate.divide import Division
from placement.engine.allocate.rank import Ranking
from placement.engine.allocate.rebalance import rebalance
from placement.engine.allocate.redirect import redirect
from placement.engine.allocate.redivide import steady_or_fresh
from placement.engine.allocate.spread import Picker
from placement.engine.allocate.terms import Terms
from placement.engine.allocate.tiers import settle_tier
from placement.engine.causes import Cause, Hold
from placement.engine.filters.filtered import Filtered, Incumbents
from placement.engine.filters.fit import Fit
from placement.engine.fleet.columns import Mask
from placement.engine.fleet.twins import Twins
from placement.engine.request import Request


def allocate(filtered: Filtered, incumbents: Incumbents) -> Allocation:
    request, columns = filtered.request, filtered.columns
    spec, twins, fit = request.spec, Twins.of(columns), filtered.fit
    unselected = filtered.eligible & ~incumbents.selected
    newcomers = twins.once(
        unselected & ~_present(filtered, incumbents, twins) if request.previous.clusters else unselected
    )
    terms = Terms(filtered, incumbents.selected) if spec.counts_terms else None
    if terms and incumbents.missing:  # the term of a missing cluster is unknown, and would look empty
        newcomers = columns.nobody
    ranking = Ranking(filtered, newcomers | incumbents.staying, incumbents.selected)
    stand_ins = incumbents.staying & columns.mask_of(request.memory.stand_ins)

    def begin(pool: Mask) -> Allocation:
        picker = Picker(spec.spread, columns, pool | incumbents.staying, ranking, terms)
        allocation = Allocation(
            request, columns, filtered, incumbents, ranking, picker, pool, stand_ins, columns.nobody.copy()
        )
        allocation.passed_over.append(
            (Cause.TERM if terms and incumbents.missing else Cause.TWIN, unselected & ~newcomers)
        )
        return allocation

    if fit and fit.demand.divided and fit.demand.replicas:
        allocation = _choose_divided(begin, fit, newcomers)
    else:
        allocation = _choose_whole(begin, filtered, newcomers)
    if terms:
        passed = (allocation.newcomers & ~allocation.chosen).nonzero()[0]
        allocation.passed_over.insert(0, (Cause.TERM, columns.mask(passed[terms.barred(passed, allocation.chosen)])))
    return allocation


def _choose_whole(begin: Callable[[Mask], Allocation], filtered: Filtered, newcomers: Mask) -> Allocation:
    """Each cluster gets the whole workload."""
    request, columns, spec, fit = filtered.request, filtered.columns, filtered.request.spec, filtered.fit

    def attempt(pool: Mask, *, afresh: bool) -> Allocation:
        allocation = begin(pool)
        if fit and not fit.demand.replicas:
            _choose_some(allocation, _size_at_zero(request), afresh=False)
        elif spec.count is None:
            _choose_all(allocation, afresh=afresh)
        else:
            _choose_some(allocation, spec.count, afresh=afresh)
        return allocation

    allocation = attempt(newcomers, afresh=request.ranking_edited)
    if allocation.size < spec.min_count and allocation.target != 0:
        usable, timers = allocation.chosen & newcomers, allocation.outranked
        allocation = attempt(columns.nobody, afresh=False)
        allocation.outranked |= timers
        allocation.passed_over += [(Cause.MIN_COUNT, usable), (Cause.SPREAD if spec.spread else Cause.TIER, newcomers)]
    redirect(allocation, None)
    _keep_failing(allocation)
    if fit:
        # A selected cluster grows as far as it has room. Moving to a larger one would take replicas away.
        wanted, shares = fit.demand.replicas, request.previous.replicas
        may_grow = filtered.eligible_but_for(Cause.NO_ROOM, Cause.QUOTA) if shares else columns.everybody
        allocation.shares = np.minimum(np.where(may_grow, fit.room, fit.current), wanted) * allocation.chosen
        allocation.missing_shares = {ref: min(shares.get(ref, wanted), wanted) for ref in allocation.missing}
        if fit.demand.all_or_nothing and allocation.falls_short:
            _only_replace(allocation, fit)
    return allocation


def _only_replace(allocation: Allocation, fit: Fit) -> None:
    """Not all of the demand fits. So no share grows, and a cluster joins only in the place of another."""
    request, selected = allocation.request, allocation.incumbents.selected
    allocation.lacking = allocation.unplaced + max(0, allocation.wanted - allocation.size) * fit.demand.replicas
    joining = allocation.ranking.best((allocation.chosen & ~selected).nonzero()[0])
    extra = joining[max(0, len(joining) - max(0, allocation.size - request.size)) :]
    allocation.chosen[extra] = False
    allocation.passed_over.insert(0, (Cause.NOT_ALL, allocation.columns.mask(extra)))
    had = max(request.previous.replicas.values(), default=fit.demand.replicas)
    most = np.where(selected, fit.current, had) if request.previous.replicas else had
    allocation.shares = np.minimum(allocation.shares, most) * allocation.chosen


def _present(filtered: Filtered, incumbents: Incumbents, twins: Twins) -> Mask:
    """Every profile of the clusters that the decision has already, under whatever name."""
    present = twins.widen(incumbents.staying | incumbents.failing | filtered.columns.mask_of(incumbents.missing))
    known = filtered.request.memory.member_ids
    deleted = [known[ref] for ref in incumbents.missing if ref in known]
    return present | twins.with_ids(deleted) if deleted else present


def _size_at_zero(request: Request) -> int:
    """With no replicas, a decision keeps its size: a cluster that must leave is replaced, and no other is added."""
    size, count = request.size, request.spec.count
    return 0 if request.spec.retired else min(size, count) if isinstance(count, int) else size


def _choose_divided(begin: Callable[[Mask], Allocation], fit: Fit, newcomers: Mask) -> Allocation:
    first = begin(newcomers)
    spec, before, incumbents = first.request.spec, first.request.memory.spec, first.incumbents
    too_few = np.count_nonzero(newcomers | incumbents.staying) + len(incumbents.missing) < spec.min_count
    limit = _percentage(first, spec.count) if isinstance(spec.count, str) else spec.count

    total = fit.demand.replicas

    def divide_within(within: Fit, pool: Mask, *, afresh: bool) -> Allocation:
        allocation = begin(first.columns.nobody if too_few else pool)
        allocation.passed_over += [(Cause.MIN_COUNT, newcomers)] if too_few else []
        Division(allocation, within, limit, total).allocate(afresh=afresh)
        return allocation

    def divide(afresh: bool) -> Allocation:
        allocation = divide_within(fit, newcomers, afresh=afresh)
        if not (allocation.shares > fit.at_hand).any():
            return allocation
        # No node is bought while idle ones of the same tiers would do.
        idle = divide_within(replace(fit, room=fit.at_hand), newcomers & (fit.at_hand >= fit.least), afresh=afresh)
        last_tiers = [first.ranking.tiers(each.chosen.nonzero()[0]).max(initial=0) for each in (idle, allocation)]
        return allocation if idle.falls_short or last_tiers[0] > last_tiers[1] else idle

    keyless = any((incumbents.staying & ~first.columns.domain(each.key).present).any() for each in spec.spread)
    tightened = before is not None and not _hard_limits(spec) <= _hard_limits(before) and not keyless
    allocation = steady_or_fresh(divide, fit, limit, tightened=tightened)
    if fit.demand.all_or_nothing and (lacking := allocation.unplaced) > 0:
        # What runs may still move, if all of it can.
        passed, total = allocation.newcomers, min(total, _running(first.request))
        allocation = steady_or_fresh(divide, fit, limit, tightened=tightened)
        if allocation.unplaced > fit.demand.replicas - total:
            allocation = divide_within(replace(fit, room=fit.current), first.columns.nobody, afresh=False)
            allocation.is_partial = True
        allocation.lacking = lacking
        allocation.passed_over.insert(0, (Cause.NOT_ALL, passed))
    redirect(allocation, limit)
    return allocation


def _running(request: Request) -> int:
    """The divided replicas of the previous decision, those that are moving counted once."""
    shares, gains = request.previous.replicas, request.memory.gains
    return max(
        request.memory.copies, sum(min(it, gains[ref].had or 0) if ref in gains else it for ref, it in shares.items())
    )


def _choose_some(allocation: Allocation, count: int | str, *, afresh: bool) -> None:
    incumbents, unhealthy = allocation.incumbents, allocation.columns.unhealthy
    allocation.target = count if isinstance(count, int) else _percentage(allocation, count)
    if afresh:
        regulars = incumbents.staying & ~allocation.stand_ins & ~allocation.leaving_for()
        allocation.missing = incumbents.missing[: max(0, allocation.target - int(np.count_nonzero(regulars)))]
        _choose_afresh(allocation, incumbents.staying)
    elif not allocation.request.previous.clusters:
        allocation.add(allocation.newcomers)
    else:
        demoted, surplus = allocation.columns.mask_of(allocation.demoted), allocation.leaving_for(Cause.SURPLUS)
        regulars, stand_ins = incumbents.staying & ~allocation.stand_ins & ~demoted, allocation.stand_ins & ~demoted
        allocation.keep(regulars & ~surplus & ~unhealthy)
        allocation.keep(regulars & ~surplus)
        allocation.missing = incumbents.missing[: allocation.slots]
        allocation.keep(regulars)
        allocation.keep(stand_ins & ~surplus & ~unhealthy)
        allocation.keep(stand_ins)
        allocation.add(demoted)
        allocation.add(allocation.newcomers)
    rebalance(allocation)
    allocation.passed_over.append((Cause.SPREAD if allocation.slots > 0 else Cause.OUTRANKED, allocation.newcomers))


def _percentage(allocation: Allocation, percent: str) -> int:
    """The count that a percentage gives. Clusters that cannot be judged, or are expected back, do not change it."""
    filtered, incumbents = allocation.filtered, allocation.incumbents

    def share(matching: Mask, more: int = 0) -> int:
        return 0 if percent == "0%" else filtered.count_among(percent, matching, more)

    expected = sum(inventory.gone for inventory in incumbents.inventories.values() if inventory.wait)
    least = share(filtered.offered.surely & filtered.matching.surely)
    most = share(filtered.offered.possibly & filtered.matching.possibly, expected)
    placed = int(np.count_nonzero((incumbents.staying | incumbents.failing) & ~allocation.leaving_for()))
    if any(wait.hold == Hold.ARRIVING for wait in incumbents.waits.values()):
        return placed + len(incumbents.missing)
    return max(least, min(most, placed + len(incumbents.missing)))


def _choose_all(allocation: Allocation, *, afresh: bool) -> None:
    spec, incumbents = allocation.request.spec, allocation.incumbents
    allocation.missing = incumbents.missing
    staying = settle_tier(allocation, afresh=afresh) if spec.tiers else incumbents.staying
    limited = bool(_hard_limits(spec)) or spec.counts_terms
    if limited and allocation.missing:
        # The domain of a missing cluster is unknown, and would look empty.
        allocation.passed_over.append((Cause.SPREAD, allocation.newcomers))
        allocation.newcomers = allocation.columns.nobody
    if afresh:
        _choose_afresh(allocation, staying)
    else:
        demoted = staying & allocation.columns.mask_of(allocation.demoted)
        returned = bool((staying & allocation.leaving_for() & ~demoted).any())
        on_trial = staying & allocation.stand_ins if limited and returned else allocation.columns.nobody
        allocation.keep(staying & ~on_trial & ~demoted)
        allocation.add(on_trial)
        allocation.add(demoted)
        allocation.add(allocation.newcomers)
    if limited:
        rebalance(allocation)
    allocation.passed_over.append((Cause.SPREAD if spec.spread else Cause.SURPLUS, allocation.newcomers | staying))


def _choose_afresh(allocation: Allocation, staying: Mask) -> None:
    """After an edit of what counts as better, selected clusters only win ties."""
    columns, spec, before = allocation.columns, allocation.request.spec, allocation.request.memory.spec
    for spread in spec.spread:
        allocation.keep(staying & (columns.unreadable | (columns.without_status & ~columns.domain(spread.key).present)))
    allocation.add(staying | allocation.newcomers)
    fewer = allocation.slots > 0 and np.count_nonzero(allocation.chosen) < np.count_nonzero(staying)
    if fewer and before is not None and _hard_limits(spec) <= _hard_limits(before):
        # The selected clusters broke a spread limit before the edit. They stay, and newcomers must meet it.
        allocation.chosen &= staying
        allocation.keep(staying)
        allocation.add(allocation.newcomers)
    # A spread key may be a typo, so a selected cluster that lacks it leaves only if it is replaced.
    for spread in spec.spread:
        allocation.keep(staying & ~columns.domain(spread.key).present)
    allocation.passed_over.append((Cause.SPREAD if allocation.slots > 0 else Cause.OUTRANKED, staying))


def _hard_limits(spec: PlacementSpec) -> set[tuple[str, int, int]]:
    return {(each.key, each.skew_limit, each.domain_limit) for each in spec.spread if each.hard}


def _keep_failing(allocation: Allocation) -> None:
    failing = allocation.incumbents.failing
    if not failing.any():
        return
    failing = failing & ~Twins.of(allocation.columns).widen(allocation.chosen)
    replaced = allocation.leaving_for(Cause.UNHEALTHY, Cause.DEGRADED) & failing
    if allocation.target is None:
        # With no count to fill, a newcomer replaces only a failing cluster that it could not stand beside.
        replacements = int(np.count_nonzero(allocation.chosen & ~allocation.incumbents.selected))
        replacements += min(
            int(np.count_nonzero(replaced)), int(np.count_nonzero(allocation.chosen & allocation.stand_ins))
        )
        in_tier = failing.copy()
        if allocation.tier is not None:
            in_tier[failing] = allocation.ranking.tiers(failing.nonzero()[0]) == allocation.tier
        allocation.chosen[allocation.picker.add(in_tier, allocation.chosen, allocation.slots)] = True
        slots = int(np.count_nonzero(failing & ~allocation.chosen)) - replacements
    else:
        slots = allocation.slots
    for pool in [failing] if allocation.request.spec.spread else [failing & ~replaced, failing]:
        kept = allocation.picker.keep(pool & ~allocation.chosen, allocation.chosen, slots)
        allocation.chosen[kept] = True
        slots -= len(kept)
