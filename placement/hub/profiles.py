"""Reads a ClusterProfile, of either version, taking only the fields that scheduling uses."""

import sys
from dataclasses import replace

from placement.api.names import Json, Ref
from placement.api.times import parse_time
from placement.engine.fleet.cluster import Cluster

_HEALTH_CONDITIONS = ("ControlPlaneHealthy", "Joined")


def read_profile(obj: Json) -> Cluster:
    metadata, status = obj["metadata"], obj.get("status") or {}
    bad = sorted(
        (each for each in status.get("conditions") or () if _is_bad(each)), key=lambda condition: condition["type"]
    )
    began = [parse_time(condition.get("lastTransitionTime")) for condition in bad]
    version = (status.get("version") or {}).get("kubernetes") or ""
    properties = {sys.intern(each["name"]): each.get("value", "") for each in status.get("properties") or ()}
    return Cluster(
        ref=Ref.of(obj),
        labels={sys.intern(key): sys.intern(value) for key, value in (metadata.get("labels") or {}).items()},
        properties=properties,
        version=version,
        has_status=bool(version or properties or status.get("conditions")),
        unhealthy_reason=", ".join(f"{condition['type']}={condition['status']}" for condition in bad),
        unhealthy_since=min((moment for moment in began if moment is not None), default=None),
        probed=any(each.get("type") in _HEALTH_CONDITIONS for each in status.get("conditions") or ()),
        terminating=bool(metadata.get("deletionTimestamp")),
        created=parse_time(metadata.get("creationTimestamp")) or 0.0,
    )


def with_history(profile: Cluster, before: Cluster | None, now: float) -> Cluster:
    """What we saw counts for more than a condition's own time, which some cluster managers never update."""
    if not profile.unhealthy_reason or before is None:
        return profile
    return replace(profile, unhealthy_since=before.unhealthy_since if before.unhealthy_reason else now)


def _is_bad(condition: Json) -> bool:
    return condition.get("type") in _HEALTH_CONDITIONS and condition.get("status") in ("False", "Unknown")
