"""The status ConfigMap's content, in the YAML format of Cluster Autoscaler 1.30 and later."""

from collections import Counter
from collections.abc import Sequence

from placement.api.names import Json, Ref
from placement.sandbox.autoscaler.cloud import Backoff, Cloud
from placement.sandbox.autoscaler.scale_down import CANDIDATE, tainted_at
from placement.sandbox.fake_nodes import NodePool, pool_of, readiness

STATUS = Ref("kube-system", "cluster-autoscaler-status")


def describe(cloud: Cloud, nodes: Sequence[Json]) -> Json:
    groups = [
        _group(pool, [node for node in nodes if pool_of(node) == pool.name], cloud.backoffs.get(pool.name))
        for pool in cloud.pools
    ]
    return {"autoscalerStatus": "Running", "clusterWide": {"health": {"status": "Healthy"}}, "nodeGroups": groups}


def _group(pool: NodePool, nodes: Sequence[Json], backoff: Backoff | None) -> Json:
    states = Counter(map(readiness, nodes))
    ready, starting = states["True"], states[None]
    candidates = sum(tainted_at(node, CANDIDATE) is not None for node in nodes)
    scale_up: Json = {"status": "InProgress" if starting else "NoActivity"}
    if backoff:
        scale_up = {"status": "Backoff", "backoffInfo": {"errorCode": backoff.code, "errorMessage": backoff.message}}
    unready = {"total": len(nodes) - ready - starting}
    return {
        "name": pool.name,
        "health": {
            "status": "Healthy",
            "cloudProviderTarget": len(nodes),
            "minSize": pool.minimum,
            "maxSize": pool.maximum,
            "nodeCounts": {
                "registered": {"total": len(nodes), "ready": ready, "notStarted": starting, "unready": unready}
            },
        },
        "scaleUp": scale_up,
        "scaleDown": {"status": "CandidatesPresent" if candidates else "NoCandidates", "candidates": candidates},
    }
