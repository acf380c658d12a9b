"""Builds a Placement's status. Nothing in it drifts, so an unchanged decision gives an equal status."""

from placement.api.decision import Decision
from placement.api.names import PLACEMENT_KEY_LABEL, Json, shorten
from placement.api.status import AWAITS_SCHEDULER, HELD_FIELDS, READY, REMOVALS_HELD, STALLED, held_losses
from placement.api.text import clip
from placement.api.times import format_time
from placement.decisions.layout import Layout
from placement.engine.held import held_removals
from placement.engine.report import Condition
from placement.engine.result import Decided, Undecided
from placement.hub.memory import MEMORY_FIELDS, memory_fields, with_tenure
from placement.hub.records import Record

_NEEDS_AN_EDIT = ("InvalidSpec", "TooLarge")


def build_status(
    record: Record,
    old: Json,
    layout: Layout | None,
    result: Decided | Undecided,
    sizes: list[Json],
    history: list[Json],
    now: float,
) -> Json:
    """Returns `old` itself if nothing is worth a write."""
    status: Json = {"observedGeneration": record.generation, "selected": 0, "decisions": []}
    if layout:
        status |= layout.status_fields() | _scale_fields(record, old, layout.decision)
    if isinstance(result, Decided):
        status |= memory_fields(result.memory, result.waiting)
        if not (result.decision.clusters or result.ready.status) and old.get("neverPlaced", "revision" not in old):
            status["neverPlaced"] = True
        reports = {READY: result.ready, REMOVALS_HELD: held_removals(record.ref, result.waiting)}
    else:
        status |= {name: old[name] for name in MEMORY_FIELDS if name in old}
        if result.eviction:
            untouched = result.eviction.decision.clusters.difference(result.eviction.causes)
            status = with_tenure(status, result.eviction.tenure, untouched)
        for name in status.keys() & HELD_FIELDS:  # no gate opens while nothing is decided
            status[name] = [{key: it for key, it in entry.items() if key != "until"} for entry in status[name]]
        frozen = Condition(status=True, reason=result.reason, message="no cluster leaves until a decision can be made")
        reports = {
            READY: _ready_as_it_is(record, layout, result),
            REMOVALS_HELD: frozen if held_losses(status) else held_removals(record.ref, {}),
        }
        if result.reason in _NEEDS_AN_EDIT:
            reports[STALLED] = reports[READY]._replace(status=True)
    status |= {name: it for name, it in (("inventorySizes", sizes), ("history", history)) if it}
    # A request that cannot be met is spent all the same: carried out much later, it would surprise.
    requests = {"rebalanced": record.rebalance, "released": record.release}
    if isinstance(result, Undecided) and result.reason == AWAITS_SCHEDULER:
        requests = {name: old.get(name) for name in requests}
    status |= {name: it for name, it in requests.items() if it}

    before = {condition["type"]: condition for condition in old.get("conditions", ())}
    if STALLED not in reports:
        before.pop(STALLED, None)
    conditions = {name: _condition(name, it, before.get(name), record.generation, now) for name, it in reports.items()}
    status["conditions"] = list((before | conditions).values())
    by_percent = record.spec is not None and isinstance(record.spec.count, str)
    return old if status == old or (not by_percent and _sizeless(status) == _sizeless(old)) else status


def _ready_as_it_is(record: Record, layout: Layout | None, why: Undecided) -> Condition:
    """Nothing is awaited of a suspended decision, and GitOps tools would wait for ever on False. But it must run."""
    if why.reason != "Suspended" or not (layout and (spec := record.spec)):
        return Condition(status=False, reason=why.reason, message=clip(why.message))
    ready = bool(layout.decision.clusters or spec.retired or (spec.demand and not spec.demand.replicas))
    return Condition(ready, why.reason, why.message if ready else f"{why.message}, with no cluster")


def _scale_fields(record: Record, old: Json, decision: Decision) -> Json:
    if record.spec is None:
        return {name: old[name] for name in ("replicas", "selector") if name in old}
    if not (demand := record.spec.demand):
        return {}
    shares = decision.replicas.values()
    # Replicas that are moving are there twice, which an autoscaler would take for a scale-up.
    placed = min(sum(shares) if demand.divided else min(shares, default=0), demand.replicas)
    return {"replicas": placed, "selector": f"{PLACEMENT_KEY_LABEL}={shorten(record.owner().key)}"}


def _condition(type_: str, report: Condition, before: Json | None, generation: int, now: float) -> Json:
    state = str(report.status)
    return {
        "type": type_,
        "status": state,
        "reason": report.reason,
        "message": report.message,
        "observedGeneration": generation,
        "lastTransitionTime": before["lastTransitionTime"]
        if before and before["status"] == state
        else format_time(int(now)),
    }


def _sizeless(status: Json) -> Json:
    """One cluster joining an inventory is no reason to write every status. Only an outage needs the exact size."""
    plain = {"namespace", "size", "granted"}
    records = [each | {"size": 0} if each.keys() <= plain else each for each in status.get("inventories", ())]
    return status | {"inventories": records}
