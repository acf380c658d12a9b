"""The template parameters of each cluster. All are strings, since Argo CD renders numbers as floats."""

from collections.abc import Sequence
from http import HTTPStatus

from placement.api.names import Json, Ref
from placement.api.text import counted, some
from placement.bridges.argocd.clusters import Clusters
from placement.bridges.argocd.errors import Refusal, Unsettled
from placement.decisions import Selected
from placement.engine.fleet.cluster import Cluster

DEFAULT_NAME_FORMAT = "{name}"


def check_name_format(name_format: str) -> None:
    rest = name_format.replace("{name}", "").replace("{namespace}", "")
    if "{name}" not in name_format or "{" in rest or "}" in rest:
        raise ValueError("must hold {name}, may hold {namespace}, and no other braces")


def refs_of(selected: Sequence[Selected]) -> list[Ref]:
    return [Ref(each.namespace, each.name) for each in selected]


def check_granted(namespace: str, selected: Sequence[Selected], clusters: Clusters) -> None:
    """Leaving such a cluster out would delete its workload ahead of the scheduler's pace, and naming it would leak."""
    if withheld := clusters.withheld(namespace, refs_of(selected)):
        raise Refusal(
            HTTPStatus.FORBIDDEN,
            f"the decision has {counted(withheld, 'cluster')} with no ClusterProfile that an InventoryGrant offers to "
            f"namespace {namespace}: restore the grant or the profile, or wait for the scheduler's removal",
        )


def parameters(selected: Sequence[Selected], clusters: Clusters, name_format: str) -> list[Json]:
    rows, unknown = [], []
    for each, ref in zip(selected, refs_of(selected), strict=True):
        cluster = clusters.get(ref)
        if cluster and not cluster.unreadable:
            row = _row(each, cluster, clusters.server(ref), name_format)
            if record := clusters.record(ref):
                row |= record.parameters() | {"clusterName": record.name or row["clusterName"]}
            rows.append(row)
        else:
            unknown.append(ref)
    if unknown:
        # Without its labels, a generator's selector would drop the cluster, and a template might rename it.
        raise Unsettled(f"the decision names {some(unknown)}, whose ClusterProfile is missing or Member invalid")
    by_name: dict[str, list[str]] = {}
    for row in rows:
        by_name.setdefault(row["clusterName"], []).append(f"{row['clusterNamespace']}/{row['profileName']}")
    if clash := next((refs for refs in by_name.values() if len(refs) > 1), None):
        message = f"{some(clash)} would have the same clusterName: put {{namespace}} in --cluster-name-format"
        raise Refusal(HTTPStatus.CONFLICT, message)
    return rows


def as_clusters_generator(selected: Sequence[Selected], clusters: Clusters) -> list[Json]:
    """With no parameter of ours, which in a matrix or a merge could hide another generator's."""
    records = {ref: clusters.record(ref) for ref in refs_of(selected)}
    if unknown := [ref for ref, record in records.items() if not record]:
        raise Unsettled(
            f"the decision names {some(unknown)}, with no ClusterProfile that placement inventory made from Argo CD"
        )
    return [record.parameters() for record in records.values() if record]


def _row(selected: Selected, cluster: Cluster, server: str | None, name_format: str) -> Json:
    row: Json = {
        "clusterName": name_format.format(name=selected.name, namespace=selected.namespace),
        "clusterNamespace": selected.namespace,
        "profileName": selected.name,
        "group": str(selected.group),
        "groupName": selected.group_name,
        "replicas": "" if selected.replicas is None else str(selected.replicas),
        "reason": selected.reason,
        "labels": cluster.labels,
        "properties": cluster.properties,
    }
    return row | {"server": server} if server else row
