"""An inventory controller on the real API server, and loopback servers for it to ask."""

import asyncio
import contextlib
import secrets

from aiohttp import web

from placement.api import names
from placement.inventory.changes import health_of, properties_of
from placement.inventory.controller import Inventory
from placement.inventory.keeper import Keeper
from placement.inventory.secrets import SECRET
from placement.inventory.sources import CONFIG_MAP, ArgoCD
from placement.kube.connection import connect
from placement.kube.serving import listening
from tests.support.schedulers import SchedulerProcess
from tests.support.waiting import eventually, running


class Rig:
    def __init__(self, client, proxy, argocd, fleet):
        self.client, self.proxy, self.argocd, self.fleet = client, proxy, argocd, fleet
        self.flags = ["--from", "argocd", "--into", fleet, "--argocd-namespace", argocd]

    async def put(self, *objects):
        for obj in objects:
            placed = obj | {"metadata": obj["metadata"] | {"namespace": self.argocd}}
            await self.client.apply(SECRET, placed, field_manager="tests")

    async def remove(self, *own_names):
        for name in own_names:
            await self.client.delete(SECRET, self.argocd, name)

    async def in_cluster(self, enabled):
        data = {"cluster.inClusterEnabled": str(enabled).lower()}
        settings = {"metadata": {"namespace": self.argocd, "name": "argocd-cm"}, "data": data}
        await self.client.apply(CONFIG_MAP, settings, field_manager="tests")

    async def profiles(self):
        return {it["metadata"]["name"]: it for it in await self.client.list(names.PROFILE, self.fleet)}

    async def shows(self, read, expected):
        """Waits until `read` gives this for each profile, and returns them."""

        async def check():
            profiles = await self.profiles()
            assert {name: read(it) for name, it in profiles.items()} == expected
            return [profiles]

        return (await eventually(check))[0]

    async def has(self, *expected):
        return await self.shows(lambda it: "status" in it, dict.fromkeys(expected, True))

    async def health(self, **expected):
        return await self.shows(lambda it: (health_of(it) or {}).get("reason"), expected)

    async def values(self, name, **expected):
        return await self.shows(lambda it: properties_of(it).get(name), expected)

    @contextlib.asynccontextmanager
    async def keeping(self, source=None, prober=None, prometheus=None):
        async with connect(str(self.proxy.kubeconfig)) as client:
            self.keeper = Keeper(client, source or ArgoCD(self.argocd), self.fleet, prober, prometheus)
            self.controller, stop = Inventory(client, self.keeper), asyncio.Event()
            async with running(self.controller.run(stop)) as task:
                yield
                stop.set()
                await asyncio.wait([task])

    async def digested(self):
        """Waits for two more whole passes, as a deletion follows the pass that finds a cluster missing."""
        marker = f"marker-{secrets.token_hex(4)}"
        metadata = {"namespace": self.fleet, "name": marker}
        await self.client.create(names.PROFILE, {"metadata": metadata, "spec": {"clusterManager": {"name": "tests"}}})
        await eventually(lambda: marker in self.keeper.stored and self.controller.manager.at_rest)
        await self.client.delete(names.PROFILE, self.fleet, marker)
        await eventually(lambda: marker not in self.keeper.stored and self.controller.manager.at_rest)


class Server:
    """Answers every request with `answer(request)`, which a test may replace."""

    def __init__(self, answer):
        self.answer, self.requests, self.url = answer, [], ""

    async def _handle(self, request):
        await request.post()
        self.requests.append(request)
        return await self.answer(request)

    @contextlib.asynccontextmanager
    async def serving(self, tls=None):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
        async with listening(runner, "127.0.0.1", 0, tls) as address:
            self.url = f"{'https' if tls else 'http'}://{address}"
            yield self

    async def asked_again(self, times):
        before = len(self.requests)
        await eventually(lambda: len(self.requests) >= before + times)


def answering(status, **options):
    async def answer(request):
        return web.Response(status=status, **options)

    return answer


class InventoryProcess(SchedulerProcess):
    command = "inventory"
