"""The Kubernetes Events of one step: removals, failovers, holds and specs that cannot be used."""

from collections.abc import Iterator
from typing import NamedTuple

from placement.api.decision import Decision
from placement.api.names import Json, Ref
from placement.api.status import READY, REMOVALS_HELD, condition_of
from placement.api.text import clip, some
from placement.engine.causes import Cause, Hold
from placement.engine.decide import Decided, Undecided


class Event(NamedTuple):
    """A Kubernetes Event on a Placement."""

    type: str
    reason: str
    message: str


def events_of(result: Decided | Undecided, before: Decision, old_status: Json, status: Json) -> Iterator[Event]:
    def is_news(type_: str, field: str) -> bool:
        return condition_of(old_status, type_).get(field) != condition_of(status, type_).get(field)

    if isinstance(result, Undecided):
        if result.reason != "Suspended" and is_news(READY, "message"):
            yield Event("Warning", result.reason, clip(f"the decision is left as it is: {result.message}"))
        return
    by_cause: dict[Cause, list[Ref]] = {}
    for ref, cause in sorted(result.removed.items()):
        by_cause.setdefault(cause, []).append(ref)
    added = sorted(result.decision.clusters - before.clusters) if by_cause else []
    instead = f"; added {some(added)}" if added else ""
    if failed := by_cause.pop(Cause.UNHEALTHY, None):
        yield Event("Warning", "FailedOver", clip(f"removed {some(failed)} (unhealthy){instead}"))
    shares = result.decision.replicas
    if cut := sorted(ref for ref in result.displaced if 0 < shares.get(ref, 0) < before.replicas.get(ref, 0)):
        yield Event("Warning", Cause.PREEMPTED.value, clip(f"gave up replicas on {some(cut)} to a higher priority"))
    for cause in (Cause.PREEMPTED, Cause.BOOKING_FAILED):
        if refs := by_cause.pop(cause, None):
            yield Event("Warning", cause.value, clip(f"removed {some(refs)} ({cause.phrase()}){instead}"))
    if result.ready.reason in ("Overcommitted", "NoRoomForEdit", "CelError", "SpreadUnmet") and is_news(
        READY, "reason"
    ):
        yield Event("Warning", result.ready.reason, result.ready.message)
    if by_cause:
        removed = ", ".join(f"{some(refs)} ({cause.phrase(len(refs))})" for cause, refs in by_cause.items())
        yield Event(
            "Warning" if result.allocation.falls_short else "Normal", "Removed", clip(f"removed {removed}{instead}")
        )
    held = condition_of(status, REMOVALS_HELD)
    if result.waiting and held["reason"] != Hold.SETTLING and is_news(REMOVALS_HELD, "reason"):
        yield Event("Normal" if held["reason"] == Hold.DELAY else "Warning", REMOVALS_HELD, held["message"])
