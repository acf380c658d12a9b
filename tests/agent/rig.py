"""Members that are joined and given the chart as a user would, and agents that have no other permissions."""

import asyncio
import base64
import contextlib
import os
import secrets
import sys
import threading
from pathlib import Path
from unittest import mock

import yaml

from placement.agent.bookings.manifests import REQUEST
from placement.api import names
from placement.kube.connection import connect
from placement.kube.resource import NODE, POD, POD_TEMPLATE
from placement.sandbox.autoscaler import SimulatedAutoscaler
from placement.sandbox.fake_nodes import default_templates, node_pools
from placement.sandbox.members import member_cluster
from tests.support.chart import CHART, Release
from tests.support.commands import ROOT, run_on
from tests.support.schedulers import SchedulerProcess
from tests.support.waiting import eventually

GPU = "nvidia.com/gpu"
WHOLE_NODE = {"limits": {GPU: "8"}}
SYSTEM = "placement-system"


def upstream_crd():
    folder = os.environ.get("PLACEMENT_UPSTREAM_CRDS")
    return folder and yaml.safe_load(Path(folder, f"{REQUEST.group}_{REQUEST.plural}.yaml").read_text())


async def joined(hub, path, cluster, *flags):
    """Writes the file that the chart would mount."""
    result = await run_on(hub.kubeconfig, "join", cluster, *flags)
    assert result.status == 0, result.err
    path.write_bytes(base64.b64decode(yaml.safe_load(result.out)["data"]["kubeconfig"]))
    return path


class AgentProcess(SchedulerProcess):
    def __init__(self, plane, *arguments):
        command = [sys.executable, "-m", "placement", "agent", "--listen", "127.0.0.1:0", *map(str, arguments)]
        self._child = plane.keeper.spawn(
            f"agent-{secrets.token_hex(4)}", command, env={**os.environ, "PYTHONPATH": str(ROOT)}
        )


@contextlib.contextmanager
def charted_members(*member_names):
    """On a loop of their own, so that they outlive one test's. All but the first add tolerations for devices."""
    loop, stack = asyncio.new_event_loop(), contextlib.AsyncExitStack()
    thread = threading.Thread(target=loop.run_forever, daemon=True)

    async def start(name):
        plugins = ["ExtendedResourceToleration"] * (name != member_names[0])
        cluster = await stack.enter_async_context(
            member_cluster(name, crd=upstream_crd() or None, admission_plugins=plugins)
        )
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        await cluster.client.create(names.NAMESPACE, {"metadata": {"name": SYSTEM, "labels": labels}})
        release = Release(cluster.plane, cluster.client, SYSTEM)
        values = {"enabled": True, "cluster": f"fleet/{name}", "register": True, "maxResources": {GPU: 24}}
        await release.helm("install", "placement", CHART, values={"scheduler": {"enabled": False}, "agent": values})
        return cluster, [*await release.arguments("agent"), "--kubeconfig", await release.kubeconfig("agent")]

    async def start_all():
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(start(name)) for name in member_names]
        return [task.result() for task in tasks]

    thread.start()
    try:
        yield asyncio.run_coroutine_threadsafe(start_all(), loop).result()
    finally:
        asyncio.run_coroutine_threadsafe(stack.aclose(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


class Site:
    """One member, as one test sees it."""

    def __init__(self, cluster, arguments, client, live, hub_kubeconfig):
        self.name, self.autoscaler, self.client, self.hub_kubeconfig = (
            cluster.name,
            cluster.autoscaler,
            client,
            hub_kubeconfig,
        )
        self.kubelet = cluster.kubelet
        self._plane, self._arguments, self._live = cluster.plane, arguments, live

    def agent(self, *flags):
        """Later flags take the place of the chart's."""
        own = ["--hub-kubeconfig", self.hub_kubeconfig, "--cluster", f"{self._live.namespace}/{self.name}"]
        return AgentProcess(self._plane, *self._arguments, *own, "--debounce-seconds=0.2", *flags)

    async def status(self):
        return (await self._live.get(names.MEMBER, self.name)).get("status", {})

    async def booking(self, state, replicas=None):
        async def reached():
            bookings = (await self.status()).get("bookings", [])
            assert [each["state"] for each in bookings] == [state], bookings
            assert replicas in (None, bookings[0]["replicas"])
            return bookings[0]

        return await eventually(reached)

    async def objects(self, *kinds):
        return [each for kind in kinds or (REQUEST, POD, POD_TEMPLATE) for each in await self.client.list(kind, SYSTEM)]

    async def requested(self):
        return sorted(each["spec"]["podSets"][0]["count"] for each in await self.objects(REQUEST))

    async def released(self):
        async def nothing_left():
            return await self.objects() == []

        await eventually(nothing_left)

    async def gpu_nodes(self):
        return await self.client.list(NODE, label_selector="pool=gpu")

    async def deliver(self, key, count, resources=WHOLE_NODE, **spec):
        labels = {names.PLACEMENT_KEY_LABEL: key, f"{names.GROUP}/namespace": self._live.namespace}
        container = {"name": "main", "image": "none", "resources": resources}
        metadata = {"namespace": "default", "generateName": f"{key}-", "labels": labels}
        pod = {"metadata": metadata, "spec": {"containers": [container], **spec}}
        return [await self.client.create(POD, pod) for _ in range(count)]

    @contextlib.asynccontextmanager
    async def by_hand(self, templates=None):
        """An autoscaler that acts only in `run_once`, in place of the member's own."""
        stopped = threading.Event()

        async def idle():
            stopped.set()

        with mock.patch.object(self.autoscaler, "run_once", idle):
            await eventually(stopped.is_set)
            autoscaler = SimulatedAutoscaler(self.name, self.client, node_pools(templates or default_templates()))
            await autoscaler.run_once()
            yield autoscaler
        await SimulatedAutoscaler(self.name, self.client, node_pools(default_templates())).run_once()

    async def unschedulable(self, count):
        async def marked():
            return sum("Unschedulable" in str(each["status"]) for each in await self.client.list(POD, "")) == count

        await eventually(marked)

    async def reset(self):
        self.kubelet.starts_nodes = True
        self.autoscaler.out_of_stock = self.autoscaler.ignores_requests = False
        for kind, namespace in ((REQUEST, SYSTEM), (POD_TEMPLATE, SYSTEM), (POD, SYSTEM), (POD, "default")):
            for each in await self.client.list(kind, namespace):
                await self.client.delete(kind, namespace, each["metadata"]["name"], grace_seconds=0)
        for node in sorted(await self.gpu_nodes(), key=lambda it: it["metadata"]["creationTimestamp"])[1:]:
            await self.client.delete(NODE, "", node["metadata"]["name"])


@contextlib.asynccontextmanager
async def site(member, hub, live, folder):
    cluster, arguments = member
    kubeconfig = await joined(hub, folder / cluster.name, f"{live.namespace}/{cluster.name}", "--register")
    async with connect(str(cluster.plane.kubeconfig)) as client:
        made = Site(cluster, arguments, client, live, kubeconfig)
        await made.reset()
        yield made
