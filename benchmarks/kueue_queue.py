"""One queue of GPU jobs under Kueue's AllAtOnce dispatcher and under ours: `make bench-kueue`.

Two workers have 8 GPUs each, and one costs less. No Member states a capacity: an agent runs beside each Kueue.
A job ends when it has run for its time without a break, so a preempted one starts again.
Exits 1 if ours ends over 10% later, starts an urgent job over a round later, has a job admitted on two workers, or
does not put more work on the cheap worker.
"""

import argparse
import asyncio
import contextlib
import random
import secrets
import statistics
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from benchmarks.kueue_stack import JOB, START_SECONDS, SYSTEM, TEAM, Cluster
from placement.api import kueue, names
from placement.api.status import true_condition
from placement.api.template import Rounds
from placement.api.times import format_time
from placement.kube.connection import connect
from placement.kube.errors import Conflict, KubeError, NotFound
from placement.kube.informer import Informer
from placement.sandbox.control_plane import ControlPlane
from tests.multikueue.kueue import template
from tests.support import objects
from tests.support.cluster import prepare_hub
from tests.support.demands import GPU
from tests.support.waiting import eventually, running

GPUS, COSTS = 8, {"dear": 3, "cheap": 1}
ROUND_SECONDS = Rounds().after_seconds
OURS = "placement.multicluster.dev/dispatcher"


class Job(NamedTuple):
    name: str
    at: float
    gpus: int
    priority: str
    seconds: float


def queues(seed):
    """A trickle that one worker could mostly take, and a backlog into which urgent jobs arrive."""
    draw, run = random.Random(seed), secrets.token_hex(3)

    def job(name, at, sizes, priorities):
        return Job(f"{name}-{run}", at, draw.choice(sizes), draw.choice(priorities), draw.uniform(20, 40))

    trickle = [job(f"trickle-{n}", 8 * n, [1, 2, 4], ["low", "normal"]) for n in range(6)]
    backlog = [job(f"backlog-{n}", n / 2, [1, 1, 2, 4, 8], ["low", "normal"]) for n in range(18)]
    return trickle, backlog + [job(f"urgent-{n}", 20 + 25 * n, [4, 8], ["urgent"]) for n in range(3)]


class Run:
    """Plays the workers' Job controllers and kubelets, and notes what their Kueues admit."""

    def __init__(self, manager, workers, tasks):
        self._manager, self._workers, self._tasks = manager, workers, tasks
        self._jobs, self._timers, self._admitted, self._ended = {}, {}, {}, {}
        self.sent, self.started, self.ran_on, self.twice = {}, {}, {}, set()

    def informers(self):
        yield Informer(self._manager.client, kueue.WORKLOAD, self._on_manager, namespace=TEAM)
        for worker in self._workers:
            yield Informer(worker.client, JOB, lambda it, at=worker: self._on_job(at, it), namespace=TEAM)
            yield Informer(worker.client, kueue.WORKLOAD, lambda it, at=worker: self._on_workload(at, it))

    async def play(self, jobs):
        """The seconds until the manager has seen the last one complete."""
        begun = time.monotonic()
        for job in sorted(jobs, key=lambda each: each.at):
            await asyncio.sleep(begun + job.at - time.monotonic())
            self._jobs[job.name], self.sent[job.name] = job, time.monotonic()
            await self._manager.client.create(JOB, manifest(job))

        def all_ended():
            assert not (left := [job.name for job in jobs if job.name not in self._ended]), left
            return True

        await eventually(all_ended, timeout=600)
        return max(self._ended[job.name] for job in jobs) - begun

    def _on_manager(self, change):
        if change.obj and true_condition(change.obj, "Finished"):
            self._ended.setdefault(change.obj["metadata"]["ownerReferences"][0]["name"], time.monotonic())

    def _on_workload(self, worker, change):
        where, obj = self._admitted.setdefault(change.key[1], set()), change.obj
        where.discard(worker.name)
        if obj and true_condition(obj, "Admitted") and not true_condition(obj, "Evicted"):
            where.add(worker.name)
        if len(where) > 1:
            self.twice.add(change.key[1])

    def _on_job(self, worker, change):
        key, obj = (worker.name, change.key[1]), change.obj
        runs = obj and not obj["spec"].get("suspend")
        if runs and key not in self._timers and key[1] in self._jobs:
            self.started.setdefault(key[1], time.monotonic())
            self._timers[key] = self._tasks.create_task(self._complete(worker, self._jobs[key[1]]))
        elif not runs and key in self._timers:
            self._timers.pop(key).cancel()

    async def _complete(self, worker, job):
        await asyncio.sleep(job.seconds)
        now = format_time(int(time.time()))
        conditions = [{"type": it, "status": "True"} for it in ("SuccessCriteriaMet", "Complete")]
        status = {"startTime": now, "completionTime": now, "succeeded": job.gpus, "conditions": conditions}
        with contextlib.suppress(NotFound, Conflict):
            await worker.client.patch(JOB, TEAM, job.name, {"status": status}, subresource="status")
            self.ran_on[job.name] = worker.name


def manifest(job):
    labels = {f"{kueue.GROUP}/queue-name": "batch", f"{kueue.GROUP}/priority-class": job.priority}
    container = {"name": "main", "image": "none", "resources": {"requests": {GPU: 1}, "limits": {GPU: 1}}}
    pods = {"spec": {"restartPolicy": "Never", "containers": [container]}}
    spec = {"parallelism": job.gpus, "completions": job.gpus, "template": pods}
    return {"metadata": {"namespace": TEAM, "name": job.name, "labels": labels}, "spec": spec}


class Result(NamedTuple):
    seconds: float
    urgent: list[float]
    twice: int
    cheap: list[float]
    """The share of the GPU-seconds: of the trickle, of the backlog, and of both."""


async def measure(manager, workers, seed):
    async def accepts():
        with contextlib.suppress(KubeError):
            return await manager.client.create(JOB, manifest(probe), dry_run=True)

    probe, (trickle, backlog) = Job(f"probe-{secrets.token_hex(3)}", 0, 1, "low", 5), queues(seed)
    await eventually(accepts, timeout=START_SECONDS)
    async with asyncio.TaskGroup() as tasks, contextlib.AsyncExitStack() as stack:
        run = Run(manager, workers, tasks)
        for informer in run.informers():
            await stack.enter_async_context(running(informer.run()))
        await run.play([probe])  # so everything is up before the clock starts
        await run.play(trickle)
        seconds = await run.play(backlog)

    def on_cheap(jobs):
        work = Counter()
        for job in jobs:
            work[run.ran_on[job.name]] += job.gpus * job.seconds
        return work["cheap"] / work.total()

    urgent = [run.started[job.name] - run.sent[job.name] for job in backlog if job.priority == "urgent"]
    return Result(seconds, urgent, len(run.twice), [on_cheap(it) for it in (trickle, backlog, trickle + backlog)])


async def set_up(manager, workers, crds):
    await prepare_hub(manager.plane)
    await asyncio.gather(*(each.set_up(crds, GPUS) for each in (manager, *workers)))
    await manager.connect_to(workers)
    manager.run_garbage_collector()
    for worker in workers:
        await worker.add_node(GPUS)
        cost = {"cost": str(COSTS[worker.name])}
        profile = {"metadata": {"namespace": SYSTEM, "name": worker.name}, "spec": {"clusterManager": {"name": "none"}}}
        await manager.client.create(names.PROFILE, profile)
        await manager.client.create(names.MEMBER, objects.member(worker.name, SYSTEM, properties=cost))
    await manager.client.create(names.GRANT, objects.grant("teams", SYSTEM, namespaces=[TEAM], maxPriority=1000))
    cheapest = [{"property": "cost", "order": "Lowest"}]
    await manager.client.create(names.TEMPLATE, template("cheapest", TEAM, demand={}, prefer=cheapest))


async def under_ours(manager, workers, seed):
    async def reported():
        for child in children:
            child.check()
        return all(each.get("status", {}).get("queues") for each in await manager.client.list(names.MEMBER, SYSTEM))

    manager.run_kueue(OURS)
    children = [manager.run_placement(command, "--no-leader-elect") for command in ("scheduler", "multikueue")]
    for worker in workers:
        flags = ["--hub-kubeconfig", manager.plane.kubeconfig, f"--cluster={SYSTEM}/{worker.name}"]
        children.append(worker.run_placement("agent", *flags, f"--namespace={SYSTEM}", "--no-leader-elect"))
    try:
        await eventually(reported, timeout=START_SECONDS)
        return await measure(manager, workers, seed)
    finally:
        for child in children:
            child.kill()


def shortfalls(theirs, ours):
    def mean(results, of):
        return statistics.mean(map(of, results))

    if mean(ours, lambda it: it.seconds) > 1.1 * mean(theirs, lambda it: it.seconds):
        yield "the backlog ends more than 10% later"
    delays = (zip(a.urgent, b.urgent, strict=True) for a, b in zip(ours, theirs, strict=True))
    if any(own > other + ROUND_SECONDS for pairs in delays for own, other in pairs):
        yield "an urgent job starts more than a round later"
    if any(each.twice for each in ours):
        yield "a job was admitted on two workers"
    if mean(ours, lambda it: it.cheap[-1]) <= mean(theirs, lambda it: it.cheap[-1]):
        yield "the cheap worker gets no more of the work"


def show(quota, seed, dispatcher, result):
    shares = " | ".join(f"{each:.0%}" for each in result.cheap)
    times = f"{result.seconds:.1f} s | {max(result.urgent):.1f} s"
    print(f"| {quota} | {seed} | {dispatcher} | {times} | {result.twice} | {shares} |", flush=True)
    return result


async def main(planes, options):
    async with contextlib.AsyncExitStack() as stack:
        manager, *workers = [
            Cluster(name, plane, await stack.enter_async_context(connect(str(plane.kubeconfig))), options.kueue)
            for name, plane in planes.items()
        ]
        await set_up(manager, workers, options.crds)
        print("| Quota | Seed | Dispatcher | Backlog | Urgent | Admitted twice | Cheap: trickle | backlog | all |")
        print("| --- " * 9 + "|", flush=True)
        failures = []
        for quota in options.quota:
            await manager.set_quota(quota, checks=["multikueue"])
            theirs, ours = [], []
            for seed in options.seed:
                ours.append(show(quota, seed, "ours", await under_ours(manager, workers, seed)))
                manager.run_kueue()
                theirs.append(show(quota, seed, "AllAtOnce", await measure(manager, workers, seed)))
            failures += [f"with a quota of {quota}, {each}" for each in shortfalls(theirs, ours)]
        return "\n".join(failures) or None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kueue", type=lambda it: Path(it).resolve(), help="the binary of Kueue's manager")
    parser.add_argument("crds", type=Path, help="the folder of its CRDs: config/components/crd/bases in its source")
    parser.add_argument("--quota", type=int, nargs="+", default=[16], help="of the manager, in GPUs")
    parser.add_argument("--seed", type=int, nargs="+", default=[1])
    arguments = parser.parse_args()
    if not (arguments.kueue.is_file() and any(arguments.crds.glob("*_workloads.yaml"))):
        parser.error("give a Kueue binary and the folder of its CRDs: make bench-kueue KUEUE=FILE KUEUE_CRDS=FOLDER")
    with contextlib.ExitStack() as control_planes:
        started = {name: control_planes.enter_context(ControlPlane()) for name in ("manager", *COSTS)}
        sys.exit(asyncio.run(main(started, arguments)))
