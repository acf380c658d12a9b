"""Reads a ClusterProfile, of either version, taking only the fields that scheduling uses."""

import sys
from dataclasses import replace
from operator import itemgetter

from placement.api.names import Json, Ref, shared_ref
from placement.api.times import parse_time
from placement.engine.fleet.cluster import Cluster

_HEALTH_CONDITIONS = ("ControlPlaneHealthy", "Joined")


def read_profile(obj: Json) -> Cluster:
    metadata, status = obj["metadata"], obj.get("status") or {}
    health = [each for each in status.get("conditions") or () if each.get("type") in _HEALTH_CONDITIONS]
    bad = sorted((each for each in health if each.get("status") in ("False", "Unknown")), key=itemgetter("type"))
    began = [moment for each in bad or health if (moment := parse_time(each.get("lastTransitionTime"))) is not None]
    version = (status.get("version") or {}).get("kubernetes") or ""
    properties = {sys.intern(each["name"]): each.get("value", "") for each in status.get("properties") or ()}
    return Cluster(
        ref=shared_ref(*Ref.of(obj)),
        labels={sys.intern(key): sys.intern(value) for key, value in (metadata.get("labels") or {}).items()},
        properties=properties,
        version=version,
        has_status=bool(version or properties or status.get("conditions")),
        unhealthy_reason=", ".join(f"{condition['type']}={condition['status']}" for condition in bad),
        probed=bool(health),
        unhealthy_since=min(began, default=None) if bad else None,
        healthy_since=None if bad else max(began, default=None),
        terminating=bool(metadata.get("deletionTimestamp")),
        created=parse_time(metadata.get("creationTimestamp")) or 0.0,
    )


def with_history(profile: Cluster, before: Cluster | None, now: float) -> Cluster:
    """What we saw counts for more than a condition's own time, which some cluster managers never update."""
    if before is None:
        return profile
    if not profile.unhealthy_reason:
        since = now if before.unhealthy_reason else before.healthy_since
        return replace(profile, healthy_since=profile.healthy_since and (since or profile.healthy_since))
    return replace(profile, unhealthy_since=before.unhealthy_since if before.unhealthy_reason else now)
