"""The engine's one function. The scheduler, `plan`, `explain` and the page all call it.

A pass is: screen the fleet, review the selected clusters, choose, pace the removals, cut the waves, report.
The result is at rest: asked again with its own output at the same time, `decide` changes nothing.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from placement.api.base import MAX_CLUSTERS
from placement.api.decision import Decision
from placement.api.errors import Problem
from placement.api.names import Ref
from placement.api.placement import PlacementSpec
from placement.api.terms import Term
from placement.api.text import clip, some
from placement.engine.allocate.allocate import allocate
from placement.engine.allocate.allocation import Allocation
from placement.engine.allocate.preempt import VACATE_SECONDS, preempt
from placement.engine.allocate.resize import at_old_size, too_tight
from placement.engine.causes import Cause
from placement.engine.filters.affinity import read_through_peers
from placement.engine.filters.filtered import run_filters
from placement.engine.filters.fit import Fit, measure
from placement.engine.filters.incumbents import review
from placement.engine.fleet import cel
from placement.engine.fleet.cluster import BOOKINGS, resource_facet
from placement.engine.fleet.columns import Columns
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.match import match_any
from placement.engine.fleet.twins import Twins
from placement.engine.gates.pace import Waiting, pace
from placement.engine.index import PlacementIndex, Reservation
from placement.engine.interest import LOAD, Interest, interest_of
from placement.engine.report import Condition, readiness
from placement.engine.request import Memory, Request
from placement.engine.waves import cut_waves

_MAX_PASSES = 8


class Undecided(NamedTuple):
    """No decision could be made. There is nothing here that a writer could take for an empty one."""

    reason: str
    message: str


@dataclass(frozen=True)
class Decided:
    decision: Decision
    memory: Memory
    ready: Condition
    removed: Mapping[Ref, Cause]
    waiting: Mapping[Ref, Waiting]
    deadline: float | None
    """When time alone will change the result."""
    interest: Interest
    allocation: Allocation
    """The workings, for `explain`."""
    reservations: Mapping[Ref, Reservation]
    """The room that it waits for, as a preemptor."""
    displaced: Collection[Ref]
    """The clusters on which it is a victim."""


def decide(request: Request, fleet: Fleet, index: PlacementIndex, now: float) -> Decided | Undecided:
    if problem := next(spec_problems(request.ref, request.spec), None):
        return Undecided("InvalidSpec", clip(str(problem)))
    if request.spec.suspend:
        return Undecided("Suspended", "spec.suspend is set, so the decision is left as it is")
    asked, before = request.spec.inventories, request.memory.spec
    edited = request.previous.clusters and before and before.inventories != asked
    if edited and asked and not fleet.inventories_of(request.ref.namespace, asked):
        message = f"spec.inventories: no InventoryGrant in {some(asked)} admits namespace {request.ref.namespace}"
        return Undecided("InvalidSpec", clip(message))
    result = _pass(request, fleet, index, now)
    tight = too_tight(result.allocation, result.memory.leaving)
    if not tight:
        return _come_to_rest(request, result, fleet, index, now)
    smaller = at_old_size(result.allocation)
    kept = _come_to_rest(smaller, _pass(smaller, fleet, index, now), fleet, index, now)
    if isinstance(kept, Undecided):
        return kept
    lacks = "no room, or no grant to provision," if request.spec.demand and request.spec.demand.provision else "no room"
    message = clip(f"{lacks} is known on {some(tight)} for the demand as it is now, so what was promised before holds")
    interest = _interest(result.allocation, fleet, index, satisfied=False, waiting=bool(kept.waiting))
    return replace(kept, ready=Condition(status=False, reason="NoRoomForEdit", message=message), interest=interest)


def _come_to_rest(
    request: Request, result: Decided, fleet: Fleet, index: PlacementIndex, now: float
) -> Decided | Undecided:
    before = request.previous.clusters
    removed = dict(result.removed)
    for _ in range(_MAX_PASSES):
        if _is_at_rest(request, result):
            break
        request = Request(request.ref, request.spec, result.decision, result.memory)
        result = _pass(request, fleet, index, now)
        removed.update(result.removed)
    after = result.decision.clusters
    if len(after) > MAX_CLUSTERS:
        return Undecided("TooLarge", f"{len(after)} clusters would be selected; the limit is {MAX_CLUSTERS}")
    return replace(result, removed={ref: cause for ref, cause in removed.items() if ref in before and ref not in after})


def _is_at_rest(request: Request, result: Decided) -> bool:
    """Whether another pass is sure to change nothing. Most first decisions need none."""
    spec = request.spec
    if request.edited or request.rebalance or request.release or (result.removed and not _is_plain_swap(result)):
        return False
    if result.memory.leaving != request.memory.leaving:
        return False
    tiered = result.memory.tier is not None  # once selected, a cluster in doubt may change tier
    short = spec.demand is not None and not result.ready.status
    watchful = spec.rebalance or isinstance(spec.count, str) or result.waiting or tiered or short
    return not watchful or result.decision == request.previous


def _is_plain_swap(result: Decided) -> bool:
    """A fixed count is met again, and the guard has nothing to look at afresh."""
    spec, watched = result.allocation.request.spec, result.memory.inventories
    calm = all(not each.outage and each.outage_ended is None for each in watched.values())
    in_use = {ref.namespace for ref in result.decision.clusters}
    return isinstance(spec.count, int) and not spec.demand and result.ready.status and calm and in_use == watched.keys()


def spec_problems(ref: Ref, spec: PlacementSpec) -> Iterator[Problem]:
    """What the schema cannot catch."""
    yield from expression_problems(spec.terms)
    for at, affinity in enumerate(spec.affinity):
        if affinity.peer == ref.name:
            yield Problem.at(f"spec.affinity[{at}]", "names this Placement itself")


def expression_problems(terms: Mapping[str, Term]) -> Iterator[Problem]:
    for path, term in terms.items():
        try:
            if term.cel:
                cel.compiled(term.cel)
        except cel.InvalidExpressionError as error:
            yield Problem.at(f"spec.{path}.cel", str(error))


def _allocation(
    request: Request, fleet: Fleet, index: PlacementIndex, now: float, supposed: Fit | None = None
) -> Allocation:
    filtered = run_filters(request.ref, request.spec, fleet, index, supposed or measure(request, fleet, index, now))
    return allocate(request, fleet.columns, index, filtered, review(request, fleet, filtered, now), now)


def _pass(request: Request, fleet: Fleet, index: PlacementIndex, now: float) -> Decided:
    spec, columns, previous = request.spec, fleet.columns, request.previous.clusters
    allocation = _allocation(request, fleet, index, now)
    incumbents, wanted = allocation.incumbents, _wanted(allocation)
    unwanted = {
        ref: incumbents.causes.get(ref) or allocation.cause_of(columns.position_of[ref])
        for ref in previous.difference(wanted)
    }
    paced = pace(request, unwanted, _unpaced(allocation, unwanted, fleet, index, now), incumbents.waits, now)
    decision = cut_waves(request, [*wanted, *paced.leaving], columns)
    if fit := allocation.fit:
        decision = replace(decision, demand=fit.demand.per_replica, replicas=_shares(allocation, fit, paced.leaving))
    preemption = preempt(
        allocation, lambda roomier: _allocation(request, fleet, index, now, roomier), fleet, index, now
    )
    guarded = {
        ref: Waiting(incumbents.causes.get(ref, Cause.UNHEALTHY), wait)
        for ref, wait in incumbents.waits.items()
        if ref not in unwanted
    }
    timers = incumbents.timers | {(Cause.OUTRANKED.value, ref): since for ref, since in allocation.outranked.items()}
    stand_ins = decision.clusters - (previous - request.memory.stand_ins) if paced.leaving else frozenset()
    memory = Memory(
        spec=spec,
        tier=allocation.tier,
        timers={timer: since for timer, since in timers.items() if timer[1] in decision.clusters},
        leaving=paced.leaving,
        stand_ins=stand_ins,
        spent=paced.spent,
        inventories=incumbents.inventories_after(decision, fleet),
        avoided=fit.avoided if fit else {},
        member_ids=_member_ids(decision, request.memory, columns) if spec.needs_capacity else {},
        vacating_since=preemption.vacating_since,
    )
    waiting = guarded | paced.waiting
    deadlines = [*incumbents.deadlines, *(each.wait.until for each in waiting.values())]
    deadlines += [each.until for each in memory.avoided.values()]
    deadlines.append(preemption.vacating_since and preemption.vacating_since + VACATE_SECONDS)
    if spec.rebalance:
        deadlines += [since + spec.rebalance.after_seconds for since in allocation.outranked.values()]
    deadline = min((moment for moment in deadlines if moment is not None and moment > now), default=None)
    ready = readiness(allocation, fleet, preemption.reservations)
    interest = _interest(allocation, fleet, index, satisfied=ready.status, waiting=bool(waiting))
    return Decided(
        decision,
        memory,
        ready,
        paced.removed,
        waiting,
        deadline,
        interest,
        allocation,
        preemption.reservations,
        index.displaced_from(request.ref),
    )


def _interest(
    allocation: Allocation, fleet: Fleet, index: PlacementIndex, *, satisfied: bool, waiting: bool
) -> Interest:
    ref, spec = allocation.request.ref, allocation.request.spec
    at_rest = satisfied and not waiting and not (allocation.chosen & allocation.columns.unhealthy).any()
    facets, inventories = read_through_peers(ref, spec, fleet, index) if spec.affinity else (set(), set())
    if not at_rest:
        inventories.update(allocation.incumbents.inventories)  # the guard goes on watching one whose grant is lost
    if (waiting or spec.rebalance) and any(each.strategy for each in spec.prefer):
        facets.add(LOAD)
    if fit := allocation.fit:
        takes_all = spec.count is None and not fit.demand.divided
        facets.update(map(resource_facet, fit.shape.needs) if takes_all or spec.rebalance or not at_rest else ())
        facets.update([BOOKINGS] if fit.shape.provision else ())
    return interest_of(spec, at_rest=at_rest, also=facets, beyond=inventories)


def _shares(allocation: Allocation, fit: Fit, leaving: Iterable[Ref]) -> dict[Ref, int]:
    """A cluster that waits to leave keeps its share, which stays promised."""
    kept = {ref: allocation.request.previous.replicas.get(ref, fit.least) for ref in leaving}
    chosen = zip(
        allocation.columns.refs_in(allocation.chosen), allocation.shares[allocation.chosen].tolist(), strict=True
    )
    return kept | allocation.missing_shares | dict(chosen)


def _member_ids(decision: Decision, memory: Memory, columns: Columns) -> dict[Ref, str]:
    ids = {ref: it.member_id if (it := columns.get(ref)) else memory.member_ids.get(ref) for ref in decision.clusters}
    return {ref: member_id for ref, member_id in ids.items() if member_id}


def _wanted(allocation: Allocation) -> list[Ref]:
    return allocation.columns.refs_in(allocation.chosen) + allocation.missing


def _unpaced(
    allocation: Allocation, unwanted: Mapping[Ref, Cause], fleet: Fleet, index: PlacementIndex, now: float
) -> set[Ref]:
    """The removals that an edit causes, and the swaps of one profile for its twin."""
    request, columns, before = allocation.request, allocation.columns, allocation.request.memory.spec
    if not unwanted or not allocation.wanted:
        return set(unwanted)
    at_once = set(columns.refs_in(Twins.of(columns).widen(allocation.chosen) & ~allocation.chosen))
    # Too small for an edited demand, or with nothing running and no nodes to come.
    at_once.update(ref for ref, cause in unwanted.items() if cause in (Cause.NO_ROOM, Cause.BOOKING_FAILED))
    if before is not None and request.edited:
        # What the old spec would have kept is the edit's doing. So is what only the new one rules out.
        at_once.update(_wanted(_allocation(replace(request, spec=before), fleet, index, now)))
        at_once.update(ref for ref in unwanted if _admits(before, ref, fleet) and not _admits(request.spec, ref, fleet))
        if request.ranking_edited:
            at_once.update(columns.refs_in(allocation.incumbents.staying))
    return at_once


def _admits(spec: PlacementSpec, ref: Ref, fleet: Fleet) -> bool:
    if spec.inventories and ref.namespace not in spec.inventories:
        return False
    position = fleet.columns.position_of.get(ref)
    if position is None:
        return not spec.select or any(term.names is None or ref.name in term.names for term in spec.select)
    return bool(match_any(spec.select, fleet.columns).possibly[position])
