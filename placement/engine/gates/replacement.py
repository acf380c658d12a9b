"""Holds a loss until the workload is Healthy on what replaces it."""

from collections.abc import Sequence

from placement.api.names import Ref
from placement.engine.causes import Cause, Hold, Wait
from placement.engine.gates.last_clusters import REVOKED_SECONDS
from placement.engine.gates.losses import GateContext, Loss
from placement.engine.gates.quota import lacks_quota_for_both


def replacement(context: GateContext, losses: Sequence[Loss]) -> dict[Ref, Wait]:
    workload = context.allocation.filtered.workload
    if not (losses and workload.is_waited_for):
        return {}
    move, waits, columns = context.move, {}, context.allocation.columns
    if lacks_quota_for_both(context.allocation):  # a dead copy is not worth the quota that its replacement needs
        losses = [it for it in losses if (cluster := columns.get(it.cluster)) and not cluster.unhealthy_reason]
    lacking = move.lacking
    in_the_way = set(map(workload.in_the_way_of, move.pending))
    losses = [it for it in losses if not (it.leaves and str(it.cluster) in in_the_way)]
    # The copies that work are the last to go, and of those the ones that have waited the least.
    for loss in sorted(
        losses, key=lambda it: (workload.is_healthy(it.cluster, it.after or 0), it.since, it.cluster), reverse=True
    ):
        if lacking > 0 and (copies := move.copies(loss.cluster, loss.before) - move.copies(loss.cluster, loss.after)):
            # A consumer may refuse a decision that names such a cluster, and then never starts the replacement.
            until = loss.since + REVOKED_SECONDS if loss.cause in (Cause.DELETED, Cause.NOT_GRANTED) else None
            if until is None or context.now < until:
                waits[loss.cluster] = Wait(Hold.REPLACEMENT, until, awaits=move.pending)
                lacking -= copies
    return waits
