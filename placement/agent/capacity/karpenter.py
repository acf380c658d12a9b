"""Headroom of Karpenter's NodePools.

Karpenter picks a machine to suit the pods, so a pool has no node shape. Its headroom is one node as large as
what its limits leave.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from placement.agent.capacity import amounts
from placement.agent.capacity.groups import Headroom, Template
from placement.agent.capacity.lenient import at, condition, mapping_at, objects_at
from placement.agent.capacity.nodes import KARPENTER_POOL_LABEL, Node, State, Taint, read_taints
from placement.api.names import Json, Kind
from placement.api.quantity import to_milli
from placement.engine.fleet.resources import ONE, Amounts

NODE_POOL = Kind("karpenter.sh", "NodePool", "nodepools", ("v1", "v1beta1"))
NODE_CLAIM = Kind("karpenter.sh", "NodeClaim", "nodeclaims", ("v1", "v1beta1"))

_NODES = "nodes"
_EVERY_NODE_TAKES = ("cpu", "memory", _NODES)
_UNLIMITED = amounts.read({"cpu": 10_000, "memory": "64Ti", "ephemeral-storage": "64Ti", "pods": 100_000})
_UNLIMITED_NODES = 1000


class NodePool(NamedTuple):
    name: str
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    limits: Amounts
    launched: Amounts
    """With the machines that are still starting."""
    grows: bool


class Launch(NamedTuple):
    """A machine that is still starting."""

    pool: str
    capacity: Amounts


def read_node_pool(obj: Json) -> NodePool:
    name, template = obj["metadata"]["name"], mapping_at(obj, "spec", "template")
    fixed = {
        each["key"]: each["values"][0]
        for each in objects_at(template, "spec", "requirements")
        if each.get("operator") == "In" and len(each.get("values") or ()) == 1
    }
    static = at(obj, "spec", "replicas") is not None
    return NodePool(
        name,
        labels={**fixed, **mapping_at(template, "metadata", "labels"), KARPENTER_POOL_LABEL: name},
        taints=read_taints(objects_at(template, "spec", "taints")),
        limits={resource: to_milli(limit) for resource, limit in mapping_at(obj, "spec", "limits").items()},
        launched=amounts.read(mapping_at(obj, "status", "resources")),
        grows=not (static or condition(obj, "Ready") == "False" or at(obj, "metadata", "deletionTimestamp")),
    )


def read_launch(claim: Json) -> Launch | None:
    if condition(claim, "Initialized") == "True" or at(claim, "metadata", "deletionTimestamp"):
        return None
    pool = at(claim, "metadata", "labels", KARPENTER_POOL_LABEL)
    return Launch(str(pool), {**amounts.read(mapping_at(claim, "status", "capacity")), _NODES: ONE})


def pool_headroom(
    pools: Collection[NodePool], launches: Collection[Launch], nodes: Collection[Node]
) -> Iterator[Headroom]:
    for pool in pools:
        members = [node for node in nodes if node.labels.get(KARPENTER_POOL_LABEL) == pool.name]
        started = amounts.total({**node.capacity, _NODES: ONE} for node in members if node.state is not State.STARTING)
        starting = amounts.total(launch.capacity for launch in launches if launch.pool == pool.name)
        remaining = amounts.left(pool.limits, amounts.most([started, amounts.left(pool.launched, starting)]))
        if pool.grows and all(remaining.get(name, 1) for name in _EVERY_NODE_TAKES):
            # Devices count only where the limits or the pool's nodes show that it has them.
            seen = amounts.most(node.allocatable for node in members)
            devices = {name: amount * _UNLIMITED_NODES for name, amount in seen.items() if "/" in name}
            remaining.pop(_NODES, None)
            yield Headroom(pool.name, 1, Template(pool.labels, pool.taints, {**devices, **_UNLIMITED, **remaining}))
