"""What the page asks the engine: why a cell is as it is, and what would move."""

from collections.abc import Collection, Mapping

from placement.api.names import Json, Ref
from placement.api.status import READY, condition_of
from placement.engine.result import Decided
from placement.hub.explanation import explanation_of
from placement.hub.moves import is_unsatisfied, moves_of
from placement.hub.state import HubState
from placement.hub.step import Step
from placement.hub.what_if import suppose_gone
from placement.ui.rows import runs


def why(hub: HubState, placement: Ref, cluster: Ref, now: float) -> Json:
    """As `explain --cluster -o json` prints it."""
    explanation = explanation_of(hub.preview(placement, now), cluster)
    return explanation.as_json() | {"decided": explanation.decided}


def what_if(hub: HubState, gone: Collection[Ref], numbers: Mapping[Ref, int], now: float) -> Json:
    """Changes `hub`. Lists the Placements that would move, or be satisfied no longer."""
    was_ready = {ref for ref, record in hub.placements.items() if record.ready}
    steps = suppose_gone(hub, gone, now)
    outcomes = {ref: _outcome(step, numbers) for ref, step in steps.items()}
    news = {str(ref): it for ref, it in outcomes.items() if it["moves"] or (it["unsatisfied"] and ref in was_ready)}
    return {"decided": len(steps), "placements": news}


def _outcome(step: Step, numbers: Mapping[Ref, int]) -> Json:
    alike: dict[tuple[str, str, int | None], list[int]] = {}
    shares = step.result.decision.replicas if isinstance(step.result, Decided) else {}
    for move in moves_of(step, grouped=True):
        if move.cluster in numbers:
            alike.setdefault((move.change, move.why, shares.get(move.cluster)), []).append(numbers[move.cluster])
    return {
        "unsatisfied": is_unsatisfied(step),
        "message": condition_of(step.status, READY).get("message", ""),
        "moves": [
            {"change": change, "why": reason, "replicas": replicas, "clusters": runs(clusters)}
            for (change, reason, replicas), clusters in alike.items()
        ],
    }
