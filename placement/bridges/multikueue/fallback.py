"""The rounds of a job that has no template."""

from dataclasses import replace

from placement.api.template import MAX_NOMINATED
from placement.bridges.multikueue.actions import DispatchStep, adding
from placement.bridges.multikueue.workload import Workload


def in_config_order(lead: Workload, active: list[str], size: int, seconds: int, now: float | None) -> DispatchStep:
    """The rounds follow from the Workload's own times, so nothing needs remembering."""
    rounds = 1 + int(max(0.0, (now or 0.0) - lead.waiting_since) // seconds)
    fresh = [name for name in active if name not in lead.nominated]
    lacking = max(0, rounds * size - (len(active) - len(fresh)))
    step = adding(lead, fresh[:lacking], active)
    more_to_come = now is not None and len(fresh) > lacking and len(lead.nominated) < MAX_NOMINATED
    return replace(step, deadline=lead.waiting_since + rounds * seconds if more_to_come else None)
