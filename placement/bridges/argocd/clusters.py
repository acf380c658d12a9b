"""What is known of each cluster, and who may know it.

Cluster managers delete and recreate profiles while the scheduler keeps their clusters. A template may build an
Application's name from a label, so what was last seen of a cluster stands while a decision or a report names it.
"""

import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

from placement.api import names
from placement.api.argocd_cluster import ArgoCluster, argo_cluster_of
from placement.api.names import Json, Kind, Ref
from placement.engine.fleet.cluster import ANY_LABEL, ANY_PROPERTY, LIFECYCLE, Cluster
from placement.hub.inventory import Inventory


class News(NamedTuple):
    grants: bool
    clusters: set[Ref]
    properties: set[Ref]
    """Apart, since they may change all the time and few templates read them."""


class Clusters:
    def __init__(self, access_provider: str | None = None) -> None:
        self._access_provider = access_provider
        self._records: dict[Ref, ArgoCluster | None] = {}
        self._inventory = Inventory()
        self._statuses: dict[Ref, Json] = {}
        self._servers: dict[Ref, str | None] = {}
        self._deleted: set[Ref] = set()
        self._readdressed: set[Ref] = set()
        self._grants_changed = False
        self.changes = 0
        """Rises with each change to a cluster."""

    def take(self, kind: Kind, ref: Ref, obj: Json | None) -> None:
        """None is a deletion."""
        self.changes += kind in (names.PROFILE, names.MEMBER)
        if kind == names.PROFILE:
            self._set_profile(ref, obj)
        elif kind == names.MEMBER:
            self._inventory.set_member(ref, obj)
        elif kind == names.GRANT:
            self._inventory.set_grant(ref, obj)
            self._grants_changed = True
        elif kind == names.NAMESPACE and self._inventory.set_namespace(ref.name, obj):
            self._grants_changed = True

    def get(self, ref: Ref) -> Cluster | None:
        return self._inventory.clusters.get(ref)

    def items(self) -> Iterable[tuple[Ref, Cluster]]:
        return self._inventory.clusters.items()

    def has_namespace(self, name: str) -> bool:
        return name in self._inventory.namespace_labels

    def server(self, ref: Ref) -> str | None:
        return record.server if (record := self.record(ref)) else self._servers.get(ref)

    def record(self, ref: Ref) -> ArgoCluster | None:
        """Its cluster Secret, if `placement inventory` made the profile from one."""
        return self._records.get(ref)

    def withheld(self, namespace: str, refs: Iterable[Ref]) -> int:
        """How many of these the namespace has no certain right to see."""
        fleet = self._inventory.fleet(time.time())
        offered, position_of = fleet.offered(namespace, ()).surely, fleet.columns.position_of
        foreign = (position_of.get(ref) for ref in refs if ref.namespace != namespace)
        return sum(position is None or not offered[position] for position in foreign)

    @property
    def any_deleted(self) -> bool:
        return bool(self._deleted)

    def forget_deleted(self, but: Collection[Ref]) -> None:
        for ref in self._deleted.difference(but):
            self._deleted.remove(ref)
            self.changes += 1
            self._statuses.pop(ref, None)
            self._servers.pop(ref, None)
            self._records.pop(ref, None)
            self._inventory.set_profile(ref, None, None)

    def take_news(self) -> News:
        """Since the last call."""
        news = News(self._grants_changed, self._readdressed, set())
        self._grants_changed, self._readdressed = False, set()
        for old, new, facets in self._inventory.take_changes():
            if cluster := new or old:
                if facets & {LIFECYCLE, ANY_LABEL}:
                    news.clusters.add(cluster.ref)
                elif ANY_PROPERTY in facets:
                    news.properties.add(cluster.ref)
        return news

    def _set_profile(self, ref: Ref, obj: Json | None) -> None:
        if obj is None:
            self._deleted.add(ref)
            return
        self._deleted.discard(ref)
        if self.record(ref) != (record := argo_cluster_of(obj)):
            self._records[ref] = record
            self._readdressed.add(ref)
        status = obj.get("status") or {}
        if any(status.values()):
            self._statuses[ref] = {field: status.get(field) for field in ("properties", "version")}
            if self._servers.get(ref) != (server := _server_of(status, self._access_provider)):
                self._servers[ref] = server
                self._readdressed.add(ref)
        else:  # a new profile gets its status in a second request
            status = self._statuses.get(ref, {})
        self._inventory.set_profile(ref, obj | {"status": status}, None)


def _server_of(status: Json, provider: str | None) -> str | None:
    providers = [*(status.get("accessProviders") or ()), *(status.get("credentialProviders") or ())]
    if provider:
        providers = [each for each in providers if each.get("name") == provider]
    # The integration that registers profiles with Argo CD prefers these.
    providers.sort(key=lambda each: not str(each.get("name")).startswith("argo-cd-builtin-"))
    return next(filter(None, ((each.get("cluster") or {}).get("server") for each in providers)), None)
