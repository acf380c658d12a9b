"""Moves, a bad release and lost hubs, with Argo CD's real controllers and repo server: `make check-argocd`.

The application controller serves its metrics on every address, so all runs in a network namespace with only loopback.
"""

import asyncio
import contextlib
import os
import subprocess
import sys
import time

import yaml

from benchmarks.argocd_stack import BAD_IMAGE, PROGRAMS, Stack, image_of
from placement.api import names
from placement.bridges.argocd.applications import APPLICATION
from placement.bridges.argocd.appsets import APPLICATION_SET
from placement.kube.connection import connect
from placement.sandbox.control_plane import ControlPlane
from placement.sandbox.programs import find
from tests.argocd.rig import Site
from tests.support import objects
from tests.support.cluster import create_namespace, prepare_hub
from tests.support.live import condition
from tests.support.waiting import eventually, running

CLUSTERS = "abcde"
CANARY = "e"
HOLD_SECONDS = 20
"""How long something is watched that must not happen."""
TIMEOUT = 90
ISOLATED = "--isolated"


def labels(cluster):
    return {"env": "prod", "region": "eu-north", "ring": "canary" if cluster == CANARY else "main"}


class Scenes:
    def __init__(self, site, stack):
        self._site, self._stack = site, stack
        self._placements = []
        self._first_choice = set()

    async def play(self):
        site = self._site
        for cluster in (*CLUSTERS, "hub"):
            await self._stack.register(cluster)
        for cluster in CLUSTERS:
            await site.fleet.join(cluster, labels=labels(cluster))
        await site.apply("plugin.yaml")
        scenes = (
            self.drain,
            self.late_replacement,
            self.growing_shares,
            self.bad_canary,
            self.restore,
            self.blind_restore,
        )
        for scene in scenes:
            started = time.monotonic()
            print(f"{await scene()} ({time.monotonic() - started:.0f} s)", flush=True)

    async def drain(self):
        self._placements.append(await self._stack.deploy("plain.yaml", CLUSTERS, count=2))
        before = await self._healthy("catalog")
        old, stays = before
        self._first_choice = set(before)
        async with self._never_fewer_ready("catalog", 2):
            await self._site.fleet.drain(old)
            after = await self._healthy("catalog", without=old)
        assert (len(after), after[stays]) == (2, before[stays])
        return f"Drain: {old} went once its replacement was Healthy"

    async def late_replacement(self):
        site, before = self._site, await self._healthy("catalog")
        old = min(before)
        self._stack.held = set(CLUSTERS) - set(before)
        async with self._never_fewer_ready("catalog", 2):
            await site.fleet.drain(old)
            await site.shop.reported("catalog", "Replacement", "RemovalsHeld")
            site.scheduler.kill()
            site.bridge.kill()
            site.start_scheduler()
            await site.start_bridge()
            await asyncio.sleep(HOLD_SECONDS)
            during = await self._uids("catalog")
            assert (len(during), before.items() <= during.items()) == (3, True)
            held = await site.shop.reported("catalog", "Replacement", "RemovalsHeld")
            self._stack.held = set()
            assert (await self._healthy("catalog", without=old)).items() < during.items()
        await self._uncordon()
        return f"Late replacement: {old} stayed, across a restart of scheduler and bridge: {held['message']}"

    async def growing_shares(self):
        site = self._site
        self._placements.append(await self._stack.deploy("replicas.yaml", CLUSTERS))
        old = min(set(await self._healthy("basket")) - set(await self._uids("catalog")))
        async with self._never_fewer_ready("basket", 20):
            await site.fleet.drain(old)
            await self._healthy("basket", without=old)
        shares = [each["replicas"] for each in (await site.words("basket")).values()]
        assert shares == [5] * 4
        await self._uncordon()
        await site.shop.edit("basket", count=0)
        await site.deployed("basket", [])
        self._placements[-1]["spec"]["count"] = 0
        return f"Divided: {old} went once the others ran {shares} replicas"

    async def bad_canary(self):
        site = self._site
        self._placements.append(await self._stack.deploy("waves.yaml", CLUSTERS))
        before = await self._healthy("checkout")
        await self._stack.release("checkout", BAD_IMAGE)

        async def has_failed():
            return (await site.words("checkout"))[CANARY]["health"] == "Degraded"

        await eventually(has_failed, TIMEOUT)
        await site.shop.edit("checkout", failover={"workload": {"afterSeconds": 1}})
        await asyncio.sleep(HOLD_SECONDS / 2)
        await site.fleet.drain(CANARY)
        held = await site.shop.reported("checkout", "Rollout", "RemovalsHeld")
        await asyncio.sleep(HOLD_SECONDS)
        bad = [at for at, each in (await self._stack.deployments("checkout")).items() if image_of(each) == BAD_IMAGE]
        assert (bad, await self._uids("checkout")) == ([CANARY], before)
        await self._uncordon()
        await self._stack.release("checkout", "shop:2")
        assert await self._healthy("checkout") == before
        return f"Bad canary: neither failover.workload nor a drain let the release go on: {held['message']}"

    async def restore(self):
        if (await self._healthy("catalog")).keys() == self._first_choice:  # a new decision would be right by chance
            await self._site.fleet.drain(min(self._first_choice))
            await self._healthy("catalog", without=min(self._first_choice))
            await self._uncordon()
            await self._healthy("checkout", including=min(self._first_choice))
        site, before = self._site, await self._everything()
        await site.lose(names.PLACEMENT, names.DECISION, names.PROFILE)
        site.bridge.kill()
        await site.start_bridge()
        profiles = [objects.profile(it, site.fleet.namespace, labels=labels(it), healthy=None) for it in CLUSTERS]
        arrived = []
        for obj in (profiles[0], *self._placements, *profiles[1:]):
            arrived.append(obj)
            await self._stack.commit({"hub/hub.yaml": yaml.safe_dump_all(arrived)})
            await self._sync_hub(obj)
            await asyncio.sleep(2)
        await self._settled(before)
        assert (await site.shop.decided("catalog"), await site.kept()) == (sorted(before["catalog"]), set())
        return f"Restore from Git, object by object: all {sum(map(len, before.values()))} Applications kept their UIDs"

    async def blind_restore(self):
        site, before = self._site, await self._everything()
        site.bridge.kill()
        await site.lose(names.PLACEMENT, names.DECISION, names.PROFILE, names.REPORT)
        await self._sync_hub(self._placements[0])
        await site.shop.reported("catalog", "Satisfied")
        await site.start_bridge()
        await self._settled(before)
        strangers = {f"catalog-{it}" for it in before["catalog"].keys() - set(await site.shop.decided("catalog"))}
        assert strangers, "the scene needs a decision that differs from the last"
        assert await site.kept() == strangers
        return f"Restore with no reports and no bridge: none was deleted, and {', '.join(sorted(strangers))} kept"

    async def _sync_hub(self, awaited):
        """By an Application of the hub's own objects, which is synced only when told to."""
        argocd, source = self._site.argocd, {"repoURL": self._stack.url, "path": "hub"}
        spec = {"project": "default", "source": source, "destination": {"name": "hub"}}
        app = {"metadata": {"namespace": argocd.namespace, "name": "hub"}, "spec": spec}
        await argocd.client.apply(APPLICATION, app, field_manager="check")

        async def is_synced():
            if "operation" in await argocd.get(APPLICATION, "hub"):
                return False
            home = self._site.shop if names.kind_of(awaited) == names.PLACEMENT else self._site.fleet
            if await home.get(names.kind_of(awaited), awaited["metadata"]["name"]):
                return True
            await argocd.patch(APPLICATION, "hub", {"operation": {"sync": {}}})
            return False

        await eventually(is_synced, TIMEOUT)

    async def _settled(self, before):
        async def answered():
            for name in before:
                assert (
                    condition(await self._site.argocd.get(APPLICATION_SET, name), "ErrorOccurred")["status"] == "False"
                )
            return True

        await eventually(answered, TIMEOUT)
        await asyncio.sleep(HOLD_SECONDS)
        after = await self._everything()
        assert all(before[name].items() <= after[name].items() for name in before), (before, after)

    async def _everything(self):
        return {name: await self._uids(name) for name in ("catalog", "checkout")}

    async def _uids(self, name):
        """One that is being deleted does not count."""
        found = await self._site.applications(name)
        return {at: it["metadata"]["uid"] for at, it in found.items() if "deletionTimestamp" not in it["metadata"]}

    async def _healthy(self, name, without=None, including=None):
        async def agrees():
            decided, words = await self._site.shop.decision(name), await self._site.words(name)
            assert without not in (decided or [without]), decided
            assert including in (None, *decided), decided
            assert {at: it["health"] for at, it in (words or {}).items()} == dict.fromkeys(decided, "Healthy"), words
            return await self._uids(name)

        return await eventually(agrees, TIMEOUT)

    async def _uncordon(self):
        await self._site.fleet.client.delete_all(names.MEMBER, self._site.fleet.namespace)

    @contextlib.asynccontextmanager
    async def _never_fewer_ready(self, name, least):
        """Counts only the clusters of the decision: one that has left is as good as gone."""

        async def watch():
            while True:
                decided, found = await self._site.shop.decision(name), await self._stack.deployments(name)
                ready = {
                    at: it["status"].get("readyReplicas", 0) for at, it in found.items() if at in (decided or found)
                }
                assert sum(ready.values()) >= least, ready
                await asyncio.sleep(0.05)

        async with running(watch()):
            yield


async def main(plane):
    await prepare_hub(plane)
    async with connect(str(plane.kubeconfig)) as client:
        site = Site(plane, client, *[await create_namespace(client) for _ in range(3)])
        async with site.running(), Stack(plane, site).running() as stack:
            try:
                await Scenes(site, stack).play()
            except AssertionError:
                for kind in (names.PLACEMENT, APPLICATION_SET, APPLICATION):
                    for obj in await client.list(kind):
                        print(kind.kind, obj["metadata"]["name"], obj.get("status", {}).get("conditions"))
                print(site.scheduler.log[-3000:], site.bridge.log[-3000:], sep="\n")
                raise


if __name__ == "__main__":
    if ISOLATED not in sys.argv:
        find(*PROGRAMS, "helm", "etcd", "kube-apiserver")  # while there is a network to fetch them from
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", sys.executable, "-m", __spec__.name, ISOLATED])
    if subprocess.check_output(["ip", "address", "show", "up"]):
        sys.exit(f"{ISOLATED} is for a new network namespace")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with ControlPlane() as control_plane:
        asyncio.run(main(control_plane))
