"""Says in one line whether a decision meets its spec, and counts the causes if not.

A message holds nothing that drifts, and names no cluster that is not on offer.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from placement.api.names import Ref
from placement.api.text import clip, counted, some
from placement.api.times import format_time
from placement.engine.allocate.allocation import Allocation
from placement.engine.capacity_report import failed_bookings, overdrafts, shortage, unbooked
from placement.engine.causes import Cause, Hold, Wait, Waiting
from placement.engine.filters.fit import Fit
from placement.engine.fleet import cel
from placement.engine.fleet.columns import Mask
from placement.engine.fleet.match import match_term
from placement.engine.fleet.taints import taint_sets, untolerated
from placement.engine.index import Reservation

_NAMED_TAINTS = 3


class Condition(NamedTuple):
    """A status condition, without its times."""

    status: bool
    reason: str
    message: str


def readiness(allocation: Allocation, reservations: Mapping[Ref, Reservation]) -> Condition:
    tally = _tally(allocation)
    reason, message = next(_faults(allocation, reservations, tally), ("Satisfied", tally))
    return Condition(reason == "Satisfied", reason, clip("; ".join([message, *_remarks(allocation)])))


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


def _faults(allocation: Allocation, reservations: Mapping[Ref, Reservation], tally: str) -> Iterator[tuple[str, str]]:
    """Each as a reason and a message, the gravest first."""
    fit, incumbents = allocation.fit, allocation.incumbents
    if reservations:
        victims = {victim for each in reservations.values() for victim in each.victims}
        going = counted(len(victims), "Placement") if victims else "displaced pods"
        yield "Preempting", f"{tally}: waits for {going} to leave {some(sorted(reservations))}"
    if allocation.falls_short:
        causes = _shortfall(allocation)
        if fit and (allocation.unplaced or _lacks_only_room(allocation, fit)):
            yield "NotEnoughCapacity", f"{tally}, {shortage(allocation, fit)}: {causes}"
        yield "NotEnoughClusters", f"{tally}: {causes}"
    if allocation.wanted and (
        in_outage := sorted(ref for ref, it in incumbents.waits.items() if it.hold == Hold.OUTAGE)
    ):
        yield "Outage", f"{tally}, but {some(in_outage)} missing or unhealthy in an outage of the inventory"
    if stuck := allocation.columns.refs_in(allocation.chosen & incumbents.failing):
        causes = f": {_shortfall(allocation)}" if allocation.target else ""
        yield "NoReplacement", f"{tally}, but {some(stuck)} unhealthy with no replacement{causes}"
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


def held_removals(waiting: Mapping[Ref, Waiting]) -> Condition:
    if not waiting:
        return Condition(status=False, reason="NothingHeld", message="no cluster waits to leave")
    alike: dict[Waiting, list[Ref]] = {}
    for ref in sorted(waiting):
        alike.setdefault(waiting[ref], []).append(ref)
    order = sorted(alike, key=lambda it: (list(Hold).index(it.wait.hold), it.wait.until or 0, it.cause))
    parts = [f"{some(alike[it])} ({it.cause.phrase(len(alike[it]))}) {describe_wait(it.wait)}" for it in order[:3]]
    if rest := sum(len(alike[it]) for it in order[3:]):
        parts.append(f"and {rest} more")
    return Condition(status=True, reason=order[0].wait.hold.value, message=clip("; ".join(parts)))


def describe_wait(wait: Wait) -> str:
    until = "`placement release`" if wait.until is None else format_time(int(-(-wait.until // 1)))
    return f"held until {'they return or ' if wait.hold == Hold.OUTAGE else ''}{until}: {wait.hold.phrase()}"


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
        counts[min(barring, default="through a twin")] += int(count)
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    rest = sum(count for _, count in ranked[_NAMED_TAINTS:])
    named = [f"{count} tainted {clip(taint, 100)}" for taint, count in ranked[:_NAMED_TAINTS]]
    return [*named, f"{rest} tainted otherwise"] if rest else named


def _remarks(allocation: Allocation) -> Iterator[str]:
    """What does not make a decision wrong, but should not pass in silence."""
    spec, columns, filtered = allocation.request.spec, allocation.columns, allocation.filtered
    namespace = allocation.request.ref.namespace
    for path, term in spec.terms.items():
        if term.cel:
            in_select = path.startswith("select")
            asked = ~filtered.matching.surely if in_select else filtered.matching.surely
            failed = match_term(term, columns).failed
            if failed is not None and (refs := columns.refs_in(failed & asked & filtered.offered.surely)):
                error = cel.compiled(term.cel).on(columns.clusters[columns.position_of[refs[0]]])
                yield f"{path}.cel failed on {counted(len(refs), 'cluster')}, first {refs[0]}: {error}"
                break
    if unknown := [it.peer for it in spec.affinity if not filtered.index.spec(Ref(namespace, it.peer))]:
        yield f"affinity names {some(unknown)}, and there is no such valid Placement"
    divided = spec.demand is not None and spec.demand.divided
    if isinstance(spec.count, int) and divided and allocation.target and allocation.target < spec.count:
        yield f"the replicas are too few for a count of {spec.count}"
    if (
        allocation.unplaced
        and allocation.target
        and allocation.slots <= 0
        and (allocation.newcomers & ~allocation.chosen).any()
    ):
        yield "count is reached and scaling moves nothing; `placement rebalance` moves to clusters with more room"
    if (
        spec.count is None
        and not divided
        and not any(each.hard for each in spec.spread)
        and (spec.prefer or spec.spread)
    ):
        yield f"without count, {'prefer' if spec.prefer else 'a soft spread'} has nothing to choose between"
