"""Says which gate holds a loss, until when, and which command lets it go."""

import math
from collections.abc import Mapping

from placement.api.names import Ref
from placement.api.release import release_command
from placement.api.text import MAX_MESSAGE_BYTES, clip, some
from placement.api.times import format_time
from placement.engine.causes import Cause, Hold, Wait, Waiting
from placement.engine.report import Condition

NOTHING_HELD = Condition(status=False, reason="NothingHeld", message="no cluster waits to leave")
_ENDS = {
    Hold.SUSPECT_EDIT: "the spec is mended",
    Hold.OUTAGE: "they return",
    Hold.LAST_CLUSTERS: "a replacement is found",
    Hold.ROLLOUT: "the workload is Healthy there",
}
"""What ends a hold that time does not end, besides a release."""


def held_removals(placement: Ref, waiting: Mapping[Ref, Waiting]) -> Condition:
    if not waiting:
        return NOTHING_HELD
    alike: dict[Waiting, list[Ref]] = {}
    for ref in sorted(waiting):
        alike.setdefault(waiting[ref], []).append(ref)
    order = sorted(alike, key=lambda it: (list(Hold).index(it.wait.hold), it.wait.until or 0, it.cause))
    parts = [f"{some(alike[it])} ({describe_loss(it, len(alike[it]))}) {describe_wait(it.wait)}" for it in order[:3]]
    if rest := sum(len(alike[it]) for it in order[3:]):
        parts.append(f"and {rest} more")
    failovers = all(it.cause == Cause.UNHEALTHY and it.wait.hold == Hold.OUTAGE for it in alike)
    command = f"; to let go{' those that have a replacement' * failovers}: {release_command(placement)}"
    message = clip("; ".join(parts), MAX_MESSAGE_BYTES - len(command)) + command
    return Condition(status=True, reason=order[0].wait.hold.value, message=message)


def describe_loss(waiting: Waiting, count: int = 1) -> str:
    falls = "" if waiting.replicas is None else f"share to fall to {waiting.replicas}: "
    return falls + waiting.cause.phrase(count)


def describe_wait(wait: Wait) -> str:
    until = _ENDS.get(wait.hold, "it is released") if wait.until is None else format_time(math.ceil(wait.until))
    if wait.awaits:
        until = f"the workload is Healthy on {some(wait.awaits)}" + (f", or {until}" if wait.until else "")
    until += " at the earliest" if wait.hold == Hold.BUDGET and wait.until else ""
    return f"held by {wait.hold} until {until}: {wait.hold.phrase()}"


def describe_hold(placement: Ref, cluster: Ref, wait: Wait) -> str:
    return f"{describe_wait(wait)}; to let go: {release_command(placement, cluster)}"
