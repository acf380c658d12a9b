"""A bridge to ask, and the real ApplicationSet controller on the shipped examples."""

import asyncio
import contextlib
import os
import re
import secrets
import sys
from typing import NamedTuple

import aiohttp
import yaml

from placement.api import names
from placement.api.names import Kind
from placement.bridges.argocd.applications import APPLICATION, KEPT_LABEL
from placement.bridges.argocd.appsets import APPLICATION_SET
from placement.bridges.argocd.bridge import Bridge, Settings
from placement.bridges.argocd.plugin import PATH
from placement.bridges.argocd.tokens import Tokens
from placement.kube.resource import CONFIG_MAP, BuiltIn
from placement.kube.serving import serve
from placement.sandbox.control_plane import free_port
from placement.sandbox.programs import find
from tests.support.chart import installed
from tests.support.cluster import apply_crds, new_account
from tests.support.commands import EXAMPLES, ROOT
from tests.support.live import Live
from tests.support.schedulers import SchedulerProcess
from tests.support.waiting import eventually, running

PROJECT = Kind("argoproj.io", "AppProject", "appprojects", ("v1alpha1",))
SECRET = BuiltIn("", "Secret", "secrets")


class Reply(NamedTuple):
    status: int
    body: dict

    @property
    def rows(self):
        assert self.status == 200, self.body
        return self.body["output"]["parameters"]

    @property
    def clusters(self):
        return [row["clusterName"] for row in self.rows]

    def refused(self, status, words):
        assert (self.status, list(self.body)) == (status, ["message"]), self.body
        assert words in self.body["message"]
        return True


async def post(url, token, **request):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with aiohttp.ClientSession() as session, session.post(url + PATH, headers=headers, **request) as answer:
        return Reply(answer.status, await answer.json())


async def words(live, placement):
    """The entries of the Placement's report, by cluster. None if it has no report."""
    for report in await live.client.list(names.REPORT, live.namespace):
        if report["spec"]["placement"] == placement:
            return {each["name"]: each for each in report["spec"]["clusters"]}
    return None


class Caller:
    def __init__(self, bridge, address, namespace):
        self.bridge, self.url, self._namespace = bridge, f"http://{address}", namespace

    async def ask(self, token="mine", app_set="", **parameters):
        given = {"parameters": {"namespace": self._namespace} | parameters}
        return await post(self.url, token, json={"applicationSetName": app_set, "input": given})

    async def serves(self, clusters, **parameters):
        async def agrees():
            reply = await self.ask(**parameters)
            assert reply.clusters == clusters
            return reply

        return (await eventually(agrees)).rows

    async def refuses(self, status, words, **parameters):
        async def agrees():
            return (reply := await self.ask(**parameters)).refused(status, words) and reply

        return (await eventually(agrees)).body["message"]


@contextlib.asynccontextmanager
async def bridging(client, namespace, token_dir, argocd=None, **settings):
    """A bridge in this process. It refreshes the ApplicationSets of `namespace`."""
    bridge = Bridge(client, Settings(Tokens(token_dir), namespaces=[namespace], **settings), argocd)
    async with (
        serve("127.0.0.1:0", bridge.cache.problem, routes=bridge.routes) as address,
        running(bridge.run(asyncio.Event())),
    ):
        yield Caller(bridge, address, namespace)


class BridgeProcess(SchedulerProcess):
    def __init__(self, plane, kubeconfig, *arguments):
        command = [sys.executable, "-m", "placement", "argocd", "--kubeconfig", kubeconfig, *arguments]
        env = os.environ | {"PYTHONPATH": str(ROOT)}
        self._child = plane.keeper.spawn(f"bridge-{secrets.token_hex(4)}", command, env=env)


async def install_argocd_crds(client):
    await apply_crds(client, [_crd(kind) for kind in (APPLICATION, PROJECT, APPLICATION_SET)])


def _crd(kind):
    version = {"name": "v1alpha1", "served": True, "storage": True}
    version["schema"] = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version["subresources"] = {"status": {}} if kind == APPLICATION_SET else {}
    spec = {"group": kind.group, "scope": "Namespaced", "names": {"kind": kind.kind, "plural": kind.plural}}
    return {"metadata": {"name": f"{kind.plural}.{kind.group}"}, "spec": spec | {"versions": [version]}}


class Site:
    """The examples' namespaces under other names. Each program has only the rights that it would have in a pod."""

    def __init__(self, plane, client, argocd, shop, fleet):
        self._plane, self._client = plane, client
        self.argocd, self.shop, self.fleet = (Live(client, each) for each in (argocd, shop, fleet))
        self.address = f"127.0.0.1:{free_port()}"
        self.token = secrets.token_hex(16)
        self._processes = contextlib.ExitStack()

    @contextlib.asynccontextmanager
    async def running(self):
        client, namespace = self._client, self.argocd.namespace
        await install_argocd_crds(client)
        await client.create(PROJECT, {"metadata": {"namespace": namespace, "name": "default"}, "spec": {}})
        await self._secret("placement-tokens", "app.kubernetes.io/part-of", "argocd", shop=self.token)
        grant = {"metadata": {"namespace": self.fleet.namespace, "name": "teams"}}
        await client.create(names.GRANT, grant | {"spec": {"namespaces": [self.shop.namespace]}})
        kubeconfig = await self._controller_account()
        values = {"argocd": {"enabled": True, "namespace": namespace}}
        values["scheduler"] = {"enabled": False}
        async with installed(self._plane, client, self.shop.namespace, values) as self._release:
            with self._processes:
                self._start_controller(kubeconfig)
                self.start_scheduler()
                await self.start_bridge()
                await self.bridge.ready()
                yield self

    async def serve_argocds_namespace(self):
        """Converted sets have their Placements beside them."""
        namespace = self.argocd.namespace
        await self.argocd.patch(SECRET, "placement-tokens", {"stringData": {namespace: self.token}})
        (self._plane.directory / f"{self.shop.namespace}-tokens" / namespace).write_text(self.token)
        self.scheduler.kill()
        self.start_scheduler(namespace)

    def start_scheduler(self, namespace=None):
        flags = ["--no-leader-elect", "-n", namespace or self.shop.namespace]
        self.scheduler = self._processes.enter_context(SchedulerProcess(self._plane, self._plane.kubeconfig, *flags))

    async def start_bridge(self):
        (tokens := self._plane.directory / f"{self.shop.namespace}-tokens").mkdir(exist_ok=True)
        (tokens / self.shop.namespace).write_text(self.token)
        flags = [each.replace("/etc/placement/tokens", str(tokens)) for each in await self._release.arguments("argocd")]
        kubeconfig = await self._release.kubeconfig("argocd")
        process = BridgeProcess(self._plane, kubeconfig, "--listen", self.address, *flags)
        self.bridge = self._processes.enter_context(process)

    async def register(self, *clusters, **data):
        """With Argo CD. By default at an address where nothing answers."""
        label = "argocd.argoproj.io/secret-type", "cluster"
        await asyncio.gather(
            *(self._secret(it, *label, **{"name": it, "server": f"https://127.0.0.1:1/{it}"} | data) for it in clusters)
        )

    def example(self, name):
        text = (EXAMPLES / "argocd" / name).read_text()
        text = re.sub(r"baseUrl: \S+", f"baseUrl: http://{self.address}", text)
        text = re.sub(r"(namespace: )(argocd|shop)\b", lambda it: it[1] + getattr(self, it[2]).namespace, text)
        return list(yaml.safe_load_all(text))

    async def apply(self, example):
        await self.create(*self.example(example))

    async def create(self, *objects):
        """An ApplicationSet comes when its Placement is decided."""
        for obj in objects:
            kind = names.kind_of(obj) or {"ConfigMap": CONFIG_MAP, "ApplicationSet": APPLICATION_SET}[obj["kind"]]
            await self._client.create(kind, obj)
            if kind == names.PLACEMENT:
                await self.shop.reported(obj["metadata"]["name"], "Satisfied")

    async def lose(self, *kinds):
        """Nothing collects garbage here, so slices go only if they are named."""
        for kind in kinds:
            await self._client.delete_all(kind, (self.fleet if kind == names.PROFILE else self.shop).namespace)

    async def words(self, placement):
        return await words(self.shop, placement)

    async def kept(self):
        found = await self._client.list(APPLICATION, self.argocd.namespace, label_selector=KEPT_LABEL)
        return {each["metadata"]["name"] for each in found}

    async def applications(self, app_set):
        """By cluster."""
        found = await self._client.list(APPLICATION, self.argocd.namespace)
        return {it["spec"]["destination"]["name"]: it for it in found if it["spec"]["source"]["path"] == app_set}

    async def deployed(self, app_set, clusters):
        """Waits for far less than any polling interval. Returns the Applications' UIDs."""

        async def agrees():
            found = await self.applications(app_set)
            assert found.keys() == set(clusters), self.controller.last_words()
            return [{cluster: each["metadata"]["uid"] for cluster, each in found.items()}]

        return (await eventually(agrees))[0]

    async def _secret(self, secret, label, value, **data):
        metadata = {"namespace": self.argocd.namespace, "name": secret, "labels": {label: value}}
        await self._client.create(SECRET, {"metadata": metadata, "stringData": data})

    async def _controller_account(self):
        rules = [
            {"apiGroups": ["argoproj.io"], "resources": ["*"], "verbs": ["*"]},
            {"apiGroups": [""], "resources": ["secrets", "configmaps", "events"], "verbs": ["*"]},
        ]
        namespace = self.argocd.namespace
        token = await new_account(self._client, namespace, rules)
        path = self._plane.directory / f"{namespace}-controller.kubeconfig"
        return self._plane.write_kubeconfig(path, token=token, namespace=namespace)

    def _start_controller(self, kubeconfig):
        listeners = ("metrics-addr", "probe-addr", "webhook-addr", "argocd-repo-server")
        flags = [f"--{flag}=127.0.0.1:{free_port()}" for flag in listeners]
        flags += ["--namespace", self.argocd.namespace, "--enable-progressive-syncs", "--loglevel=warn"]
        env = {"ARGOCD_BINARY_NAME": "argocd-applicationset-controller", "KUBECONFIG": str(kubeconfig)}
        env["HOME"] = str(self._plane.directory)
        name = f"argocd-{self.argocd.namespace}"
        self.controller = self._plane.keeper.spawn(name, [find("argocd")["argocd"], *flags], env=env)
        self._processes.callback(self.controller.kill)
