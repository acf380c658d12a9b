"""The costliest uses, offline, each at one size and at ten times it: `make bench-growth`."""

import gc
import random
import sys
import time

from benchmarks import workloads
from placement.hub import offline
from tests.support.demands import GPU, named
from tests.support.objects import member, placement, profile


def _agent(name, nodes):
    groups = [{"count": 1, "free": {"cpu": 4000 + number, "memory": "4Ti", "pods": 110}} for number in range(nodes)]
    return [profile(name), member(name) | {"status": {"pools": [{"name": "all", "nodes": groups}]}}]


def _sized(number):
    return placement(f"p{number:05}", count=1, demand={"requests": {"cpu": f"{100 + number}m", "memory": "1Gi"}})


def _fleet(clusters=500):
    return [workloads.grant(), *workloads.profiles(clusters), *workloads.members(clusters)]


def plain(size):
    return _fleet() + workloads.placements(size)


def different_requests(size):
    dice = random.Random(1)
    specs = (workloads.plain(dice) | {"demand": {"requests": {"cpu": f"{100 + at}m"}}} for at in range(size))
    return _fleet() + [placement(f"p{at:05}", "tenant", **spec) for at, spec in enumerate(specs)]


def different_requests_on_one_agents_nodes(size):
    return _agent("a", 32) + [_sized(number) for number in range(size)]


def different_requests_on_many_agents(size):
    return [it for at in range(50) for it in _agent(f"c{at}", 8)] + [_sized(number) for number in range(size)]


def affinity_ring(size):
    ring = (placement(f"p{at:05}", count=1, affinity=[{"with": f"p{(at + 1) % size:05}"}]) for at in range(size))
    return [*map(profile, "abcdefgh"), *ring]


def _then_preempted(objects, *preemptors):
    steps = offline.settle(offline.hub_of(objects), 0)
    stored = [it | {"status": steps[offline.Ref.of(it)].status} if it["kind"] == "Placement" else it for it in objects]
    return [*stored, *preemptors]


def preemption_of_half_a_cluster(size):
    victims = [placement(f"p{at:05}", count=1, demand={"requests": {GPU: 1}}) for at in range(size)]
    urgent = placement("urgent", count=1, priority=1, preemption="LowerPriority", demand={"requests": {GPU: size // 2}})
    return _then_preempted([profile("a"), member("a", capacity={GPU: size}), *victims], urgent)


def preemption_over_full_clusters(size):
    fleet = [it for at in range(size) for it in (profile(f"c{at}"), member(f"c{at}", capacity={GPU: 1}))]
    victims = [placement(f"p{at:05}", select=[named(f"c{at}")], demand={"requests": {GPU: 1}}) for at in range(size)]
    urgent = placement("urgent", count=1, priority=1, preemption="LowerPriority", demand={"requests": {GPU: 1}})
    return _then_preempted(fleet + victims, urgent)


def many_preemptors(size):
    fleet = [it for at in range(size // 8) for it in (profile(f"c{at}"), member(f"c{at}", capacity={GPU: 8}))]
    one = {"count": 1, "demand": {"requests": {GPU: 1}}}
    urgent = (placement(f"u{at:05}", priority=1, preemption="LowerPriority", **one) for at in range(size // 4))
    return _then_preempted(fleet + [placement(f"p{at:05}", **one) for at in range(size)], *urgent)


def largest_report(size):
    groups = [{"count": 2, "free": {"cpu": 64 + at, "memory": "256Gi", "pods": 110}} for at in range(64)]
    pools = [{"name": f"pool{at}", "labels": {"pool": str(at)}, "nodes": groups} for at in range(128)]
    return [profile("a"), member("a") | {"status": {"pools": pools}}, *(_sized(number) for number in range(size))]


def largest_specs(size):
    """With as many names and tests as the CRD admits."""

    def spec(number):
        tests = [{"matchLabels": {f"k{number}-{term}-{at}": "v" for at in range(50)}} for term in range(10)]
        return {"select": [named(*(f"cluster-{number + at:05}" for at in range(10_000)))], "tiers": tests, "count": 3}

    return _fleet(1000) + [placement(f"p{at:05}", "tenant", **spec(at)) for at in range(size)]


RUNS = 3
"""The quickest counts, as other work on the machine only ever adds time."""
USES = {
    plain: 200,
    different_requests: 200,
    different_requests_on_one_agents_nodes: 30,
    different_requests_on_many_agents: 50,
    affinity_ring: 30,
    preemption_of_half_a_cluster: 30,
    preemption_over_full_clusters: 40,
    many_preemptors: 64,
    largest_report: 4,
    largest_specs: 1,
}


def cost(objects):
    """CPU seconds for the hub to come to rest, and for its longest step."""
    hub, longest = offline.hub_of(objects), 0.0
    gc.collect()
    gc.freeze()
    started = last = time.process_time()
    hub.recheck_all()
    for _ in offline.steps(hub, 0):
        longest, last = max(longest, time.process_time() - last), time.process_time()
    gc.unfreeze()
    return time.process_time() - started, longest


def main(*only):
    cost(plain(20) + different_requests_on_one_agents_nodes(2))  # builds the models
    print(
        "| Use | Placements | CPU | Ten times as many | Ratio | Longest step |\n| --- | --- | --- | --- | --- | --- |"
    )
    for use, size in USES.items():
        if not only or use.__name__ in only:
            (small, _), (large, longest) = (min(cost(use(it)) for _ in range(RUNS)) for it in (size, 10 * size))
            figures = f"{small:.2f} s | {large:.2f} s | {large / small:.1f} | {longest * 1000:.0f} ms"
            print(f"| {use.__name__.replace('_', ' ')} | {size} | {figures} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
