"""Keeps a cluster whose workload blocks a rollout. With it gone, the next wave would get the release."""

from collections.abc import Sequence

from placement.api.names import Ref
from placement.engine.causes import Hold, Wait
from placement.engine.gates.losses import GateContext, Loss


def rollout(context: GateContext, losses: Sequence[Loss]) -> dict[Ref, Wait]:
    previous, workload = context.request.previous, context.allocation.filtered.workload
    early = previous.before_last_wave
    words = ((it.cluster, workload.word(it.cluster, it.before)) for it in losses if it.leaves and it.cluster in early)
    return {ref: Wait(Hold.ROLLOUT, None) for ref, word in words if word and word.health in ("Progressing", "Degraded")}
