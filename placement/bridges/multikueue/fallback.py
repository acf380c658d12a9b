"""The rounds of a job that has no template."""

from collections.abc import Callable
from dataclasses import replace

from placement.api.names import Ref
from placement.api.template import MAX_NOMINATED
from placement.bridges.multikueue import specs
from placement.bridges.multikueue.actions import DispatchStep, adding, undecided
from placement.bridges.multikueue.placed import Notes, Placed, render
from placement.bridges.multikueue.waits import Reason, Wait
from placement.bridges.multikueue.workload import Workload


def without_template(
    lead: Workload,
    active: list[str],
    known: dict[str, Ref],
    placed: Placed | None,
    rounds: Callable[[list[str]], DispatchStep],
) -> DispatchStep:
    """The scheduler judges the `known` workers, which have a profile. `rounds` gets those that are left."""
    if not known:
        return rounds(active)
    spec, notes = specs.vetting(set(known.values())), Notes(attempt=lead.attempt, round=len(lead.nominated))
    if placed is None or not placed.has(spec):
        # Between rounds it is made only for `drain` to see, and will be out of date by the next.
        return DispatchStep(write=render(None, lead, spec, notes if rounds(active).nominate else notes.but(round=-1)))
    if placed.decision is None:
        return DispatchStep(keep=placed, wait=undecided(placed))
    allowed = {Ref(each.namespace, each.name) for each in placed.decision} - placed.leaving - placed.held
    if not (workers := [name for name in active if name not in known or known[name] in allowed]):
        message = f"no Active worker is open to this namespace: {placed.verdict}"
        return DispatchStep(keep=placed, wait=Wait(Reason.NO_WORKER, message))
    step = rounds(workers)
    # A cluster stays in a decision though it has been cordoned since, so each decision serves one nomination.
    if step.nominate and placed.notes.round != notes.round:
        return DispatchStep(write=render(None, lead, spec, notes))
    return replace(step, keep=placed)


def in_config_order(lead: Workload, active: list[str], size: int, seconds: int, now: float | None) -> DispatchStep:
    """The rounds follow from the Workload's own times, so nothing needs remembering."""
    rounds = 1 + int(max(0.0, (now or 0.0) - lead.waiting_since) // seconds)
    fresh = [name for name in active if name not in lead.nominated]
    lacking = max(0, rounds * size - (len(active) - len(fresh)))
    step = adding(lead, fresh[:lacking], active)
    more_to_come = now is not None and len(fresh) > lacking and len(lead.nominated) < MAX_NOMINATED
    return replace(step, deadline=lead.waiting_since + rounds * seconds if more_to_come else None)
