"""Kueue decides who runs, and the dispatcher where. In virtual time, on two workers of 8 GPUs."""

import pytest

from placement.api import names
from placement.api.names import Ref
from placement.api.times import format_time
from placement.bridges.multikueue import specs
from placement.bridges.multikueue.demand import read_pod_sets
from tests.multikueue import kueue
from tests.multikueue.virtual import Manager
from tests.support import objects
from tests.support.demands import GPU, job, named, reported, usage

ROUND = 60
SPOT = {"key": "spot", "value": "true", "effect": "NoSchedule"}


def fleet(*more, workers="ab", **spec):
    template = kueue.template(prefer=[{"property": "cost", "order": "Lowest"}], **{"demand": {}} | spec)
    return Manager(*(objects.member(name, capacity={GPU: 8}) for name in workers), template, *more, workers=workers)


def submit(manager, name, gpus, on=None, **fields):
    """One pod for each GPU."""
    manager.submit(name, kueue.reserved(manager.now, pods=gpus, usage={GPU: gpus}), **fields)
    if on:
        assert on in manager.nominated(name)
        manager.move(kueue.admitted, on, name=name)


def full(priority=10, **spec):
    manager = fleet(**spec)
    for name in "ab":
        submit(manager, f"on-{name}", 8, on=name, priority=priority)
    return manager


def service(gpus, on, name="web", **fields):
    return job(name, replicas=gpus, select=[named(on)], **fields)


def promised(manager, name):
    return {each.name for each in manager.world.hub.index.ledger.clusters_of(Ref.of(manager.placement(name)))}


def flavor(gpus, name="any", **fields):
    return {"name": name, "free": {GPU: gpus}, "limit": {GPU: 8}} | fields


def beside_kueue(name, *flavors, free=(8,), queue="team/batch", **status):
    return reported(name, *free, queues=[{"name": "q", "localQueues": [queue], "flavors": list(flavors)}], **status)


def test_a_promise_that_no_worker_takes_up_lapses_after_a_round():
    manager = fleet()
    submit(manager, "stuck", 8)
    manager.advance(ROUND)
    assert (manager.nominated("stuck"), promised(manager, "stuck")) == (["a", "b"], {"b"})
    submit(manager, "small", 1, on="a")
    manager.advance(ROUND)
    manager.restart()
    assert (promised(manager, "stuck"), manager.wait("stuck").reason) == (set(), "NotAdmitted")
    manager.apply(service(8, on="b"))
    assert manager.world.chosen("web") == ["b"]


@pytest.mark.parametrize(
    "change", [kueue.template(suspend=True), kueue.template(select=[named("z")]), kueue.worker("a", active=False)]
)
def test_it_lapses_too_while_no_round_can_follow(change):
    manager = fleet(workers="a")
    submit(manager, "w", 8)
    manager.apply(change)
    manager.advance(ROUND - 1)
    assert promised(manager, "w") == {"a"}
    manager.advance(1)
    assert (manager.nominated(), promised(manager, "w")) == (["a"], set())
    manager.move(kueue.admitted, "a")
    assert promised(manager, "w") == {"a"}


@pytest.mark.parametrize("gpus", [8, 4], ids=["full", "half full"])
def test_a_job_goes_at_once_where_lower_priorities_hold_the_room(gpus):
    manager = fleet(kueue.template("b", select=[named("b")], demand={}))
    submit(manager, "on-a", gpus, on="a", priority=10)
    submit(manager, "on-b", gpus, on="b", priority=10, template="b")
    submit(manager, "urgent", 8, priority=1000)
    assert manager.nominated("urgent") == ["a"]


def test_free_room_goes_before_preemption_and_equals_are_not_passed():
    manager = fleet()
    submit(manager, "low", 8, on="a", priority=1)
    submit(manager, "first", 8, on="b", priority=5)
    submit(manager, "second", 8, priority=5)
    submit(manager, "third", 8, priority=5)
    assert (manager.nominated("second"), manager.nominated("third")) == (["a"], [])


def test_freed_room_is_kept_for_the_urgent_job():
    manager = fleet(workers="a")
    for name in ("one", "two"):
        submit(manager, name, 4, on="a", priority=10)
    submit(manager, "urgent", 8, priority=1000)
    manager.move(kueue.finished, name="one")
    submit(manager, "small", 1, priority=10)
    manager.advance(ROUND - 1)
    assert (manager.nominated("urgent"), manager.nominated("small")) == (["a"], [])


def test_a_job_takes_the_worker_that_frees_up_first():
    manager = full()
    submit(manager, "w", 8, priority=10)
    manager.advance(ROUND - 1)
    assert manager.nominated() == []
    manager.move(kueue.finished, name="on-b")
    assert manager.nominated() == ["b"]


def test_other_jobs_keep_a_job_from_the_workers_for_one_round_only():
    manager = full()
    submit(manager, "w", 8)
    manager.advance(ROUND)
    assert manager.nominated() == ["a"]
    manager.advance(ROUND)
    assert manager.nominated() == ["a", "b"]


@pytest.mark.parametrize(("priority", "wait"), [(10, ROUND), (1000, ROUND / 10)], ids=["queued", "not preempting"])
@pytest.mark.parametrize("add", [0, 1])
def test_a_job_in_a_full_workers_queue_also_gets_a_worker_that_frees_up(priority, wait, add):
    manager = full(rounds={"add": add})
    submit(manager, "w", 8, priority=priority)
    manager.advance(wait)
    writes = manager.writes
    manager.restart()
    assert (manager.nominated(), manager.writes) == (["a"], writes)
    manager.move(kueue.finished, name="on-b")
    assert manager.nominated() == ["a", "b"]


def test_a_job_whose_room_went_to_another_does_not_wait_out_its_round():
    manager = fleet()
    submit(manager, "old", 8)
    manager.advance(2 * ROUND)
    submit(manager, "w", 8)
    assert manager.nominated() == ["a"]
    manager.move(kueue.admitted, "a", name="old")
    assert (manager.nominated(), promised(manager, "old")) == (["a", "b"], {"a"})


def test_a_job_whose_queue_is_filled_by_local_jobs_does_not_wait_out_its_round():
    manager = fleet(beside_kueue("a", flavor(8)))
    submit(manager, "w", 8)
    manager.apply(beside_kueue("a", flavor(0, dispatched={GPU: 8})))
    assert manager.nominated() == ["a"]
    manager.apply(beside_kueue("a", flavor(0)))
    assert manager.nominated() == ["a", "b"]


def test_a_services_promise_rules_a_worker_out_for_good():
    manager = fleet(service(1, on="a"))
    submit(manager, "on-b", 8, on="b")
    submit(manager, "w", 8, priority=1000)
    manager.advance(10 * ROUND)
    assert manager.nominated() == ["b"]


def test_one_services_spare_pods_do_not_keep_anothers_promise():
    manager = fleet(reported("a", 8), service(2, on="a"), service(2, on="a", name="late"), workers="a")
    manager.apply(reported("a", 2, usage=[usage("web", 6, 6)]))
    submit(manager, "w", 2)
    manager.advance(3 * ROUND)
    assert manager.nominated() == []


def test_room_that_a_service_is_preempting_for_goes_to_no_job():
    manager = fleet(service(4, on="a", name="low", disruption={"delaySeconds": 10 * ROUND}), workers="a")
    manager.apply(service(8, on="a", priority=9, preemption="LowerPriority"))
    submit(manager, "w", 4)
    manager.advance(3 * ROUND)
    assert (manager.nominated(), promised(manager, "w"), manager.placement()["status"].get("history")) == (
        [],
        set(),
        None,
    )
    manager.advance(7 * ROUND)
    assert (manager.world.chosen("web"), manager.nominated()) == (["a"], [])


@pytest.mark.parametrize(("largest", "nominated"), [(4, []), (8, ["a"])])
def test_a_pod_is_not_sent_where_no_node_has_as_many_devices(largest, nominated):
    member = reported("a", 0, 0, pool={"unlabelled": {GPU: 2 * largest}, "devicesPerNode": {GPU: largest}})
    manager = fleet(member, workers="a")
    manager.submit(status=kueue.reserved(manager.now, pods=1, usage={GPU: 8}))
    manager.advance(3 * ROUND)
    assert (manager.nominated(), manager.wait().reason == "TooLargeForWorkers") == (nominated, not nominated)


def test_a_worker_of_unknown_capacity_gets_the_job_after_a_round():
    manager = fleet(objects.member("a"), workers="a")
    submit(manager, "w", 8)
    assert manager.nominated() == []
    manager.advance(ROUND)
    manager.move(kueue.admitted, "a")
    assert (manager.decision(), manager.wait()) == (["a"], None)


def test_finished_pods_give_their_room_back():
    manager = full()
    submit(manager, "w", 4, priority=10)
    manager.move(kueue.reclaimed, 7, name="on-b")
    assert (manager.nominated(), manager.placement("on-b")["spec"]["suspend"]) == (["b"], True)


def test_pods_that_finished_before_the_admission_are_not_taken_off_twice():
    workload = kueue.workload() | {"status": kueue.reclaimed(kueue.reserved(0, pods=1), 1, 0)}
    assert [each.pods for each in read_pod_sets(workload)] == [1]


@pytest.mark.parametrize("reason", ["Preempted", "AdmissionCheck"])
def test_a_job_that_is_giving_up_its_quota_leaves_no_nomination_for_its_next_attempt(reason):
    manager = fleet()
    submit(manager, "w", 8, on="a")
    manager.move(kueue.preempted, reason)
    manager.advance(30)
    assert manager.placements() == []
    manager.move(kueue.released)
    assert manager.nominated() == []


@pytest.mark.parametrize(("lost", "seconds", "worker"), [(True, 0, "b"), (False, 60, "a")])
def test_an_evicted_job_that_keeps_its_quota_is_nominated(lost, seconds, worker):
    manager = fleet()
    submit(manager, "w", 8, on="a")
    manager.apply(kueue.worker("a", active=not lost))
    manager.move(kueue.preempted, "AdmissionCheck")
    manager.advance(seconds)
    assert manager.nominated() == [worker]


def test_an_evicted_jobs_own_slices_do_not_fill_its_worker(monkeypatch):
    manager = fleet()
    submit(manager, "w", 8, on="a")
    world = manager.world

    def before_the_garbage_collector(*objs):
        for obj in objs:
            del world.objects[names.PLACEMENT, Ref.of(obj)]
            world.hub.take(names.PLACEMENT, Ref.of(obj), None, world.now)

    monkeypatch.setattr(world, "delete", before_the_garbage_collector)
    manager.move(kueue.evicted)
    assert manager.nominated() == ["a"]


@pytest.mark.parametrize("member", [objects.member("a", capacity={GPU: 8}), beside_kueue("a", flavor(8), free=[16])])
def test_a_job_that_no_worker_can_ever_hold_has_a_reason_of_its_own(member):
    manager = fleet(member)
    submit(manager, "w", 12)
    for _ in range(3):
        assert (manager.nominated(), manager.wait().reason) == ([], "TooLargeForWorkers")
        manager.advance(ROUND)


def test_a_running_job_from_before_jobs_were_marked_stays_and_can_be_passed(monkeypatch):
    pinned = specs.pinned
    with monkeypatch.context() as earlier:
        earlier.setattr(specs, "pinned", lambda *a, **k: {f: v for f, v in pinned(*a, **k).items() if f != "job"})
        manager = fleet(workers="a")
        submit(manager, "runs", 8, on="a")
    name, writes = manager.placement("runs")["metadata"]["name"], manager.writes
    manager.restart()
    assert (manager.placement("runs")["metadata"]["name"], manager.writes - writes) == (name, 1)
    submit(manager, "urgent", 8, priority=9)
    assert (manager.decision("runs"), manager.nominated("urgent")) == (["a"], ["a"])


def test_jobs_do_not_count_against_a_grants_quota():
    manager = fleet(objects.grant("teams", namespaces=["team"], quota={GPU: 2}))
    submit(manager, "w", 8, on="a")
    manager.world.restart()
    manager.apply(service(2, on="b", namespace="team"), service(1, on="b", name="more", namespace="team"))
    assert (manager.wait(), manager.world.chosen("team/web"), manager.world.chosen("team/more")) == (None, ["b"], [])


def test_requests_that_a_template_states_count_against_the_quota():
    manager = fleet(objects.grant("teams", namespaces=["team"], quota={GPU: 2}), demand={"requests": {GPU: 8}})
    submit(manager, "w", 1)
    manager.advance(2 * ROUND)
    assert (manager.nominated(), "quota" in manager.wait().message) == ([], True)


@pytest.mark.parametrize("how", ["scaled", "held by a finalizer"])
def test_a_job_that_is_kept_or_grown_behind_the_dispatchers_back_counts(how):
    manager = fleet(objects.grant("teams", namespaces=["team"], quota={GPU: 2}))
    submit(manager, "w", 2, on="a")
    obj = manager.placement()
    if how == "scaled":
        manager.world.edit(str(Ref.of(obj)), demand=obj["spec"]["demand"] | {"replicas": 8})
    else:
        manager.world.apply(obj | {"metadata": obj["metadata"] | {"deletionTimestamp": objects.LONG_AGO}})
    manager.world.apply(service(1, on="b", namespace="team"))
    assert manager.world.ready("team/web")["reason"] == "QuotaExceeded"


def test_the_tolerations_of_a_workers_flavors_count():
    manager = fleet(beside_kueue("a", flavor(8, tolerations=[SPOT]), pool={"taints": [SPOT]}))
    submit(manager, "w", 8, on="a")
    assert (manager.wait(), promised(manager, "w")) == (None, {"a"})


@pytest.mark.parametrize("quota", [{"example.com/credits": 20}, {GPU: 2, "example.com/credits": 20}, {"cpu": 2}])
def test_the_demand_is_what_the_pods_take_whatever_kueue_counts(quota):
    pod = {"containers": [{"name": "main", "resources": {"requests": {"cpu": 1}, "limits": {"cpu": 2, GPU: 1}}}]}
    manager = fleet()
    manager.submit(status=kueue.reserved(manager.now, usage=quota), pod=pod)
    assert manager.placement()["spec"]["demand"] == {"replicas": 2, "requests": {"cpu": "1", GPU: "1"}}


@pytest.mark.parametrize("labelled", [True, False])
def test_beside_an_agent_a_running_job_counts_once_and_can_be_passed(labelled):
    manager = fleet(reported("a", 8), workers="a")
    submit(manager, "runs", 4, on="a", pod_metadata={"labels": {names.PLACEMENT_KEY_LABEL: "k"}} if labelled else {})
    seen = {"usage": [usage("k", 4, 4, "team")]} if labelled else {"pool": {"unlabelled": {GPU: 4}}}
    manager.apply(reported("a", 4, **seen))
    submit(manager, "fits", 4, on="a")
    submit(manager, "equal", 4)
    submit(manager, "urgent", 8, priority=9)
    assert (manager.nominated("equal"), manager.nominated("urgent")) == ([], ["a"])
    manager.advance(ROUND)
    assert manager.nominated("equal") == ["a"]


CLOSED = {
    "quota in use": beside_kueue("a", flavor(3)),
    "no such LocalQueue": beside_kueue("a", flavor(8), queue="other/batch"),
    "split over flavors": beside_kueue("a", flavor(2), flavor(2, "spot")),
    "another flavor": beside_kueue("a", flavor(8, nodeLabels={"gpu": "t4"}), flavor(0, nodeLabels={"gpu": "h100"})),
}


@pytest.mark.parametrize("member", CLOSED.values(), ids=CLOSED)
def test_a_worker_whose_queue_cannot_admit_the_job_comes_last(member):
    manager = fleet(member)
    submit(manager, "w", 4, pod={"nodeSelector": {"gpu": "h100"}})
    assert manager.nominated() == ["b"]
    manager.advance(ROUND)
    assert manager.nominated() == ["b", "a"]


def test_jobs_count_against_a_queue_at_once_and_never_twice():
    manager = fleet(beside_kueue("a", flavor(4)), workers="a")
    for name in ("one", "two", "three"):
        submit(manager, name, 2)
    manager.move(kueue.admitted, "a", name="one")
    manager.apply(beside_kueue("a", flavor(2, dispatched={GPU: 2})))
    assert (manager.nominated("two"), manager.nominated("three")) == (["a"], [])
    manager.move(kueue.finished, name="one")
    assert manager.nominated("three") == ["a"]
    submit(manager, "four", 2)
    assert manager.nominated("four") == []
    manager.apply(beside_kueue("a", flavor(6)))
    assert manager.nominated("four") == ["a"]


def test_a_stale_report_of_queues_rules_nothing_out():
    manager = fleet(workers="a")
    manager.apply(beside_kueue("a", flavor(0, limit={GPU: 0}), reportedAt=format_time(manager.now), validSeconds=30))
    submit(manager, "w", 4)
    manager.advance(ROUND)
    assert manager.nominated() == ["a"]


BARRED = {
    "drained": objects.member("a", taints=[objects.taint()]),
    "unhealthy": objects.profile("a", healthy=False),
    "not granted": objects.grant("teams", namespaces=["team"], select=[named("b")]),
}


@pytest.mark.parametrize("bar", BARRED.values(), ids=BARRED)
def test_taints_health_and_grants_hold_without_a_template(bar):
    manager = fleet(bar, kueue.worker("no-profile"), kueue.config("a", "no-profile", "b"))
    manager.submit(template=None)
    manager.advance(9999)
    assert manager.nominated() == ["no-profile", "b"]


@pytest.mark.parametrize(
    "bar", [objects.member("b", taints=[objects.taint(effect="NoSchedule")]), objects.profile("b", healthy=False)]
)
def test_a_later_round_without_a_template_judges_the_workers_again(bar):
    manager = Manager(round_size=1)
    manager.submit(template=None)
    manager.apply(bar)
    manager.advance(9999)
    assert manager.nominated() == ["a", "c", "d"]


def test_a_decision_made_between_rounds_does_not_serve_the_next():
    manager = Manager(round_size=1)
    manager.submit(template=None)
    manager.apply(kueue.worker("d", active=False))
    manager.apply(objects.member("b", taints=[objects.taint(effect="NoSchedule")]))
    manager.advance(9999)
    assert manager.nominated() == ["a", "c"]


def test_a_job_without_a_template_says_why_no_worker_is_open():
    manager = fleet(objects.grant("teams", namespaces=["other"]))
    manager.submit(template=None)
    assert (manager.nominated(), manager.wait().reason) == ([], "NoActiveWorker")
    assert "InventoryGrant" in manager.wait().message
