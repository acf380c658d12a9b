"""From Argo CD's cluster Secrets to ClusterProfiles.

A decision names a profile, so a profile keeps its name and its cluster for as long as it exists. It is named once,
after the cluster's name in Argo CD, and from then on is found by its record.
"""

from collections.abc import Callable, Collection, Iterable

from placement.api import names
from placement.api.argocd_cluster import ANNOTATION, IN_CLUSTER, MANAGER, ArgoCluster, argo_cluster_of
from placement.api.names import Json, Ref
from placement.inventory.profiles import Found, Skipped, digest, hashed_name, legal_name, new_profile
from placement.inventory.secrets import ClusterSecret

_VERSION_LABEL = "argocd.argoproj.io/kubernetes-version"


def profiles_of(
    secrets: Iterable[ClusterSecret],
    namespace: str,
    existing: Iterable[Json] = (),
    *,
    in_cluster: bool = True,
    given_up: Collection[str] = (),
) -> Found:
    """`secrets` are those of one Argo CD, and `existing` all profiles in `namespace`, whoever manages them.

    `in_cluster` is argocd-cm's `cluster.inClusterEnabled`. A missing profile waits for its own Secret to return.
    Once its name is in `given_up`, any Secret with its server may have it.
    """
    found = Found()
    oldest_first = sorted(secrets, key=lambda it: (not it.created, it.created, it.ref))
    found.skipped += [Skipped(f"Secret {it.ref.name}", it.problem) for it in oldest_first if not it.cluster]
    clusters = [it.cluster for it in oldest_first if it.cluster]
    if not in_cluster:
        local = [it for it in clusters if it.address == IN_CLUSTER.address]
        found.skipped += [Skipped(_source(it), "argocd-cm turns the in-cluster address off") for it in local]
        clusters = [it for it in clusters if it.address != IN_CLUSTER.address]
    elif all(it.address != IN_CLUSTER.address for it in clusters):
        clusters.append(IN_CLUSTER)

    profiles = {it["metadata"]["name"]: it for it in existing}
    records = {name: record for name in sorted(profiles) if (record := argo_cluster_of(profiles[name]))}
    matched = _match(clusters, records, given_up)
    seats = _Seats(profiles, records, {matched[it.secret]: it for it in clusters if it.secret in matched})
    for cluster in sorted(clusters, key=lambda it: it.secret not in matched):
        try:
            name = seats.take(cluster, matched.get(cluster.secret))
        except _Taken as error:
            found.skipped.append(Skipped(_source(cluster), str(error)))
        else:
            found.profiles[name] = _profile(Ref(namespace, name), cluster)

    unreadable = {it.ref.name for it in oldest_first if not it.cluster}
    kept = {*found.profiles, *matched.values(), *(name for name, it in records.items() if it.secret in unreadable)}
    found.missing = {name for name, it in profiles.items() if names.manager_of(it) == MANAGER} - kept
    return found


def _match(clusters: list[ArgoCluster], records: dict[str, ArgoCluster], given_up: Collection[str]) -> dict[str, str]:
    """The existing profile of each Secret that has one. Two of a Secret's three marks must agree with the record."""
    matched: dict[str, str] = {}
    free = dict(records)

    def pair(marks: Callable[[ArgoCluster], object], among: Iterable[str], suitors: list[ArgoCluster]) -> None:
        by_marks = {marks(free[name]): name for name in reversed(list(among))}
        for cluster in suitors:
            if cluster.secret not in matched and (name := by_marks.pop(marks(cluster), None)):
                matched[cluster.secret] = name
                del free[name]

    pair(lambda it: (it.address, it.secret), free, clusters)
    # The in-cluster entry appears, without labels, whenever its Secret is away for a moment.
    pair(lambda it: (it.address, it.name), free, [it for it in clusters if it.secret])
    pair(lambda it: (it.secret, it.name), free, clusters)
    pair(lambda it: it.address, (name for name, it in free.items() if name in given_up or not it.secret), clusters)
    return matched


class _Taken(Exception):
    pass


class _Seats:
    """Gives each server and each of Argo CD's names to one profile. Whoever has one keeps it."""

    def __init__(
        self, profiles: dict[str, Json], records: dict[str, ArgoCluster], current: dict[str, ArgoCluster]
    ) -> None:
        self._foreign = {name: by for name, it in profiles.items() if (by := names.manager_of(it)) != MANAGER}
        self._names = set(records)
        self._holders = {mark: name for name, record in records.items() for mark in _marks(record)}
        # Profiles change together, or two clusters could never trade names. One that is blocked keeps its old marks.
        changing = {name: it for name, it in current.items() if _marks(it) != _marks(records[name])}
        while True:
            holders = {mark: name for mark, name in self._holders.items() if name not in changing}
            blocked = [
                name
                for name, it in changing.items()
                if any(holders.setdefault(mark, name) != name for mark in _marks(it))
            ]
            if not blocked:
                self._holders = holders
                return
            changing = {name: it for name, it in changing.items() if name not in blocked}

    def take(self, cluster: ArgoCluster, own: str | None) -> str:
        for mark in _marks(cluster):
            if (holder := self._holders.get(mark, own)) != own:
                raise _Taken(f"the ClusterProfile {holder} has the same {mark[0]}")
        name = own or self._new_name(cluster)
        self._names.add(name)
        self._holders |= dict.fromkeys(_marks(cluster), name)
        return name

    def _new_name(self, cluster: ArgoCluster) -> str:
        name = legal_name(cluster.name) if cluster.name else hashed_name(_host(cluster), cluster.address)
        if name in self._names:  # by a cluster that has since been renamed
            name = hashed_name(name, cluster.address)
        if name in self._foreign:
            raise _Taken(f"the ClusterProfile {name} belongs to the cluster manager {self._foreign[name]}")
        if name in self._names:
            raise _Taken(f"the ClusterProfile {name} is another cluster's")
        return name


def _marks(cluster: ArgoCluster) -> list[tuple[str, str]]:
    """Templates name Applications after `name`, so two clusters with one name would contend for them."""
    return [("server", cluster.address), *([("name", cluster.name)] if cluster.name else [])]


def _host(cluster: ArgoCluster) -> str:
    return cluster.address.rpartition("://")[2]


def _source(cluster: ArgoCluster) -> str:
    return f"Secret {cluster.secret}" if cluster.secret else cluster.name


def _profile(ref: Ref, cluster: ArgoCluster) -> Json:
    profile = new_profile(
        ref,
        manager=MANAGER,
        display_name=cluster.name or cluster.address,
        member_id=f"server-{digest(cluster.address, 20)}",
        labels=cluster.labels,
        source="argocd",
        version=cluster.labels.get(_VERSION_LABEL, ""),
    )
    profile["metadata"]["annotations"] = {ANNOTATION: cluster.annotation()}
    return profile
