"""What a change does to each decision, with the losses that are held, not yet due, or only possible."""

from collections.abc import Iterator
from typing import NamedTuple

from placement.api.decision import Decision
from placement.api.names import Ref
from placement.engine.causes import Cause
from placement.engine.filters.filtered import Filtered
from placement.engine.filters.taints import describe_taints
from placement.engine.fleet.columns import Mask
from placement.engine.result import Decided
from placement.hub.moves import Move, moves_of
from placement.hub.step import Step


class Diff(NamedTuple):
    """One Placement's part of a change."""

    moves: list[Move]
    lost: frozenset[Ref]
    """The clusters that leave or whose shares fall, now or later."""
    leaving: frozenset[Ref]
    """Those of them that leave."""
    removals: int
    """The most losses that there can be."""

    def is_loss(self, move: Move) -> bool:
        return move.change == "may leave" or (move.cluster in self.lost and move.change not in ("join", "regroup"))


def diff_of(step: Step, unchanged: Step | None = None, *, supposed: bool = False) -> Diff:
    """`unchanged` is the step without the change: a loss that waits there too is listed, and not counted.

    `supposed` says that the previous decision was made up from files, so the hub's may have other clusters.
    """
    ref, result, before = step.record.ref, step.result, step.before
    if not isinstance(result, Decided):
        return Diff([], frozenset(), frozenset(), 0)
    after, pending = result.decision, _pending(step)
    gone = before.clusters - after.clusters
    fallen = {it for it, share in after.replicas.items() if share < before.replicas.get(it, 0)}
    old = {it for it, _ in pending.items() & (_pending(unchanged) if unchanged else {}).items()}
    lost = frozenset(gone | fallen | (pending.keys() - old))
    moves = [*moves_of(step), *(Move(ref, "due", it, why) for it, why in _due(result))]
    moves = [
        it._replace(why=f"as without the change: {it.why}")
        if it.cluster in old and it.change in ("held", "due")
        else it
        for it in moves
    ]
    leaving = frozenset(it for it in lost if it in gone or (it in pending and pending[it][1] is None))
    if not (supposed and unchanged and isinstance(unchanged.result, Decided)):
        return Diff(moves, lost, leaving, len(lost))

    was, filtered = unchanged.result.allocation.filtered, result.allocation.filtered
    could_stay, can_stay = (set(it.columns.refs_in(_may_stay(it))) for it in (was, filtered))
    at_risk = sorted(could_stay - can_stay - before.clusters)
    moves += [Move(ref, "may leave", it, "if the hub has chosen it; --live can tell") for it in at_risk]
    most = len(lost) + len(at_risk)
    slots = most if was.request.spec.count is None else unchanged.result.allocation.target or 0
    return Diff(moves, lost, leaving, max(len(lost), min(most, slots)))


def diff_of_deleted(ref: Ref, decision: Decision) -> Diff:
    moves = [Move(ref, "leave", cluster, "the Placement is deleted") for cluster in sorted(decision.clusters)]
    return Diff(moves, frozenset(decision.clusters), frozenset(decision.clusters), len(moves))


def _pending(step: Step) -> dict[Ref, tuple[Cause | str, int | None]]:
    """Each loss that is yet to come, with its cause and the share that it leaves."""
    if not isinstance(result := step.result, Decided):
        return {}
    due: dict[Ref, tuple[Cause | str, int | None]] = {ref: (why, None) for ref, why in _due(result)}
    return due | {ref: (it.cause, it.replicas) for ref, it in result.waiting.items()}


def _due(result: Decided) -> Iterator[tuple[Ref, str]]:
    """The clusters that time alone will take out."""
    filtered = result.allocation.filtered
    columns = filtered.columns
    staying = result.allocation.incumbents.staying & columns.mask_of(result.decision.clusters - result.waiting.keys())
    for position in (staying & _doomed(filtered)).nonzero()[0].tolist():
        tainted = filtered.taints.evicting[position]
        yield columns.refs[position], describe_taints(filtered, position) if tainted else "unhealthy, so it fails over"


def _doomed(filtered: Filtered) -> Mask:
    columns = filtered.columns
    return filtered.taints.evicting | (columns.unhealthy if filtered.request.spec.failover.enabled else columns.nobody)


def _may_stay(filtered: Filtered) -> Mask:
    staying = filtered.offered.possibly & filtered.matching.possibly & ~filtered.columns.terminating
    for each in filtered.affinities:
        staying = staying & each.may_stay
    return staying & ~_doomed(filtered)
