"""Pools of fake nodes, in kwok's convention, made from Node templates."""

import re
import secrets
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from placement.api.names import Json
from placement.api.status import condition_of

FAKE_ANNOTATION = "kwok.x-k8s.io/node"
POOL_ANNOTATION = "cluster-autoscaler.kwok.nodegroup/name"
MIN_ANNOTATION = "cluster-autoscaler.kwok.nodegroup/min-count"
MAX_ANNOTATION = "cluster-autoscaler.kwok.nodegroup/max-count"
NOT_READY_TAINT = "node.kubernetes.io/not-ready"

_HOSTNAME_LABEL = "kubernetes.io/hostname"
_POOL_LABEL = re.compile(r"(^|[/-])(node-?pool|node-?group(-name)?|agentpool|instancegroup)$|^pool$")
# These tell of a moment in the life of the node that the template was taken from.
_PASSING_TAINT = re.compile(
    r"node\.(cloudprovider\.)?kubernetes\.io/|karpenter\.sh/|\w+ClusterAutoscaler$"
    r"|(to-be-deleted|deletion-candidate|startup-taint|ignore-taint)\.cluster-autoscaler\."
)


class NodePool(NamedTuple):
    name: str
    templates: Sequence[Json]
    """The first nodes are made from each in turn, and those that are added later from the first."""
    minimum: int
    maximum: int

    def node(self, index: int = 0) -> Json:
        """A new Node. Nothing of the template's identity or condition is carried over."""
        template, name = self.templates[index % len(self.templates)], f"{self.name}-{secrets.token_hex(4)}"
        status, taints = template["status"], (template.get("spec") or {}).get("taints") or ()
        return {
            "metadata": {
                "name": name,
                "labels": {**(template["metadata"].get("labels") or {}), _HOSTNAME_LABEL: name},
                "annotations": {FAKE_ANNOTATION: "fake", POOL_ANNOTATION: self.name},
            },
            "spec": {
                "providerID": f"kwok:{name}",
                "taints": [taint for taint in taints if not _PASSING_TAINT.match(taint["key"])],
            },
            "status": {
                "capacity": {"pods": "110", **(status.get("capacity") or status["allocatable"])},
                "allocatable": {"pods": "110", **(status.get("allocatable") or status["capacity"])},
            },
        }


def default_templates() -> list[Json]:
    return [
        _template("general", 2, 10, {"cpu": "8", "memory": "32Gi"}),
        _template("gpu", 1, 4, {"cpu": "64", "memory": "512Gi", "nvidia.com/gpu": "8"}),
    ]


def _template(pool: str, minimum: int, maximum: int, resources: Json) -> Json:
    annotations = {POOL_ANNOTATION: pool, MIN_ANNOTATION: str(minimum), MAX_ANNOTATION: str(maximum)}
    labels = {"pool": pool, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    return {"metadata": {"name": pool, "labels": labels, "annotations": annotations}, "status": {"capacity": resources}}


def node_pools(templates: Iterable[Json]) -> list[NodePool]:
    """Unless annotations say otherwise, a pool starts with one node for each template and may double."""
    by_name: dict[str, list[Json]] = {}
    for template in templates:
        by_name.setdefault(_pool_name(template), []).append(template)
    pools = []
    for name, members in sorted(by_name.items()):
        stated = {key: value for each in members for key, value in _annotations(each).items() if value is not None}
        minimum = int(stated.get(MIN_ANNOTATION, min(len(members), int(stated.get(MAX_ANNOTATION, len(members))))))
        maximum = int(stated.get(MAX_ANNOTATION, 2 * max(minimum, len(members))))
        pools.append(NodePool(name, members, minimum, max(minimum, maximum)))
    return pools


def _pool_name(template: Json) -> str:
    labels = template["metadata"].get("labels") or {}
    names = [
        _annotations(template).get(POOL_ANNOTATION),
        *(value for key, value in sorted(labels.items()) if _POOL_LABEL.search(key)),
        labels.get("node.kubernetes.io/instance-type"),
        template["metadata"].get("name"),
    ]
    cleaned = (re.sub("[^a-z0-9]+", "-", str(name).lower())[:54].strip("-") for name in names if name)
    return next(filter(None, cleaned), "nodes")


def is_fake(node: Json) -> bool:
    return _annotations(node).get(FAKE_ANNOTATION) == "fake"


def pool_of(node: Json) -> str | None:
    """None for a node that is not ours to touch."""
    return _annotations(node).get(POOL_ANNOTATION) if is_fake(node) else None


def readiness(node: Json) -> str | None:
    """None until a kubelet has spoken for it."""
    return condition_of(node.get("status", {}), "Ready").get("status")


def taints_of(node: Json) -> list[Json]:
    return node.get("spec", {}).get("taints") or []


def _annotations(node: Json) -> Json:
    return node["metadata"].get("annotations") or {}
