"""What the agent makes of Kueue's objects."""

import pytest

from placement.agent import queues
from placement.api.queues import QueueRoom
from tests.multikueue import kueue
from tests.support.demands import GPU


def report(cluster_queues, workloads=(), cohorts=()):
    routes = [(each["metadata"]["name"], f"team/{each['metadata']['name']}") for each in cluster_queues]
    holders = ([queues.read_holder(each) for each in objs] for objs in (cluster_queues, cohorts))
    found = queues.queue_report(*holders, [], routes, list(filter(None, map(queues.read_held, workloads))))
    return {each["name"]: QueueRoom.model_validate(each) for each in found}


def gpus(room):
    (flavor,) = room.flavors
    return tuple(int(each[GPU]) for each in (flavor.free, flavor.dispatched, flavor.limit))


def test_free_quota_is_what_no_workload_holds():
    sent, over, part = (kueue.running(name, "q", 2, dispatched=name == "sent") for name in ("sent", "over", "part"))
    over["status"], part["status"] = kueue.finished(over["status"], 0), kueue.reclaimed(part["status"], 1, 0)
    assert gpus(report([kueue.gpu_queue("q", 8)], [sent, over, part, kueue.workload()])["q"]) == (5, 2, 8)


@pytest.mark.parametrize(
    ("own", "other", "expected"),
    [
        ({}, {}, (13, 0, 16)),
        ({"borrowingLimit": 1}, {}, (8, 0, 9)),
        ({}, {"lendingLimit": 4}, (11, 0, 12)),
        ({"lendingLimit": 0}, {}, (13, 0, 16)),
    ],
)
def test_what_can_be_borrowed_counts_within_the_limits(own, other, expected):
    both = [kueue.gpu_queue("q", 8, "all", **own), kueue.gpu_queue("other", 8, "all", **other)]
    assert gpus(report(both, [kueue.running("w", "q", 1), kueue.running("v", "other", 2)])["q"]) == expected


def test_cohorts_lend_through_their_parents_and_a_cycle_ends():
    def cohort(name, gpus, parent):
        obj = kueue.gpu_queue(name, gpus)
        return obj | {"spec": obj["spec"] | {"parentName": parent}}

    cohorts = [cohort("left", 1, "root"), cohort("root", 2, "left")]
    assert gpus(report([kueue.gpu_queue("q", 4, "left"), kueue.gpu_queue("o", 8, "root")], (), cohorts)["q"])[0] == 15


def test_held_queues_are_left_out():
    held = kueue.local_queue() | {"spec": {"clusterQueue": "q", "stopPolicy": "Hold"}}
    assert (report([kueue.gpu_queue("q", 8) | {"status": {}}]), queues.read_route(held)) == ({}, None)
