"""A verdict for every cluster, worked out only when somebody asks."""

from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

import numpy as np

from placement.api.names import Ref
from placement.api.placement import Preference
from placement.api.times import format_time
from placement.engine.allocate.rank import POINT
from placement.engine.capacity_report import describe_room
from placement.engine.causes import BY_ALLOCATION, Cause
from placement.engine.filters.run import FILTERS
from placement.engine.filters.select import mismatch
from placement.engine.filters.taints import describe_taints
from placement.engine.held import describe_hold, describe_loss
from placement.engine.reports import Word
from placement.engine.result import Decided

Outcome = Literal["Selected", "Leaving", "Removed", "Candidate", "Rejected"]
_ORDER: tuple[Outcome, ...] = ("Selected", "Leaving", "Removed", "Candidate", "Rejected")
_AFTER_FILTERS = (*BY_ALLOCATION, Cause.MIN_COUNT)
_ABOUT_ROOM = (Cause.NO_CAPACITY, Cause.NO_ROOM, Cause.BOOKING_FAILED, Cause.QUOTA)


class Verdict(NamedTuple):
    """What a decision made of one cluster, and why."""

    cluster: Ref
    outcome: Outcome
    cause: Cause | None
    detail: str
    tier: int | None = None
    parts: tuple[float, ...] | None = None
    """The points from each preference, for a cluster that passes the filters."""
    replicas: int | None = None
    workload: Word | None = None


def explain(decided: Decided, only: Collection[Ref] | None = None) -> list[Verdict]:
    """Selected clusters first, then by merit. Clusters that are not on offer are left out."""
    return _Explainer(decided).verdicts(only)


def preference_name(preference: Preference) -> str:
    what = preference.strategy or ("match" if preference.match else f"{preference.property} {preference.order}")
    return what if preference.weight == 1 else f"{what} x{preference.weight}"


class _Explainer:
    """Puts the workings of one decision into words."""

    def __init__(self, decided: Decided) -> None:
        self._decided, self._allocation = decided, decided.allocation
        self._columns, self._spec = decided.allocation.columns, decided.allocation.request.spec
        waits = (each.wait for each in decided.waiting.values() if each.wait.awaits)
        self._awaited = frozenset(next((wait.awaits for wait in waits), ()))  # one move has one list

    def verdicts(self, only: Collection[Ref] | None) -> list[Verdict]:
        allocation, columns, decided = self._allocation, self._columns, self._decided
        involved = {*decided.decision.clusters, *decided.removed}
        shown = allocation.filtered.offered.surely | columns.mask_of(involved)
        order = allocation.ranking.best((shown if only is None else shown & columns.mask_of(only)).nonzero()[0])
        tiers, parts = allocation.ranking.tiers(order), allocation.ranking.parts(order)
        ranked = (allocation.filtered.eligible | allocation.incumbents.staying)[order]
        verdicts = []
        for row, position in enumerate(order.tolist()):
            verdict = self._verdict(columns.refs[position], position)
            if ranked[row]:
                points = tuple(int(part[row]) / POINT for part in parts)
                verdict = verdict._replace(tier=int(tiers[row]) if self._spec.tiers else None, parts=points)
            if allocation.fit and (ranked[row] or verdict.cause in _ABOUT_ROOM):
                details = [] if verdict.cause in _ABOUT_ROOM and verdict.outcome != "Leaving" else [verdict.detail]
                verdict = verdict._replace(
                    detail="; ".join([*details, *describe_room(allocation, allocation.fit, position)])
                )
            verdicts.append(verdict)
        gone = involved - columns.position_of.keys()
        verdicts += [self._verdict(ref, None) for ref in sorted(gone) if only is None or ref in only]
        verdicts = [self._with_workload(each) if each.cluster in involved else each for each in verdicts]
        return sorted(verdicts, key=_place)

    def _with_workload(self, verdict: Verdict) -> Verdict:
        ref, detail = verdict.cluster, verdict.detail
        replicas = self._decided.decision.replicas.get(ref)
        word = self._allocation.filtered.workload.word(ref, replicas or 0)
        if ref in self._awaited:
            detail += f"; a move waits for the workload here, {_shortcoming(word)}"
        return verdict._replace(detail=detail, replicas=replicas, workload=word)

    def _verdict(self, ref: Ref, position: int | None) -> Verdict:
        decided, allocation = self._decided, self._allocation
        if waiting := decided.waiting.get(ref):
            held = describe_hold(allocation.request.ref, ref, waiting.wait)
            if waiting.replicas is not None:
                return Verdict(ref, "Selected", None, f"{describe_loss(waiting)}; {held}")
            detail = f"{self._detail(waiting.cause, position)}; {held}"
            return Verdict(ref, "Leaving", waiting.cause, detail)
        if position is None or ref in decided.removed:
            cause = decided.removed.get(ref, Cause.DELETED)
            return Verdict(ref, "Removed", cause, self._detail(cause, position))
        if allocation.chosen[position]:
            return Verdict(ref, "Selected", None, "; ".join(self._remarks(position)))
        cause = next(
            (it for it, mask in allocation.filtered.rejections if mask[position]), None
        ) or allocation.cause_of(position)
        return Verdict(
            ref, "Candidate" if cause in _AFTER_FILTERS else "Rejected", cause, self._detail(cause, position)
        )

    def _remarks(self, position: int) -> Iterator[str]:
        allocation, spec, cluster = self._allocation, self._spec, self._columns.clusters[position]
        timers = self._decided.memory.timers
        if spec.count is None and not allocation.picker.has_limits:
            yield "passes every filter" if allocation.filtered.eligible[position] else "stays"
        else:
            yield "stays once selected" if allocation.incumbents.selected[position] else "best on offer"
        if cluster.unhealthy_reason:
            since = timers.get((Cause.UNHEALTHY, cluster.ref))
            if since is None:
                yield f"{cluster.unhealthy_reason}, but failover is off"
            elif allocation.incumbents.failing[position]:
                yield f"{cluster.unhealthy_reason}, but there is no replacement"
            else:
                due = format_time(int(since + spec.failover.after_seconds))
                yield f"{cluster.unhealthy_reason}, fails over at {due}"
        elif spec.failover.enabled and not cluster.probed:
            yield "its profile has no health condition, so it never fails over"
        if not allocation.filtered.matching.surely[position]:
            yield f"not judged on {mismatch(allocation.filtered, position)}"
        if any(mask[position] for mask in allocation.filtered.taints):
            yield describe_taints(allocation.filtered, position)
        if spec.rebalance and (since := allocation.outranked.get(cluster.ref)) is not None:
            yield f"outranked, moves at {format_time(int(since + spec.rebalance.after_seconds))}"

    def _detail(self, cause: Cause, position: int | None) -> str:
        if position is None:
            return "its ClusterProfile is gone"
        allocation = self._allocation
        for each in FILTERS:
            if sentence := each.explain(allocation.filtered, cause, position):
                return sentence
        match cause:
            case Cause.TIER:
                return f"tier {allocation.tier} is in use"
            case Cause.SPREAD | Cause.OUTRANKED:
                return "; ".join(self._crowding(position)) or self._defeat(position)
            case Cause.TERM if terms := allocation.picker.terms:
                full = [
                    f"select[{at}] has its {count}"
                    for at, count in enumerate(terms.counts)
                    if terms.codes[position] >> at & 1
                ]
                return "; ".join(full) or "what is left of count is for other terms"
            case Cause.NOT_GRANTED:
                return "no grant covers it, or spec.inventories leaves it out"
            case _:
                return cause.phrase()

    def _crowding(self, position: int) -> Iterator[str]:
        for axis in self._allocation.picker.axes:
            tally, code, spread = axis.tally(self._allocation.chosen), axis.codes[position], axis.spread
            if (
                code >= 0
                and axis.excess(tally)[code]
                and (self._allocation.slots > 0 or not spread.hard or self._beats(position))
            ):
                has = f"{spread.key}={self._columns.domain(spread.key).value(position)} has {tally[code]}"
                if tally[code] >= spread.domain_limit:
                    yield f"{has}, maxPerDomain is {spread.domain_limit}"
                else:
                    yield f"{has}, the emptiest has {tally[axis.domains].min()}, maxSkew is {spread.skew_limit}"

    def _beats(self, position: int) -> bool:
        """Whether it has more merit than some chosen cluster."""
        ranking = self._allocation.ranking
        worst = ranking.best(self._allocation.chosen.nonzero()[0])[-1:]
        pair = np.append(worst, position)
        merits = list(zip(ranking.levels(pair), -ranking.scores(pair), strict=True))
        return bool(merits[-1] < merits[0])

    def _defeat(self, position: int) -> str:
        allocation = self._allocation
        if allocation.incumbents.selected[position] or self._columns.refs[position] in self._decided.removed:
            return "a better cluster takes its place"
        if allocation.fit and allocation.fit.demand.divided:
            return Cause.NO_SHARE.phrase()
        if not allocation.target:
            return "count is 0" if allocation.target == 0 else "waits for missing clusters, whose domains are unknown"
        if self._beats(position):
            return "ranks higher, but " + (
                "not by enough for long enough" if self._spec.rebalance else "selected clusters stay"
            )
        return f"count is {allocation.target}, and the selected rank at least as high"


def _shortcoming(word: Word | None) -> str:
    if word is None:
        return "of which no report or agent has spoken"
    if word.health == "Healthy":
        return "whose Healthy is from before the move, dated ahead, or about a smaller share"
    return f"which is {word.health}" + (f" since {format_time(int(word.since))}" if word.since else "")


def _place(verdict: Verdict) -> tuple[int, bool, tuple[str, ...]]:
    """The many that do not match come last. The sort is stable, so ranked clusters keep their order of merit."""
    return (
        _ORDER.index(verdict.outcome),
        verdict.cause == Cause.NO_MATCH,
        verdict.cluster if verdict.parts is None else (),
    )
