"""Kueue's kinds, and the quota that a Workload holds. The dispatcher and the agent both read them."""

from collections.abc import Iterator

from placement.api.names import Json, Kind
from placement.api.quantity import to_milli

GROUP = "kueue.x-k8s.io"
_VERSIONS = ("v1beta2",)

WORKLOAD = Kind(GROUP, "Workload", "workloads", _VERSIONS)
LOCAL_QUEUE = Kind(GROUP, "LocalQueue", "localqueues", _VERSIONS)
CLUSTER_QUEUE = Kind(GROUP, "ClusterQueue", "clusterqueues", _VERSIONS)
COHORT = Kind(GROUP, "Cohort", "cohorts", _VERSIONS)
FLAVOR = Kind(GROUP, "ResourceFlavor", "resourceflavors", _VERSIONS)
CHECK = Kind(GROUP, "AdmissionCheck", "admissionchecks", _VERSIONS)
CONFIG = Kind(GROUP, "MultiKueueConfig", "multikueueconfigs", _VERSIONS)
WORKER = Kind(GROUP, "MultiKueueCluster", "multikueueclusters", _VERSIONS)


def held_pod_sets(workload: Json) -> Iterator[tuple[Json, int, dict[str, int]]]:
    """Each assignment, how many of its pods still hold quota, and what they hold in thousandths."""
    status = workload.get("status") or {}
    counts = {each.get("name"): each.get("count", 1) for each in (workload.get("spec") or {}).get("podSets") or ()}
    done = {each.get("name"): each.get("count", 0) for each in status.get("reclaimablePods") or ()}
    for assigned in (status.get("admission") or {}).get("podSetAssignments") or ():
        name, usage = assigned.get("name"), assigned.get("resourceUsage") or {}
        admitted = assigned.get("count", counts.get(name, 1))
        # An admission after some pods have finished is for the rest already.
        if (pods := min(admitted, max(admitted, counts.get(name, 1)) - done.get(name, 0))) > 0:
            yield assigned, pods, {key: to_milli(amount) * pods // admitted for key, amount in usage.items()}
