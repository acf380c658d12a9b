"""The rest of Argo CD around a `Site`: Redis, the repo server, the application controller and a Git repository.

Every cluster is the hub's own API server behind a port of its own. No pod runs, so Deployments get their status here.
"""

import asyncio
import contextlib
import os
import subprocess
from urllib.parse import urlsplit

import orjson
import yaml

from placement.api import names
from placement.bridges.argocd.applications import APPLICATION
from placement.kube.errors import Conflict, NotFound
from placement.kube.resource import CONFIG_MAP
from placement.sandbox.control_plane import HOST, free_port
from placement.sandbox.programs import find
from tests.argocd.rig import PROJECT, SECRET
from tests.support.chart import DEPLOYMENT
from tests.support.waiting import running

PROGRAMS = ("argocd", "redis-server")
BAD_IMAGE = "shop:bad"


class Stack:
    def __init__(self, plane, site):
        self._plane, self._site, self._client = plane, site, site.argocd.client
        self._repository = plane.directory / "git"
        self._exits = contextlib.AsyncExitStack()
        self.url = self._repository.as_uri()
        self.held = set()
        """Clusters on which no pod becomes Ready."""

    @contextlib.asynccontextmanager
    async def running(self):
        self._repository.mkdir()
        self._git("init", "--initial-branch=main")
        await self._configure()
        self._start()
        async with self._exits, running(self._run_deployments()):
            yield self

    async def register(self, cluster):
        hub = urlsplit(self._plane.server)

        async def copy(reader, writer):
            with contextlib.suppress(OSError), contextlib.closing(writer):
                while data := await reader.read(2**16):
                    writer.write(data)
                    await writer.drain()

        async def forward(reader, writer):
            hub_reader, hub_writer = await asyncio.open_connection(hub.hostname, hub.port)
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.gather(copy(reader, hub_writer), copy(hub_reader, writer))

        server = await asyncio.start_server(forward, HOST, 0)
        self._exits.callback(server.close)
        config = orjson.dumps({"bearerToken": self._plane.token, "tlsClientConfig": {"insecure": True}}).decode()
        await self._site.register(cluster, server=f"https://{HOST}:{server.sockets[0].getsockname()[1]}", config=config)

    async def commit(self, files):
        """Returns when Argo CD has been told, as by a webhook."""
        for name, text in files.items():
            (path := self._repository / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        self._git("add", "--all")
        self._git("-c", "user.name=check", "-c", "user.email=check@example.com", "commit", "--message=Change")
        for app in await self._client.list(APPLICATION, self._site.argocd.namespace):
            refresh = {"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}}
            await self._site.argocd.patch(APPLICATION, app["metadata"]["name"], refresh)

    async def release(self, name, image):
        """A Helm chart of one Deployment."""
        pod = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": name, "image": image}]}}
        spec = {"replicas": "COUNT", "selector": {"matchLabels": {"app": name}}, "template": pod}
        deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}
        template = yaml.safe_dump(deployment).replace("COUNT", "{{ .Values.replicaCount }}")
        chart = yaml.safe_dump({"apiVersion": "v2", "name": name, "version": "1.0.0"})
        files = {"Chart.yaml": chart, "values.yaml": "replicaCount: 1\n", "templates/deployment.yaml": template}
        await self.commit({f"{name}/{path}": text for path, text in files.items()})

    async def deploy(self, example, clusters, **spec):
        """An example, from this repository and into a namespace for each cluster. Returns its Placement."""
        placement, app_set = self._site.example(example)
        name, template = placement["metadata"]["name"], app_set["spec"]["template"]
        placement["spec"] |= spec
        del app_set["spec"]["syncPolicy"]
        # The default finalizer waits for a garbage collector.
        template["metadata"]["finalizers"] = ["resources-finalizer.argocd.argoproj.io/background"]
        template["spec"]["source"]["repoURL"] = self.url
        template["spec"]["destination"]["namespace"] = name + "-{{.profileName}}"
        for cluster in clusters:
            await self._client.create(names.NAMESPACE, {"metadata": {"name": f"{name}-{cluster}"}})
        await self.release(name, "shop:1")
        await self._site.create(placement, app_set)
        return placement

    async def deployments(self, name):
        """By cluster."""
        found = await self._client.list(DEPLOYMENT, field_selector=f"metadata.name={name}")
        return {_cluster(each): each for each in found}

    def _git(self, *arguments):
        subprocess.run(["git", "-C", self._repository, *arguments], check=True, capture_output=True)

    async def _configure(self):
        def metadata(name):
            labels = {"app.kubernetes.io/part-of": "argocd"}
            return {"metadata": {"namespace": self._site.argocd.namespace, "name": name, "labels": labels}}

        await self._client.create(CONFIG_MAP, metadata("argocd-cm") | {"data": {"cluster.inClusterEnabled": "false"}})
        await self._client.create(SECRET, metadata("argocd-secret") | {"stringData": {"server.secretkey": "unused"}})
        anywhere = {"sourceRepos": ["*"], "destinations": [{"namespace": "*", "server": "*"}]}
        await self._site.argocd.patch(PROJECT, "default", {"spec": anywhere})

    def _start(self):
        programs, directory, spawn = find(*PROGRAMS, "helm"), self._plane.directory, self._plane.keeper.spawn
        redis, repo, namespace = free_port(), free_port(), self._site.argocd.namespace
        spawn("redis", [programs["redis-server"], "--bind", HOST, "--port", str(redis), "--save", ""])
        env = {
            "PATH": f"{programs['helm'].parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(directory),
            "TMPDIR": str(directory),
            "KUBECONFIG": str(self._plane.write_kubeconfig(directory / "argocd.kubeconfig", namespace=namespace)),
            "ARGOCD_GPG_ENABLED": "false",
            "ARGOCD_ASK_PASS_SOCK": str(directory / "askpass.sock"),
        }
        flags = {
            "argocd-repo-server": [f"--address={HOST}", f"--port={repo}", f"--metrics-address={HOST}", "--disable-tls"],
            "argocd-application-controller": [
                f"--namespace={namespace}",
                f"--repo-server={HOST}:{repo}",
                "--repo-server-plaintext",
            ],
        }
        for name, own in flags.items():
            command = [programs["argocd"], *own, f"--redis={HOST}:{redis}", f"--metrics-port={free_port()}"]
            spawn(name, command, env=env | {"ARGOCD_BINARY_NAME": name})

    async def _run_deployments(self):
        while True:
            for each in await self._client.list(DEPLOYMENT):
                if each["metadata"]["namespace"] != self._site.shop.namespace:  # which has the chart's own
                    with contextlib.suppress(Conflict, NotFound):
                        await self._client.replace(
                            DEPLOYMENT, each | {"status": self._status(each)}, subresource="status"
                        )
            await asyncio.sleep(1)

    def _status(self, deployment):
        wanted, is_bad = deployment["spec"]["replicas"], image_of(deployment) == BAD_IMAGE
        ready = 0 if is_bad or _cluster(deployment) in self.held else wanted
        status = {"replicas": wanted, "updatedReplicas": wanted, "readyReplicas": ready, "availableReplicas": ready}
        failure = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
        return status | {"observedGeneration": deployment["metadata"]["generation"], "conditions": [failure] * is_bad}


def image_of(deployment):
    return deployment["spec"]["template"]["spec"]["containers"][0]["image"]


def _cluster(deployment):
    return deployment["metadata"]["namespace"].rpartition("-")[2]
