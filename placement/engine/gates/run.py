"""Passes every loss through the gates. A loss is found anew in each pass, so it waits only while its cause holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from placement.api.names import Ref
from placement.engine.allocate.allocation import Allocation
from placement.engine.causes import Cause, Wait, Waiting
from placement.engine.gates.approval import approval
from placement.engine.gates.budget import budget, spend
from placement.engine.gates.delay import delay
from placement.engine.gates.free import gated_losses
from placement.engine.gates.last_clusters import last_clusters
from placement.engine.gates.losses import Gate, GateContext, Loss, without_twins_of
from placement.engine.gates.outage import outage
from placement.engine.gates.quota import without_gains_past_quotas
from placement.engine.gates.replacement import replacement
from placement.engine.gates.rollout import blockers, rollout
from placement.engine.gates.suspect_edit import suspect_edit
from placement.engine.request import Gain, HeldLoss, Spent

GATES: tuple[Gate, ...] = (suspect_edit, outage, last_clusters, approval, rollout, replacement, delay, budget)


@dataclass
class Gated:
    """The allocation with the held losses put back: what the decision will be."""

    shares: dict[Ref, int]
    spent: tuple[Spent, ...] = ()
    removed: dict[Ref, Cause] = field(default_factory=dict)
    causes: dict[Ref, Cause] = field(default_factory=dict)
    """Of every loss, held or not."""
    held: dict[Ref, HeldLoss] = field(default_factory=dict)
    waiting: dict[Ref, Waiting] = field(default_factory=dict)
    """The held losses, and the clusters that the outage guard keeps in their slots."""
    gains: dict[Ref, Gain] = field(default_factory=dict)
    copies: int = 0
    lacks_quota: bool = False
    """A gain waits, as the held losses leave no quota for it."""
    blockers: Sequence[Ref] = ()
    """They keep their waves, whatever has happened to their labels."""


def run_gates(context: GateContext) -> Gated:
    allocation, incumbents = context.allocation, context.allocation.incumbents
    gated = Gated(dict(allocation.wanted_shares), context.request.memory.spent)
    for ref in incumbents.waits.keys() & gated.shares.keys():
        gated.waiting[ref] = Waiting(incumbents.causes.get(ref, Cause.UNHEALTHY), incumbents.waits[ref])
    if not context.losses:
        return gated
    gated.causes = {loss.cluster: loss.cause for loss in context.losses}
    passing = list(gated_losses(context))
    _, overdue, due = allocation.filtered.pressure
    for gate in GATES:
        waits = gate(context, [loss for loss in passing if gate is outage or loss.cluster not in overdue])
        waits = {ref: _no_later_than(due.get(ref), wait) if gate is not outage else wait for ref, wait in waits.items()}
        for loss in passing:
            if wait := waits.get(loss.cluster):
                _hold(gated, loss, wait, allocation)
        passing = [loss for loss in passing if loss.cluster not in waits]
    gated.removed = {loss.cluster: loss.cause for loss in context.losses if loss.cluster not in gated.shares}
    gated.spent = spend(context, sum(loss.leaves for loss in passing))
    if gated.held:
        leaving = {ref for ref, held in gated.held.items() if held.replicas is None}
        gated.shares = without_twins_of(leaving, gated.shares, allocation)
        wanted, gated.shares = gated.shares, without_gains_past_quotas(gated.shares, allocation)
        gated.lacks_quota = wanted != gated.shares
        gated.blockers = blockers(context, context.losses)
        gated.gains = _gains_made(context, wanted, gated.shares)
        gated.copies = context.move.kept if gated.gains else 0
    return gated


def _gains_made(context: GateContext, wanted: Mapping[Ref, int], shares: Mapping[Ref, int]) -> dict[Ref, Gain]:
    """A gain that a quota withholds has not begun, or it would begin anew in each pass."""
    had, known = context.request.previous.replicas, context.request.memory.gains
    withheld = {ref for ref, share in shares.items() if share == had.get(ref) and share < wanted[ref]}
    gains = {ref: known.get(ref) if ref in withheld else it for ref, it in context.move.gains.items() if ref in shares}
    return {ref: gain for ref, gain in gains.items() if gain}


def _no_later_than(due: float | None, wait: Wait) -> Wait:
    return wait if due is None else wait._replace(until=min(due, wait.until or due))


def _hold(gated: Gated, loss: Loss, wait: Wait, allocation: Allocation) -> None:
    """A held loss keeps its share, which stays promised. Where demand is new, it gets the least share there is."""
    is_new = allocation.fit is not None and loss.cluster not in allocation.request.previous.replicas
    least = min(allocation.fit.least, allocation.fit.demand.replicas) if allocation.fit and is_new else 0
    gated.shares[loss.cluster] = max(loss.before, least)
    gated.held[loss.cluster] = HeldLoss(loss.cause, loss.since, wait.hold, loss.by_edit, loss.after)
    gated.waiting[loss.cluster] = Waiting(loss.cause, wait, loss.after)
