"""Holds what an edit removes while the edit looks like a typo."""

from collections.abc import Sequence

from placement.api.names import Ref
from placement.engine.causes import GONE, Hold, Wait
from placement.engine.gates.losses import GateContext, Loss


def suspect_edit(context: GateContext, losses: Sequence[Loss]) -> dict[Ref, Wait]:
    edited = [loss for loss in losses if loss.by_edit and loss.cause not in GONE and not loss.preempted]
    # Once an edit is suspect, a cluster that joins later for another reason does not clear it.
    known = any(typo.text in context.request.memory.suspect for typo in context.suspects)
    if known or (context.suspects and any(loss.leaves for loss in edited) and not context.all_replaced):
        return {loss.cluster: Wait(Hold.SUSPECT_EDIT, None) for loss in edited}
    return {}
