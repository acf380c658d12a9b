"""The engine's one function. The scheduler, `plan`, `explain` and the page all call it.

`_pass` is the five phases. `decide` repeats it until the result is stable: asked again with its own output at the
same time, it changes nothing.
"""

from dataclasses import replace

from placement.api.base import MAX_CLUSTERS
from placement.api.placement import PlacementSpec
from placement.api.text import clip, some
from placement.engine.allocate.allocate import allocate
from placement.engine.allocate.allocation import Allocation
from placement.engine.allocate.preempt import preempt
from placement.engine.allocate.quota import stop_idle_timers, within_quotas
from placement.engine.allocate.redirect import restoring
from placement.engine.allocate.resize import at_old_size, too_tight
from placement.engine.beginning import adopt, postponed_until, yields_until
from placement.engine.filters.fit import Fit
from placement.engine.filters.review import review
from placement.engine.filters.run import run_filters
from placement.engine.fleet.fleet import Fleet
from placement.engine.gates.losses import GateContext, find_losses
from placement.engine.gates.run import run_gates
from placement.engine.index import PlacementIndex
from placement.engine.interest import interest_after
from placement.engine.pending_size import moving_at_old_size, with_pending_size
from placement.engine.problems import spec_problems
from placement.engine.remember import next_deadline, remember
from placement.engine.report import readiness
from placement.engine.request import Request
from placement.engine.result import Decided, Undecided
from placement.engine.typos import find_typos
from placement.engine.waves import cut_waves

_MAX_PASSES = 8


def decide(request: Request, fleet: Fleet, index: PlacementIndex, now: float) -> Decided | Undecided:
    if refusal := _refusal(request, fleet):
        return refusal
    if not request.has_a_past:
        if not request.previous.clusters and (until := postponed_until(request, fleet, index, now)):
            return Undecided("Filling", "the hub is still being filled", until)
        request = adopt(request, fleet, index)
    is_first = not (request.has_a_past or request.previous.clusters)
    result = _without_failed_newcomers(request, fleet, index, now)
    if is_first and (until := yields_until(request, result.decision, fleet, index, now)):
        return Undecided("Filling", "the hub is still being filled", until)
    if (size := len(result.decision.clusters)) > MAX_CLUSTERS:
        return Undecided("TooLarge", f"{size} clusters would be selected; the limit is {MAX_CLUSTERS}")
    return result


def _pass(request: Request, fleet: Fleet, index: PlacementIndex, now: float) -> Decided:
    def suppose(spec: PlacementSpec = request.spec, fit: Fit | None = None) -> Allocation:
        return _suppose(replace(request, spec=spec), fleet, index, now, fit)

    def within(fit: Fit) -> Allocation:
        return suppose(fit=fit)

    # 1. Filter: which clusters may join, and which of the previous decision may stay.
    filtered = run_filters(request, fleet, index, now)
    incumbents = review(filtered)

    # 2. Allocate: pick clusters and share out the replicas. If room is short, name victims to free it.
    allocation = within_quotas(allocate(filtered, incumbents), within)
    stop_idle_timers(allocation, lambda later, fit: _suppose(later, fleet, index, now, fit))
    preemption = preempt(allocation, lambda roomier: within_quotas(within(roomier), within))

    # 3. Gate: find what that takes away from the previous decision, and keep whatever a gate holds.
    typos = find_typos(filtered, adds_clusters=not set(allocation.wanted_shares) <= request.previous.clusters)
    gated = run_gates(GateContext(request, allocation, now, find_losses(allocation, suppose, now), typos.suspects))

    # 4. Cut the clusters into rollout waves.
    decision = cut_waves(request, gated.shares, fleet.columns, gated.blockers)
    if demand := request.spec.demand:
        decision = replace(decision, demand=demand.per_replica, replicas=gated.shares)

    # 5. Report: the Ready condition, what to remember, and which time or change calls for the next decision.
    ready = readiness(allocation, preemption.reservations, gated, typos, decision)
    memory = remember(allocation, preemption, gated, typos, decision)
    interest = interest_after(
        allocation,
        satisfied=ready.status and not restoring(allocation),
        waiting=gated.waiting.values(),
        typos=[*typos.unmatched, *typos.suspects],
    )
    if memory.detours:
        interest = interest._replace(clusters=frozenset(each.cluster for each in memory.detours))
    return Decided(
        decision=decision,
        memory=memory,
        ready=ready,
        removed=gated.removed,
        causes=gated.causes,
        waiting=gated.waiting,
        deadline=next_deadline(allocation, gated, memory, now),
        interest=interest,
        allocation=allocation,
        reservations=preemption.reservations,
        displaced=index.displaced_from(request.ref),
    )


def _suppose(request: Request, fleet: Fleet, index: PlacementIndex, now: float, fit: Fit | None = None) -> Allocation:
    filtered = run_filters(request, fleet, index, now, fit)
    return allocate(filtered, review(filtered))


def _refusal(request: Request, fleet: Fleet) -> Undecided | None:
    if problem := next(spec_problems(request.ref, request.spec), None):
        return Undecided("InvalidSpec", clip(str(problem)))
    if request.spec.suspend:
        return Undecided("Suspended", "spec.suspend is set, so the decision is left as it is")
    asked, before = request.spec.inventories, request.memory.spec
    edited = request.previous.clusters and before and before.inventories != asked
    if edited and asked and not fleet.inventories_of(request.ref.namespace, asked):
        message = f"spec.inventories: no InventoryGrant in {some(asked)} admits namespace {request.ref.namespace}"
        return Undecided("InvalidSpec", clip(message))
    return None


def _without_failed_newcomers(request: Request, fleet: Fleet, index: PlacementIndex, now: float) -> Decided:
    """A newcomer's failed booking shows only once it is chosen. Start again then, so that nothing leaves for it."""
    for _ in range(_MAX_PASSES):
        result, known = _at_a_size_that_fits(request, fleet, index, now), request.memory.avoided
        failed = {
            ref: each
            for ref, each in result.memory.avoided.items()
            if ref not in request.previous.clusters and each != known.get(ref)
        }
        if not (failed and request.previous.clusters):
            break
        request = replace(request, memory=replace(request.memory, avoided={**known, **failed}))
    return result


def _at_a_size_that_fits(request: Request, fleet: Fleet, index: PlacementIndex, now: float) -> Decided:
    """Slices state one size of replica for all clusters, so a larger one takes effect everywhere or not yet."""
    tried = _pass(request, fleet, index, now)
    tight, fit = too_tight(tried.allocation), tried.allocation.fit
    if not (tight or (tried.waiting and fit and fit.resized)):
        return _repeat_until_stable(request, tried, fleet, index, now)
    kept = None if tight else moving_at_old_size(tried)
    if kept is None:
        smaller = at_old_size(tried.allocation)
        kept = _repeat_until_stable(smaller, _pass(smaller, fleet, index, now), fleet, index, now)
        kept = with_pending_size(kept, tried, tight)
    if kept.decision == request.previous:
        return kept
    again = _at_a_size_that_fits(Request(request.ref, request.spec, kept.decision, kept.memory), fleet, index, now)
    return again.since(request.previous, kept)


def _repeat_until_stable(request: Request, result: Decided, fleet: Fleet, index: PlacementIndex, now: float) -> Decided:
    before = request.previous
    for _ in range(_MAX_PASSES):
        if _is_stable(request, result):
            break
        request = Request(
            request.ref, request.spec, result.decision, result.memory, pending_demand=request.pending_demand
        )
        result = _pass(request, fleet, index, now).since(before, result)
        if (result.decision, result.memory) == (request.previous, request.memory):
            break
    return result


def _is_stable(request: Request, result: Decided) -> bool:
    """Whether another pass is sure to change nothing. Most first decisions need none."""
    spec = request.spec
    if (
        request.edited
        or request.rebalance
        or request.release
        or request.released
        or (result.removed and not _is_plain_swap(result))
    ):
        return False
    if result.memory.held != request.memory.held:
        return False
    detours = {*(it.cluster for it in request.memory.detours), *(it.cluster for it in result.memory.detours)}
    restores = any(it and it.restore is not None for it in map(result.allocation.columns.get, detours))
    if restores and result.memory.detours != request.memory.detours:
        return False
    tiered = result.memory.tier is not None  # once selected, a cluster in doubt may change tier
    short = spec.demand is not None and (
        spec.demand.provision or not result.ready.status
    )  # or a booking may have failed
    watchful = spec.counts_terms or spec.rebalance or isinstance(spec.count, str) or result.waiting or tiered or short
    stays_empty = not (result.decision.clusters or request.previous.clusters)
    return not watchful or stays_empty or result.decision == request.previous


def _is_plain_swap(result: Decided) -> bool:
    """Whether a fixed count is met again, with no outage, and the decision uses the inventories already watched."""
    spec, watched = result.allocation.request.spec, result.memory.inventories
    calm = all(not each.outage and each.outage_ended is None for each in watched.values())
    in_use = result.decision.inventories
    return isinstance(spec.count, int) and not spec.demand and result.ready.status and calm and in_use == watched.keys()
