"""Headroom of Karpenter's NodePools.

Karpenter picks a machine to suit the pods, so a pool has no node shape. Its headroom is one node as large as
what its limits leave, with any labels that its requirements allow.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from placement.agent.capacity import amounts
from placement.agent.capacity.groups import Headroom
from placement.agent.capacity.lenient import at, condition, mapping_at, objects_at
from placement.agent.capacity.nodes import KARPENTER_POOL_LABEL, Node, State, read_taints
from placement.agent.capacity.template import Taint, Template
from placement.api.names import Json, Kind
from placement.api.quantity import to_milli
from placement.engine.fleet.resources import ONE, Amounts, Choice

NODE_POOL = Kind("karpenter.sh", "NodePool", "nodepools", ("v1", "v1beta1"))
NODE_CLAIM = Kind("karpenter.sh", "NodeClaim", "nodeclaims", ("v1", "v1beta1"))

_NODES = "nodes"
_EVERY_NODE_TAKES = ("cpu", "memory", _NODES)
_UNLIMITED = amounts.read({"cpu": 10_000, "memory": "64Ti", "ephemeral-storage": "64Ti", "pods": 100_000})
_UNLIMITED_NODES = 1000
_LARGE_MACHINE = amounts.read({"cpu": 192, "memory": "2Ti", "pods": 250})
_INSTANCE_TYPE = "node.kubernetes.io/instance-type"
# A pod may select these, and those of the node class's provider, without the pool's naming them.
_WELL_KNOWN = (
    "karpenter.sh/capacity-type",
    "kubernetes.io/arch",
    "kubernetes.io/os",
    _INSTANCE_TYPE,
    "node.kubernetes.io/windows-build",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
)


class NodePool(NamedTuple):
    name: str
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    limits: Amounts
    launched: Amounts
    """With the machines that are still starting."""
    grows: bool
    choices: tuple[Choice, ...]


class Launch(NamedTuple):
    """A machine that is still starting."""

    pool: str
    capacity: Amounts


def read_node_pool(obj: Json) -> NodePool:
    name, template = obj["metadata"]["name"], mapping_at(obj, "spec", "template")
    required = [
        Choice(each["key"], each["operator"], tuple(each.get("values") or ()))
        for each in objects_at(template, "spec", "requirements")
        if each.get("key") and each.get("operator")
    ]
    fixed = {key: values[0] for key, operator, values in required if operator == "In" and len(values) == 1}
    labels = {**fixed, **mapping_at(template, "metadata", "labels"), KARPENTER_POOL_LABEL: name}
    provider = at(template, "spec", "nodeClassRef", "group")
    unnamed = {*_WELL_KNOWN, *([f"{provider}/"] if provider else [])} - {each.key for each in required}
    choices = {*required, *(Choice(key, "Exists", ()) for key in unnamed)}
    failing = "False" in (condition(obj, "Ready"), condition(obj, "NodeRegistrationHealthy"))
    static = at(obj, "spec", "replicas") is not None
    return NodePool(
        name,
        labels=labels,
        taints=read_taints(objects_at(template, "spec", "taints")),
        limits={resource: to_milli(limit) for resource, limit in mapping_at(obj, "spec", "limits").items()},
        launched=amounts.read(mapping_at(obj, "status", "resources")),
        grows=not (static or failing or at(obj, "metadata", "deletionTimestamp")),
        choices=tuple(sorted(each for each in choices if each.key not in labels)),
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
            free = {**devices, **_UNLIMITED, **remaining}
            if _NODES in free:
                largest = seen if seen and _INSTANCE_TYPE in pool.labels else amounts.most([_LARGE_MACHINE, seen])
                number = free.pop(_NODES) // ONE
                free |= {name: min(free[name], number * largest[name]) for name in free.keys() & largest.keys()}
            yield Headroom(pool.name, 1, Template(pool.labels, pool.taints, free, pool.choices))
