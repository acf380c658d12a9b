"""Capacity against a real API server, with the permissions that the docs list."""

import re
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from placement.agent.capacity import PLACEHOLDER_LABEL, Capacity, Settings, optional, sources
from placement.api.demand import Replica
from placement.api.names import Kind, Ref
from placement.kube.connection import connect
from placement.kube.errors import Forbidden
from placement.kube.resource import CONFIG_MAP, CRD, NODE, POD, BuiltIn
from placement.sandbox.control_plane import free_port
from tests.agent.capacity.objects import machines, node, pod, status_yaml
from tests.support.cluster import SERVICE_ACCOUNT, apply_crds, token_for
from tests.support.waiting import eventually, running

PAGE = Path(__file__).parents[3] / "docs" / "capacity-reports.md"
RULES = yaml.safe_load(re.search(r"```yaml\n(.*?)```", PAGE.read_text(), re.DOTALL)[1])
CLUSTER_ROLE = BuiltIn("rbac.authorization.k8s.io", "ClusterRole", "clusterroles")
CLUSTER_ROLE_BINDING = BuiltIn("rbac.authorization.k8s.io", "ClusterRoleBinding", "clusterrolebindings")
DEPLOYMENT = Kind("cluster.x-k8s.io", "MachineDeployment", "machinedeployments", ("v1beta2",))
TEMPLATE = Kind("infrastructure.cluster.x-k8s.io", "BoxTemplate", "boxtemplates", ("v7",))
NODE_POOL = Kind("karpenter.sh", "NodePool", "nodepools", ("v1",))


@pytest.fixture
def watch(hub, client, namespace, tmp_path, monkeypatch):
    """`async with watch(rules)` runs a Capacity that has only those rules."""
    monkeypatch.setattr(optional, "LOOK_AGAIN_SECONDS", 0.1)
    monkeypatch.setattr(optional, "_CHECK_SECONDS", 0.1)

    @asynccontextmanager
    async def start(rules, management=None):
        account = {"namespace": namespace, "name": namespace}
        await client.create(SERVICE_ACCOUNT, {"metadata": account})
        await client.create(CLUSTER_ROLE, {"metadata": {"name": namespace}, "rules": rules})
        binding = {
            "metadata": {"name": namespace},
            "roleRef": {"kind": "ClusterRole", "name": namespace},
            "subjects": [{"kind": "ServiceAccount", **account}],
        }
        await client.create(CLUSTER_ROLE_BINDING, binding)
        kubeconfig = hub.write_kubeconfig(tmp_path / "agent", token=await token_for(client, namespace, namespace))
        settings = Settings(status_config_map=Ref(namespace, "cluster-autoscaler-status"))
        async with connect(str(kubeconfig)) as member:
            capacity = Capacity(member, management, settings, on_change=lambda: start.changes.append(None))
            async with running(capacity.run()):
                yield capacity

    start.changes = []
    return start


@pytest.fixture
async def ready_node(client, namespace):
    await client.create(NODE, node("gpu-1"))
    await client.patch(NODE, "", "gpu-1", {"spec": {"taints": None}})
    yield
    await client.delete(NODE, "", "gpu-1")
    for each in await client.list(POD, namespace):
        await client.delete(POD, *Ref.of(each), grace_seconds=0)


def headroom(capacity):
    pools = capacity.report()["pools"]
    return sorted((group["count"], group["free"]["cpu"]) for pool in pools for group in pool["headroom"])


def definition(kind, scope="Namespaced"):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": kind.versions[0], "served": True, "storage": True, "schema": schema}
    named = {"kind": kind.kind, "plural": kind.plural}
    return {
        "metadata": {"name": f"{kind.plural}.{kind.group}"},
        "spec": {"group": kind.group, "scope": scope, "names": named, "versions": [version]},
    }


@pytest.mark.usefixtures("ready_node")
async def test_only_bound_unfinished_pods_that_are_no_placeholders_take_room(watch, client, namespace):
    async with watch(RULES[:1]) as capacity:
        await eventually(lambda: capacity.synced)
        for name, host, labels in (("held", "gpu-1", {PLACEHOLDER_LABEL: "x"}), ("waits", "", {}), ("on", "gpu-1", {})):
            await client.create(POD, pod(name, host, namespace=namespace, key="k", labels=labels, cpu="3"))
        one_cpu = Replica(requests={"cpu": "1"})
        await eventually(lambda: capacity.landed(namespace, "k"))
        assert (capacity.landed(namespace, "k"), capacity.room_for(one_cpu), capacity.error) == (1, 5, None)

        watch.changes.clear()
        await client.patch(POD, namespace, "on", {"status": {"phase": "Succeeded"}}, subresource="status")
        await eventually(lambda: capacity.room_for(one_cpu) == 8)
        assert [(each["pods"], each["unbound"]) for each in capacity.report()["usage"]] == [(0, 1)]
        assert watch.changes


async def test_without_the_right_to_list_pods_it_is_not_synced_and_says_why(watch):
    async with watch([RULES[0] | {"resources": ["nodes"]}]) as capacity:
        await eventually(lambda: capacity.error and "pods" in str(capacity.error))
        assert (capacity.synced, type(capacity.error)) == (False, Forbidden)


async def test_a_management_cluster_that_is_down_is_no_error(watch, hub, tmp_path):
    down = hub.write_kubeconfig(tmp_path / "down", server=f"https://127.0.0.1:{free_port()}")
    async with connect(str(down)) as management, watch(RULES, management) as capacity:
        await eventually(lambda: capacity.synced)
        assert (capacity.error, headroom(capacity)) == (None, [])


@pytest.mark.usefixtures("ready_node")
async def test_a_status_that_was_written_long_ago_gives_no_headroom(watch, client, namespace):
    status = {"namespace": namespace, "name": "cluster-autoscaler-status"}
    old = status_yaml(at=datetime(2020, 1, 1, tzinfo=UTC))
    await client.create(CONFIG_MAP, {"metadata": status, "data": {"status": old}})
    async with watch(RULES) as capacity:
        await eventually(lambda: capacity.synced)
        assert headroom(capacity) == []
        await client.patch(CONFIG_MAP, *status.values(), {"data": {"status": status_yaml()}})
        await eventually(lambda: headroom(capacity) == [(3, "8")])


@pytest.mark.usefixtures("ready_node")
async def test_sources_count_from_when_they_appear_until_they_go(watch, client, namespace, monkeypatch):
    definitions = [definition(DEPLOYMENT), definition(TEMPLATE), definition(NODE_POOL, "Cluster")]
    status = {"namespace": namespace, "name": "cluster-autoscaler-status"}
    await client.create(CONFIG_MAP, {"metadata": status, "data": {"status": status_yaml()}})
    async with watch(RULES) as capacity:
        await eventually(lambda: capacity.synced and headroom(capacity) == [(3, "8")])
        await apply_crds(client, definitions)
        try:
            size = {"capacity": {"cpu": "2", "memory": "4Gi"}}
            await client.create(TEMPLATE, {"metadata": {"name": "small"}, "status": size})
            reference = {"apiGroup": TEMPLATE.group, "kind": TEMPLATE.kind, "name": "small"}
            await client.create(DEPLOYMENT, machines("md", template={"spec": {"infrastructureRef": reference}}))
            await client.create(NODE_POOL, {"metadata": {"name": "auto"}, "spec": {"limits": {"cpu": 50}}})
            await eventually(lambda: headroom(capacity) == [(1, "50"), (3, "8"), (5, "2")])
        finally:
            for each in definitions:
                await client.delete(CRD, "", each["metadata"]["name"])
        await eventually(lambda: headroom(capacity) == [(3, "8")])
        monkeypatch.setattr(sources, "STATUS_VALID_SECONDS", 0)
        assert (headroom(capacity), capacity.synced, capacity.error) == ([], True, None)
