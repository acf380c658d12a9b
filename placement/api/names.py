"""Groups, labels, annotations and object names. Stored objects carry these, so none may change."""

import hashlib
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

Json: TypeAlias = dict[str, Any]

GROUP = "placement.multicluster.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
STANDARD_GROUP = "multicluster.x-k8s.io"
DECISION_API_VERSION = f"{STANDARD_GROUP}/v1alpha1"
SCHEDULER_NAME = "placement"
AGENT_MANAGER = "placement-agent"  # the clusterManager of a ClusterProfile that an agent keeps

MANAGER_LABEL = "x-k8s.io/cluster-manager"
PLACEMENT_KEY_LABEL = f"{STANDARD_GROUP}/placement-key"
DECISION_KEY_LABEL = f"{STANDARD_GROUP}/decision-key"
DECISION_INDEX_LABEL = f"{STANDARD_GROUP}/decision-index"
DECISION_REVISION_LABEL = f"{STANDARD_GROUP}/decision-revision"
MEMBER_ID_LABEL = f"{STANDARD_GROUP}/inventory-member-id"
GROUP_LABEL = f"{GROUP}/group"
GROUP_INDEX_LABEL = f"{GROUP}/group-index"
TEMPLATE_KEY = f"{GROUP}/template"  # a label or an annotation, on Kueue's kinds
WORKLOAD_LABEL = f"{GROUP}/workload"
PROVISION_LABEL_PREFIX = f"provision.{GROUP}/"

OWNER_ANNOTATION = f"{GROUP}/placement"
SLICE_COUNT_ANNOTATION = f"{GROUP}/slices"
CHECKSUM_ANNOTATION = f"{GROUP}/checksum"
DEMAND_ANNOTATION = f"{GROUP}/demand"
MAX_HOLD_ANNOTATION = f"{GROUP}/max-hold-seconds"
DISPATCH_ANNOTATION = f"{GROUP}/dispatch"
REBALANCE_ANNOTATION = f"{GROUP}/rebalance"
RELEASE_ANNOTATION = f"{GROUP}/release"
RESTORE_ANNOTATION = f"{GROUP}/restore"  # on a Member: the timeAdded of the drain to undo

LAST_APPLIED_ANNOTATION = "kubectl.kubernetes.io/last-applied-configuration"

CORDON_TAINT = f"{GROUP}/cordon"
DRAIN_TAINT = f"{GROUP}/drain"

MAX_LABEL_LENGTH = 63
MAX_NAME_LENGTH = 253


class Kind(NamedTuple):
    """A kind, with the versions that we can read, best first."""

    group: str
    kind: str
    plural: str
    versions: tuple[str, ...]


PLACEMENT = Kind(GROUP, "Placement", "placements", (VERSION,))
MEMBER = Kind(GROUP, "Member", "members", (VERSION,))
GRANT = Kind(GROUP, "InventoryGrant", "inventorygrants", (VERSION,))
TEMPLATE = Kind(GROUP, "PlacementTemplate", "placementtemplates", (VERSION,))
REPORT = Kind(GROUP, "WorkloadReport", "workloadreports", (VERSION,))
# At v1alpha2 the standard's CRD hides credentialProviders from a read, and erases it in a write.
PROFILE = Kind(STANDARD_GROUP, "ClusterProfile", "clusterprofiles", ("v1alpha1", "v1alpha2"))
DECISION = Kind(STANDARD_GROUP, "PlacementDecision", "placementdecisions", ("v1alpha1", "v1alpha2"))
NAMESPACE = Kind("", "Namespace", "namespaces", ("v1",))
HUB_KINDS = (NAMESPACE, PROFILE, MEMBER, GRANT, REPORT, DECISION, PLACEMENT)


class Ref(NamedTuple):
    """An object's address. Refs sort as decisions do: by namespace, then name."""

    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @classmethod
    def parse(cls, text: str) -> "Ref":
        namespace, _, name = text.rpartition("/")
        return cls(namespace, name)

    @classmethod
    def of(cls, obj: Json) -> "Ref":
        return cls(obj["metadata"].get("namespace", ""), obj["metadata"]["name"])


shared_ref = lru_cache(maxsize=2**17)(Ref)
"""For a cluster, which many slices name. One object is found in a set without comparing its strings."""


_HUB_KINDS_BY_NAME = {(kind.group, kind.kind): kind for kind in HUB_KINDS}


def kind_of(obj: Json) -> Kind | None:
    """Which of the hub's kinds an object is. Other projects use the same kind names in other groups."""
    group = str(obj.get("apiVersion", "")).rpartition("/")[0]
    return _HUB_KINDS_BY_NAME.get((group, str(obj.get("kind"))))


def display_name_of(profile: Json) -> str | None:
    """Such as the ARN by which Argo CD knows the cluster."""
    return (profile.get("spec") or {}).get("displayName") or None


def manager_of(profile: Json) -> str:
    return str(((profile.get("spec") or {}).get("clusterManager") or {}).get("name", ""))


def provision_label(cluster: Ref) -> str:
    """The key that marks a slice which asks this cluster to provision."""
    return PROVISION_LABEL_PREFIX + hashlib.sha256(str(cluster).encode()).hexdigest()[:32]


def shorten(text: str, limit: int = MAX_LABEL_LENGTH) -> str:
    """Fit a name into `limit` characters, keeping different names different."""
    if len(text) <= limit:
        return text
    digest = hashlib.sha256(text.encode()).hexdigest()[:10]
    return f"{text[: limit - len(digest) - 1].rstrip('-._')}-{digest}"
