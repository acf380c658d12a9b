"""Builders of the objects that capacity is read from."""

from datetime import UTC, datetime

from placement.agent.capacity import Settings
from placement.agent.capacity.census import Census
from placement.agent.capacity.nodes import read_node
from placement.agent.capacity.pods import read_pod
from placement.api import names

GPU = "nvidia.com/gpu"
GROUP = "eks.amazonaws.com/nodegroup"
MAX_SIZE = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"
CAPACITY = "capacity.cluster-autoscaler.kubernetes.io/"


def node(name="n", *, ready="True", labels=None, annotations=None, taints=(), age=0, has=None, **spec):
    """`age` is in minutes. A taint is a key, or a key and an effect."""
    pairs = [(taint, "NoSchedule") if isinstance(taint, str) else taint for taint in taints]
    condition = {"type": "Ready", "status": ready, "lastHeartbeatTime": f"2026-01-01T00:{age:02}:00Z"}
    return {
        "metadata": {
            "name": name,
            "labels": {"kubernetes.io/hostname": name, **(labels or {})},
            "annotations": annotations or {},
            "creationTimestamp": "2026-01-01T00:00:00Z",
        },
        "spec": {"taints": [{"key": key, "effect": effect} for key, effect in pairs], **spec},
        "status": {
            "allocatable": {"cpu": "8", "memory": "32Gi", "pods": "110", **(has or {})},
            "conditions": [condition] if ready else [],
        },
    }


def container(name="app", **requests):
    return {"name": name, "image": "example", "resources": {"requests": requests}}


def pod(name, on, *, key=None, namespace="shop", labels=None, owner=None, **requests):
    labels = {**({names.PLACEMENT_KEY_LABEL: key} if key else {}), **(labels or {})}
    metadata = {"namespace": namespace, "name": name, "labels": labels}
    if owner:
        metadata["ownerReferences"] = [{"kind": owner, "name": "owner"}]
    return {"metadata": metadata, "spec": {"nodeName": on, "containers": [container(**requests)]}}


def census(nodes, pods=(), **settings):
    counted = Census()
    for each in nodes:
        counted.set_node(each["metadata"]["name"], read_node(each, Settings(**settings)))
    for each in pods:
        counted.set_pod(*names.Ref.of(each), read_pod(each))
    return counted


def machines(name, *, kind="MachineDeployment", cluster="east", max_size=5, annotations=None, owner=None, **spec):
    metadata = {"namespace": "default", "name": name, "annotations": {MAX_SIZE: str(max_size), **(annotations or {})}}
    if owner:
        metadata["ownerReferences"] = [{"kind": "MachineDeployment", "name": owner}]
    return {
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": kind,
        "metadata": metadata,
        "spec": {"clusterName": cluster, **spec},
    }


def machine_node(name, owner, *, kind="MachineSet", cluster="east", **more):
    known = {"cluster-namespace": "default", "cluster-name": cluster, "owner-kind": kind, "owner-name": owner}
    return node(name, annotations={f"cluster.x-k8s.io/{key}": value for key, value in known.items()}, **more)


def status_yaml(
    name="gpu", *, target=1, ready=0, max_size=4, health="Healthy", scale_up="NoActivity", overall="Healthy", at=None
):
    return f"""
time: {at or datetime.now(UTC):%Y-%m-%d %H:%M:%S}.123456789 +0000 UTC
clusterWide: {{health: {{status: {overall}}}}}
nodeGroups:
- scaleUp: {{status: {scale_up}, backoffInfo: {{}}, lastProbeTime: null}}
  name: {name}
  health:
    maxSize: {max_size}
    cloudProviderTarget: {target}
    nodeCounts: {{registered: {{ready: {ready}, unready: {{total: 0}}}}}}
    status: {health}
autoscalerStatus: Running
"""


def status_text(
    name="gpu", *, target=1, ready=0, max_size=4, health="Healthy", scale_up="NoActivity", overall="Healthy"
):
    return f"""Status at some time:
Cluster-wide:
  Health:      {overall} (ready=40 unready=0 (resourceUnready=0) registered=40)
  ScaleUp:     Backoff (ready=40 registered=40)

NodeGroups:
  Name:        {name}
  Health:      {health} (ready={ready} unready=0 (resourceUnready=0) cloudProviderTarget={target} (minSize=0, \
maxSize={max_size}))
               LastProbeTime: 2026-01-01 00:00:00 +0000 UTC
  ScaleUp:     {scale_up} (ready={ready} cloudProviderTarget={target})

  Name:        empty
  Health:      Healthy (ready=0 unready=0 (resourceUnready=0) cloudProviderTarget=0 (minSize=0, maxSize=9))
  ScaleUp:     NoActivity (ready=0 cloudProviderTarget=0)
"""
