"""`failover.workload`: leaves a cluster on which the workload is Degraded, unless the release looks to be at fault."""

from collections.abc import Collection, Iterable

from placement.api.names import Ref
from placement.api.text import some
from placement.api.times import format_time
from placement.engine.causes import Cause
from placement.engine.filters.bookings import avoided_again, latest
from placement.engine.filters.filtered import Filter, Filtered, Incumbents, Masks
from placement.engine.request import Avoidance, Memory

ON_TRIAL = "ReplacedDegraded"
"""The timer of a cluster that took over from one on which the workload was Degraded."""
TRIAL_SECONDS = 3600
"""How long the workload must be Healthy on it. A release that fails only after minutes must not tour the fleet."""


class DegradedFilter(Filter):
    """A cluster that was left for a Degraded workload is avoided, for longer each time."""

    def rejections(self, filtered: Filtered) -> Masks:
        if filtered.request.spec.failover.workload:
            ends = {ref: it.until for ref, it in filtered.request.memory.abandoned.items() if filtered.now < it.until}
            yield Cause.DEGRADED, filtered.columns.mask_of(ends)

    def explain(self, filtered: Filtered, cause: Cause, position: int) -> str | None:
        avoided = filtered.request.memory.abandoned.get(filtered.columns.refs[position])
        if cause != Cause.DEGRADED or not avoided or avoided.until <= filtered.now:
            return None
        return f"the workload was Degraded there; avoided until {format_time(int(avoided.until))}"


def time_workload_failovers(filtered: Filtered, incumbents: Incumbents, after_seconds: int) -> None:
    request, columns, now = filtered.request, filtered.columns, filtered.now
    memory, due = request.memory, []
    words = {ref: filtered.workload.failure(ref) for ref in request.previous.clusters}
    degraded = {ref: word for ref, word in words.items() if word}
    on_trial = _keep_on_trial(filtered, incumbents)
    # On an unhealthy cluster the word means little, and the cluster's own timer runs.
    for ref in columns.refs_in(incumbents.staying & ~columns.unhealthy & columns.mask_of(degraded)):
        gain, timer = memory.gains.get(ref), (Cause.DEGRADED.value, ref)
        known = [memory.timers.get(timer), degraded[ref].since, gain and degraded[ref].since and gain.added_at]
        since = incumbents.timers[timer] = max((it for it in known if it is not None and it <= now), default=now)
        if now < since + after_seconds:
            incumbents.deadlines.append(since + after_seconds)
        elif not incumbents.inventories[ref.namespace].holds_failover:
            due.append(ref)
    if due and (suspicion := _bad_release(filtered, degraded.keys(), on_trial)):
        incumbents.bad_release = suspicion
        # A move that has begun is not taken back: its replacement would go, and be chosen again.
        due = [ref for ref in due if ref in memory.held and memory.held[ref].cause == Cause.DEGRADED]
    incumbents.degraded = set(due)
    incumbents.staying[columns.positions(due)] = False
    incumbents.failing[columns.positions(due)] = True


def _keep_on_trial(filtered: Filtered, incumbents: Incumbents) -> set[Ref]:
    request, on_trial = filtered.request, set()
    for (state, ref), began in request.memory.timers.items():
        if state != ON_TRIAL:
            continue
        word = filtered.workload.word(ref, request.previous.replicas.get(ref, 0))
        if word and word.health == "Healthy":
            end = max(began, word.since or began) + TRIAL_SECONDS
            if filtered.now >= end:
                continue
            incumbents.deadlines.append(end)
        incumbents.timers[state, ref] = began
        on_trial.add(ref)
    return on_trial


def _bad_release(filtered: Filtered, degraded: Collection[Ref], on_trial: set[Ref]) -> str | None:
    request = filtered.request
    if again := sorted(on_trial.intersection(degraded)):
        return f"Degraded again on {some(again)}, to which it had failed over"
    if early := sorted(request.before_last_wave.intersection(degraded)):
        return f"Degraded on {some(early)}, in a wave before the last"
    failing, size = len(request.regulars.intersection(degraded)), len(request.regulars)
    if size >= 2 and 2 * failing > size:
        return f"Degraded on {failing} of {size} clusters"
    return None


def abandon(memory: Memory, left: Iterable[Ref], now: float) -> dict[Ref, Avoidance]:
    return latest({**memory.abandoned, **{ref: avoided_again(memory.abandoned.get(ref), now, now) for ref in left}})
