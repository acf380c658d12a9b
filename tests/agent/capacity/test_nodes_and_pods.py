import pytest

from placement.agent.capacity import Settings, amounts
from placement.agent.capacity.nodes import State, read_node
from placement.agent.capacity.pods import NAMESPACE_LABEL, pod_request, read_pod
from placement.api.demand import Replica
from placement.engine.fleet.resources import shape_of
from tests.agent.capacity.objects import GPU, census, container, node, pod

APP, INIT = container(cpu="1"), container("init", cpu="3")
SIDECAR = container("sidecar", cpu="250m") | {"restartPolicy": "Always"}
REFUSED = [{"type": "PodResizePending", "reason": "Infeasible"}]


def holding(cpu):
    return [{"name": "app", "resources": {"requests": {"cpu": cpu}}}]


REQUESTS = {
    "containers add up": ({"containers": [APP, APP]}, {}, {"cpu": "2"}),
    "a sidecar adds to them": ({"initContainers": [SIDECAR]}, {}, {"cpu": "1250m"}),
    "init containers run one at a time": ({"initContainers": [INIT, INIT]}, {}, {"cpu": "3"}),
    "an init container runs beside earlier sidecars": ({"initContainers": [SIDECAR, INIT]}, {}, {"cpu": "3250m"}),
    "and before later ones": ({"initContainers": [INIT, SIDECAR]}, {}, {"cpu": "3"}),
    "each resource has its own peak": (
        {"initContainers": [container(memory="4Gi")]},
        {},
        {"cpu": "1", "memory": "4Gi"},
    ),
    "the pod's own request replaces the sum": ({"resources": {"requests": {"cpu": "5"}}}, {}, {"cpu": "5"}),
    "but not for devices": ({"resources": {"requests": {GPU: "1"}}}, {}, {"cpu": "1"}),
    "overhead comes on top": ({"resources": {"requests": {"cpu": 2}}, "overhead": {"cpu": "1m"}}, {}, {"cpu": "2001m"}),
    "a shrinking container holds its old size": ({}, {"containerStatuses": holding("4")}, {"cpu": "4"}),
    "a growing one holds its new size": ({}, {"containerStatuses": holding("100m")}, {"cpu": "1"}),
    "unless the node refused": ({}, {"containerStatuses": holding("100m"), "conditions": REFUSED}, {"cpu": "100m"}),
    "nothing asked is nothing": ({"containers": [{"name": "app"}]}, {}, {}),
}


@pytest.mark.parametrize(("spec", "status", "expected"), REQUESTS.values(), ids=REQUESTS)
def test_a_pods_request(spec, status, expected):
    assert amounts.written(pod_request({"spec": {"containers": [APP], **spec}, "status": status})) == expected


OLD, NEW = "ToBeDeletedByClusterAutoscaler", "to-be-deleted.cluster-autoscaler.kubernetes.io/any"
ACCELERATED = {"cloud.google.com/gke-accelerator": "l4"}
STATES = {
    "ready is capacity": (node(), State.READY),
    "so is a deletion candidate": (
        node(taints=[("DeletionCandidateOfClusterAutoscaler", "PreferNoSchedule")]),
        State.READY,
    ),
    "so is a node with an ordinary taint": (node(taints=["dedicated"]), State.READY),
    "cordoned": (node(unschedulable=True), State.UNUSABLE),
    "the present deletion taint": (node(taints=[OLD]), State.UNUSABLE),
    "the proposed one": (node(taints=[NEW]), State.UNUSABLE),
    "both": (node(taints=[OLD, NEW]), State.UNUSABLE),
    "Karpenter's": (node(taints=["karpenter.sh/disrupted"]), State.UNUSABLE),
    "Karpenter's older one": (node(taints=["karpenter.sh/disruption"]), State.UNUSABLE),
    "a key from the settings": (node(taints=["retiring"]), State.UNUSABLE),
    "a prefix from the settings": (node(taints=["spot.example/notice"]), State.UNUSABLE),
    "a key is no prefix": (node(taints=["retiring-soon"]), State.READY),
    "held by a finalizer": (node() | {"metadata": {"name": "n", "deletionTimestamp": "now"}}, State.UNUSABLE),
    "silent": (node(ready="Unknown"), State.UNUSABLE),
    "unready long after its start": (node(ready="False", age=30), State.UNUSABLE),
    "just registered": (node(ready=None), State.STARTING),
    "booting": (node(ready="False", age=1), State.STARTING),
    "ready but still tainted": (node(taints=["node.kubernetes.io/not-ready"]), State.STARTING),
    "a startup taint": (node(taints=["startup-taint.cluster-autoscaler.kubernetes.io/cni"]), State.STARTING),
    "unregistered with Karpenter": (node(taints=[("karpenter.sh/unregistered", "NoExecute")]), State.STARTING),
    "uninitialized by Karpenter": (node(labels={"karpenter.sh/registered": "true"}), State.STARTING),
    "waiting for its GPU driver": (node(labels=ACCELERATED), State.STARTING),
    "with its GPU driver": (node(labels=ACCELERATED, has={GPU: "1"}), State.READY),
    "a driver is not awaited for ever": (node(labels=ACCELERATED, age=30), State.READY),
}


@pytest.mark.parametrize(("obj", "expected"), STATES.values(), ids=STATES)
def test_a_nodes_state(obj, expected):
    assert read_node(obj, Settings(unusable_taints=["retiring", "spot.example/"])).state is expected


ROOM = {
    "what is left on each node, not in sum": ({"requests": {"cpu": "3"}}, 1),
    "a toleration opens tainted nodes": ({"requests": {"cpu": "3"}, "tolerations": [{"operator": "Exists"}]}, 3),
    "a selector narrows": ({"requests": {"cpu": "1"}, "nodeSelector": {"disk": "ssd"}}, 2),
    "pod slots run out": ({"requests": {"cpu": "1m"}, "nodeSelector": {"disk": "ssd"}}, 109),
    "a resource that no node has": ({"requests": {GPU: "1"}}, 0),
    "no requests take only a slot": ({}, 218),
}


@pytest.mark.parametrize(("replica", "expected"), ROOM.values(), ids=ROOM)
def test_room_for_a_replica(replica, expected):
    nodes = [node("a", labels={"disk": "ssd"}), node("b"), node("c", taints=["mine"]), node("d", unschedulable=True)]
    counted = census(nodes, [pod("1", "a", cpu="6"), pod("2", "b", cpu="4")])
    assert counted.room_for(shape_of(Replica.model_validate(replica).per_replica)) == expected


def test_a_pod_counts_for_its_own_namespace_unless_its_label_names_another():
    elsewhere = pod("3", "n", key="web", namespace="prod", labels={NAMESPACE_LABEL: "shop"})
    counted = census([], [pod("1", "n", key="web"), pod("2", "n", key="web", namespace="prod"), elsewhere])
    assert [counted.landed((namespace, "web")) for namespace in ("shop", "prod", "other")] == [2, 1, 0]


def test_a_pod_that_changes_and_goes_leaves_nothing_behind():
    counted = census([node()], [pod("p", "n", key="web", cpu="1")])
    assert not counted.set_pod("shop", "p", read_pod(pod("p", "n", key="web", cpu="1", labels={"other": "label"})))
    assert counted.set_pod("shop", "p", read_pod(pod("p", "n", key="web", cpu="9")))
    assert counted.free("n")["cpu"] == 0
    assert counted.set_pod("shop", "p", None)
    assert (counted.usage, counted.free("n")) == ({}, counted.nodes["n"].allocatable)
