"""What a drain does to each Placement that has the cluster."""

from enum import StrEnum
from typing import NamedTuple

from placement.api.decision import Decision
from placement.api.names import DRAIN_TAINT, Json, Ref
from placement.api.placement import PlacementSpec
from placement.api.status import READY, condition_of
from placement.api.taints import Taint
from placement.api.text import counted, some
from placement.engine.causes import Hold, Wait
from placement.engine.fleet.taints import untolerated
from placement.engine.held import describe_hold, describe_wait
from placement.engine.result import Decided
from placement.hub.holds import frozen_by, holds_in, replacement_is_overdue
from placement.hub.moves import is_unsatisfied
from placement.hub.step import Step

_DRAIN = Taint(key=DRAIN_TAINT, effect="NoExecute")
_FROZEN = {"Terminating": "it is deleted", "Suspended": "it is suspended"}


class Outcome(StrEnum):
    """In the order in which they are listed."""

    MOVES = "moves"
    SHRINKS = "shrinks"
    HELD = "held"
    STAYS = "stays"
    ADD_ON = "add-on"


class Fate(NamedTuple):
    outcome: Outcome
    detail: str
    forced: bool = False
    """Its grant's maxHoldSeconds will end whatever holds it meanwhile."""
    silent: bool = False
    """Only its slices will show that it has left, as the Placement is terminating or gone."""


def fate_of(step: Step, cluster: Ref) -> Fate:
    """`step` is decided with the drain's taint in place since long ago."""
    result = step.result
    if not isinstance(result, Decided):
        if step.layout and cluster not in step.layout.decision.clusters:
            why = _FROZEN.get(result.reason, result.message)
            detail = f"nothing replaces it when its grant's maxHoldSeconds have passed, as {why}"
            return Fate(Outcome.SHRINKS, detail, forced=True, silent=step.record.terminating)
        return _unforced_fate(step, cluster)
    fate, fleet = _unforced_fate(step, cluster), result.allocation.filtered.fleet
    position = fleet.columns.position_of.get(cluster)
    limit = None if position is None else fleet.hold_limit(position, step.record.ref.namespace)
    if limit is None or cluster in result.decision.clusters:
        return fate
    return Fate(fate.outcome, f"{fate.detail}; within its grant's maxHoldSeconds, {limit} s", forced=True)


def _unforced_fate(step: Step, cluster: Ref) -> Fate:
    result = step.result
    leaves = isinstance(result, Decided) and cluster in result.causes
    if step.record.spec and _is_add_on(step.record.spec) and not leaves:
        return Fate(Outcome.ADD_ON, "it runs on every cluster that it selects, and tolerates the drain")
    if not isinstance(result, Decided):
        return Fate(Outcome.STAYS, result.message)
    if obstacle := obstacle_in(step.record.ref, step.status, cluster):
        # Until the toleration has run out nothing is held, so there is nothing to release yet.
        seconds = max((it for _, it in untolerated([_DRAIN], result.allocation.request.spec.tolerations)), default=0)
        later = f"once it has tolerated the drain for {seconds:.0f} s: " if seconds else ""
        return obstacle._replace(detail=later + obstacle.detail)
    waiting = result.waiting.get(cluster)
    if cluster in result.decision.clusters and (not waiting or waiting.replicas is not None):
        return Fate(Outcome.STAYS, "it tolerates the taint")
    if waiting and waiting.wait.hold == Hold.ROLLOUT:
        word = result.allocation.filtered.workload.word(cluster, result.decision.replicas.get(cluster, 0))
        if word and word.health == "Degraded":
            held = describe_hold(step.record.ref, cluster, waiting.wait)
            return Fate(Outcome.HELD, f"the workload is Degraded there; {held}")
    pace = f"; {describe_wait(waiting.wait)}" if waiting else ""
    lack = f"; not Ready: {result.ready.message}" if is_unsatisfied(step) else ""
    if takers := _takers(result, step.before) - {cluster}:
        return Fate(Outcome.MOVES, f"to {some(sorted(takers))}{lack}{pace}")
    if result.reservations:
        return Fate(Outcome.MOVES, f"to {some(sorted(result.reservations))}, once others have made room")
    others = counted(len(result.decision.clusters - {cluster}), "cluster")
    return Fate(Outcome.SHRINKS, f"nothing replaces it, which leaves {others}{lack}{pace}")


def _is_add_on(spec: PlacementSpec) -> bool:
    """Like a DaemonSet's pod, it has nowhere else to be."""
    tolerates = not any(untolerated([_DRAIN], spec.tolerations))
    return tolerates and spec.count is None and not (spec.demand and spec.demand.divided)


def _takers(result: Decided, before: Decision) -> frozenset[Ref]:
    """The clusters that gain. Where a drain is already under way, they have gained before this step."""
    after, demand = result.decision, result.allocation.request.spec.demand
    grown = {ref for ref, share in after.replicas.items() if share > before.replicas.get(ref, share)}
    if takers := (after.clusters - before.clusters) | grown | result.memory.stand_ins:
        return takers
    return after.clusters if demand and demand.divided and not result.allocation.unplaced else frozenset()


def obstacle_in(placement: Ref, status: Json, cluster: Ref) -> Fate | None:
    """What keeps a cluster of this status's decision there however long one waits."""
    if frozen_by(status):
        return Fate(Outcome.STAYS, condition_of(status, READY)["message"])
    hold = holds_in(status).get(cluster)
    if hold and hold.wait and hold.replicas is None and not _ends_by_itself(hold.wait, status):
        late = f"{condition_of(status, READY)['message']}; " if hold.wait.hold == Hold.REPLACEMENT else ""
        return Fate(Outcome.HELD, late + describe_hold(placement, cluster, hold.wait))
    return None


def _ends_by_itself(wait: Wait, status: Json) -> bool:
    if wait.hold == Hold.REPLACEMENT:
        return not replacement_is_overdue(status)
    if wait.hold == Hold.ROLLOUT:  # a status does not say whether the workload is still Progressing
        return condition_of(status, READY).get("reason") != "WorkloadDegraded"
    room_is_coming = wait.hold == Hold.LAST_CLUSTERS and condition_of(status, READY).get("reason") == "Preempting"
    return wait.until is not None or room_is_coming
