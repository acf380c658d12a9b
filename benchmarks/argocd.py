"""The time from a cluster's change to its Application's, with the real controller: `make bench-argocd`.

A selected cluster is marked unhealthy and fails over at once. The clock runs from just before that request until a
watch has shown both the new Application and the deletion of the old one.
"""

import asyncio
import statistics
import time

from placement.kube.connection import connect
from placement.sandbox.control_plane import ControlPlane
from tests.argocd.rig import APPLICATION, Site
from tests.support.cluster import create_namespace, prepare_hub
from tests.support.live import numbered
from tests.support.waiting import eventually

SIZES, FAILOVERS = (10, 150), 20
PAUSE_SECONDS = 1  # so that each failover finds Argo CD at rest


async def fail_over(site, app_set, size):
    async def whole():
        found = await site.applications(app_set)
        return len(found) == size and found

    victim = min(await eventually(whole))
    await asyncio.sleep(PAUSE_SECONDS)
    client, namespace = site.argocd.client, site.argocd.namespace
    version = [page async for page in client.pages(APPLICATION, namespace)][-1]["metadata"]["resourceVersion"]
    async with client.watch(APPLICATION, namespace, version, seconds=30, silence=30) as events:
        awaited, started = {"ADDED", "DELETED"}, time.perf_counter()
        await site.fleet.set_health(victim, False)
        while awaited:
            awaited.discard((await anext(events))["type"])
        seconds = time.perf_counter() - started
    await site.fleet.set_health(victim, True)
    return seconds


async def measure(plane, client, size):
    site = Site(plane, client, *[await create_namespace(client) for _ in range(3)])
    async with site.running():
        await site.register(*numbered(0, size))
        await site.fleet.join(*numbered(0, size), labels={"env": "prod", "region": "eu-north"})
        await site.apply("plugin.yaml")
        await site.apply("plain.yaml")
        disruption = {"maxRemovals": FAILOVERS + 1, "waitFor": "Nothing"}  # the edit takes one
        await site.shop.edit("catalog", count=size, failover={"afterSeconds": 0}, disruption=disruption)
        return [await fail_over(site, "catalog", size) for _ in range(FAILOVERS)]


async def main(plane):
    await prepare_hub(plane)
    print("| Applications | Median | Worst |\n| --- | --- | --- |")
    async with connect(str(plane.kubeconfig)) as client:
        for size in SIZES:
            took = await measure(plane, client, size)
            print(f"| {size} | {statistics.median(took):.2f} s | {max(took):.2f} s |", flush=True)


if __name__ == "__main__":
    with ControlPlane() as control_plane:
        asyncio.run(main(control_plane))
