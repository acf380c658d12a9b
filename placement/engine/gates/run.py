"""Passes every loss through the gates. A loss is found anew in each pass, so it waits only while its cause holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from placement.api.names import Ref
from placement.engine.causes import Cause, Waiting
from placement.engine.fleet.twins import Twins
from placement.engine.gates.budget import budget, spend
from placement.engine.gates.delay import delay
from placement.engine.gates.losses import Gate, GateContext, Loss
from placement.engine.gates.outage import outage
from placement.engine.request import Leaving, Spent

GATES: tuple[Gate, ...] = (outage, delay, budget)


@dataclass
class Gated:
    """The allocation with the held losses put back: what the decision will be."""

    shares: dict[Ref, int]
    spent: tuple[Spent, ...] = ()
    removed: dict[Ref, Cause] = field(default_factory=dict)
    leaving: dict[Ref, Leaving] = field(default_factory=dict)
    waiting: dict[Ref, Waiting] = field(default_factory=dict)


def run_gates(context: GateContext, losses: Sequence[Loss]) -> Gated:
    allocation, incumbents = context.allocation, context.allocation.incumbents
    gated = Gated(dict(allocation.wanted_shares))
    # The outage guard also holds clusters that keep their slots, and so are no losses yet.
    for ref in incumbents.waits.keys() & gated.shares.keys():
        gated.waiting[ref] = Waiting(incumbents.causes.get(ref, Cause.UNHEALTHY), incumbents.waits[ref])
    passing = [loss for loss in losses if not _skips_gates(context, loss)]
    for gate in GATES if passing else ():
        waits = gate(context, passing)
        for loss in (loss for loss in passing if loss.cluster in waits):
            gated.shares[loss.cluster] = loss.before or (allocation.fit.least if allocation.fit else 0)
            gated.leaving[loss.cluster] = Leaving(loss.cause, loss.since)
            gated.waiting[loss.cluster] = Waiting(loss.cause, waits[loss.cluster])
        passing = [loss for loss in passing if loss.cluster not in waits]
    gated.removed = {loss.cluster: loss.cause for loss in losses if loss.cluster not in gated.shares}
    gated.spent = spend(context, len(passing))
    return gated


def _skips_gates(context: GateContext, loss: Loss) -> bool:
    allocation, columns = context.allocation, context.allocation.columns
    if context.request.release or loss.by_edit or loss.after is not None or not allocation.wanted:
        return True
    swapped_for_twin = (Twins.of(columns).widen(allocation.chosen) & columns.mask_of([loss.cluster])).any()
    return loss.cause in (Cause.NO_ROOM, Cause.BOOKING_FAILED) or bool(swapped_for_twin)
