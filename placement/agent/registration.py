"""Keeps the status of a ClusterProfile that `placement join --register` made."""

from contextlib import suppress

from placement.agent.capacity.lenient import at
from placement.api import names
from placement.api.names import Json, Kind, Ref
from placement.api.times import format_time
from placement.kube.client import Client
from placement.kube.errors import ApiError, KubeError, NotFound, NotInstalled

CLUSTER_PROPERTY = Kind("about.k8s.io", "ClusterProperty", "clusterproperties", ("v1beta1", "v1alpha1"))

_CONDITIONS = ("ControlPlaneHealthy", "Joined")
_PUBLISHED = "PropertiesPublished"
_MAX_PROPERTIES, _MAX_VALUE_LENGTH = 128, 1024  # their names must fit a condition's message


def is_registered(profile: Json) -> bool:
    return bool(profile["spec"]["clusterManager"]["name"] == names.AGENT_MANAGER)


def with_health(conditions: list[Json], status: str, reason: str, message: str, now: float) -> list[Json]:
    """Others' conditions stay, and so does the time of one that has not changed."""
    by_type = {each["type"]: each for each in conditions}
    for type_ in _CONDITIONS:
        if by_type.get(type_, {}).get("status") != status:
            said = {"type": type_, "status": status, "reason": reason, "message": message}
            by_type[type_] = said | {"lastTransitionTime": format_time(int(now))}
    return list(by_type.values())


def with_properties(status: Json, found: list[Json], now: float) -> Json:
    """The properties, and the conditions with one that names those of the agent. Any others are left alone."""
    before = {each["name"]: each for each in status.get("properties") or ()}
    conditions = {each["type"]: each for each in status.get("conditions") or ()}
    record = conditions.pop(_PUBLISHED, {})
    ours = record.get("message", "").split()
    after = {name: each for name, each in before.items() if name not in ours}
    published = []
    for obj in found[:_MAX_PROPERTIES]:
        name, value = obj["metadata"]["name"], at(obj, "spec", "value")
        if name not in after and isinstance(value, str) and 0 < len(value) <= _MAX_VALUE_LENGTH:
            fresh = {"name": name, "value": value, "lastObservedTime": format_time(int(now))}
            after[name] = before[name] if at(before, name, "value") == value else fresh
            published.append(name)
    if published:
        said = {"type": _PUBLISHED, "status": "True", "reason": "FromClusterProperties", "message": " ".join(published)}
        conditions[_PUBLISHED] = said | {
            "lastTransitionTime": record.get("lastTransitionTime") or format_time(int(now))
        }
    properties = [after[name] for name in before | after if name in after]
    return {"properties": properties or None, "conditions": list(conditions.values())}


async def keep_profile(hub: Client, member: Client, cluster: Ref, now: float) -> None:
    """Writes only what differs, so a heartbeat wakes none of the profile's readers."""
    try:
        profile = await hub.get(names.PROFILE, *cluster)
    except NotFound:
        raise KubeError(f"there is no ClusterProfile {cluster}: run `placement join {cluster} --register`") from None
    if not is_registered(profile):
        raise KubeError(f"the ClusterProfile {cluster} has a cluster manager: run the agent without --register")
    stored = profile.get("status") or {}
    status: Json = {
        "conditions": with_health(stored.get("conditions") or [], "True", "AgentReporting", "Its agent reports.", now),
        "version": {"kubernetes": await member.server_version()},
    }
    with suppress(NotInstalled, ApiError):  # the API is optional, and the cluster's health must not depend on it
        found = await member.list(CLUSTER_PROPERTY)
        status |= with_properties(stored | status, found, now)
    if any(stored.get(field) != value for field, value in status.items()):
        patch = {"metadata": {"resourceVersion": profile["metadata"]["resourceVersion"]}, "status": status}
        await hub.patch(names.PROFILE, *cluster, patch, subresource="status")
