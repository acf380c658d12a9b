"""A step, and the parts that every kind of step is built from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from placement.api.names import Json
from placement.api.template import MAX_NOMINATED
from placement.bridges.multikueue.placed import Placed
from placement.bridges.multikueue.templates import Template
from placement.bridges.multikueue.waits import Reason, Wait
from placement.bridges.multikueue.workload import Workload


@dataclass(frozen=True)
class DispatchStep:
    """To be carried out in this order."""

    workload: Workload | None = None
    delete: Sequence[Placed] = ()
    keep: Placed | None = None
    write: Json | None = None
    """Replaces `keep`, or without one is created."""
    nominate: list[str] | None = None
    """The whole list."""
    wait: Wait | None = None
    deadline: float | None = None
    unchosen: str | None = None
    """A warning that the job was admitted where its template did not send it."""


def adding(lead: Workload, workers: list[str], usable: Collection[str]) -> DispatchStep:
    added = [name for name in workers if name not in lead.nominated][: max(0, MAX_NOMINATED - len(lead.nominated))]
    if added:
        return DispatchStep(nominate=[*lead.nominated, *added])
    if any(name in usable for name in lead.nominated):
        return DispatchStep()
    message = f"none of the {MAX_NOMINATED} nominated workers will do any more; evict the Workload to start afresh"
    return DispatchStep(wait=Wait(Reason.FULL, message))


def lasting(template: Template) -> Json:
    """What a job keeps of its template after admission."""
    return {"template": str(template.ref), "demand": template.written.get("demand"), "key": template.spec.placement_key}


def undecided(placed: Placed) -> Wait:
    cause = placed.verdict or "check that `placement scheduler` runs, and covers this namespace"
    return Wait(Reason.UNDECIDED, f"Placement {placed.ref.name} is not decided: {cause}")
