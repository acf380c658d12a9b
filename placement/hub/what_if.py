"""What would move if some clusters were unhealthy, drained or deleted, for `plan` and the page."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Literal

from placement.api import names
from placement.api.maintenance import Maintenance
from placement.api.names import Json, Kind, Ref
from placement.hub.applying import Key
from placement.hub.offline import MAX_STEPS_EACH, joined, take_step
from placement.hub.spec_fields import looks_beyond_its_clusters
from placement.hub.state import HubState
from placement.hub.step import Step

Trouble = Literal["outage", "drain", "deletion"]
Changes = Mapping[tuple[Kind, Ref], Json | None]
"""Profiles and Members as they would be. None is a deletion."""

_LONG_AGO = "1970-01-02T00:00:00Z"


def in_trouble(trouble: Trouble, clusters: Collection[Ref], objects: Mapping[Key, Json]) -> Changes:
    """`objects` has the clusters' profiles and Members."""
    if trouble == "drain":
        return {(names.MEMBER, ref): _as_drained(ref, objects.get((names.MEMBER, ref))) for ref in clusters}
    keys = [(names.PROFILE, ref) for ref in clusters]
    return {key: as_unhealthy(objects[key]) if trouble == "outage" else None for key in keys}


def suppose_gone(hub: HubState, clusters: Collection[Ref], now: float) -> dict[Ref, Step]:
    return suppose(hub, in_trouble("deletion", clusters, {}), now)


def suppose(hub: HubState, changes: Changes, now: float) -> dict[Ref, Step]:
    """Changes `hub`. The stored decisions are taken as current, so only those that the loss can reach are made anew."""
    hub.catch_up_at_once()
    hub.take_woken()
    reached = {holder for _, cluster in changes for holder in hub.index.placements_on(cluster)}
    for ref, record in hub.placements.items():
        if not (record.spec and record.ready) or record.held or looks_beyond_its_clusters(record.spec):
            reached.add(ref)
    for key, obj in changes.items():
        hub.take(*key, obj)
    for ref in reached:
        hub.recheck(ref)

    last: dict[Ref, Step] = {}
    taken: Counter[Ref] = Counter()
    while woken := [ref for ref in hub.take_woken() if taken[ref] < MAX_STEPS_EACH]:
        for ref in sorted(woken, key=hub.precedence):
            if step := take_step(hub, ref, now):
                taken[ref] += 1
                last[ref] = joined(last[ref], step) if ref in last else step
    return dict(sorted(last.items()))


def as_unhealthy(profile: Json) -> Json:
    """For so long that every failover is due."""
    status = profile.get("status") or {}
    condition = {"type": "ControlPlaneHealthy", "status": "False", "lastTransitionTime": _LONG_AGO}
    others = [each for each in status.get("conditions") or () if each.get("type") != condition["type"]]
    return profile | {"status": status | {"conditions": [*others, condition]}}


def _as_drained(cluster: Ref, member: Json | None) -> Json:
    """For so long that every toleration has run out."""
    metadata = member["metadata"] if member else cluster._asdict()
    drain = {names.DRAIN_TAINT: Maintenance(at=_LONG_AGO).model_dump_json(exclude_defaults=True)}
    kept = {key: it for key, it in (metadata.get("annotations") or {}).items() if key != names.RESTORE_ANNOTATION}
    return (member or {}) | {"metadata": metadata | {"annotations": kept | drain}}
