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
from placement.engine.allocate.allocation import Choice
from placement.engine.board import Reservation
from placement.engine.capacity_report import failed_bookings, overdrafts, shortage, unbooked
from placement.engine.causes import Cause
from placement.engine.fleet import cel
from placement.engine.fleet.columns import Mask
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.match import match_term
from placement.engine.fleet.taints import taint_sets, untolerated
from placement.engine.gates.pace import Waiting
from placement.engine.outage import Hold, Wait

_NAMED_TAINTS = 3
_WAITS_FOR = {
    Hold.OUTAGE: "most of the inventory is missing or unhealthy",
    Hold.SETTLING: "deletions must pause",
    Hold.RETURNING: "the inventory is coming back from an outage",
    Hold.BUDGET: "disruption.maxRemovals",
    Hold.DELAY: "disruption.delaySeconds",
}


class Report(NamedTuple):
    holds: bool
    reason: str
    message: str


def readiness(choice: Choice, fleet: Fleet, reservations: Mapping[Ref, Reservation]) -> Report:
    tally = _tally(choice)
    reason, message = next(_faults(choice, fleet, reservations, tally), ("Satisfied", tally))
    return Report(reason == "Satisfied", reason, clip("; ".join([message, *_remarks(choice)])))


def _tally(choice: Choice) -> str:
    if choice.fit and choice.fit.demand.divided:
        replicas = choice.fit.demand.replicas
        placed = f"{replicas - choice.unplaced if choice.wanted else 0} of {counted(replicas, 'replica')}"
        return (
            f"{placed} on {choice.size} of {choice.target}" + " clusters"
            if choice.target
            else f"{placed} on {counted(choice.size, 'cluster')}"
        )
    if choice.target:
        return f"{choice.size} of {choice.target}"
    return (
        f"{choice.size} of at least {choice.wanted}" if choice.size < choice.wanted else counted(choice.size, "cluster")
    )


def _faults(
    choice: Choice, fleet: Fleet, reservations: Mapping[Ref, Reservation], tally: str
) -> Iterator[tuple[str, str]]:
    """Each as a reason and a message, the gravest first."""
    fit, standing = choice.fit, choice.standing
    if reservations:
        victims = {victim for each in reservations.values() for victim in each.victims}
        going = counted(len(victims), "Placement") if victims else "displaced pods"
        yield "Preempting", f"{tally}: waits for {going} to leave {some(sorted(reservations))}"
    if choice.falls_short:
        causes = _shortfall(choice, fleet)
        if fit and (choice.unplaced or any((mask & _passes_the_rest(choice)).any() for _, mask in fit.bars)):
            yield "NotEnoughCapacity", f"{tally}, {shortage(choice, fit)}: {causes}"
        yield "NotEnoughClusters", f"{tally}: {causes}"
    if choice.wanted and (in_outage := sorted(ref for ref, it in standing.waits.items() if it.hold == Hold.OUTAGE)):
        yield "Outage", f"{tally}, but {some(in_outage)} missing or unhealthy in an outage of the inventory"
    if stuck := choice.columns.refs_in(choice.chosen & standing.failing):
        causes = f": {_shortfall(choice, fleet)}" if choice.target else ""
        yield "NoReplacement", f"{tally}, but {some(stuck)} unhealthy with no replacement{causes}"
    columns, failed = choice.columns, choice.screen.selected.failed
    if failed is not None and (unjudged := columns.refs_in(choice.chosen & failed & ~columns.out_of_touch)):
        yield "CelError", f"{tally}, but select cannot judge {some(unjudged)}, which stay"
    for spread in choice.request.spec.spread:
        keyless = choice.chosen & ~columns.domain(spread.key).present & ~columns.out_of_touch
        if spread.hard and keyless.any():
            yield (
                "SpreadUnmet",
                f"{tally}, but {some(columns.refs_in(keyless))} without a label or property {spread.key}",
            )
    ties = choice.screen.ties
    if apart := [tie.affinity.peer for tie in ties if tie.near is not None and (choice.chosen & ~tie.near).any()]:
        yield "AffinityUnmet", f"{tally}, but {some(apart)} not in all the same places"
    if fit and (unbookable := failed_bookings(choice, fit)):
        yield "BookingFailed", f"{tally}, but {some(unbookable)} could not provision for the pods that have not landed"
    if fit and (pending := unbooked(choice, fit)):
        yield "Provisioning", f"{tally}; waits for nodes on {some(pending)}"
    if fit and (overdrawn := overdrafts(choice, fit)):
        yield "Overcommitted", f"{tally}, but capacity has fallen below what is promised on {some(overdrawn)}"


def _passes_the_rest(choice: Choice) -> Mask:
    """Clusters on offer that only capacity could keep out."""
    left = choice.screen.offered.surely & ~choice.chosen
    for _, mask in choice.screen.bars[: -len(choice.fit.bars) if choice.fit else None]:
        left = left & ~mask
    return left


def held_removals(waiting: Mapping[Ref, Waiting]) -> Report:
    if not waiting:
        return Report(holds=False, reason="NothingHeld", message="no cluster waits to leave")
    alike: dict[Waiting, list[Ref]] = {}
    for ref in sorted(waiting):
        alike.setdefault(waiting[ref], []).append(ref)
    order = sorted(alike, key=lambda it: (list(Hold).index(it.wait.hold), it.wait.until or 0, it.cause))
    parts = [f"{some(alike[it])} ({it.cause.phrase(len(alike[it]))}) {describe_wait(it.wait)}" for it in order[:3]]
    if rest := sum(len(alike[it]) for it in order[3:]):
        parts.append(f"and {rest} more")
    return Report(holds=True, reason=order[0].wait.hold.value, message=clip("; ".join(parts)))


def describe_wait(wait: Wait) -> str:
    until = "`placement release`" if wait.until is None else format_time(int(-(-wait.until // 1)))
    return f"held until {'they return or ' if wait.hold == Hold.OUTAGE else ''}{until}: {_WAITS_FOR[wait.hold]}"


def _shortfall(choice: Choice, fleet: Fleet) -> str:
    left = choice.screen.offered.surely & ~choice.chosen
    parts = []
    counts: Counter[Cause] = Counter()
    tainted = choice.columns.nobody
    for cause, mask in choice.screen.bars + choice.passed_over:
        counts[cause] += int(np.count_nonzero(left & mask))
        tainted = left & mask if cause == Cause.TAINTED else tainted
        left = left & ~mask
    for cause, count in (+counts).items():
        parts += _by_taint(choice, tainted) if cause == Cause.TAINTED else [f"{count} {cause.phrase(count)}"]
    ref, asked = choice.request.ref, choice.request.spec.inventories
    if refused := sorted(set(asked).difference(fleet.inventories_of(ref.namespace, asked))):
        parts.append(f"no InventoryGrant in {some(refused)} admits namespace {ref.namespace}")
    if not parts and not choice.screen.offered.surely.any():
        return f"no ClusterProfile is on offer; namespace {ref.namespace} needs some of its own, or an InventoryGrant"
    return ", ".join(parts) or "no other cluster is on offer"


def _by_taint(choice: Choice, tainted: Mask) -> list[str]:
    column = taint_sets(choice.columns)
    counts: Counter[str] = Counter()
    for code, count in zip(*np.unique(column.codes[tainted], return_counts=True), strict=True):
        found = untolerated(column.values[code] if code >= 0 else (), choice.request.spec.tolerations)
        barring = (str(taint) for taint, _ in found if taint.effect != "PreferNoSchedule")
        counts[min(barring, default="through a twin")] += int(count)
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    rest = sum(count for _, count in ranked[_NAMED_TAINTS:])
    named = [f"{count} tainted {clip(taint, 100)}" for taint, count in ranked[:_NAMED_TAINTS]]
    return [*named, f"{rest} tainted otherwise"] if rest else named


def _remarks(choice: Choice) -> Iterator[str]:
    """What does not make a decision wrong, but should not pass in silence."""
    spec, columns, screen = choice.request.spec, choice.columns, choice.screen
    for path, term in spec.terms.items():
        if term.cel:
            in_select = path.startswith("select")
            asked = ~screen.selected.surely if in_select else screen.selected.surely
            failed = match_term(term, columns).failed
            if failed is not None and (refs := columns.refs_in(failed & asked & screen.offered.surely)):
                error = cel.compiled(term.cel).on(columns.clusters[columns.position_of[refs[0]]])
                yield f"{path}.cel failed on {counted(len(refs), 'cluster')}, first {refs[0]}: {error}"
                break
    if unknown := [tie.affinity.peer for tie in screen.ties if not tie.peer_known]:
        yield f"affinity names {some(unknown)}, and there is no such valid Placement"
    divided = spec.demand is not None and spec.demand.divided
    if isinstance(spec.count, int) and divided and choice.target and choice.target < spec.count:
        yield f"the replicas are too few for a count of {spec.count}"
    if choice.unplaced and choice.target and choice.seats <= 0 and (choice.newcomers & ~choice.chosen).any():
        yield "count is reached and scaling moves nothing; `placement rebalance` moves to clusters with more room"
    if (
        spec.count is None
        and not divided
        and not any(each.hard for each in spec.spread)
        and (spec.prefer or spec.spread)
    ):
        yield f"without count, {'prefer' if spec.prefer else 'a soft spread'} has nothing to choose between"
