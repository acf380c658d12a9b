"""The engine's one function. The scheduler, `plan`, `explain` and the page all call it.

`_pass` is the five phases. `decide` repeats it until the result is stable: asked again with its own output at the
same time, it changes nothing.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from placement.api.base import MAX_CLUSTERS
from placement.api.decision import Decision
from placement.api.names import Ref
from placement.api.placement import PlacementSpec
from placement.api.text import clip, some
from placement.engine.allocate.allocate import allocate
from placement.engine.allocate.allocation import Allocation
from placement.engine.allocate.preempt import preempt
from placement.engine.allocate.resize import at_old_size, too_tight
from placement.engine.causes import Cause, Hold, Waiting
from placement.engine.filters.fit import Fit
from placement.engine.filters.review import review
from placement.engine.filters.run import run_filters
from placement.engine.fleet.fleet import Fleet
from placement.engine.gates.losses import GateContext, find_losses
from placement.engine.gates.run import run_gates
from placement.engine.index import PlacementIndex, Reservation
from placement.engine.interest import Interest, interest_after
from placement.engine.problems import spec_problems
from placement.engine.remember import next_deadline, remember
from placement.engine.report import Condition, readiness
from placement.engine.request import Memory, Request
from placement.engine.typos import find_typos
from placement.engine.waves import cut_waves

_MAX_PASSES = 8


class Undecided(NamedTuple):
    """No decision could be made. There is nothing here that a writer could take for an empty one."""

    reason: str
    message: str


@dataclass(frozen=True)
class Decided:
    """A decision, with what the status, the Events and the work queue need to know of it."""

    decision: Decision
    memory: Memory
    ready: Condition
    removed: Mapping[Ref, Cause]
    waiting: Mapping[Ref, Waiting]
    """The clusters that a gate holds."""
    deadline: float | None
    """When time alone will change the result."""
    interest: Interest
    allocation: Allocation
    """What the allocate phase chose and passed over, which `explain` reads."""
    reservations: Mapping[Ref, Reservation]
    """The room that the Placement waits for, as a preemptor."""
    displaced: Collection[Ref]
    """The clusters on which the Placement is a preemptor's victim."""


def decide(request: Request, fleet: Fleet, index: PlacementIndex, now: float) -> Decided | Undecided:
    if refusal := _refusal(request, fleet):
        return refusal
    result = _pass(request, fleet, index, now)
    # Slices state one size of replica for all clusters, so a larger one takes effect everywhere or not yet.
    tight = too_tight(result.allocation)
    if tight or (result.waiting and result.allocation.fit and result.allocation.fit.resized):
        result = _keep_old_size(result, tight, fleet, index, now)
    else:
        result = _repeat_until_stable(request, result, fleet, index, now)
    if (size := len(result.decision.clusters)) > MAX_CLUSTERS:
        return Undecided("TooLarge", f"{size} clusters would be selected; the limit is {MAX_CLUSTERS}")
    return result


def _pass(request: Request, fleet: Fleet, index: PlacementIndex, now: float) -> Decided:
    def suppose(spec: PlacementSpec = request.spec, fit: Fit | None = None) -> Allocation:
        supposed = run_filters(replace(request, spec=spec), fleet, index, now, fit)
        return allocate(supposed, review(supposed))

    # 1. Filter: which clusters may join, and which of the previous decision may stay.
    filtered = run_filters(request, fleet, index, now)
    incumbents = review(filtered)

    # 2. Allocate: pick clusters and share out the replicas. If room is short, name victims to free it.
    allocation = allocate(filtered, incumbents)
    preemption = preempt(allocation, lambda roomier: suppose(fit=roomier))

    # 3. Gate: find what that takes away from the previous decision, and keep whatever a gate holds.
    typos = find_typos(filtered, adds_clusters=not allocation.wanted_shares.keys() <= request.previous.clusters)
    gated = run_gates(GateContext(request, allocation, now, find_losses(allocation, suppose, now), typos.suspects))

    # 4. Cut the clusters into rollout waves.
    decision = cut_waves(request, gated.shares, fleet.columns)
    if demand := request.spec.demand:
        decision = replace(decision, demand=demand.per_replica, replicas=gated.shares)

    # 5. Report: the Ready condition, what to remember, and which time or change calls for the next decision.
    ready = readiness(allocation, preemption.reservations, gated, typos)
    memory = remember(allocation, preemption, gated, typos, decision)
    interest = interest_after(
        allocation, satisfied=ready.status, waiting=gated.waiting.values(), typos=[*typos.unmatched, *typos.suspects]
    )
    return Decided(
        decision=decision,
        memory=memory,
        ready=ready,
        removed=gated.removed,
        waiting=gated.waiting,
        deadline=next_deadline(allocation, gated, memory, now),
        interest=interest,
        allocation=allocation,
        reservations=preemption.reservations,
        displaced=index.displaced_from(request.ref),
    )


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


def _keep_old_size(tried: Decided, tight: list[Ref], fleet: Fleet, index: PlacementIndex, now: float) -> Decided:
    """Decides with the previous size of a replica: `tight` clusters lack room for the new one, or a loss is held."""
    smaller, demand = at_old_size(tried.allocation), tried.allocation.request.spec.demand
    kept = _repeat_until_stable(smaller, _pass(smaller, fleet, index, now), fleet, index, now)
    lacks = "no room, or no grant to provision," if demand and demand.provision else "no room"
    message = f"{lacks} is known on {some(tight)} for the demand as it is now"
    if not tight:
        message = f"the demand cannot grow while losses on {some(sorted(tried.waiting))} are held"
        kept = _with_losses_to_come(kept, tried)
    ready = Condition(
        status=False, reason="NoRoomForEdit", message=clip(f"{message}, so what was promised before holds")
    )
    interest = interest_after(tried.allocation, satisfied=False, waiting=kept.waiting.values(), typos=())
    return replace(
        kept,
        ready=kept.ready if kept.ready.reason == "SuspectEdit" else ready,
        interest=interest._replace(awaited=kept.interest.awaited),
    )


def _with_losses_to_come(kept: Decided, tried: Decided) -> Decided:
    """Adds the losses that only the new size causes. Their timers run, and they go together once all may."""
    coming = {
        ref: it for ref, it in tried.memory.held.items() if ref in kept.decision.clusters and ref not in kept.waiting
    }
    waiting = {ref: tried.waiting[ref] for ref in coming}
    for ref, each in waiting.items():
        if each.wait.hold == Hold.BUDGET and tried.removed:  # more than the budget allows at once
            waiting[ref] = each._replace(wait=each.wait._replace(until=None))
    timers = {**kept.memory.timers, **{(Cause.NO_ROOM.value, ref): it.since for ref, it in coming.items()}}
    deadlines = [kept.deadline, *(each.wait.until for each in waiting.values())]
    return replace(
        kept,
        memory=replace(kept.memory, timers=timers),
        waiting={**kept.waiting, **waiting},
        deadline=min(filter(None, deadlines), default=None),
    )


def _repeat_until_stable(request: Request, result: Decided, fleet: Fleet, index: PlacementIndex, now: float) -> Decided:
    before = request.previous.clusters
    removed = dict(result.removed)
    for _ in range(_MAX_PASSES):
        if _is_stable(request, result):
            break
        request = Request(
            request.ref, request.spec, result.decision, result.memory, pending_demand=request.pending_demand
        )
        result = _pass(request, fleet, index, now)
        removed.update(result.removed)
    after = result.decision.clusters
    return replace(result, removed={ref: cause for ref, cause in removed.items() if ref in before and ref not in after})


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
    tiered = result.memory.tier is not None  # once selected, a cluster in doubt may change tier
    short = spec.demand is not None and not result.ready.status
    watchful = spec.rebalance or isinstance(spec.count, str) or result.waiting or tiered or short
    return not watchful or result.decision == request.previous


def _is_plain_swap(result: Decided) -> bool:
    """Whether a fixed count is met again, with no outage, and the decision uses the inventories already watched."""
    spec, watched = result.allocation.request.spec, result.memory.inventories
    calm = all(not each.outage and each.outage_ended is None for each in watched.values())
    in_use = {ref.namespace for ref in result.decision.clusters}
    return isinstance(spec.count, int) and not spec.demand and result.ready.status and calm and in_use == watched.keys()
