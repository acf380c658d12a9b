"""Lets at most `disruption.maxRemovals` clusters leave in any `perSeconds`."""

from collections.abc import Sequence

from placement.api.base import resolve
from placement.api.names import Ref
from placement.engine.causes import Hold, Wait
from placement.engine.gates.losses import GateContext, Loss
from placement.engine.request import Request, Spent

DEFAULT_SHARE = "25%"
DEFAULT_MINIMUM = 5


def budget(context: GateContext, losses: Sequence[Loss]) -> dict[Ref, Wait]:
    request, recent = context.request, _recent(context)
    size = max([request.size, *(spent.of for spent in recent)])
    left = max(0, _allowance(request, size) - sum(spent.removals for spent in recent))
    renewed = (recent[0].at if recent else context.now) + request.spec.disruption.per_seconds
    leaving = [loss.cluster for loss in losses if loss.leaves]
    return dict.fromkeys(leaving[left:], Wait(Hold.BUDGET, renewed))


def spend(context: GateContext, removals: int) -> tuple[Spent, ...]:
    """What counts against the budget once so many more clusters have left."""
    spent = Spent(context.now, removals, context.request.size)
    return (*_recent(context), spent) if removals else context.request.memory.spent


def _recent(context: GateContext) -> list[Spent]:
    window = context.request.spec.disruption.per_seconds
    return [spent for spent in context.request.memory.spent if context.now < spent.at + window]


def _allowance(request: Request, size: int) -> int:
    limit = request.spec.disruption.max_removals
    return max(DEFAULT_MINIMUM, resolve(DEFAULT_SHARE, size)) if limit is None else resolve(limit, size)
