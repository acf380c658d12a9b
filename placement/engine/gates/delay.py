"""Holds each loss for `disruption.delaySeconds`, so that what replaces it has time to start."""

from collections.abc import Sequence

from placement.api.names import Ref
from placement.engine.causes import Hold, Wait
from placement.engine.gates.losses import GateContext, Loss


def delay(context: GateContext, losses: Sequence[Loss]) -> dict[Ref, Wait]:
    ends = {loss.cluster: loss.since + context.request.spec.disruption.delay_seconds for loss in losses}
    return {ref: Wait(Hold.DELAY, end) for ref, end in ends.items() if context.now < end}
