"""Holds the losses that would leave a workload with nowhere to run."""

from collections.abc import Sequence

from placement.api.names import Ref
from placement.engine.causes import Cause, Hold, Wait
from placement.engine.gates.losses import GateContext, Loss

REVOKED_SECONDS = 900
"""How long a last cluster outlives its grant. One that a sync pruned by mistake is usually back by then."""


def last_clusters(context: GateContext, losses: Sequence[Loss]) -> dict[Ref, Wait]:
    if context.allocation.has_a_home:
        return {}
    asked, waits = context.request.spec.inventories, {}
    for loss in losses:
        revoked = loss.cause == Cause.NOT_GRANTED and (not asked or loss.cluster.namespace in asked)
        until = loss.since + REVOKED_SECONDS if revoked else None
        if not loss.preempted and (until is None or context.now < until):
            waits[loss.cluster] = Wait(Hold.LAST_CLUSTERS, until)
    return waits
