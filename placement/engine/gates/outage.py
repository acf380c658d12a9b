"""The outage guard's gate. `filters.outage` says what an outage is."""

from collections.abc import Sequence

from placement.api.names import Ref
from placement.engine.causes import Hold, Wait
from placement.engine.filters.stripped import BY_LABELS
from placement.engine.gates.losses import GateContext, Loss


def outage(context: GateContext, losses: Sequence[Loss]) -> dict[Ref, Wait]:
    incumbents, waits = context.allocation.incumbents, {}
    for loss in losses:
        wait = incumbents.waits.get(loss.cluster)
        if not wait and loss.cluster in incumbents.stripped and loss.cause in BY_LABELS and not loss.by_edit:
            wait = incumbents.inventories[loss.cluster.namespace].wait
            if wait and wait.hold == Hold.SETTLING and context.all_replaced:
                continue
        if wait:
            waits[loss.cluster] = wait
    return waits
