"""Holds every loss until `placement release`, where `disruption.maxRemovals` is 0."""

from collections.abc import Sequence

from placement.api.names import Ref
from placement.engine.causes import Hold, Wait
from placement.engine.gates.losses import GateContext, Loss


def approval(context: GateContext, losses: Sequence[Loss]) -> dict[Ref, Wait]:
    if not context.request.spec.disruption.needs_approval:
        return {}
    return {loss.cluster: Wait(Hold.APPROVAL, None) for loss in losses}
