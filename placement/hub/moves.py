"""Which clusters join and leave a decision in one step."""

from collections.abc import Iterator
from typing import NamedTuple

from placement.api.decision import Decision
from placement.api.names import Json, Ref
from placement.api.release import release_command
from placement.api.status import READY, condition_of
from placement.engine.held import describe_loss, describe_wait
from placement.engine.result import Decided
from placement.hub.step import Step


class Move(NamedTuple):
    """One change to one cluster of a decision."""

    placement: Ref
    change: str
    cluster: Ref
    why: str

    def as_json(self) -> Json:
        return {field: str(value) for field, value in self._asdict().items()}


def moves_of(step: Step, *, grouped: bool = False) -> Iterator[Move]:
    """`grouped` names no cluster in a `why`, so that moves for the same reason can be listed together."""
    ref, result, before = step.record.ref, step.result, step.before
    if not isinstance(result, Decided):
        return
    after = result.decision
    for cluster in sorted(after.clusters - before.clusters):
        yield Move(ref, "join", cluster, _share(after, cluster))
    for cluster, cause in sorted(result.removed.items()):
        yield Move(ref, "leave", cluster, cause.phrase())
    for cluster, waiting in sorted(result.waiting.items()):
        command = release_command(ref, None if grouped else cluster)
        yield Move(
            ref, "held", cluster, f"{describe_loss(waiting)}; {describe_wait(waiting.wait)}; to let go: {command}"
        )
    if not (before.grouped or after.grouped or before.replicas or after.replicas):
        return
    old_waves, new_waves = _waves(before), _waves(after)
    for cluster in sorted(after.clusters & before.clusters):
        if old_waves[cluster] != new_waves[cluster]:
            yield Move(ref, "regroup", cluster, f"from wave {old_waves[cluster]} to {new_waves[cluster]}")
        if before.replicas.get(cluster) != after.replicas.get(cluster):
            yield Move(
                ref, "scale", cluster, f"from {before.replicas.get(cluster, 0)} to {_share(after, cluster) or 0}"
            )


def is_unsatisfied(step: Step) -> bool:
    ready = condition_of(step.status, READY)
    return ready.get("status") != "True" and ready.get("reason") != "Suspended"


def _waves(decision: Decision) -> dict[Ref, int]:
    return {cluster: index for index, wave in enumerate(decision.waves) for cluster in wave.clusters}


def _share(decision: Decision, cluster: Ref) -> str:
    return f"{decision.replicas[cluster]} replicas" if cluster in decision.replicas else ""
