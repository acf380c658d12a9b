"""The Kubernetes Events of one step: removals, failovers, holds and specs that cannot be used."""

from collections.abc import Iterator
from typing import NamedTuple

from placement.api.decision import Decision
from placement.api.names import Json, Ref
from placement.api.status import READY, REMOVALS_HELD, condition_of, held_losses
from placement.api.text import clip, some
from placement.engine.causes import Cause, Hold
from placement.engine.result import Decided, Undecided

_ALARMING = (
    "Overcommitted",
    "NoRoomForEdit",
    "QuotaExceeded",
    "CelError",
    "SpreadUnmet",
    "SuspectEdit",
    "ReplacementNotHealthy",
    "WorkloadDegraded",
)
"""The reasons of Ready that no other Event tells of."""
OF_CHANGES = ("Removed", "FailedOver")
"""The reasons of Events that only sum up a change of the decision."""


class Event(NamedTuple):
    """A Kubernetes Event on a Placement."""

    type: str
    reason: str
    message: str


def invalid_warning(problem: str | None) -> Event | None:
    return Event("Warning", "InvalidSpec", clip(f"is invalid, and changes no decision: {problem}")) if problem else None


def pruned_warning(problem: str) -> Event:
    return Event("Warning", "Pruned", clip(f"keeps its decision, but the manifest that was last applied has {problem}"))


def twin_warning(twins: list[Ref]) -> Event:
    message = f"has the member id of {some(twins)}; only the oldest is chosen, and none if they are equally old"
    return Event("Warning", "Twin", clip(message))


def events_of(result: Decided | Undecided, before: Decision, old_status: Json, status: Json) -> Iterator[Event]:
    def is_news(type_: str, field: str) -> bool:
        return condition_of(old_status, type_).get(field) != condition_of(status, type_).get(field)

    if isinstance(result, Undecided):
        if result.reason != "Suspended" and is_news(READY, "message"):
            yield Event("Warning", result.reason, clip(f"the decision is left as it is: {result.message}"))
        if result.eviction and (evicted := sorted(result.eviction.causes)):
            yield Event(
                "Warning", "Removed", clip(f"gave up {some(evicted)}, as the grant's maxHoldSeconds have passed")
            )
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
    for cause in (Cause.PREEMPTED, Cause.BOOKING_FAILED, Cause.DEGRADED):
        if refs := by_cause.pop(cause, None):
            yield Event("Warning", cause.value, clip(f"removed {some(refs)} ({cause.phrase()}){instead}"))
    if result.ready.reason in _ALARMING and is_news(READY, "reason"):
        yield Event("Warning", result.ready.reason, result.ready.message)
    if by_cause:
        removed = ", ".join(f"{some(refs)} ({cause.phrase(len(refs))})" for cause, refs in by_cause.items())
        yield Event(
            "Warning" if result.allocation.falls_short else "Normal", "Removed", clip(f"removed {removed}{instead}")
        )
    held = condition_of(status, REMOVALS_HELD)
    # A pause of seconds is no news. Any other gate is, whenever it takes hold of a cluster.
    if result.waiting and _gates(status) - _gates(old_status):
        yield Event(
            "Normal" if held["reason"] in (Hold.DELAY, Hold.REPLACEMENT) else "Warning", REMOVALS_HELD, held["message"]
        )


def _gates(status: Json) -> set[tuple[str, str]]:
    entries = (entry for entry in held_losses(status) if entry.get("gate") != Hold.SETTLING)
    return {(entry.get("gate", ""), cluster) for entry in entries for cluster in entry["clusters"]}
