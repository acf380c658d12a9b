"""The rounds of a job that has no template."""

from dataclasses import replace

from placement.api.names import Ref
from placement.api.template import MAX_NOMINATED
from placement.bridges.multikueue import specs
from placement.bridges.multikueue.actions import DispatchStep, adding, undecided
from placement.bridges.multikueue.placed import Notes, Placed, render
from placement.bridges.multikueue.waits import Reason, Wait
from placement.bridges.multikueue.workload import Workload


def vetted(lead: Workload, known: dict[str, Ref], placed: Placed | None) -> tuple[DispatchStep, set[str] | None]:
    """Has the scheduler judge the workers that have a profile. Gives those that it turns away, once it has."""
    if not known:
        return DispatchStep(), set()
    spec = specs.vetting(set(known.values()))
    if placed is None or not placed.has(spec):
        return DispatchStep(keep=placed, write=render(placed, lead, spec, Notes(attempt=lead.attempt))), None
    if placed.decision is None:
        return DispatchStep(keep=placed, wait=undecided(placed)), None
    allowed = {Ref(each.namespace, each.name) for each in placed.decision} - placed.leaving - placed.held
    wait = Wait(Reason.NO_WORKER, f"no Active worker is open to this namespace: {placed.verdict}")
    return DispatchStep(keep=placed, wait=wait), {name for name, ref in known.items() if ref not in allowed}


def in_config_order(lead: Workload, active: list[str], size: int, seconds: int, now: float | None) -> DispatchStep:
    """The rounds follow from the Workload's own times, so nothing needs remembering."""
    rounds = 1 + int(max(0.0, (now or 0.0) - lead.waiting_since) // seconds)
    fresh = [name for name in active if name not in lead.nominated]
    lacking = max(0, rounds * size - (len(active) - len(fresh)))
    step = adding(lead, fresh[:lacking], active)
    more_to_come = now is not None and len(fresh) > lacking and len(lead.nominated) < MAX_NOMINATED
    return replace(step, deadline=lead.waiting_since + rounds * seconds if more_to_come else None)
