import random

import orjson
from hypothesis import given
from hypothesis import strategies as st

from placement.agent.capacity.coarsen import coarsen
from placement.agent.capacity.groups import Forecast
from placement.agent.capacity.pods import read_pod
from placement.agent.capacity.report import MAX_BYTES, build_report
from placement.agent.capacity.status_map import read_status
from placement.api.names import Ref
from placement.api.report import MAX_POOLS, MAX_USAGES, MemberStatus
from placement.engine.capacity.account import Account, Book, Claim
from placement.engine.fleet.resources import Shape
from placement.hub.members import read_member
from tests.agent.capacity.objects import GPU, GROUP, census, node, pod, status_yaml


def report(nodes, pods=(), favoured=()):
    built = build_report(census(nodes, pods), [], favoured)
    MemberStatus.model_validate(built)
    return built


def test_nodes_are_listed_by_pool_and_room_and_usage_by_pool():
    web = {GROUP: "web"}
    nodes = [node("a", labels=web), node("b", labels=web), node("c", labels=web), node("d", unschedulable=True)]
    assert report(nodes, [pod("1", "a", key="k", cpu="1500m"), pod("2", "d", key="k", cpu="1")]) == {
        "pools": [
            {
                "name": "web",
                "labels": web,
                "taints": [],
                "nodes": [
                    {"count": 2, "free": {"cpu": "8", "memory": "32Gi", "pods": "110"}},
                    {"count": 1, "free": {"cpu": "6500m", "memory": "32Gi", "pods": "109"}},
                ],
                "headroom": [],
            }
        ],
        "usage": [
            {"namespace": "shop", "placementKey": "k", "pool": "", "pods": 1, "ready": 0, "requests": {"cpu": "1"}},
            {
                "namespace": "shop",
                "placementKey": "k",
                "pool": "web",
                "pods": 1,
                "ready": 0,
                "requests": {"cpu": "1500m"},
            },
        ],
    }


def is_ready(obj, status="True", **metadata):
    conditions = [{"type": "Ready", "status": status}]
    return obj | {"metadata": obj["metadata"] | metadata, "status": {"conditions": conditions}}


def test_a_pod_is_ready_by_its_condition_until_it_is_being_deleted_and_needs_no_requests():
    pods = [
        is_ready(pod("up", "n", key="k")),
        is_ready(pod("down", "n", key="k"), "False"),
        is_ready(pod("going", "n", key="k"), deletionTimestamp="2026-01-01T00:00:00Z"),
        pod("starting", "n", key="k"),
        is_ready(pod("unlabelled", "n")),
    ]
    assert [(each["pods"], each["ready"]) for each in report([node()], pods)["usage"]] == [(4, 1)]


def test_pods_that_wait_for_a_node_are_counted_apart_and_take_no_room():
    nodes, bound = [node(labels={GROUP: "web"})], [is_ready(pod("up", "n", key="k", cpu="1"))]
    going = is_ready(pod("going", "", key="k"), "False", deletionTimestamp="2026-01-01T00:00:00Z")
    without = report(nodes, bound)
    waiting = {"namespace": "shop", "placementKey": "k", "pool": "", "pods": 0, "ready": 0, "requests": {}}
    assert report(nodes, [*bound, pod("waits", "", key="k", cpu="1"), going, pod("unlabelled", "", cpu="1")]) == {
        "pools": without["pools"],
        "usage": [waiting | {"unbound": 1}, *without["usage"]],
    }


def test_for_the_scheduler_a_pod_that_waits_counts_against_health_and_changes_no_capacity():
    nodes, up = [node(labels={GROUP: "web"})], is_ready(pod("up", "n", key="k", cpu="1"))
    without, waiting = (
        read_member(None, {"status": report(nodes, pods)}, None, None)
        for pods in ([up], [up, pod("waits", "", key="k", cpu="1")])
    )
    assert waiting.capacity == without.capacity
    assert (without.readiness["shop", "k"], waiting.readiness["shop", "k"]) == ((1, 1), (2, 1))


def test_readiness_is_a_change_only_for_a_pod_with_a_key_and_leaves_nothing_behind():
    counted = census([node()], [pod("plain", "n"), pod("web", "", key="k")])
    assert not counted.set_pod("shop", "plain", read_pod(is_ready(pod("plain", "n"))))
    assert counted.set_pod("shop", "web", read_pod(pod("web", "n", key="k")))
    assert counted.set_pod("shop", "web", read_pod(is_ready(pod("web", "n", key="k"))))
    assert counted.set_pod("shop", "web", None)
    assert (dict(counted.ready_pods), dict(counted.unbound)) == ({}, {})


def test_the_scheduler_counts_a_promise_once_at_every_step_of_a_scale_up():
    shape, book = Shape(((GPU, 8000),), provision=True), Book()
    book.enter(Ref("shop", "train"), (Claim(Ref("shop", "train"), "train", shape, 3),))

    def room(target, ready, starting, bound):
        states = ["True"] * ready + [None] * starting
        nodes = [node(f"gpu-{at}", ready=state, has={GPU: 8}) for at, state in enumerate(states)]
        counted = census(nodes, [pod(str(at), f"gpu-{at}", key="train", **{GPU: 8}) for at in range(bound)])
        status = build_report(counted, Forecast().headroom(read_status(status_yaml(target=target, ready=1)), counted))
        return Account(read_member(None, {"status": status}, None, None).capacity, [book]).room(shape).in_all

    steps = [(1, 1, 0, 0), (3, 1, 0, 0), (3, 1, 2, 0), (3, 2, 1, 1), (3, 3, 0, 1), (3, 3, 0, 3)]
    assert [room(*step) for step in steps] == [1] * len(steps)


FREE = st.dictionaries(st.sampled_from(["cpu", "memory", GPU]), st.integers(0, 9), min_size=1)


@given(st.lists(st.tuples(st.integers(1, 3), FREE), max_size=30), st.integers(1, 12), FREE)
def test_fewer_entries_keep_every_node_and_never_overstate(nodes, limit, request):
    def fitting(entries):
        return sum(
            count * min(free.get(name, 0) // (1 + at) for name, at in request.items()) for count, free in entries
        )

    entries = coarsen(nodes, limit)
    assert len(entries) <= limit
    assert sum(count for count, _ in entries) == sum(count for count, _ in nodes)
    assert fitting(entries) == fitting(nodes) if len(nodes) <= limit else fitting(entries) <= fitting(nodes)
    assert coarsen(reversed(nodes), limit) == entries


def test_a_thousand_different_nodes_lose_no_gpu_and_little_else():
    chance = random.Random(1)
    nodes = [{"cpu": chance.randrange(64_000), "memory": chance.randrange(2**38), GPU: at % 3} for at in range(1000)]
    entries = coarsen([(1, free) for free in nodes], 64)
    kept = {name: sum(n * free[name] for n, free in entries) / sum(free[name] for free in nodes) for name in nodes[0]}
    assert kept[GPU] == 1
    assert min(kept.values()) > 0.7


def test_too_many_pools_give_up_the_labels_that_tell_least():
    def labels(at):
        return {"serial": str(at), "rack": str(at % 100), "shelf": str(at % 99), "disk": str(at % 2)}

    nodes = [node(str(at), labels=labels(at)) for at in range(1000)]
    pools = report(nodes, favoured=["rack"])["pools"]
    assert {tuple(pool["labels"]) for pool in pools} == {("disk", "rack")}
    assert sum(group["count"] for pool in pools for group in pool["nodes"]) == 1000
    assert len({pool["name"] for pool in pools}) == 100
    assert report(reversed(nodes), favoured=["rack"])["pools"] == pools


def test_taints_are_never_given_up():
    nodes = [node(str(at), taints=[f"t{min(at, 200)}"]) for at in range(203)]
    pools = report(nodes)["pools"]
    assert len(pools) == MAX_POOLS
    assert all(len(pool["taints"]) == 1 for pool in pools)
    assert max(pool["nodes"][0]["count"] for pool in pools) == 3


def test_too_many_keys_leave_out_the_smallest_whose_pods_still_take_room():
    pods = [pod(str(at), "n", key=f"k{min(at, MAX_USAGES + 5)}", cpu="1m") for at in range(MAX_USAGES + 10)]
    built = report([node()], pods)
    assert (len(built["usage"]), max(each["pods"] for each in built["usage"])) == (MAX_USAGES, 5)
    assert built["pools"][0]["nodes"][0]["free"]["cpu"] == "5990m"


def test_long_labels_cannot_make_a_report_too_large_to_store():
    nodes = [node(str(at), labels={f"{'a' * 200}/{key}": f"{at:063}" for key in range(70)}) for at in range(120)]
    built = report(nodes)
    assert len(orjson.dumps(built)) <= MAX_BYTES
    assert sum(group["count"] for pool in built["pools"] for group in pool["nodes"]) == 120


def test_pods_without_a_key_are_summed_by_pool():
    (pool,) = report([node("a"), node("b")], [pod("1", "a", cpu="1"), pod("2", "b", cpu="2"), pod("3", "b", key="k")])[
        "pools"
    ]
    assert pool["unlabelled"] == {"cpu": "3", "pods": "2"}


def test_a_pool_says_how_many_devices_its_largest_node_has_however_full():
    nodes = [node("a", has={GPU: 4}), node("b", has={GPU: 8})]
    (pool,) = report(nodes, [pod("1", "b", **{GPU: "8"})])["pools"]
    assert pool["devicesPerNode"] == {GPU: "8"}
