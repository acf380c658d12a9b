"""Keeps a cluster whose workload blocks a rollout. With it gone, the next wave would get the release."""

from collections.abc import Sequence

from placement.api.names import Ref
from placement.engine.causes import Hold, Wait
from placement.engine.gates.losses import GateContext, Loss


def rollout(context: GateContext, losses: Sequence[Loss]) -> dict[Ref, Wait]:
    return dict.fromkeys(blockers(context, losses), Wait(Hold.ROLLOUT, None))


def blockers(context: GateContext, losses: Sequence[Loss]) -> list[Ref]:
    """The clusters that would leave while they hold up a release."""
    early, workload = context.request.before_last_wave, context.allocation.filtered.workload
    words = ((it.cluster, workload.word(it.cluster, it.before)) for it in losses if it.leaves and it.cluster in early)
    return [ref for ref, word in words if word and word.health in ("Progressing", "Degraded")]
