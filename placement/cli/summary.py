"""Placements and their statuses as tables."""

from collections.abc import Iterable, Mapping

from placement.api.names import Json, Ref
from placement.api.status import READY, REMOVALS_HELD, condition_of
from placement.bridges.multikueue.kueue import owning_workload
from placement.cli.output import cluster_list, say, table
from placement.engine.reports import Word
from placement.hub.explanation import TERMINATING
from placement.hub.holds import describe_stored, frozen_by, holds_in

HEADER = ("NAMESPACE", "NAME", "READY", "CLUSTERS", "MESSAGE")


def summary_row(placement: Json) -> tuple[object, ...]:
    status = placement.get("status") or {}
    ready, held = condition_of(status, READY), condition_of(status, REMOVALS_HELD)
    state, message = ready.get("status"), ready.get("message")
    if state == "False":  # the manual is indexed by the reason; a column for it would move those that scripts read
        message = f"{ready.get('reason')}: {message}"
    if placement["metadata"].get("deletionTimestamp"):
        state, message = "Unknown", TERMINATING
    elif not ready or status.get("observedGeneration", 0) < placement["metadata"].get("generation", 0):
        state, message = "Unknown", "waits for the scheduler"
    elif ready.get("reason") == "Suspended" and (workload := owning_workload(placement)):
        message = f"Kueue's Workload {workload} was admitted and runs there"
    elif held.get("status") == "True":
        message = f"{message}; {held['message']}"
    return *Ref.of(placement), state, cluster_list(decided_clusters(placement)), message


def decided_clusters(placement: Json) -> list[Ref]:
    entries = (placement.get("status") or {}).get("decisions") or ()
    return [Ref(entry["clusterNamespace"], entry["clusterName"]) for entry in entries]


def show_summary(placements: Iterable[Json]) -> None:
    table(HEADER, map(summary_row, placements))


def show_details(placement: Json, words: Mapping[Ref, Word]) -> None:
    show_summary([placement])
    status = placement.get("status") or {}
    entries = status.get("decisions") or []
    if not entries:
        return
    names = [each.get("groupName") for each in status.get("slices") or () for _ in range(each["clusters"])]
    holds, frozen = holds_in(status, {ref for ref in words if words[ref].health == "Healthy"}), frozen_by(status)
    rows = []
    for at, (ref, entry) in enumerate(zip(decided_clusters(placement), entries, strict=True)):
        wave = f"{entry.get('group', 0)} {names[at] or ''}" if at < len(names) else entry.get("group")
        state = describe_stored(Ref.of(placement), ref, holds[ref], frozen) if ref in holds else "Selected"
        health = [words[ref].health if ref in words else "-"] if words else []
        rows.append((ref, wave, entry.get("replicas", "-"), *health, state))
    say()
    table(["CLUSTER", "WAVE", "REPLICAS", *(["WORKLOAD"] if words else []), "STATE"], rows)
