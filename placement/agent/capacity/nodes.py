"""What is kept of a Node, and whether it is capacity."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from placement.agent.capacity import amounts
from placement.agent.capacity.settings import Settings
from placement.agent.capacity.template import Taint
from placement.api.names import Json, Ref
from placement.api.status import condition_of
from placement.api.times import parse_time
from placement.engine.fleet.resources import ONE, Amounts

DEFAULT_PODS = 110 * ONE
KARPENTER_POOL_LABEL = "karpenter.sh/nodepool"
GROUP_LABELS = (
    KARPENTER_POOL_LABEL,
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "kops.k8s.io/instancegroup",
    "hcloud/node-group",
)
_KWOK_GROUP_ANNOTATION = "cluster-autoscaler.kwok.nodegroup/name"
_LABELS_OF_ONE_NODE = ("kubernetes.io/hostname", "alpha.eksctl.io/instance-id")
_GPU_LABELS = ("cloud.google.com/gke-accelerator", "k8s.amazonaws.com/accelerator", "cluster-api/accelerator")

# A key that ends in "/" is a prefix.
_LEAVING_TAINTS = (
    "ToBeDeletedByClusterAutoscaler",
    "to-be-deleted.cluster-autoscaler.kubernetes.io/",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/out-of-service",
)
_STARTING_TAINTS = (
    "node.kubernetes.io/not-ready",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.cluster.x-k8s.io/uninitialized",
    "karpenter.sh/unregistered",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
)
_CANDIDATE_TAINTS = ("DeletionCandidateOfClusterAutoscaler", "deletion-candidate.cluster-autoscaler.kubernetes.io/")
_LONGEST_START_SECONDS = 900  # Cluster Autoscaler's default
_GENERATED_NAME = re.compile(r"(.+-vmss)[0-9a-z]{6}|(.+)-[0-9a-z]+")


class State(Enum):
    READY = auto()
    STARTING = auto()
    """Still part of its group's headroom."""
    UNUSABLE = auto()
    """Neither room nor headroom: it takes up a place in its group."""


class Node(NamedTuple):
    state: State
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    """Those that keep pods away, apart from those that `state` stands for."""
    allocatable: Amounts
    capacity: Amounts
    group: str
    """The name that its labels give to its group, if they do."""
    aliases: frozenset[str]
    """Every name by which an autoscaler may know its group."""
    cluster: Ref | None
    """Its Cluster API Cluster."""


def read_node(obj: Json, settings: Settings) -> Node:
    metadata, status = obj["metadata"], obj.get("status") or {}
    labels, annotations = metadata.get("labels") or {}, metadata.get("annotations") or {}
    named = [labels.get(key) for key in (*settings.pool_labels, *GROUP_LABELS)]
    groups = [name for name in (*named, annotations.get(_KWOK_GROUP_ANNOTATION)) if name]
    namespace, cluster, owner_kind, owner = (
        annotations.get(f"{settings.cluster_api_group}/{key}", "")
        for key in ("cluster-namespace", "cluster-name", "owner-kind", "owner-name")
    )
    owners = [f"{owner_kind}/{namespace}/{owner}"] if owner else []
    passing = (*_LEAVING_TAINTS, *_STARTING_TAINTS, *_CANDIDATE_TAINTS, *settings.unusable_taints)
    taints = read_taints((obj.get("spec") or {}).get("taints"))
    return Node(
        state=_state(obj, settings.unusable_taints),
        labels={sys.intern(key): sys.intern(value) for key, value in labels.items() if key not in _LABELS_OF_ONE_NODE},
        taints=tuple(taint for taint in taints if not _among(taint[0], passing)),
        allocatable=amounts.read(status.get("allocatable")),
        capacity=amounts.read(status.get("capacity") or status.get("allocatable")),
        group=groups[0] if groups else "",
        aliases=frozenset([*groups, *owners, *_name_stem(metadata["name"], groups)]),
        cluster=Ref(namespace, cluster) if cluster else None,
    )


def read_taints(taints: Sequence[Json] | None) -> tuple[Taint, ...]:
    """Those that keep pods away."""
    hard = (each for each in taints or () if each.get("effect") in ("NoSchedule", "NoExecute"))
    return tuple(sorted({(each["key"], each.get("value") or "", each["effect"]) for each in hard}))


def _name_stem(name: str, groups: Sequence[str]) -> Iterator[str]:
    """Instance groups and scale sets name their machines after themselves, and not after the pool."""
    if (not groups or name.startswith(("gke-", "aks-"))) and (match := _GENERATED_NAME.fullmatch(name)):
        yield match[1] or match[2]


def _state(obj: Json, unusable_taints: Sequence[str]) -> State:
    metadata, spec, status = obj["metadata"], obj.get("spec") or {}, obj.get("status") or {}
    keys = [taint["key"] for taint in spec.get("taints") or ()]
    ready = condition_of(status, "Ready")
    leaving = any(_among(key, (*_LEAVING_TAINTS, *unusable_taints)) for key in keys)
    if leaving or spec.get("unschedulable") or metadata.get("deletionTimestamp") or ready.get("status") == "Unknown":
        return State.UNUSABLE
    # The kubelet's heartbeat serves as the clock, so a node changes state only when the object changes.
    created, heard = parse_time(metadata.get("creationTimestamp")), parse_time(ready.get("lastHeartbeatTime"))
    young = created is None or heard is None or heard - created < _LONGEST_START_SECONDS
    if ready.get("status") != "True" or any(_among(key, _STARTING_TAINTS) for key in keys):
        return State.STARTING if young else State.UNUSABLE
    awaits_devices = _awaits_devices(metadata.get("labels") or {}, amounts.read(status.get("allocatable")))
    return State.STARTING if young and awaits_devices else State.READY


def _awaits_devices(labels: Mapping[str, str], allocatable: Amounts) -> bool:
    """A GPU node is Ready minutes before its driver offers the GPUs."""
    if "karpenter.sh/registered" in labels:
        return "karpenter.sh/initialized" not in labels
    has_gpus = any("gpu" in name or name.startswith("nvidia.com/") for name in allocatable)
    return not has_gpus and any(key in labels for key in _GPU_LABELS)


def _among(key: str, patterns: Sequence[str]) -> bool:
    return any(key.startswith(each) if each.endswith("/") else key == each for each in patterns)
