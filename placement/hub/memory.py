"""The engine's memory, to and from the fields of a status."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from placement.api.decision import Decision
from placement.api.names import Json, Ref
from placement.api.placement import PlacementSpec
from placement.api.status import HELD_FIELDS, Avoided, Held, PlacementStatus, Timer
from placement.api.status import Detour as StoredDetour
from placement.api.times import format_time, parse_time
from placement.engine.causes import Cause, Hold, Waiting
from placement.engine.filters.stripped import guarded
from placement.engine.request import Avoidance, Detour, Gain, HeldLoss, InventoryMemory, Memory, Spent, Tenure
from placement.hub.specs import parse_spec

MEMORY_FIELDS = (
    "decidedSpec",
    "tier",
    "timers",
    "leaving",
    "falling",
    "kept",
    "unmatched",
    "suspect",
    "standIns",
    "awaited",
    "copies",
    "removals",
    "inventories",
    "avoided",
    "abandoned",
    "adopted",
    "detours",
    "maxHoldSeconds",
    "vacatingSince",
    "memberIds",
    "neverPlaced",
)

_ASKED_TO_LEAVE = "AskedToLeave"
_CAUSES = {cause.value: cause for cause in Cause}
_HOLDS: dict[str | None, Hold] = {hold.value: hold for hold in Hold}


def is_ahead_of(status: PlacementStatus | None, previous: Decision) -> bool:
    return bool(status and status.revision and _recorded(status) != previous.clusters)


def _recorded(status: PlacementStatus) -> set[tuple[str, str]]:
    return {(entry.cluster_namespace, entry.cluster_name) for entry in status.decisions}


def recall(
    status: PlacementStatus | None,
    spec: PlacementSpec,
    previous: Decision,
    now: float,
    written_at: float,
    *,
    is_ahead: bool,
) -> Memory:
    """`written_at` is when the slices were."""
    if status is None:
        return Memory()
    stand_ins = set(map(Ref.parse, status.stand_ins))
    spent = [Spent(parse_time(each.at) or now, each.count, each.of) for each in status.removals]
    # The slices are ahead of the status after a crash between the two. What they gained and lost still counts.
    if is_ahead:
        recorded = _recorded(status)
        stand_ins |= previous.clusters - recorded
        if lost := len(recorded - previous.clusters):
            spent.append(Spent(now, lost, len(recorded)))
    held = _recall_held([*status.leaving, *status.kept], previous, now)
    gains, copies = _recall_move(status, spec, previous, min(now, written_at), is_ahead=is_ahead)
    unedited = status.decided_spec == spec.compact
    timers = {(state, ref): since for ref, state, since in _entries(status.timers, previous, now)}
    asked = {ref: timers.pop((state, ref)) for state, ref in list(timers) if state == _ASKED_TO_LEAVE}
    return Memory(
        spec=spec if unedited else parse_spec(status.decided_spec.encode())[0] if status.decided_spec else None,
        tier=status.tier,
        timers=timers,
        tenure=Tenure(status.max_hold_seconds, asked),
        leaving=_recall_held(status.leaving, previous, now),
        falling=_recall_held(status.falling, previous, now),
        guarded=guarded((ref, each.cause, each.hold) for ref, each in held.items()),
        settling=frozenset(ref for ref, each in held.items() if each.hold == Hold.SETTLING),
        unmatched=tuple(status.unmatched),
        suspect=tuple(status.suspect),
        stand_ins=frozenset(stand_ins & previous.clusters),
        gains=gains,
        added_at={
            Ref.parse(name): parse_time(entry.at) or 0
            for entry in status.history
            for change in entry.changes
            if change.change == "Added"
            for name in change.clusters
        },
        copies=copies,
        spent=tuple(spent),
        inventories={
            each.namespace: InventoryMemory(
                each.size, each.outage, parse_time(each.outage_ended), each.matching, each.granted
            )
            for each in status.inventories
        },
        avoided=_recall_avoided(status.avoided),
        abandoned=_recall_avoided(status.abandoned),
        adopted=frozenset(map(Ref.parse, status.adopted)),
        detours=tuple(map(_recall_detour, status.detours)),
        never_placed=status.never_placed,
        member_ids=member_ids_of(status),
        vacating_since=parse_time(status.vacating_since),
    )


def _recall_move(
    status: PlacementStatus, spec: PlacementSpec, previous: Decision, now: float, *, is_ahead: bool
) -> tuple[dict[Ref, Gain], int]:
    """`now` is the time of what the slices gained ahead of the status."""
    gains = {
        Ref.parse(name): Gain(parse_time(it.since) or now, parse_time(it.added_at), it.replicas, it.stale)
        for it in status.awaited
        for name in it.clusters
    }
    divided = spec.demand is not None and spec.demand.divided
    if not (is_ahead or divided):
        return gains, status.copies or 0
    recorded = {(it.cluster_namespace, it.cluster_name): int(it.replicas or 0) for it in status.decisions}
    for ref in previous.clusters if status.revision else ():
        if ref not in recorded:
            gains[ref] = Gain(now, now, stale=True)
        elif divided and previous.replicas.get(ref, 0) > recorded[ref]:
            gains[ref] = gains.get(ref, Gain(now, None, recorded[ref]))._replace(at=now, stale=True)
    return gains, status.copies or 0


def _recall_detour(stored: StoredDetour) -> Detour:
    shares = {Ref.parse(name): share for name, share in stored.shares.items()}
    return Detour(Ref.parse(stored.cluster), stored.drain, frozenset(map(Ref.parse, stored.takers)), shares)


def _detour(detour: Detour) -> Json:
    takers, shares = sorted(map(str, detour.takers)), {str(ref): share for ref, share in detour.shares.items()}
    return {"cluster": str(detour.cluster), "drain": detour.drain, "takers": takers, "shares": shares}


def _recall_avoided(entries: Iterable[Avoided]) -> dict[Ref, Avoidance]:
    return {
        Ref.parse(it.cluster): Avoidance(parse_time(it.failed_at) or 0, it.failures, parse_time(it.until) or 0)
        for it in entries
    }


def _avoided(avoided: Mapping[Ref, Avoidance]) -> list[Json]:
    return [
        {"cluster": str(ref), "failedAt": format_time(at), "failures": failures, "until": format_time(until)}
        for ref, (at, failures, until) in sorted(avoided.items())
    ]


def _awaited(gains: Mapping[Ref, Gain]) -> list[Json]:
    alike: dict[Gain, list[str]] = {}
    for ref in sorted(gains):
        alike.setdefault(gains[ref], []).append(str(ref))
    entries = (
        {"clusters": refs, "since": format_time(at), "addedAt": added_at and format_time(added_at), "replicas": had}
        | ({"stale": True} if stale else {})
        for (at, added_at, had, stale), refs in alike.items()
    )
    return [{name: it for name, it in entry.items() if it is not None} for entry in entries]


def member_ids_of(status: PlacementStatus) -> dict[Ref, str]:
    return {Ref.parse(cluster): member_id for cluster, member_id in status.member_ids.items()}


def memory_fields(memory: Memory, waiting: Mapping[Ref, Waiting]) -> Json:
    fields = {
        "decidedSpec": memory.spec and memory.spec.compact,
        "tier": memory.tier,
        "timers": _timers((ref, state, since) for (state, ref), since in memory.timers.items()) + _asked(memory.tenure),
        "maxHoldSeconds": dict(memory.tenure.limits),
        "unmatched": list(memory.unmatched),
        "suspect": list(memory.suspect),
        "standIns": [str(ref) for ref in sorted(memory.stand_ins)],
        "awaited": _awaited(memory.gains),
        "copies": memory.copies or None,
        "removals": [{"at": format_time(each.at), "count": each.removals, "of": each.of} for each in memory.spent],
        "inventories": [_inventory(name, each) for name, each in sorted(memory.inventories.items())],
        "avoided": _avoided(memory.avoided),
        "abandoned": _avoided(memory.abandoned),
        "adopted": [str(ref) for ref in sorted(memory.adopted)],
        "detours": list(map(_detour, memory.detours)),
        "memberIds": {str(ref): member_id for ref, member_id in memory.member_ids.items()},
        "vacatingSince": memory.vacating_since and format_time(memory.vacating_since),
    }
    if waiting:
        fields |= {
            "leaving": _held({ref: waiting[ref] for ref in memory.leaving}, memory),
            "falling": _held({ref: waiting[ref] for ref in memory.falling}, memory),
            "kept": _held({ref: each for ref, each in waiting.items() if ref not in memory.held}, memory),
        }
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def with_tenure(status: Json, tenure: Tenure, clusters: Collection[Ref]) -> Json:
    """For a status whose other memory is left as it is. Only losses on these clusters are still held."""
    timers = [each for each in status.get("timers", ()) if each["cause"] != _ASKED_TO_LEAVE] + _asked(tenure)
    fields: Json = {"timers": timers, "maxHoldSeconds": dict(tenure.limits)}
    for name in status.keys() & HELD_FIELDS:
        entries = (it | {"clusters": [at for at in it["clusters"] if Ref.parse(at) in clusters]} for it in status[name])
        fields[name] = [entry for entry in entries if entry["clusters"]]
    return {name: it for name, it in (status | fields).items() if it or name not in fields}


def _asked(tenure: Tenure) -> list[Json]:
    return _timers((ref, _ASKED_TO_LEAVE, since) for ref, since in tenure.since.items())


def _entries(timers: Iterable[Timer], previous: Decision, now: float) -> Iterator[tuple[Ref, str, float]]:
    for timer in timers:
        since = parse_time(timer.since)
        for ref in previous.clusters.intersection(map(Ref.parse, timer.clusters)):
            yield ref, timer.cause, now if since is None else since


def _timers(entries: Iterable[tuple[Ref, str, float]]) -> list[Json]:
    alike: dict[tuple[float, str], list[str]] = {}
    for ref, cause, since in sorted(entries):
        alike.setdefault((since, cause), []).append(str(ref))
    return [
        {"cause": cause, "since": format_time(since), "clusters": refs}
        for (since, cause), refs in sorted(alike.items())
    ]


def _recall_held(entries: Iterable[Held], previous: Decision, now: float) -> dict[Ref, HeldLoss]:
    return {
        ref: HeldLoss(
            _CAUSES.get(it.cause, Cause.SURPLUS),
            parse_time(it.since) or now,
            _HOLDS.get(it.gate),
            it.by_edit,
            it.replicas,
        )
        for it in entries
        for ref in previous.clusters.intersection(map(Ref.parse, it.clusters))
    }


def _held(waiting: Mapping[Ref, Waiting], memory: Memory) -> list[Json]:
    alike: dict[tuple[Waiting, HeldLoss | None], list[str]] = {}
    for ref in sorted(waiting):
        alike.setdefault((waiting[ref], memory.held.get(ref)), []).append(str(ref))
    entries = []
    for ((cause, wait, replicas), loss), refs in alike.items():
        entry: Json = {"clusters": refs, "cause": cause.value, "gate": wait.hold.value, "replicas": replicas}
        entry |= {"until": wait.until and format_time(wait.until), "since": loss and format_time(loss.since)}
        entry["byEdit"] = (loss and loss.by_edit) or None
        entries.append({name: it for name, it in entry.items() if it is not None})
    return entries


def _inventory(name: str, memory: InventoryMemory) -> Json:
    record: Json = {"namespace": name, "size": memory.size}
    if memory.outage:
        record["outage"] = True
    if memory.outage_ended is not None:
        record["outageEnded"] = format_time(memory.outage_ended)
    if memory.granted:
        record["granted"] = True
    if memory.matching is not None:
        record["matching"] = memory.matching
    return record
