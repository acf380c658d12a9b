"""What would move if some clusters were unhealthy, drained or deleted, for `plan` and the page."""

from collections import Counter
from collections.abc import Collection, Container, Mapping
from typing import Literal

from placement.api import names
from placement.api.maintenance import Maintenance
from placement.api.names import Json, Kind, Ref
from placement.hub.applying import Key
from placement.hub.offline import MAX_STEPS_EACH, joined, take_step
from placement.hub.spec_fields import looks_beyond_its_clusters, stands_alone
from placement.hub.state import HubState
from placement.hub.step import Step
from placement.hub.wake import Lane

Trouble = Literal["outage", "drain", "deletion"]
Changes = Mapping[tuple[Kind, Ref], Json | None]
"""Profiles and Members as they would be. None is a deletion."""

_CLUSTERS_A_STEP = 200
"""So many selected clusters cost about as much as a whole small Placement."""
_LEAST_PART = 50
_LONG_AGO = "1970-01-02T00:00:00Z"


def in_trouble(trouble: Trouble, clusters: Collection[Ref], objects: Mapping[Key, Json]) -> Changes:
    """`objects` has the clusters' profiles and Members."""
    if trouble == "drain":
        return {(names.MEMBER, ref): _as_drained(ref, objects.get((names.MEMBER, ref))) for ref in clusters}
    keys = [(names.PROFILE, ref) for ref in clusters]
    return {key: as_unhealthy(objects[key]) if trouble == "outage" else None for key in keys}


def suppose_gone(hub: HubState, clusters: Collection[Ref], now: float) -> dict[Ref, Step]:
    return suppose(hub, in_trouble("deletion", clusters, {}), now)


def suppose(hub: HubState, changes: Changes, now: float, without: Container[Ref] = ()) -> dict[Ref, Step]:
    """Changes `hub`. The stored decisions are taken as current, so only those that the loss can reach are made anew.

    A step may lack its slices, and all of its status but Ready. `without` are left to another part of `divide`.
    """
    hub.catch_up_at_once()
    hub.take_woken()
    reached = _reached(hub, [cluster for _, cluster in changes])
    for key, obj in changes.items():
        hub.take(*key, obj)
    hub.wake(reached, Lane.URGENT)

    last: dict[Ref, Step] = {}
    taken: Counter[Ref] = Counter()
    while woken := [ref for ref in hub.take_woken() if taken[ref] < MAX_STEPS_EACH and ref not in without]:
        for ref in sorted(woken, key=hub.precedence):
            if _stands_alone(hub, ref) and (step := hub.sketch(ref, now)):
                taken[ref] += 1
                last[ref] = step
            elif step := take_step(hub, ref, now):
                taken[ref] += 1
                last[ref] = joined(last[ref], step) if ref in last else step
    return dict(sorted(last.items()))


def divide(hub: HubState, clusters: Collection[Ref], most: int) -> list[set[Ref]]:
    """The Placements in up to `most` parts of like effort, of which none reads another's."""
    hub.catch_up_at_once()
    specs = (record.spec for record in hub.placements.values() if record.spec)
    all_are_read = any(each.strategy == "FewestPlacements" for spec in specs for each in spec.prefer)

    def is_free(ref: Ref) -> bool:
        is_read = all_are_read or hub.index.affinity_graph(ref.namespace).named_by(ref.name)
        return _stands_alone(hub, ref) and not is_read

    effort = {ref: 1 + len(hub.index.selection(ref).clusters) // _CLUSTERS_A_STEP for ref in _reached(hub, clusters)}
    free = sorted(filter(is_free, effort), key=lambda ref: (-effort[ref], ref))
    parts = [hub.placements.keys() - free] + [set() for _ in range(1, min(most, sum(effort.values()) // _LEAST_PART))]
    loads = [sum(2 * effort.get(ref, 0) for ref in part) for part in parts]  # these take whole steps
    for ref in free:
        lightest = loads.index(min(loads))
        parts[lightest].add(ref)
        loads[lightest] += effort[ref]
    return parts[:1] + list(filter(None, parts[1:]))


def _reached(hub: HubState, clusters: Collection[Ref]) -> set[Ref]:
    reached = set[Ref]().union(*map(hub.index.placements_on, clusters))
    for ref, record in hub.placements.items():
        if not (record.spec and record.ready) or record.held or looks_beyond_its_clusters(record.spec):
            reached.add(ref)
    return reached


def _stands_alone(hub: HubState, ref: Ref) -> bool:
    """One that has only just dropped its demand may still hold claims."""
    record = hub.placements.get(ref)
    spec = record.spec if record and not record.frozen else None
    return spec is not None and stands_alone(spec) and not any(it.part.demand for it in hub.slices.of(ref))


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
