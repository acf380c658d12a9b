"""What one pass leaves for the next: the memory that goes into the status, and when to look again."""

from dataclasses import replace

from placement.api.decision import Decision
from placement.api.names import Ref
from placement.engine.allocate.allocation import Allocation
from placement.engine.allocate.preempt import VACATE_SECONDS, Preemption
from placement.engine.causes import Cause, Hold
from placement.engine.detours import detours_after
from placement.engine.filters.degraded import ON_TRIAL, abandon
from placement.engine.filters.outage import first_count
from placement.engine.filters.stripped import guarded
from placement.engine.fleet.columns import Columns
from placement.engine.gates.move import PATIENCE_SECONDS
from placement.engine.gates.run import Gated
from placement.engine.pressure import pressure_on
from placement.engine.request import Avoidance, Memory, Tenure
from placement.engine.typos import Typos


def remember(allocation: Allocation, preemption: Preemption, gated: Gated, typos: Typos, decision: Decision) -> Memory:
    request, incumbents, columns = allocation.request, allocation.incumbents, allocation.columns
    timers = incumbents.timers | {(Cause.OUTRANKED.value, ref): since for ref, since in allocation.outranked.items()}
    abandoned = _time_trials(allocation, gated, timers) if request.spec.failover.workload else {}
    entered = decision.inventories - incumbents.inventories.keys()
    sizes = {name: first_count(allocation.filtered, name, decision.clusters) for name in entered}
    leaving = {ref: each for ref, each in gated.held.items() if each.replicas is None}
    # An edit stays suspect while any of its losses waits, also behind another gate.
    suspect = any(it.hold == Hold.SUSPECT_EDIT or (it.by_edit and request.memory.suspect) for it in gated.held.values())
    return Memory(
        spec=request.spec,
        tier=allocation.tier,
        timers={timer: since for timer, since in timers.items() if timer[1] in decision.clusters},
        leaving=leaving,
        falling={ref: each for ref, each in gated.held.items() if ref not in leaving},
        guarded=guarded((ref, each.cause, each.wait.hold) for ref, each in gated.waiting.items()),
        settling=frozenset(ref for ref, each in gated.waiting.items() if each.wait.hold == Hold.SETTLING),
        unmatched=tuple(dict.fromkeys(typo.text for typo in typos.unmatched)),
        suspect=tuple(dict.fromkeys(typo.text for typo in typos.suspects if suspect)),
        stand_ins=decision.clusters - request.regulars if gated.held else frozenset(),
        gains=gated.gains,
        added_at=request.memory.added_at,
        copies=gated.copies,
        spent=gated.spent,
        inventories=sizes | {name: state.memory for name, state in incumbents.inventories.items()},
        avoided=allocation.fit.avoided if allocation.fit else {},
        abandoned=abandoned,
        adopted=request.memory.adopted,
        tenure=_tenure(allocation, decision),
        detours=detours_after(allocation, gated),
        member_ids=_member_ids(decision, request.memory, columns) if request.spec.needs_capacity else {},
        vacating_since=preemption.vacating_since,
    )


def next_deadline(allocation: Allocation, gated: Gated, memory: Memory, now: float) -> float | None:
    """When time alone will change the result."""
    deadlines = [*allocation.incumbents.deadlines, *(each.wait.until for each in gated.waiting.values())]
    deadlines += [*allocation.filtered.deadlines, *(each.until for each in memory.avoided.values())]
    deadlines += [each.until for each in memory.abandoned.values()]
    if (workload := allocation.filtered.workload).is_waited_for:
        for ref, gain in gated.gains.items():
            deadlines += gain.at + PATIENCE_SECONDS, workload.look_again_at(ref, gated.shares[ref], gain, now)
    deadlines.append(memory.vacating_since and memory.vacating_since + VACATE_SECONDS)
    if rebalance := allocation.request.spec.rebalance:
        deadlines += [since + rebalance.after_seconds for since in allocation.outranked.values()]
    return min((moment for moment in deadlines if moment is not None and moment > now), default=None)


def _time_trials(allocation: Allocation, gated: Gated, timers: dict[tuple[str, Ref], float]) -> dict[Ref, Avoidance]:
    """Starts the timers of what gains from a Degraded workload's failover. Returns the clusters to avoid."""
    previous, degraded, now = allocation.request.previous, allocation.incumbents.degraded, allocation.filtered.now
    for ref, share in gated.shares.items() if degraded else ():
        if ref not in previous.clusters or share > previous.replicas.get(ref, share):
            timers.setdefault((ON_TRIAL, ref), now)
    return abandon(allocation.request.memory, degraded.intersection(gated.removed), now)


def _tenure(allocation: Allocation, decision: Decision) -> Tenure:
    filtered = allocation.filtered
    if (
        decision.clusters == allocation.request.previous.clusters
        and decision.replicas == allocation.request.previous.replicas
    ):
        return filtered.pressure.tenure
    return pressure_on(
        replace(allocation.request, previous=decision), filtered.fleet, filtered.index, filtered.now
    ).tenure


def _member_ids(decision: Decision, memory: Memory, columns: Columns) -> dict[Ref, str]:
    ids = {ref: it.member_id if (it := columns.get(ref)) else memory.member_ids.get(ref) for ref in decision.clusters}
    return {ref: member_id for ref, member_id in ids.items() if member_id}
