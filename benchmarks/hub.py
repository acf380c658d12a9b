"""The scheduler on a real API server, beside a bare client that makes the same writes: `make bench`.

The bare client works on copies of the same Placements, of kinds of its own: once with our schema, and once with none.
It makes half of its writes before the scheduler's and half after, so that a machine whose speed drifts favours neither.
"""

import argparse
import asyncio
import compileall
import os
import random
import signal
import statistics
import sys
import time
from collections import Counter, defaultdict
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import uvloop
from prometheus_client.parser import text_string_to_metric_families

import placement
from benchmarks import workloads
from benchmarks.bare import Bare, copy_kinds, in_parallel, writes_of
from benchmarks.usage import cpu_seconds, memory_mib
from placement.api import names
from placement.api.names import Ref
from placement.api.status import status_of
from placement.api.times import format_time
from placement.hub import offline
from placement.kube.connection import connect
from placement.kube.informer import Informer
from placement.sandbox.control_plane import ControlPlane
from tests.support import objects
from tests.support.cluster import prepare_hub
from tests.support.schedulers import SchedulerProcess
from tests.support.waiting import eventually, running

PHASES = ("move", "heartbeats", "ranks", "latency", "restart", "takeover", "overtake")
WORKLOADS = ("plain", "reporting", "mixed")
MOST_FOR_THE_FLOOR = 10_000
"""Of more Placements the bare client writes this many, and its time is scaled."""
FLOORS = {"floor": True, "no-schema": False}
FASTEST_RATE = 400
"""Placements a second. On a faster machine the end is noticed late, which counts against the scheduler."""


def begin_table(title):
    print(f"\n| {title} | |\n| --- | --- |")


def say(what, figures):
    print(f"| {what} | {figures} |", flush=True)


class Bench:
    def __init__(self, plane, client, clusters, placements, kind, figures):
        self.figures = figures
        self.plane, self.client, self.bare = plane, client, Bare(plane)
        self.floors = {name: Bare(plane, f"{name}.example.com") for name in FLOORS}
        self.floor_size = min(placements, MOST_FOR_THE_FLOOR)
        self.size, self.kind, self.profiles = placements, kind, workloads.profiles(clusters)
        self.fleet = [workloads.grant(), *self.profiles, *(workloads.members(clusters) * (kind is workloads.mixed))]
        self.model = offline.hub_of(self.fleet)  # prepares the bare client's writes

    def versus(self, what, ours, floors, scale):
        self.figures[f"{what}, s"].append(ours)
        for name, floor in floors.items():
            self.figures[f"{what}, {name}, s"].append(floor * scale)
            self.figures[f"{what}, times {name}"].append(ours / (floor * scale))
        against = (f"{name} {floor * scale:.2f} s, {ours / (floor * scale):.2f}x" for name, floor in floors.items())
        return "; ".join([f"{ours:.2f} s", *against])

    async def on_floors(self, writes):
        return Counter({name: await in_parallel(bare.store, writes) for name, bare in self.floors.items()})

    async def close(self):
        for bare in (self.bare, *self.floors.values()):
            await bare.close()

    def launch(self):
        self.process = SchedulerProcess(self.plane, self.plane.kubeconfig)

    async def populate(self):
        for name in ("fleet", "floor", "tenant", "other"):
            await self.client.create(names.NAMESPACE, {"metadata": {"name": name}})
        await asyncio.gather(
            *(copy_kinds(self.client, f"{name}.example.com", schema=it) for name, it in FLOORS.items())
        )
        await in_parallel(self.bare.create, self.fleet)
        await in_parallel(self.bare.put, workloads.placements(self.size, self.kind))

        async def create_for_floor(obj):
            await self.floors["no-schema"].put(obj)
            offline.load(self.model, [await self.floors["floor"].put(obj)])

        await in_parallel(create_for_floor, workloads.placements(self.floor_size, self.kind, "floor"))

    def decided_offline(self):
        """The clusters that each Placement gets with no report."""
        steps = offline.settle(offline.hub_of([*self.fleet, *workloads.placements(self.size, self.kind)]), time.time())
        return {ref: step.result.decision.clusters for ref, step in steps.items()}

    async def run_with_reports(self):
        decisions = self.decided_offline()

        async def report_all(health):
            return await in_parallel(lambda it: self.bare.put(workloads.report(*it, health)), decisions.items())

        await self.populate()
        await report_all("Healthy")
        offline.load(self.model, [workloads.report(Ref("floor", ref.name), it) for ref, it in decisions.items()])
        await self.cold_start()
        # Nothing moves and no Placement sets failover.workload, so no word matters.
        for health in ("Progressing", "Degraded", "Healthy"):
            if any(await self.cost_of(f"{self.size:,} reports turn {health}", report_all(health))):
                await self.close()
                sys.exit("error: reports that change nothing that matters caused decisions or writes")
        await self.restart()
        await self.close()

    def prepared(self):
        return [writes_of(step) for step in offline.steps(self.model, time.time()) if step.status_changed]

    async def counts(self):
        found = Counter()
        for family in text_string_to_metric_families((await self.process.get("/metrics"))[1]):
            for name, labels, value, *_ in family.samples:
                if name == "placement_api_requests_total" and labels["verb"] in ("create", "update", "delete"):
                    found[labels["resource"]] += int(value)
                elif not labels:
                    found[name.removeprefix("placement_")] = value
        return found

    async def until_statuses(self, total):
        """Asks seldom while the end is far, so that asking costs the scheduler little."""
        while (left := total - (counts := await self.counts())["placements/status"]) > 0:
            await asyncio.sleep(min(5, max(0.02, left / FASTEST_RATE)))
        return counts

    async def cold_start(self):
        before, after = halves(self.prepared())
        floors = await self.on_floors(before)
        started = time.perf_counter()
        self.launch()
        counts = await self.until_statuses(self.size)
        elapsed = time.perf_counter() - started
        writes, cpu = writes_in(counts) / self.size, cpu_seconds(self.process.pid)
        await self.quiet()
        floors += await self.on_floors(after)
        against = self.versus("cold start", elapsed, floors, self.size / self.floor_size)
        say("cold start", f"{against}; {writes:.2f} writes each; CPU {cpu:.1f} s")
        await self.footprint(" in the cold start")
        pages = self.client.pages(names.PLACEMENT, "tenant")
        decided = [each["status"] async for page in pages for each in page["items"]]
        if not all(each["conditions"][0]["status"] == "True" for each in decided):
            await self.close()
            sys.exit("error: the fleet cannot satisfy that many Placements: give more --clusters")
        return Counter(entry["clusterName"] for each in decided for entry in each["decisions"])

    async def move(self, cluster, holders):
        """The floor's Placements move off their own busiest cluster, and its time is scaled to as many."""
        (busiest,) = Counter(
            {ref: len(self.model.index.placements_on(ref)) for ref in self.model.inventory.clusters}
        ).most_common(1)
        offline.load(self.model, [objects.member(busiest[0].name, taints=[objects.taint()])])
        before, after = halves(writes := self.prepared())
        floors = await self.on_floors(before)
        counts, started = await self.counts(), time.perf_counter()
        await self.client.apply(names.MEMBER, objects.member(cluster, taints=[objects.taint()]), field_manager="bench")
        await self.until_statuses(counts["placements/status"] + holders)
        elapsed = time.perf_counter() - started
        await self.quiet()
        floors += await self.on_floors(after)
        say(f"{holders} Placements move off one cluster", self.versus("move", elapsed, floors, holders / len(writes)))

    async def quiet(self):
        """Until the scheduler has nothing queued and has stopped using the CPU."""
        while True:
            used = cpu_seconds(self.process.pid)
            await asyncio.sleep(0.5)
            if cpu_seconds(self.process.pid) - used < 0.015 and not await self.queue_depth():
                return

    async def churn(self, what, change):
        dice = random.Random(3)
        for profile in (touched := self.profiles[:1000]):
            change(profile["status"], dice)
        await self.cost_of(f"{len(touched):,} {what}", in_parallel(lambda it: self.bare.put(it, "/status"), touched))

    async def cost_of(self, what, changes):
        """Returns the decisions and the writes that these changes cause."""
        before, used = await self.counts(), cpu_seconds(self.process.pid)
        await changes
        await self.quiet()
        used, after = cpu_seconds(self.process.pid) - used, await self.counts()
        decisions = after["decision_seconds_count"] - before["decision_seconds_count"]
        writes = writes_in(after) - writes_in(before)
        say(what, f"CPU {used:.2f} s; {decisions:.0f} decisions; {writes} writes")
        return decisions, writes

    async def latency(self, samples=300):
        """From the answer to the create until a watch shows the status. None selects every cluster."""
        ours, floor, decided, dice = [], [], asyncio.Event(), random.Random(4)
        bare = self.floors["floor"]
        informer = Informer(
            self.client,
            names.PLACEMENT,
            lambda change: status_of(change.obj or {}) and decided.set(),
            namespace="other",
        )
        async with running(informer.run()):
            await eventually(lambda: informer.synced)
            for number in range(samples):
                spec = self.kind(dice, number % 4)
                offline.load(self.model, [await bare.put(objects.placement(f"new{number}", "floor", **spec))])
                floor.append(await in_parallel(bare.store, self.prepared()))
                decided.clear()
                await self.bare.put(objects.placement(f"new{number}", "other", **spec))
                started = time.perf_counter()
                await decided.wait()
                ours.append(time.perf_counter() - started)
        for name, at in (("median", 49), ("99th percentile", 98)):
            mine, least = (statistics.quantiles(each, n=100)[at] * 1000 for each in (ours, floor))
            self.figures[f"one new Placement, {name}, ms"].append(mine)
            self.figures[f"one new Placement, {name}, its two writes, ms"].append(least)
            self.figures[f"one new Placement, {name}, ratio"].append(mine / least)
            say(f"one new Placement, {name}", f"{mine:.1f} ms; its two writes {least:.1f} ms; {mine / least:.2f}x")

    async def overtake(self):
        """A drain behind harmless edits to every Placement, up to 10,000, made while the scheduler was stopped."""
        flood = workloads.placements(min(self.size, 10_000), self.kind)
        harmless = {"spec": {"failover": {"afterSeconds": 301}}}
        lone = next(it["metadata"]["name"] for it in self.profiles if it["metadata"]["labels"]["env"] == "dev")
        needs = {"demand": {"replicas": 1, "requests": {"cpu": 1}}} if self.kind is workloads.mixed else {}
        await self.bare.put(objects.placement("lone", "tenant", count=1, tiers=[{"names": [lone]}, {}], **needs))

        async def holds():
            return lone in str((await self.client.get(names.DECISION, "tenant", "lone-0"))["decisions"])

        await self.quiet()
        assert await holds()
        async with self.stopped():
            await in_parallel(lambda it: self.client.patch(names.PLACEMENT, *Ref.of(it), harmless), flood)
        started = time.perf_counter()
        await self.client.apply(names.MEMBER, objects.member(lone, taints=[objects.taint()]), field_manager="bench")
        while await holds():
            await asyncio.sleep(0.01)
        elapsed, left = time.perf_counter() - started, await self.queue_depth()
        self.figures["a move behind edits, s"].append(elapsed)
        self.figures["a move behind edits, still queued"].append(left)
        say(f"a move behind edits to {len(flood):,}", f"{elapsed:.2f} s; {left} still queued")
        await self.footprint(" in the edits")

    @asynccontextmanager
    async def stopped(self):
        """Ends once a new scheduler has filled its queue."""
        await self.quiet()
        self.process.signal(signal.SIGTERM)
        await self.process.exit_status()
        yield
        self.launch()
        while "scheduling" not in self.process.log:
            await asyncio.sleep(0.05)

    async def queue_depth(self):
        found = (await self.process.get("/metrics"))[1].partition('placement_queue_depth{queue="placements"} ')[2]
        return int(float(found.split()[0]))

    async def restart(self):
        """Until every stored decision has been read back and checked."""
        await self.footprint(" up to here")
        async with self.stopped():
            started = time.perf_counter()
        while await self.queue_depth():
            await asyncio.sleep(0.2)
        elapsed = time.perf_counter() - started
        self.figures["restart, s"].append(elapsed)
        writes, cpu = writes_in(await self.counts()), cpu_seconds(self.process.pid)
        await self.footprint(" in the restart")
        self.figures["restart, only listing, s"].append(floor := await self.only_list())
        say("restart", f"{elapsed:.1f} s; only listing {floor:.1f} s; {writes} writes; CPU {cpu:.1f} s")

    async def only_list(self):
        async def drop(kind):
            async for _ in self.client.pages(kind):
                pass  # the items are not even parsed

        started = time.perf_counter()
        await asyncio.gather(*map(drop, names.HUB_KINDS))
        return time.perf_counter() - started

    async def takeover(self):
        """From SIGTERM until a standby that has had time to catch up has nothing queued."""
        leader = self.process
        self.launch()
        await self.process.logged("listening")
        while (await self.process.get("/readyz"))[0] != 200:
            await asyncio.sleep(0.5)
        await self.quiet()
        started = time.perf_counter()
        leader.signal(signal.SIGTERM)
        while "scheduling" not in self.process.log or await self.queue_depth():
            await asyncio.sleep(0.05)
        self.figures["takeover, s"].append(elapsed := time.perf_counter() - started)
        say("takeover", f"{elapsed:.1f} s; {writes_in(await self.counts())} writes")

    async def footprint(self, when):
        await self.quiet()
        wait = (await self.counts())["loop_longest_wait_seconds"] * 1000
        memory = memory_mib(self.process.pid, peak=True)
        for what, value, unit in (("longest wait in the event loop", wait, "ms"), ("peak memory", memory, "MiB")):
            self.figures[f"{what}{when}, {unit}"].append(value)
            say(what + when, f"{value:.0f} {unit}")

    async def run(self, only):
        await self.populate()
        (busiest,) = (await self.cold_start()).most_common(1)
        phases = {
            "move": lambda: self.move(*busiest),
            "heartbeats": lambda: self.churn("heartbeats", heartbeat),
            "ranks": lambda: self.churn("changes to a property that is only ranked on", new_cpu),
        }
        for name in only or PHASES:
            await phases.get(name, getattr(self, name, None))()
        await self.close()


def halves(writes):
    """Shuffled, as the mix of Placements repeats."""
    random.Random(5).shuffle(writes)
    return writes[::2], writes[1::2]


def writes_in(counts):
    return counts["placements/status"] + counts["placementdecisions"]


def heartbeat(status, dice):
    """With a new value for a property that nobody reads."""
    status["conditions"][0]["message"] = f"seen at {format_time(time.time())}"
    status["properties"].append({"name": "uptime", "value": str(dice.random())})


def new_cpu(status, dice):
    status["properties"][0]["value"] = str(dice.randint(16, 100_000))


async def bench(plane, only, *arguments):
    await prepare_hub(plane)
    async with connect(str(plane.kubeconfig)) as client:
        made = Bench(plane, client, *arguments)
        await (made.run_with_reports() if made.kind is workloads.reporting else made.run(only))


@contextmanager
def control_plane(*, apart):
    """A child inherits the cores of this process."""
    cores = os.sched_getaffinity(0)
    own = {max(cores)} if apart else set()
    os.sched_setaffinity(0, cores - own)
    with ControlPlane() as plane:
        os.sched_setaffinity(0, own or cores)
        yield plane
    os.sched_setaffinity(0, cores)


def at_least(least):
    def number(text):
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return number


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clusters", type=at_least(100), default=1000)
    parser.add_argument("--placements", type=at_least(20), default=2000)
    parser.add_argument("--workload", choices=WORKLOADS, action="append")
    parser.add_argument("--phase", choices=PHASES, action="append", help="after the cold start; default: all")
    parser.add_argument("--runs", type=at_least(1), default=1, help="with more than one, ends with medians and ranges")
    parser.add_argument("--apart", action="store_true", help="give the client a core that the API server does not use")
    options = parser.parse_args()
    compileall.compile_dir(Path(placement.__file__).parent, quiet=1)  # as installing it does
    measured = {}
    for name in options.workload or WORKLOADS:
        figures = measured[name] = defaultdict(list)
        for _ in range(options.runs):
            begin_table(f"{name}: {options.clusters:,} clusters, {options.placements:,} Placements")
            with control_plane(apart=options.apart) as plane:
                sizes = options.clusters, options.placements
                uvloop.run(bench(plane, options.phase, *sizes, getattr(workloads, name), figures))
        if options.runs > 1:
            begin_table(f"{name}: median and range of {options.runs} runs")
            for what, values in figures.items():
                say(what, f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})")
    if {"plain", "reporting"} <= measured.keys():
        begin_table("reporting against plain")
        for what in ("cold start, s", "cold start, times floor"):
            ours, plain = (statistics.median(measured[name][what]) for name in ("reporting", "plain"))
            say(what, f"{ours:.2f} against {plain:.2f}; {ours / plain - 1:+.0%}")


if __name__ == "__main__":
    main()
