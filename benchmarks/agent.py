"""The memory and CPU of the real `placement agent` process on a large member: `make bench-agent`.

One real API server is both hub and member. The nodes and pods are only objects, as large as those of a real cluster.
"""

import argparse
import asyncio
import random
import sys
import time

import orjson

from benchmarks.usage import cpu_seconds, memory_mib
from placement.api import names
from placement.kube.connection import connect
from placement.kube.resource import NODE, POD
from placement.sandbox.control_plane import ControlPlane, free_port
from tests.support.cluster import prepare_hub

WRITERS, PLACEMENTS = 16, 200
NOW = "2026-01-01T00:00:00Z"


def conditions(*types):
    return [{"type": each, "status": "True", "lastTransitionTime": NOW} for each in types]


def node(number):
    name, size = f"node-{number}", {"cpu": "64", "memory": "256Gi", "ephemeral-storage": "500Gi", "pods": "110"}
    labels = {f"node.example.com/feature-{at}": "true" for at in range(20)} | {
        "kubernetes.io/hostname": name,
        "eks.amazonaws.com/nodegroup": f"pool-{number % 10}",
        "topology.kubernetes.io/zone": f"zone-{number % 3}",
    }
    images = [{"names": [f"images.example/app-{at}@sha256:{at:064x}"], "sizeBytes": 2**28} for at in range(50)]
    status = {"capacity": size, "allocatable": size, "conditions": conditions("Ready"), "images": images}
    return {"metadata": {"name": name, "labels": labels}, "status": status}


def pod(number, nodes):
    chance = random.Random(number)
    workload = chance.randrange(10 * PLACEMENTS)
    labels = {f"app.example.com/label-{at}": f"workload-{workload}" for at in range(6)}
    if workload < PLACEMENTS:
        labels[names.PLACEMENT_KEY_LABEL] = f"workload-{workload}"
    sizes = {"app": (100 + workload % 40 * 50, 128 + workload % 31 * 256), "proxy": (100, 128)}
    containers = [
        {
            "name": name,
            "image": f"images.example/{name}@sha256:{workload:064x}",
            "env": [{"name": f"SETTING_{at}", "value": f"value-{at}-of-workload-{workload}"} for at in range(12)],
            "resources": {"requests": {"cpu": f"{cpu}m", "memory": f"{memory}Mi"}},
            "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}},
            "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
        }
        for name, (cpu, memory) in sizes.items()
    ]
    running = {"ready": True, "state": {"running": {"startedAt": NOW}}, "containerID": f"containerd://{number:064x}"}
    return {
        "metadata": {"namespace": "default", "name": f"pod-{number}", "labels": labels},
        "spec": {
            "nodeName": f"node-{chance.randrange(nodes)}",
            "containers": containers,
            "volumes": [{"name": "scratch", "emptyDir": {}}],
        },
        "status": {
            "phase": "Running",
            "conditions": conditions("PodScheduled", "Initialized", "ContainersReady", "Ready"),
            "containerStatuses": [
                running | {key: each[key] for key in ("name", "image", "resources")} for each in containers
            ],
        },
    }


async def add_node(client, number):
    await client.create(NODE, node(number))
    await client.patch(NODE, "", f"node-{number}", {"spec": {"taints": None}})


async def add_pod(client, number, nodes):
    obj = pod(number, nodes)
    await client.create(POD, obj)
    return await client.patch(POD, "default", f"pod-{number}", {"status": obj["status"]}, subresource="status")


async def for_each(count, write):
    numbers = iter(range(count))

    async def writer():
        for number in numbers:
            await write(number)

    await asyncio.gather(*(writer() for _ in range(WRITERS)))


async def churn(client, size):
    """Replaces pods at the given rate, or as fast as the server can. Returns how many."""
    started, replaced = time.monotonic(), 0
    while time.monotonic() < started + size.seconds:
        await client.delete(POD, "default", f"pod-{replaced}", grace_seconds=0)
        await add_pod(client, size.pods + replaced, size.nodes)
        replaced += 1
        await asyncio.sleep(started + replaced / size.churn - time.monotonic())
    return replaced


async def first_report(client, agent):
    while not (status := (await client.get(names.MEMBER, "default", "large")).get("status", {})).get("pools"):
        agent.check()
        await asyncio.sleep(0.1)
    return status


async def main(plane, size):
    await prepare_hub(plane)
    async with connect(str(plane.kubeconfig)) as client:
        print(f"Writing {size.nodes} nodes and {size.pods} pods", file=sys.stderr)
        await client.create(names.NAMESPACE, {"metadata": {"name": "placement-system"}})
        await client.create(names.MEMBER, {"metadata": {"name": "large"}, "spec": {}})
        await for_each(size.nodes, lambda number: add_node(client, number))
        await for_each(size.pods, lambda number: add_pod(client, number, size.nodes))
        kib = [len(orjson.dumps(await client.get(*at))) / 1024 for at in ((NODE, "", "node-0"), (POD, "", "pod-0"))]

        flags = [f"--{flag}={plane.kubeconfig}" for flag in ("kubeconfig", "hub-kubeconfig")]
        flags += ["--cluster=default/large", f"--listen=127.0.0.1:{free_port()}"]
        started = time.monotonic()
        agent = plane.keeper.spawn("agent", [sys.executable, "-m", "placement", "agent", *flags])
        status, pid = await first_report(client, agent), agent.process.pid
        start_seconds, start_cpu = time.monotonic() - started, cpu_seconds(pid)
        counted = sum(group["count"] for pool in status["pools"] for group in pool["nodes"])
        assert counted == size.nodes, f"the report has {counted} nodes"

        await asyncio.sleep(size.seconds)
        rested_cpu = cpu_seconds(pid)
        rate = await churn(client, size) / size.seconds
        agent.check()
        rows = {
            "Member": f"{size.nodes:,} nodes of {kib[0]:.0f} KiB, {size.pods:,} pods of {kib[1]:.0f} KiB",
            "Start to first report": f"{start_seconds:.1f} s, with {start_cpu:.1f} s of CPU",
            "Peak memory": f"{memory_mib(pid, peak=True):.0f} MiB",
            "CPU at rest": f"{(rested_cpu - start_cpu) / size.seconds:.1%} of a core",
            f"CPU with {rate:.0f} pods replaced a second": (
                f"{(cpu_seconds(pid) - rested_cpu) / size.seconds:.1%} of a core"
            ),
            "Report": f"{len(orjson.dumps(status)) / 1024:.0f} KiB",
        }
    print("| `placement agent` | Measured |\n| --- | --- |")
    print("\n".join(f"| {name} | {value} |" for name, value in rows.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--pods", type=int, default=30_000)
    parser.add_argument("--churn", type=float, default=20, help="pods replaced a second")
    parser.add_argument("--seconds", type=float, default=30, help="at rest, and again under churn")
    arguments = parser.parse_args()
    with ControlPlane() as control_plane:
        asyncio.run(main(control_plane, arguments))
