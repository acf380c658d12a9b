"""What the page asks the engine: why a cell is as it is, and what would move."""

from collections.abc import Container, Iterator, Mapping

from placement.api.names import Json, Ref
from placement.api.status import READY, condition_of
from placement.engine.held import describe_wait
from placement.engine.result import Decided
from placement.hub.explanation import explanation_of
from placement.hub.holds import holds_in
from placement.hub.moves import Move, is_unsatisfied, moves_of
from placement.hub.records import Record
from placement.hub.step import Step
from placement.hub.supposed_timers import forget_failover_timers
from placement.hub.what_if import Trouble, in_trouble, suppose
from placement.ui.copy import Copy
from placement.ui.rows import runs

_STAYS = {
    "outage": "an unhealthy cluster leaves only for a replacement",
    "drain": "it tolerates the drain",
    "deletion": "",
}


def why(copy: Copy, placement: Ref, cluster: Ref, now: float) -> Json:
    """As `explain --cluster -o json` prints it."""
    explanation = explanation_of(copy.step(placement, now), cluster)
    return explanation.as_json() | {"decided": explanation.decided}


def what_if(
    copy: Copy,
    trouble: Trouble,
    clusters: set[Ref],
    numbers: Mapping[Ref, int],
    now: float,
    without: Container[Ref] = (),
) -> Json:
    """Changes `copy`. Lists the Placements that are on those clusters, would move, or would be unsatisfied."""
    clusters, records = clusters & copy.hub.inventory.clusters.keys(), dict(copy.hub.placements)
    if trouble == "outage":
        forget_failover_timers(copy.hub, clusters)
    steps = suppose(copy.hub, in_trouble(trouble, clusters, copy.objects_of(clusters)), now, without)
    outcomes = {}
    for ref, step in steps.items():
        moves = _grouped([*_news(step, records[ref], clusters), *_stays(step, trouble, clusters)], step, numbers)
        if (unsatisfied := is_unsatisfied(step)) or moves:
            outcomes[str(ref)] = {
                "unsatisfied": unsatisfied,
                "already": unsatisfied and not records[ref].ready,
                "message": condition_of(step.status, READY).get("message", ""),
                "moves": moves,
            }
    return outcomes


def _news(step: Step, before: Record, troubled: set[Ref]) -> Iterator[Move]:
    """A loss that is held already, for the same cause, is none. But it may keep a workload on a troubled cluster."""
    waiting = step.result.waiting if isinstance(step.result, Decided) else {}
    holds = holds_in(before.status) if before.held else {}
    for move in moves_of(step, grouped=True):
        old, new = holds.get(move.cluster), waiting.get(move.cluster)
        if not (move.change == "held" and old and new and (old.cause, old.replicas) == (new.cause, new.replicas)):
            yield move
        elif move.cluster in troubled:
            yield move._replace(change="stay", why=f"it is {describe_wait(new.wait)}")


def _stays(step: Step, trouble: Trouble, clusters: set[Ref]) -> Iterator[Move]:
    """On the troubled clusters that no loss is under way for. Silence would read as all being well there."""
    result, spec = step.result, step.record.spec
    if not isinstance(result, Decided):
        kept, reason = clusters & step.before.clusters, f"nothing is decided: {result.message}"
    else:
        kept = (clusters & result.decision.clusters) - result.waiting.keys()
        reason = "failover is off" if trouble == "outage" and spec and not spec.failover.enabled else _STAYS[trouble]
    return (Move(step.record.ref, "stay", cluster, reason) for cluster in kept)


def _grouped(moves: list[Move], step: Step, numbers: Mapping[Ref, int]) -> list[Json]:
    alike: dict[tuple[str, str, int | None], list[int]] = {}
    shares = step.result.decision.replicas if isinstance(step.result, Decided) else {}
    for move in moves:
        if move.cluster in numbers:
            alike.setdefault((move.change, move.why, shares.get(move.cluster)), []).append(numbers[move.cluster])
    return [
        {"change": change, "why": reason, "replicas": replicas, "clusters": runs(clusters)}
        for (change, reason, replicas), clusters in alike.items()
    ]
