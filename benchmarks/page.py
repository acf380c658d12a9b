"""The fleet page on a live hub, from a choice to the painted answer: `make bench-page`."""

import argparse
import asyncio
import shutil
import statistics
import time
from collections import Counter

from playwright.async_api import async_playwright

from benchmarks import workloads
from benchmarks.bare import Bare, in_parallel, writes_of
from benchmarks.usage import cpu_seconds, memory_mib
from placement.api import names
from placement.api.names import Ref
from placement.hub import offline
from placement.kube.connection import connect
from placement.sandbox.control_plane import ControlPlane
from tests.support.cluster import prepare_hub
from tests.support.schedulers import SchedulerProcess
from tests.ui.pages import large, launch

_PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


class PageProcess(SchedulerProcess):
    command = "ui"


def objects_of(workload, clusters, placements):
    if workload == "spread":
        return large(clusters, placements, placements // 100)
    fleet = [workloads.grant(), *workloads.profiles(clusters), *workloads.members(clusters)]
    return fleet + workloads.placements(placements, workloads.mixed)


async def populate(plane, made):
    """As a scheduler would leave it. Returns the same hub, offline."""
    await prepare_hub(plane)
    async with connect(str(plane.kubeconfig)) as client:
        for name in {Ref.of(obj).namespace for obj in made}:
            await client.create(names.NAMESPACE, {"metadata": {"name": name}})
    bare, fleet = Bare(plane), [obj for obj in made if obj["kind"] != "Placement"]
    stored = list(fleet)

    async def create(obj):
        stored.append(await bare.put(obj))

    await in_parallel(bare.create, fleet)
    await in_parallel(create, [obj for obj in made if obj["kind"] == "Placement"])
    hub, writes = offline.hub_of(stored), {}
    for step in offline.steps(hub, time.time()):
        writes.setdefault(step.record.ref, []).extend([writes_of(step)] * step.status_changed)

    async def store(steps):
        for each in steps:
            await bare.store(each)

    await in_parallel(store, writes.values())
    await bare.close()
    return hub


def subjects(hub):
    """Of the clusters in use, the median one and the busiest; and the region that most selections are in."""
    clusters, on = hub.inventory.clusters, hub.index.placements_on
    used = sorted(hub.index.selected_clusters(), key=lambda ref: (len(on(ref)), ref))
    ((region, _),) = Counter(clusters[ref].labels["region"] for ref in used for _ in on(ref)).most_common(1)
    return {"a cluster": used[len(used) // 2], "the busiest cluster": used[-1], "a region": f"region={region}"}


async def measure(tab, page, url, asked, runs):
    async def timed(address, condition):
        started, cpu = time.perf_counter(), cpu_seconds(page.pid, with_children=True)
        await tab.goto(f"{url}#{address}", wait_until="commit")
        await tab.wait_for_function(f"() => {condition}")
        await tab.evaluate(_PAINTED)
        return time.perf_counter() - started, cpu_seconds(page.pid, with_children=True) - cpu

    def say(what, times, remark=""):
        wall, cpu = map(statistics.median, zip(*times, strict=True))
        print(f"| {what} | {wall:.2f} s | {cpu:.2f} s | {remark} |", flush=True)

    print("| | Elapsed | The server's CPU | |\n| --- | --- | --- | --- |")
    say("From the address to the first grid", [await timed("view=grid", "document.querySelector('#grid .placement')")])
    outlook = "document.getElementById('outlook').textContent"
    for what, off in asked.items():
        for trouble in ("outage", "drain", "deletion"):
            times = []
            for _ in range(runs):
                await timed("view=grid", f"!{outlook}")
                times.append(await timed(f"view=grid&trouble={trouble}&off={off}", f"{outlook}.includes('would')"))
            say(f"The {trouble} of {what}", times, (await tab.inner_text("#outlook")).replace("\n", " "))
    print(f"\nThe server's peak memory: {memory_mib(page.pid, peak=True):.0f} MiB")


async def main(plane, options):
    asked = subjects(await populate(plane, objects_of(options.workload, options.clusters, options.placements)))
    with PageProcess(plane, plane.kubeconfig) as page:
        url = (await page.logged(r"http://\S+"))[0]
        async with async_playwright() as playwright, await launch(playwright, shutil.which("chromium")) as browser:
            tab = await browser.new_page(viewport={"width": 1440, "height": 800})
            tab.set_default_timeout(300_000)
            await measure(tab, page, url, asked, options.runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", choices=("spread", "mixed"), default="spread")
    parser.add_argument("--clusters", type=int, default=5000)
    parser.add_argument("--placements", type=int, default=2000)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    with ControlPlane() as control_plane:
        asyncio.run(main(control_plane, arguments))
