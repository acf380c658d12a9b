"""Reports on a larger replica that has not taken effect yet."""

from dataclasses import replace

from placement.api.names import Ref
from placement.api.text import clip, some
from placement.engine.causes import Cause, Hold, Waiting
from placement.engine.fleet.resources import shape_of
from placement.engine.interest import interest_after
from placement.engine.report import Condition
from placement.engine.result import Decided


def with_pending_size(kept: Decided, tried: Decided, tight: list[Ref]) -> Decided:
    """`kept` is at the old size. `tried` is at the new one, for which `tight` clusters lack room, or a loss is held."""
    demand = tried.allocation.request.spec.demand
    lacks = "no room, or no grant to provision," if demand and demand.provision else "no room"
    lacks += " within the quota" if tried.allocation.fit and tried.allocation.fit.quotas else ""
    why = f"{lacks} is known on {some(tight)} for the demand as it is now"
    if not tight:
        why = f"the demand cannot grow while losses on {some(sorted({*tried.waiting, *tried.removed}))} are held"
        kept = _with_losses_to_come(kept, tried)
    suspect = (each.ready for each in ([kept] if tight else [kept, tried]) if each.ready.reason == "SuspectEdit")
    pending = Condition(status=False, reason="NoRoomForEdit", message=clip(f"{why}, so what was promised before holds"))
    interest = interest_after(tried.allocation, satisfied=False, waiting=kept.waiting.values(), typos=())
    interest = interest._replace(
        awaited=kept.interest.awaited | tried.interest.awaited, clusters=kept.interest.clusters
    )
    return replace(kept, ready=next(suspect, pending), interest=interest)


def moving_at_old_size(tried: Decided) -> Decided | None:
    """A replacement can come up only once it is added. So the move that the new size needs is made at the old one."""
    allocation, previous = tried.allocation, tried.allocation.request.previous
    waited_for = tried.memory.gains and allocation.filtered.workload.is_waited_for
    if not (waited_for and allocation.fit and shape_of(previous.demand).within(allocation.fit.shape)):
        return None
    replicas = tried.decision.replicas if previous.demand is not None else {}
    message = f"the demand grows once the losses on {some(sorted(tried.waiting))} have passed their gates"
    pending = Condition(status=False, reason="NoRoomForEdit", message=clip(message))
    return replace(
        tried,
        decision=replace(tried.decision, demand=previous.demand, replicas=replicas),
        ready=pending if tried.ready.status else tried.ready,
    )


def _with_losses_to_come(kept: Decided, tried: Decided) -> Decided:
    """Adds the losses that only the new size causes. Their timers run, and they go together once all may."""
    filtered, waiting = tried.allocation.filtered, dict(tried.waiting)
    wait = waiting[min(waiting)].wait
    if wait.hold == Hold.BUDGET and tried.removed:  # more than the budget allows at once
        wait = wait._replace(until=None)
        waiting = {ref: each._replace(wait=wait) for ref, each in waiting.items()}
    waiting |= {ref: Waiting(cause, wait) for ref, cause in tried.removed.items()}
    waiting = {ref: each for ref, each in waiting.items() if ref in kept.decision.clusters and ref not in kept.waiting}
    timers, known = dict(kept.memory.timers), filtered.request.memory.timers
    timers |= {timer: known.get(timer, filtered.now) for timer in ((Cause.NO_ROOM.value, ref) for ref in waiting)}
    deadlines = [kept.deadline, *(each.wait.until for each in waiting.values())]
    return replace(
        kept,
        memory=replace(kept.memory, timers=timers, suspect=kept.memory.suspect or tried.memory.suspect),
        waiting={**kept.waiting, **waiting},
        deadline=min(filter(None, deadlines), default=None),
    )
