"""The sources as the controller sees them: what to watch, a cache of it, and the profiles that follow."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

from placement.api import argocd_cluster, names
from placement.api.argocd_cluster import IN_CLUSTER, argo_cluster_of
from placement.api.names import Json, Kind, Ref
from placement.inventory import argocd, cluster_api
from placement.inventory.probes import Target
from placement.inventory.profiles import Found
from placement.inventory.secrets import SECRET, SELECTOR, ClusterSecret, read_secret
from placement.kube.resource import without_managed_fields

CONFIG_MAP = Kind("", "ConfigMap", "configmaps", ("v1",))
ARGOCD_NAMESPACE_ANNOTATION = f"{names.GROUP}/argocd-namespace"


class Watch(NamedTuple):
    kind: Kind
    namespace: str = ""
    label_selector: str = ""
    field_selector: str = ""


class Source(Protocol):
    name: str
    """Tells it from any other source on the hub."""
    things: str
    """What it lists, for messages."""
    watches: Sequence[Watch]

    @property
    def empty(self) -> bool: ...

    def take(self, kind: Kind, ref: Ref, obj: Json | None) -> None:
        """None is a deletion."""

    def find(self, namespace: str, existing: Collection[Json], given_up: Collection[str]) -> Found: ...

    def manages(self, profile: Json) -> bool: ...

    def copied_labels(self, profile: Json) -> Collection[str]:
        """The keys of the source's labels when the profile was last written."""


class ArgoCD:
    """It keeps what it reads from a Secret, never the Secret."""

    def __init__(self, namespace: str) -> None:
        self.name, self.things = f"argocd.{namespace}", f"cluster Secrets in namespace {namespace}"
        self.watches: Sequence[Watch] = (
            Watch(SECRET, namespace, label_selector=SELECTOR),
            Watch(CONFIG_MAP, namespace, field_selector="metadata.name=argocd-cm"),
        )
        self._namespace = namespace
        self._secrets: dict[str, ClusterSecret] = {}
        self._in_cluster = True

    @property
    def empty(self) -> bool:
        return not self._secrets

    def take(self, kind: Kind, ref: Ref, obj: Json | None) -> None:
        if kind == CONFIG_MAP:
            self._in_cluster = ((obj or {}).get("data") or {}).get("cluster.inClusterEnabled") != "false"
        elif obj:
            self._secrets[ref.name] = read_secret(obj)
        else:
            self._secrets.pop(ref.name, None)

    def find(self, namespace: str, existing: Collection[Json], given_up: Collection[str]) -> Found:
        existing = [it if self._origin(it) == self._namespace else self._as_foreign(it) for it in existing]
        secrets = self._secrets.values()
        found = argocd.profiles_of(secrets, namespace, existing, in_cluster=self._in_cluster, given_up=given_up)
        for profile in found.profiles.values():
            profile["metadata"]["annotations"][ARGOCD_NAMESPACE_ANNOTATION] = self._namespace
        return found

    def manages(self, profile: Json) -> bool:
        return names.manager_of(profile) == argocd_cluster.MANAGER and self._origin(profile) == self._namespace

    def copied_labels(self, profile: Json) -> Collection[str]:
        return record.labels if (record := argo_cluster_of(profile)) else ()

    def target(self, profile: Json) -> Target:
        """For a profile that `find` has just given."""
        record = argo_cluster_of(profile) or IN_CLUSTER
        return Target(record.address, self._secrets[record.secret].trust if record.secret else None)

    def _origin(self, profile: Json) -> str:
        return str((profile["metadata"].get("annotations") or {}).get(ARGOCD_NAMESPACE_ANNOTATION, self._namespace))

    def _as_foreign(self, profile: Json) -> Json:
        """Another Argo CD's profiles have no Secret here, and must not count as missing."""
        manager = f"{names.manager_of(profile)} of namespace {self._origin(profile)}"
        return profile | {"spec": {"clusterManager": {"name": manager}}}


class ClusterAPI:
    def __init__(self) -> None:
        self.name, self.things = "cluster-api", "Clusters"
        self.watches: Sequence[Watch] = (Watch(cluster_api.CLUSTER),)
        self._clusters: dict[Ref, Json] = {}

    @property
    def empty(self) -> bool:
        return not self._clusters

    def take(self, kind: Kind, ref: Ref, obj: Json | None) -> None:
        if obj:
            self._clusters[ref] = without_managed_fields(obj)
        else:
            self._clusters.pop(ref, None)

    def find(self, namespace: str, existing: Collection[Json], given_up: Collection[str]) -> Found:
        return cluster_api.profiles_of(self._clusters.values(), namespace, existing)

    def manages(self, profile: Json) -> bool:
        return names.manager_of(profile) == cluster_api.MANAGER

    def copied_labels(self, profile: Json) -> Collection[str]:
        return cluster_api.record_of(profile).labels
