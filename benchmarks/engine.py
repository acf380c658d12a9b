"""The engine offline, as the sizes grow."""

import argparse
import gc
import statistics
import time
from pathlib import Path

from benchmarks import workloads
from benchmarks.chart import line_chart
from placement.hub import offline

KINDS = (workloads.plain, workloads.spread, workloads.cel, workloads.fewest, workloads.affinity, *workloads.DEMANDS)
CLUSTERS = (500, 5_000, 50_000)


def fleet_of(clusters, kind=workloads.plain):
    capacity = workloads.members(clusters) if kind in workloads.DEMANDS else []
    limits = {"quota": {"cpu": 10**7}} if kind is workloads.quota else {}
    return [workloads.grant(**limits), *workloads.profiles(clusters), *capacity]


def milliseconds_each(clusters, placements, kind):
    """Taking the Placement in, and whole steps: the decision, its slices and its status, with cold caches. CPU time."""
    hub, objects = offline.hub_of(fleet_of(clusters, kind)), workloads.placements(placements, kind)
    gc.collect()
    gc.freeze()
    started = time.process_time()
    offline.load(hub, objects)
    hub.recheck_all()
    decided = {step.record.ref for step in offline.steps(hub, 0) if step.status["selected"] == 10}
    elapsed = time.process_time() - started
    gc.unfreeze()
    assert len(decided) == placements, (kind.__name__, len(decided))
    return elapsed / placements * 1000


def main(chart, placements, rounds):
    print("| ms a Placement | 500 clusters | 5,000 | 50,000 | 5,000, with ten times the Placements |")
    print("| --- | --- | --- | --- | --- |")
    lines, sizes = {}, [*((clusters, placements) for clusters in CLUSTERS), (5_000, 10 * placements)]
    for kind in KINDS:
        table = [[milliseconds_each(*size, kind) for size in sizes] for _ in range(rounds)]
        row = [statistics.median(samples) for samples in zip(*table, strict=True)]
        if kind not in workloads.DEMANDS[1:]:  # their lines would hide the plain demand's
            lines[kind.__name__] = row[: len(CLUSTERS)]
        print(f"| {kind.__name__} | {' | '.join(f'{each:.2f}' for each in row)} |", flush=True)
    if chart:
        Path(chart).write_text(line_chart(CLUSTERS, lines, "clusters", "ms of CPU a Placement"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chart", nargs="?")
    parser.add_argument("--placements", type=int, default=2_000)
    parser.add_argument("--rounds", type=int, default=3)
    main(**vars(parser.parse_args()))
