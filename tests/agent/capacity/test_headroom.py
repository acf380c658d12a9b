import pytest

from placement.agent.capacity import amounts, cluster_api, karpenter
from placement.agent.capacity.groups import Forecast
from placement.agent.capacity.report import build_report
from placement.agent.capacity.shapes import NodeShape
from placement.agent.capacity.status_map import read_status, written_at
from tests.agent.capacity.objects import (
    CAPACITY,
    GPU,
    GROUP,
    census,
    machine_node,
    machines,
    node,
    pod,
    status_text,
    status_yaml,
)
from tests.support.commands import run_on
from tests.support.demands import job
from tests.support.objects import member, profile
from tests.support.world import World

OS, ARCH = "kubernetes.io/os", "kubernetes.io/arch"


def in_group(name, **more):
    return node(name, labels={GROUP: "gpu"}, **more)


def numbers(groups, counted):
    return [each.number for each in Forecast().headroom(groups, counted)]


ONE = in_group("a")
STEPS = {
    "at rest": ({"ready": 1}, [ONE], [3]),
    "asked for": ({"target": 3, "ready": 1}, [ONE], [3]),
    "registered but not ready": ({"target": 3, "ready": 1}, [ONE, in_group("b", ready="False")], [3]),
    "ready before the status says so": ({"target": 3, "ready": 1}, [ONE, in_group("b")], [2]),
    "ready before the status shows it asked for": ({"ready": 1}, [ONE, in_group("b")], [2]),
    "the status says ready before the Node does": ({"target": 2, "ready": 2}, [ONE, in_group("b", ready=None)], [3]),
    "a cordoned node keeps its place": ({"ready": 1}, [ONE, in_group("b", unschedulable=True)], [2]),
    "so do nodes that we cannot match": ({"target": 3, "ready": 3}, [ONE], [1]),
    "full": ({"max_size": 1}, [ONE], []),
    "in backoff, though healthy": ({"scale_up": "Backoff"}, [ONE], []),
    "unhealthy": ({"health": "Unhealthy"}, [ONE], []),
    "the cluster has too many unready nodes": ({"overall": "Unhealthy"}, [ONE], []),
    "no node shows the shape": ({"target": 0}, [node("other")], []),
}


@pytest.mark.parametrize("written", [status_yaml, status_text])
@pytest.mark.parametrize(("status", "nodes", "expected"), STEPS.values(), ids=STEPS)
def test_headroom_from_the_status(written, status, nodes, expected):
    assert numbers(read_status(written(**status)), census(nodes)) == expected


@pytest.mark.parametrize(
    "text", ["", "autoscalerStatus: Initializing", "{", "- 1", "nodeGroups: [1, {name: [x]}]", "NodeGroups:\n"]
)
def test_a_status_without_readable_groups_has_none(text):
    assert read_status(text) == ()


UPDATED = "cluster-autoscaler.kubernetes.io/last-updated"


@pytest.mark.parametrize(
    ("annotations", "text", "expected"),
    [
        ({UPDATED: "1970-01-01 02:01:00.5 +0200 EET"}, status_text(), 60),
        ({}, "time: 1970-01-01 00:01:00 +0000 UTC", 60),
        ({}, "time: '1970-01-01T00:01:00Z'", 60),
        ({}, "time: soon", None),
    ],
)
def test_when_a_status_was_written(annotations, text, expected):
    assert written_at({"metadata": {"annotations": annotations}, "data": {"status": text}}) == expected


UUID = "0a1b2c3d-0000-1111-2222-0a1b2c3d4e5f"
MATCHES = {
    "an EKS managed group": (f"eks-gpu-{UUID}", in_group("ip-10-0-0-1.ec2.internal"), True),
    "not one whose name only starts alike": (f"eks-gpu-big-{UUID}", in_group("ip-10-0-0-1.ec2.internal"), False),
    "eksctl": ("eksctl-c-nodegroup-a-b-NodeGroup-X1", node(labels={"alpha.eksctl.io/nodegroup-name": "a-b"}), True),
    "a GKE instance group": (
        "https://compute.example/zones/z/instanceGroups/gke-c-pool-12ab-grp",
        node("gke-c-pool-12ab-x7k2", labels={"cloud.google.com/gke-nodepool": "pool"}),
        True,
    ),
    "not the same pool's group in another zone": (
        "https://compute.example/zones/y/instanceGroups/gke-c-pool-99ff-grp",
        node("gke-c-pool-12ab-x7k2", labels={"cloud.google.com/gke-nodepool": "pool"}),
        False,
    ),
    "an AKS scale set": ("aks-pool-123-vmss", node("aks-pool-123-vmss00000a"), True),
    "kOps": ("nodes-a.cluster.example", node(labels={"kops.k8s.io/instancegroup": "nodes-a"}), True),
    "nodes named after their group": ("batch", node("batch-x7k2p"), True),
    "a label from the settings": ("on", node(labels={"team-pool": "on"}), True),
    "not any label": ("linux", node(labels={"kubernetes.io/os": "linux"}), False),
}


@pytest.mark.parametrize(("group", "obj", "matches"), MATCHES.values(), ids=MATCHES)
def test_matching_a_group_to_its_nodes(group, obj, matches):
    assert numbers(read_status(status_yaml(group)), census([obj], pool_labels=["team-pool"])) == [3] * matches


def test_a_new_node_has_what_all_of_the_group_have_less_their_daemons():
    nodes = [
        node("a", labels={GROUP: "gpu", "zone": "a"}, taints=["gpu", "node.kubernetes.io/disk-pressure"]),
        node("b", labels={GROUP: "gpu", "zone": "b"}, taints=["gpu"], has={"memory": "31Gi"}),
    ]
    counted = census(nodes, [pod("logs", "a", owner="DaemonSet", cpu="500m"), pod("app", "a", cpu="4")])
    ((_, _, template),) = Forecast().headroom(read_status(status_yaml()), counted)
    assert (template.labels, template.taints) == ({GROUP: "gpu"}, (("gpu", "", "NoSchedule"),))
    assert amounts.written(template.free) == {"cpu": "7500m", "memory": "31Gi", "pods": "109"}


def test_a_group_that_shrinks_to_nothing_keeps_its_shape():
    forecast, groups = Forecast(), read_status(status_yaml(target=0))
    (before,) = forecast.headroom(groups, census([ONE]))
    assert forecast.headroom((), census([])) == []
    assert forecast.headroom(groups, census([])) == [before._replace(number=4)]


def test_a_declared_shape_counts_only_while_the_group_has_no_node():
    forecast = Forecast({"gpu": NodeShape(name="gpu", allocatable={"cpu": 2}).template})
    groups = read_status(status_yaml(f"eks-gpu-{UUID}", target=0))
    found = [forecast.headroom(groups, census(nodes))[0] for nodes in ([], [ONE], [])]
    assert [(each.number, each.template.free["cpu"]) for each in found] == [(4, 2000), (3, 8000), (4, 2000)]


SIZE = {f"{CAPACITY}cpu": "4", f"{CAPACITY}memory": "16G"}
SET = machines("md-1", kind="MachineSet", owner="md", annotations=SIZE)
MACHINE = machine_node("a", "md-1")


def machine_groups(objects, counted, sizes=None, named=""):
    nodes = counted.nodes.values()
    ours = cluster_api.of_this_cluster(list(map(cluster_api.read_scalable, objects)), nodes, named)
    return cluster_api.node_groups(ours, nodes, sizes or {})


MACHINES = {
    "a deployment's set is no group of its own": ([machines("md", replicas=1), SET], [MACHINE], [4]),
    "machines that were asked for are headroom": ([machines("md", replicas=4), SET], [MACHINE], [4]),
    "a set without an owner": ([machines("md-1", kind="MachineSet")], [MACHINE], [4]),
    "a pool": ([machines("mp", kind="MachinePool")], [machine_node("a", "mp", kind="MachinePool")], [4]),
    "from zero": ([machines("md", replicas=0, annotations=SIZE)], [], [5]),
    "from zero needs CPU and memory": ([machines("md", annotations={f"{CAPACITY}cpu": "4"})], [], []),
    "a maximum of zero is unmanaged": ([machines("md", max_size=0, replicas=3), SET], [MACHINE], []),
    "so is one that is no number": ([machines("md", max_size="many"), SET], [MACHINE], []),
    "paused": ([machines("md", paused=True), SET], [MACHINE], []),
    "another cluster's": ([machines("other", cluster="west", annotations=SIZE)], [MACHINE], []),
    "one of two clusters, and no telling which": (
        [machines("md", annotations=SIZE), machines("other", cluster="west", annotations=SIZE)],
        [node()],
        [],
    ),
    "without annotated nodes only unasked machines": ([machines("md", replicas=2, annotations=SIZE)], [node()], [3]),
}


@pytest.mark.parametrize(("objects", "nodes", "expected"), MACHINES.values(), ids=MACHINES)
def test_headroom_from_cluster_api(objects, nodes, expected):
    assert numbers(machine_groups(objects, census(nodes)), census(nodes)) == expected


def test_the_settings_say_which_cluster_is_ours():
    objects = [machines("md", annotations=SIZE), machines("other", cluster="west", annotations=SIZE)]
    groups = machine_groups(objects, census([]), named="west")
    assert [group.name for group in groups] == ["MachineDeployment/default/other"]


@pytest.mark.parametrize("reference", [{"apiGroup": "infra.example"}, {"apiVersion": "infra.example/v1beta1"}])
def test_annotations_override_the_size_in_the_infrastructure_template(reference):
    given = {"cpu": "2", "gpu-type": GPU, "gpu-count": "4", "labels": "a=b, c=", "taints": "gpu=yes:NoSchedule,x:Odd"}
    obj = machines(
        "md",
        annotations={CAPACITY + key: value for key, value in given.items()},
        template={"spec": {"infrastructureRef": {**reference, "kind": "BoxTemplate", "name": "big"}}},
    )
    template = cluster_api.read_scalable(obj).infrastructure
    assert template == (("infra.example", "BoxTemplate", "boxtemplates", ()), ("default", "big"))
    status = {"capacity": {"cpu": "96", "memory": "1Ti"}, "nodeInfo": {"architecture": "arm64"}}
    machine = cluster_api.read_machine({"status": status})
    (group,) = machine_groups([obj], census([]), {template: machine})
    assert group.declared[:2] == ({"a": "b", "c": "", OS: "linux", ARCH: "arm64"}, (("gpu", "yes", "NoSchedule"),))
    assert amounts.written(group.declared.free) == {"cpu": "2", "memory": "1Ti", GPU: "4", "pods": "110"}


@pytest.mark.parametrize("name", ["MachineDeployment/default/md", "gpu"], ids=["by name", "by its nodes"])
@pytest.mark.parametrize(("scale_up", "expected"), [("NoActivity", [4]), ("Backoff", [])])
def test_a_group_that_two_sources_show_counts_once(name, scale_up, expected):
    counted = census([machine_node("a", "md-1", labels={GROUP: "gpu"})])
    groups = [*machine_groups([machines("md"), SET], counted), *read_status(status_yaml(name, scale_up=scale_up))]
    assert numbers(groups, counted) == expected


def karpenter_room(spec, launched=None, nodes=(), starting=(), conditions=()):
    obj = {
        "metadata": {"name": "auto"},
        "spec": spec,
        "status": {"resources": launched, "conditions": list(conditions)},
    }
    labels = {"karpenter.sh/nodepool": "auto"}
    claims = [karpenter.read_launch({"metadata": {"labels": labels}, "status": {"capacity": it}}) for it in starting]
    counted = census([node(str(at), labels=labels, **more) for at, more in enumerate(nodes)])
    return list(karpenter.pool_headroom([karpenter.read_node_pool(obj)], claims, counted.nodes.values()))


LIMITED = {"limits": {"cpu": 100}}
NODE_POOLS = {
    "the limit less what is launched": ((LIMITED, {"cpu": "16"}), ["84"]),
    "a machine that is starting is still headroom": ((LIMITED, {"cpu": "16"}, [{}], [{"cpu": "8"}]), ["92"]),
    "a ready node is not, whatever its claim says": ((LIMITED, {"cpu": "16"}, [{}, {}], [{"cpu": "8"}]), ["84"]),
    "no limit is plenty": (({},), ["10000"]),
    "a limit of zero": (({"limits": {"cpu": 0}},), []),
    "over the limit": ((LIMITED, {"cpu": "101"}), []),
    "at the limit of nodes": (({"limits": {"nodes": 1}}, None, [{}]), []),
    "two nodes are two large machines": (({"limits": {"nodes": 2}},), ["384"]),
    "less those that it has, and within other limits": (({"limits": {"nodes": 3, "cpu": 500}}, None, [{}]), ["384"]),
    "its nodes fail to join": ((LIMITED, None, [], [], [{"type": "NodeRegistrationHealthy", "status": "False"}]), []),
    "a pool of fixed size": (({"replicas": 2},), []),
}


@pytest.mark.parametrize(("arguments", "cpu"), NODE_POOLS.values(), ids=NODE_POOLS)
def test_headroom_from_karpenter(arguments, cpu):
    assert [amounts.written(each.template.free)["cpu"] for each in karpenter_room(*arguments)] == cpu


def test_a_node_pool_offers_devices_only_if_its_limits_or_nodes_show_them():
    rooms = [karpenter_room({}), karpenter_room({"limits": {GPU: 8}}), karpenter_room({}, None, [{"has": {GPU: 1}}])]
    assert [amounts.written(room.template.free).get(GPU) for (room,) in rooms] == [None, "8", "1000"]


def test_a_node_pool_has_only_the_labels_that_every_node_will_get():
    required = [{"key": key, "operator": "In", "values": values} for key, values in (("a", ["1"]), ("b", ["1", "2"]))]
    template = {"metadata": {"labels": {"team": "ml"}}, "spec": {"requirements": required}}
    (room,) = karpenter_room({"template": template})
    assert room.template.labels == {"a": "1", "team": "ml", "karpenter.sh/nodepool": "auto"}


def decided(counted, headroom=(), **demand):
    status = build_report(counted, headroom)
    return World(
        profile("a"), member("a") | {"status": status}, job(demand={"requests": {"cpu": 1}, "provision": True} | demand)
    )


REQUIRED = [
    {"key": ARCH, "operator": "In", "values": ["amd64", "arm64"]},
    {"key": "topology.kubernetes.io/zone", "operator": "NotIn", "values": ["z"]},
    {"key": "karpenter.k8s.aws/instance-generation", "operator": "Gt", "values": ["4"]},
    {"key": "team", "operator": "Exists"},
    {"key": "karpenter.k8s.aws/instance-gpu-name", "operator": "DoesNotExist"},
]


@pytest.mark.parametrize(
    ("key", "value", "chosen"),
    [
        (ARCH, "arm64", True),
        (ARCH, "s390x", False),
        ("topology.kubernetes.io/zone", "y", True),
        ("topology.kubernetes.io/zone", "z", False),
        ("karpenter.k8s.aws/instance-generation", "5", True),
        ("karpenter.k8s.aws/instance-generation", "4", False),
        ("karpenter.k8s.aws/instance-generation", "new", False),
        ("karpenter.k8s.aws/instance-gpu-name", "t4", False),
        ("karpenter.k8s.aws/instance-family", "m7g", True),
        ("karpenter.sh/capacity-type", "spot", True),
        ("karpenter.sh/nodepool", "other", False),
        ("team", "ml", True),
        ("unnamed", "x", False),
    ],
)
def test_a_node_pool_suits_the_selectors_that_its_requirements_allow(key, value, chosen):
    spec = {"requirements": REQUIRED, "nodeClassRef": {"group": "karpenter.k8s.aws"}}
    world = decided(census([]), karpenter_room({"template": {"spec": spec}}), nodeSelector={key: value})
    assert bool(world.chosen()) == chosen


@pytest.mark.parametrize(("replicas", "chosen"), [(10, ["a"]), (1000, [])])
def test_a_limit_on_nodes_bounds_the_replicas(replicas, chosen):
    headroom = karpenter_room({"limits": {"nodes": 2}})
    assert decided(census([]), headroom, replicas=replicas, requests={"cpu": 4}).chosen() == chosen


DEDICATED = {"spec": {"taints": [{"key": "dedicated", "value": "db", "effect": "NoSchedule"}]}}
LABELLED = {"metadata": {"labels": {"node-role.kubernetes.io/db": "", "own": "x"}}}
AT_ZERO = {
    "linux by default": ({}, {"nodeSelector": {OS: "linux", ARCH: "amd64"}}, True),
    "not any architecture": ({}, {"nodeSelector": {ARCH: "arm64"}}, False),
    "its machines' taints": (DEDICATED, {}, False),
    "unless they are tolerated": (DEDICATED, {"tolerations": [{"key": "dedicated", "value": "db"}]}, True),
    "the labels that reach a node": (LABELLED, {"nodeSelector": {"node-role.kubernetes.io/db": ""}}, True),
    "and no others": (LABELLED, {"nodeSelector": {"own": "x"}}, False),
}


@pytest.mark.parametrize(("template", "demand", "chosen"), AT_ZERO.values(), ids=AT_ZERO)
def test_what_a_machine_deployment_at_zero_suits(template, demand, chosen):
    groups = machine_groups([machines("md", annotations=SIZE, template=template)], counted := census([]))
    assert bool(decided(counted, Forecast().headroom(groups, counted), **demand).chosen()) == chosen


@pytest.mark.parametrize(
    ("plugin", "requests", "chosen"), [(True, {GPU: 1}, True), (False, {GPU: 1}, False), (True, {"cpu": 1}, False)]
)
def test_a_device_taint_is_passed_by_requesting_the_device_only_where_admission_tolerates_it(plugin, requests, chosen):
    counted = census([node(taints=[GPU], has={GPU: 8})])
    counted.tolerates_requested = plugin
    world = decided(counted, requests=requests)
    assert (bool(world.chosen()), f"taint {GPU}" in world.verdicts()["a"].detail) == (chosen, not chosen)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("gpu", "Invalid JSON"),
        ('{"name": "gpu"}', "allocatable"),
        ('{"name": "gpu", "allocatable": {"cpu": "many"}}', "allocatable.cpu"),
        ('{"name": "gpu", "allocatable": {"cpu": 1}, "taint": []}', "taint"),
    ],
)
async def test_a_bad_declaration_is_refused_with_its_field(text, complaint):
    result = await run_on("absent", "agent", "--hub-kubeconfig=absent", "--cluster=fleet/a", f"--node-group={text}")
    assert (result.status, "--node-group" in result.err, complaint in result.err) == (2, True, True)
