"""Node groups from Cluster API's MachineDeployments, MachineSets and MachinePools, at any version."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from placement.agent.capacity import amounts
from placement.agent.capacity.groups import Group
from placement.agent.capacity.lenient import at, count_at, mapping_at, objects_at
from placement.agent.capacity.nodes import DEFAULT_PODS, Node, read_taints
from placement.agent.capacity.settings import Settings
from placement.agent.capacity.template import Taint, Template
from placement.api.names import Json, Kind, Ref
from placement.engine.fleet.resources import PODS

_CAPACITY = "capacity.cluster-autoscaler.kubernetes.io/"
_RESOURCES = {"cpu": "cpu", "memory": "memory", "ephemeral-disk": "ephemeral-storage", "maxPods": PODS}
_DEFAULT_LABELS = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
_NODE_INFO = {"operatingSystem": "kubernetes.io/os", "architecture": "kubernetes.io/arch"}
# Of a Machine's labels, only these reach its Node.
_SYNCED_LABEL = re.compile(
    r"(node-role\.kubernetes\.io|([^/]+\.)?(node-restriction\.kubernetes\.io|node\.cluster\.x-k8s\.io))(/.*)?"
)

UNKNOWN = Template({}, (), {})


class Infrastructure(NamedTuple):
    """Points to the provider's template, whose status may give the machines' size."""

    kind: Kind
    ref: Ref


class Scalable(NamedTuple):
    name: str
    """As Cluster Autoscaler calls it: kind/namespace/name."""
    owner: str
    """The MachineDeployment of a MachineSet, which is then no group of its own."""
    cluster: Ref
    max_size: int
    replicas: int
    ready: int
    halted: bool
    annotated: Template
    infrastructure: Infrastructure | None


def scalable_kinds(settings: Settings) -> list[Kind]:
    versions = (settings.cluster_api_version,) if settings.cluster_api_version else ()
    kinds = ("MachineDeployment", "MachineSet", "MachinePool")
    return [Kind(settings.cluster_api_group, kind, f"{kind.lower()}s", versions) for kind in kinds]


def read_scalable(obj: Json) -> Scalable:
    group, ref = obj["apiVersion"].partition("/")[0], Ref.of(obj)
    annotations = mapping_at(obj, "metadata", "annotations")
    owners = [each for each in objects_at(obj, "metadata", "ownerReferences") if each["kind"] == "MachineDeployment"]
    cluster = at(obj, "spec", "clusterName") or at(obj, "metadata", "labels", f"{group}/cluster-name")
    paused = at(obj, "spec", "paused") or f"{group}/paused" in annotations
    return Scalable(
        name=f"{obj['kind']}/{ref}",
        owner=f"MachineDeployment/{ref.namespace}/{owners[0]['name']}" if owners else "",
        cluster=Ref(ref.namespace, str(cluster or "")),
        max_size=count_at(annotations, f"{group}/cluster-api-autoscaler-node-group-max-size"),
        replicas=count_at(obj, "spec", "replicas"),
        ready=count_at(obj, "status", "readyReplicas"),
        halted=bool(paused or at(obj, "metadata", "deletionTimestamp")),
        annotated=_annotated(annotations, mapping_at(obj, "spec", "template")),
        infrastructure=_infrastructure(mapping_at(obj, "spec", "template", "spec", "infrastructureRef"), ref.namespace),
    )


def read_machine(infrastructure_template: Json) -> Template:
    status = mapping_at(infrastructure_template, "status")
    labels = {label: str(value) for field, label in _NODE_INFO.items() if (value := at(status, "nodeInfo", field))}
    return Template(labels, (), amounts.read(mapping_at(status, "capacity")))


def of_this_cluster(found: Collection[Scalable], nodes: Collection[Node], named: str) -> list[Scalable]:
    """A management cluster holds the machines of many clusters. Where it is unclear which is ours, none counts."""
    clusters = {each.cluster for each in found if not named or each.cluster.name == named}
    if claimed := {node.cluster for node in nodes if node.cluster and (not named or node.cluster.name == named)}:
        clusters = {each for each in clusters if each in claimed or Ref("", each.name) in claimed}
    return [each for each in found if each.cluster in clusters] if len(clusters) == 1 else []


def node_groups(
    ours: Collection[Scalable], nodes: Collection[Node], sizes: Mapping[Infrastructure, Template]
) -> list[Group]:
    # Without Cluster API's annotations we cannot see a machine become a node, so only unasked ones are headroom.
    traceable = any(node.cluster for node in nodes)
    return [
        Group(
            each.name,
            aliases=frozenset([each.name, *(other.name for other in ours if other.owner == each.name)]),
            limit=max(each.max_size, each.replicas),
            started=each.ready if traceable else each.replicas,
            blocked=each.halted,
            declared=_declared(each.annotated, sizes.get(each.infrastructure) if each.infrastructure else None),
        )
        for each in sorted(ours, key=lambda it: it.name)
        if each.max_size and not each.owner
    ]


def _declared(annotated: Template, machine: Template | None) -> Template | None:
    machine = machine or UNKNOWN
    free = {PODS: DEFAULT_PODS, **machine.free, **annotated.free}
    labels = {**_DEFAULT_LABELS, **machine.labels, **annotated.labels}
    return Template(labels, annotated.taints, free) if "cpu" in free and "memory" in free else None


def _annotated(annotations: Mapping[str, str], machine: Json) -> Template:
    """The annotations override the Machines' template."""
    given = {key.removeprefix(_CAPACITY): value for key, value in annotations.items() if key.startswith(_CAPACITY)}
    resources = {name: given[key] for key, name in _RESOURCES.items() if key in given}
    if given.get("gpu-type") and "gpu-count" in given:
        resources[given["gpu-type"]] = given["gpu-count"]
    pairs = (entry.strip().partition("=") for entry in given.get("labels", "").split(","))
    # OpenShift's machines keep their node's labels under spec.
    own = mapping_at(machine, "metadata", "labels") | mapping_at(machine, "spec", "metadata", "labels")
    labels = {key: value for key, value in own.items() if _SYNCED_LABEL.fullmatch(key)}
    labels |= {key: value for key, equals, value in pairs if equals}
    stated = read_taints([each for each in objects_at(machine, "spec", "taints") if each.get("key")])
    taints = {(taint[0], taint[2]): taint for taint in (*stated, *_taints(given.get("taints", "")))}
    return Template(labels, tuple(sorted(taints.values())), amounts.read(resources))


def _taints(text: str) -> tuple[Taint, ...]:
    """From "key=value:Effect,key:Effect"."""
    taints = []
    for entry in text.split(","):
        pair, _, effect = entry.strip().rpartition(":")
        key, _, value = pair.partition("=")
        taints.append({"key": key, "value": value, "effect": effect})
    return read_taints(taints)


def _infrastructure(reference: Json, namespace: str) -> Infrastructure | None:
    """v1beta1 gives an apiVersion and v1beta2 an apiGroup. Either way the version is discovered."""
    group = reference.get("apiGroup") or str(reference.get("apiVersion", "")).rpartition("/")[0]
    kind, name = reference.get("kind"), reference.get("name")
    if not (group and kind and name):
        return None
    return Infrastructure(Kind(group, kind, f"{kind.lower()}s", ()), Ref(namespace, name))
