"""Says in one line whether a decision meets its spec, and counts the causes if not.

A message holds nothing that drifts, and names no cluster that is not on offer.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from placement.api.decision import Decision
from placement.api.names import Ref
from placement.api.text import clip, counted, some
from placement.engine.allocate.allocation import Allocation
from placement.engine.capacity.quota import as_column
from placement.engine.capacity_report import (
    binding_cap,
    exceeded_quota,
    failed_bookings,
    overdrafts,
    quota_for_a_move,
    shortage,
    unbooked,
)
from placement.engine.causes import Cause, Hold
from placement.engine.filters.fit import Fit
from placement.engine.fleet.columns import Mask
from placement.engine.fleet.taints import taint_sets, untolerated
from placement.engine.gates.run import Gated
from placement.engine.health_report import failover_due, workload_faults
from placement.engine.index import Reservation
from placement.engine.remarks import remarks
from placement.engine.typos import Typos, describe, suggest

_NAMED_TAINTS = 3


class Condition(NamedTuple):
    """A status condition, without its times."""

    status: bool
    reason: str
    message: str


def readiness(
    allocation: Allocation, reservations: Mapping[Ref, Reservation], gated: Gated, typos: Typos, decision: Decision
) -> Condition:
    tally = _tally(allocation)
    if suspicion := _suspicion(allocation, gated, typos):
        return Condition(status=False, reason="SuspectEdit", message=clip(suspicion))
    reason, message = next(_faults(allocation, reservations, gated, tally), ("Satisfied", tally))
    due = failover_due(allocation)
    if due and reason == "Satisfied" and not (allocation.chosen & ~allocation.columns.unhealthy).any():
        reason = "FailoverDue"
    parts = [message, *([due] if due else []), *remarks(allocation, typos.unmatched, decision)]
    return Condition(reason == "Satisfied", reason, clip("; ".join(parts)))


def satisfied(size: int, *, has_count: bool) -> Condition:
    """What `readiness` says of a Placement without demand, where it has nothing to remark on."""
    tally = f"{size} of {size}" if has_count else counted(size, "cluster")
    return Condition(status=True, reason="Satisfied", message=tally)


def _suspicion(allocation: Allocation, gated: Gated, typos: Typos) -> str | None:
    """What is wrong with an edit that has a typo, or that would empty the decision."""
    holds = {each.hold for each in gated.held.values() if each.by_edit}
    if Hold.SUSPECT_EDIT in holds:
        typo, filtered = typos.suspects[0], allocation.filtered
        return f"spec.{typo.path}: {describe(typo, filtered)}{suggest(typo, filtered)}"
    if Hold.LAST_CLUSTERS in holds:
        return f"the edit would leave no cluster: {_shortfall(allocation)}; count: 0 retires a workload"
    return None


def _tally(allocation: Allocation) -> str:
    if allocation.fit and allocation.fit.demand.divided:
        replicas = allocation.fit.demand.replicas
        placed = f"{replicas - allocation.unplaced if allocation.wanted else 0} of {counted(replicas, 'replica')}"
        return (
            f"{placed} on {allocation.size} of {allocation.target}" + " clusters"
            if allocation.target
            else f"{placed} on {counted(allocation.size, 'cluster')}"
        )
    if allocation.target:
        return f"{allocation.size} of {allocation.target}"
    return (
        f"{allocation.size} of at least {allocation.wanted}"
        if allocation.size < allocation.wanted
        else counted(allocation.size, "cluster")
    )


def _faults(
    allocation: Allocation, reservations: Mapping[Ref, Reservation], gated: Gated, tally: str
) -> Iterator[tuple[str, str]]:
    """Each as a reason and a message, the gravest first."""
    fit, incumbents = allocation.fit, allocation.incumbents
    if reservations:
        victims = {victim for each in reservations.values() for victim in each.victims}
        going = counted(len(victims), "Placement") if victims else "displaced pods"
        where = sorted(ref for ref, each in reservations.items() if each.victims or not victims)
        yield "Preempting", f"{tally}: waits for {going} to leave {some(where)}"
    if in_outage := sorted(ref for ref, it in gated.waiting.items() if it.wait.hold == Hold.OUTAGE):
        yield "Outage", f"{tally}, but {some(in_outage)} missing or unhealthy in an outage of the inventory"
    if fit and fit.quotas:
        shares = as_column(gated.shares, allocation.filtered.fleet)
        fit = replace(fit, quotas=[it.beside(gated.shares, allocation.columns) for it in fit.quotas])
        if gated.lacks_quota:
            yield "QuotaExceeded", f"{tally}, but a move needs both copies: {quota_for_a_move(allocation, fit, shares)}"
        if quota := exceeded_quota(allocation, fit, shares):
            yield "QuotaExceeded", f"{tally}: {quota}"
    if allocation.falls_short:
        terms = [f"select[{at}] has {has} of {count}" for at, has, count in allocation.short_terms]
        causes = ", ".join([*terms, _shortfall(allocation)])
        if fit and (allocation.unplaced or _lacks_only_room(allocation, fit)):
            yield "NotEnoughCapacity", f"{', '.join([tally, *shortage(allocation, fit)])}: {causes}"
        yield "NotEnoughClusters", f"{tally}: {causes}"
    yield from workload_faults(allocation, gated, tally)
    if stuck := allocation.columns.refs_in(allocation.chosen & incumbents.failing):
        causes = f": {_shortfall(allocation)}" if allocation.target else ""
        state = "with a Degraded workload and" if incumbents.degraded.issuperset(stuck) else "unhealthy with"
        cap = "".join(f"; {each}" for each in binding_cap(allocation, fit)) if fit else ""
        yield "NoReplacement", f"{tally}, but {some(stuck)} {state} no replacement{causes}{cap}"
    if isinstance(count := allocation.request.spec.count, int) and allocation.size > count:
        yield "NotEnoughCapacity", f"{tally}, as {counted(count, 'cluster')} would not have room for them all"
    columns, failed = allocation.columns, allocation.filtered.matching.failed
    if failed is not None and (unjudged := columns.refs_in(allocation.chosen & failed & ~columns.out_of_touch)):
        yield "CelError", f"{tally}, but select cannot judge {some(unjudged)}, which stay"
    for spread in allocation.request.spec.spread:
        keyless = allocation.chosen & ~columns.domain(spread.key).present & ~columns.out_of_touch
        if spread.hard and keyless.any():
            yield (
                "SpreadUnmet",
                f"{tally}, but {some(columns.refs_in(keyless))} without a label or property {spread.key}",
            )
    affinities = allocation.filtered.affinities
    if apart := [
        each.affinity.peer for each in affinities if each.near is not None and (allocation.chosen & ~each.near).any()
    ]:
        yield "AffinityUnmet", f"{tally}, but {some(apart)} not in all the same places"
    if fit and (unbookable := failed_bookings(allocation, fit)):
        yield "BookingFailed", f"{tally}, but {some(unbookable)} could not provision for the pods that have not landed"
    if fit and (pending := unbooked(allocation, fit)):
        yield "Provisioning", f"{tally}; waits for nodes on {some(pending)}"
    if fit and (overdrawn := overdrafts(allocation, fit)):
        yield "Overcommitted", f"{tally}, but capacity has fallen below what is promised on {some(overdrawn)}"


def _lacks_only_room(allocation: Allocation, fit: Fit) -> bool:
    """Whether some cluster is kept out by capacity alone."""
    filtered = allocation.filtered
    otherwise = filtered.eligible_but_for(*(cause for cause, _ in fit.rejections))
    return bool((otherwise & ~filtered.eligible & ~allocation.chosen).any())


def _shortfall(allocation: Allocation) -> str:
    left = allocation.filtered.offered.surely & ~allocation.chosen
    parts = []
    counts: Counter[Cause] = Counter()
    tainted = allocation.columns.nobody
    for cause, mask in allocation.filtered.rejections + allocation.passed_over:
        counts[cause] += int(np.count_nonzero(left & mask))
        tainted = left & mask if cause == Cause.TAINTED else tainted
        left = left & ~mask
    for cause, count in (+counts).items():
        parts += _by_taint(allocation, tainted) if cause == Cause.TAINTED else [f"{count} {cause.phrase(count)}"]
    ref, asked = allocation.request.ref, allocation.request.spec.inventories
    if refused := sorted(set(asked).difference(allocation.filtered.fleet.inventories_of(ref.namespace, asked))):
        parts.append(f"no InventoryGrant in {some(refused)} admits namespace {ref.namespace}")
    if not parts and not allocation.filtered.offered.surely.any():
        return f"no ClusterProfile is on offer; namespace {ref.namespace} needs some of its own, or an InventoryGrant"
    return ", ".join(parts) or "no other cluster is on offer"


def _by_taint(allocation: Allocation, tainted: Mask) -> list[str]:
    column = taint_sets(allocation.columns)
    counts: Counter[str] = Counter()
    for code, count in zip(*np.unique(column.codes[tainted], return_counts=True), strict=True):
        found = untolerated(column.values[code] if code >= 0 else (), allocation.request.spec.tolerations)
        barring = (str(taint) for taint, _ in found if taint.effect != "PreferNoSchedule")
        counts[min(barring, default="beyond what its grant tolerates" if code >= 0 else "through a twin")] += int(count)
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    rest = sum(count for _, count in ranked[_NAMED_TAINTS:])
    named = [f"{count} tainted {clip(taint, 100)}" for taint, count in ranked[:_NAMED_TAINTS]]
    return [*named, f"{rest} tainted otherwise"] if rest else named
