"""The ClusterProfile that OCM publishes for a ManagedCluster, for an input that has none."""

from placement.api import names
from placement.api.names import Json, Ref
from placement.convert.objects import manifest
from placement.convert.ocm import models
from placement.convert.ocm.dump import Read

_CONDITIONS = {"ManagedClusterConditionAvailable": "ControlPlaneHealthy", "ManagedClusterJoined": "Joined"}


def supposed_profile(cluster: Read[models.ManagedCluster], inventory: str) -> Json:
    status = cluster.value.status
    ending = {"deletionTimestamp": cluster.document.obj["metadata"].get("deletionTimestamp")}
    conditions = [each.model_dump(by_alias=True) for each in status.conditions if each.type in _CONDITIONS]
    return manifest(names.PROFILE, Ref(inventory, cluster.ref.name), {}, ending) | {
        "status": {
            "version": status.version.model_dump(),
            "properties": [each.model_dump() for each in status.cluster_claims],
            "conditions": [each | {"type": _CONDITIONS[each["type"]]} for each in conditions],
        }
    }
