"""The losses that pass no gate. Each is asked for in so many words, or takes nothing that runs."""

from collections.abc import Iterator, Mapping

from placement.api.names import Ref
from placement.engine.causes import Cause
from placement.engine.gates.losses import GateContext, Loss
from placement.engine.unseen import may_run_unseen


def gated_losses(context: GateContext) -> Iterator[Loss]:
    """The losses that must pass the gates, each less the replicas that a lower `demand.replicas` takes."""
    request, kept = context.request, _after_scaling_down(context)
    for loss in context.losses:
        if request.spec.retired or request.releases(loss.cluster):
            continue
        if loss.by_edit and request.spec.disruption.edits == "Immediate":
            continue
        unbooked = loss.cause == Cause.BOOKING_FAILED and loss.leaves  # with pods there, only its share falls
        if unbooked and not may_run_unseen(context.allocation.filtered, loss.cluster):
            continue
        share = kept.get(loss.cluster, loss.before)
        if share is not None and (loss.after is None or loss.after < share):
            yield loss._replace(before=share)


def _after_scaling_down(context: GateContext) -> Mapping[Ref, int | None]:
    """What each losing cluster has left once the total has fallen. None if that takes the cluster out."""
    request, evicted = context.request, context.allocation.incumbents.causes
    if not (demand := request.spec.demand):
        return {}
    # The total may be above `replicas` because of held losses. Only what an edit has taken off it is free.
    total, old = sum(request.previous.replicas.values()), request.memory.spec and request.memory.spec.demand
    free = min(total, old.replicas if old else total) - demand.replicas if demand.divided and request.memory.spec else 0
    kept: dict[Ref, int | None] = {}
    unwanted = evicted.keys() - set(context.allocation.incumbents.missing)
    for loss in sorted(context.losses, key=lambda it: (it.cluster in unwanted, it.cluster in request.memory.held)):
        # A cluster that leaves for another cause keeps a replica, as that cause has not passed the gates.
        least = loss.after or int(loss.cluster in unwanted)
        cut = max(0, min(free, loss.before - least))
        share, free = min(loss.before - cut, demand.replicas), free - cut
        kept[loss.cluster] = None if cut and not share and loss.leaves and demand.replicas else share
    return kept
