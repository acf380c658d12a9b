"""The outage guard's gate. `engine.outage` says what an outage is."""

from collections.abc import Sequence

from placement.api.names import Ref
from placement.engine.causes import Wait
from placement.engine.gates.losses import GateContext, Loss


def outage(context: GateContext, losses: Sequence[Loss]) -> dict[Ref, Wait]:
    waits = context.allocation.incumbents.waits
    return {loss.cluster: waits[loss.cluster] for loss in losses if loss.cluster in waits}
