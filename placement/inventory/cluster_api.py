"""From Cluster API's Clusters, at v1beta2 or v1beta1, to ClusterProfiles."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ValidationError

from placement.api import names
from placement.api.names import Json, Kind, Ref
from placement.api.version import parse_version
from placement.inventory.profiles import HEALTHY, Found, Skipped, health, new_profile

CLUSTER = Kind("cluster.x-k8s.io", "Cluster", "clusters", ("v1beta2", "v1beta1"))
MANAGER = "placement-cluster-api"
ANNOTATION = f"{names.GROUP}/cluster-api-cluster"

_PAUSED_ANNOTATION = "cluster.x-k8s.io/paused"
_HEALTH_CONDITIONS = ("RemoteConnectionProbe", "ControlPlaneAvailable")
_OLDER_HEALTH_CONDITIONS = ("ControlPlaneReady",)


class Record(BaseModel):
    """What must be known of a Cluster after it has changed or gone."""

    labels: list[str] = []
    paused: bool = False


def record_of(profile: Json) -> Record:
    try:
        return Record.model_validate_json(_at(profile, "metadata", "annotations", ANNOTATION) or "")
    except ValidationError:
        return Record()


def profile_name(cluster: Ref) -> str:
    """Names repeat across namespaces. A namespace has no dot, so no two Clusters can ever contend for a profile."""
    return names.shorten(f"{cluster.namespace}.{cluster.name}", names.MAX_NAME_LENGTH)


def profiles_of(clusters: Iterable[Json], namespace: str, existing: Iterable[Json] = ()) -> Found:
    """`existing` are all profiles in `namespace`, whoever manages them."""
    found, unclaimed = Found(), {it["metadata"]["name"]: it for it in existing}
    for cluster in sorted(clusters, key=Ref.of):
        name = profile_name(Ref.of(cluster))
        stored = unclaimed.pop(name, None)
        if stored and (manager := names.manager_of(stored)) != MANAGER:
            reason = f"the ClusterProfile {name} belongs to the cluster manager {manager}"
            found.skipped.append(Skipped(f"Cluster {Ref.of(cluster)}", reason))
        elif cluster["metadata"].get("deletionTimestamp") and not _is_paused(cluster):
            found.ended |= {name} if stored else set()
        else:
            found.profiles[name] = _profile(Ref(namespace, name), cluster, stored)
    for name, profile in unclaimed.items():
        if names.manager_of(profile) != MANAGER:
            continue
        if record_of(profile).paused:
            reason = "its Cluster vanished while paused, as in `clusterctl move`, so it stays until you delete it"
            found.skipped.append(Skipped(f"ClusterProfile {name}", reason))
        else:
            found.missing.add(name)
    return found


def _profile(ref: Ref, cluster: Json, stored: Json | None) -> Json:
    labels = cluster["metadata"].get("labels") or {}
    profile = new_profile(
        ref,
        manager=MANAGER,
        display_name=cluster["metadata"]["name"],
        member_id=names.shorten(f"cluster-api.{ref.name}"),
        labels=labels,
        source="cluster-api",
        version=_version(cluster) or _at(stored, "status", "version", "kubernetes") or "",
    )
    record = Record(labels=sorted(labels), paused=_is_paused(cluster))
    profile["metadata"]["annotations"] = {ANNOTATION: record.model_dump_json()}
    # A Cluster that is restored or moved here has no status until it is reconciled.
    before = [it for it in _at(stored, "status", "conditions") or () if it["type"] == HEALTHY]
    said = _health(cluster)
    profile["status"]["conditions"] = (
        [said] if said else before or [health(None, "NotReported", "Cluster API has not reported yet.")]
    )
    endpoint = _at(cluster, "spec", "controlPlaneEndpoint") or {}
    if host := endpoint.get("host"):
        server = f"https://{f'[{host}]' if ':' in host else host}:{endpoint.get('port') or 443}"
        profile["status"]["accessProviders"] = [{"name": "cluster-api", "cluster": {"server": server}}]
    return profile


def _is_paused(cluster: Json) -> bool:
    return bool(_at(cluster, "spec", "paused")) or _PAUSED_ANNOTATION in (cluster["metadata"].get("annotations") or {})


def _current_status(cluster: Json) -> Any:
    """The part of the status that has v1beta2's form. None before Cluster API 1.9."""
    return _at(cluster, "status", *(["v1beta2"] if cluster["apiVersion"].endswith("/v1beta1") else []))


def _conditions(cluster: Json) -> list[Json]:
    return _at(_current_status(cluster), "conditions") or _at(cluster, "status", "conditions") or []


def _health(cluster: Json) -> Json | None:
    """Not `Available`, which one short node pool turns False."""
    needed = _HEALTH_CONDITIONS if _at(_current_status(cluster), "conditions") else _OLDER_HEALTH_CONDITIONS
    states = {it.get("type"): it.get("status") for it in _conditions(cluster)}
    if states.keys().isdisjoint(needed):
        return None
    for state, verdict in (("False", False), ("Unknown", None)):
        if type_ := next((it for it in needed if states.get(it, "Unknown") == state), None):
            return health(verdict, f"{type_}{state}", f"The Cluster's condition {type_} is {state}.")
    return health(True, "ControlPlaneAvailable", "Cluster API reports a working control plane.")


def _version(cluster: Json) -> str:
    """The oldest that runs. Where that is not reported, the wanted one, but only once the control plane has it."""
    running = [str(it.get("version")) for it in _at(_current_status(cluster), "controlPlane", "versions") or ()]
    known = sorted((number, it) for it in running if (number := parse_version(it)) is not None)
    if known:
        return known[0][1]
    conditions = {it.get("type"): it for it in _conditions(cluster)}
    topology, generation = conditions.get("TopologyReconciled", {}), cluster["metadata"].get("generation")
    observed = topology.get("observedGeneration", _at(cluster, "status", "observedGeneration")) == generation
    rolling = _at(conditions, "ControlPlaneMachinesUpToDate", "status") == "False"
    reached = topology.get("status") == "True" and observed and not rolling
    return (reached and _at(cluster, "spec", "topology", "version")) or ""


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = (value or {}).get(key)
    return value
