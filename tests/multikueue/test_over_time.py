"""Rounds, admission and eviction, in virtual time."""

from copy import deepcopy

import pytest

from placement.api.names import Ref
from placement.bridges.multikueue import specs
from placement.bridges.multikueue.placed import Placed
from tests.multikueue import kueue
from tests.multikueue.kueue import template
from tests.multikueue.virtual import Manager
from tests.support import objects
from tests.support.demands import named

MANY = [f"w{number:02}" for number in range(25)]


def cheapest(**spec):
    return template(prefer=[{"property": "cost", "order": "Lowest"}], **spec)


def sizes(manager, *pauses):
    found = []
    for seconds in pauses:
        manager.advance(seconds)
        found.append(len(manager.nominated()))
    return found


def test_rounds_widen_on_time_and_stop_at_kueues_limit():
    manager = Manager(cheapest(count=2, rounds={"afterSeconds": 100, "add": 7}), workers=MANY)
    manager.submit()
    assert sizes(manager, 0, 99, 1, 100, 100, 9999) == [2, 2, 9, 16, 20, 20]
    assert manager.nominated() == MANY[:20]


def test_a_template_can_have_one_round_only():
    manager = Manager(cheapest(rounds={"add": 0}))
    manager.submit()
    assert sizes(manager, 0, 9999) == [1, 1]


@pytest.mark.parametrize(("name", "policy"), [("t", {}), (None, {"round_size": 1, "round_seconds": 60})])
def test_a_restart_in_mid_round_writes_nothing_and_keeps_the_clock(name, policy):
    manager = Manager(cheapest(), **policy)
    manager.submit(template=name)
    manager.advance(90)
    writes = manager.writes
    manager.restart()
    assert manager.writes == writes
    assert sizes(manager, 29, 1) == [2, 3]


def test_without_a_template_or_profiles_the_active_workers_come_in_config_order():
    workers = MANY[::-1]
    manager = Manager(*map(kueue.worker, workers), kueue.worker("w23", active=False), kueue.config(*workers))
    manager.submit(template=None)
    assert manager.nominated() == ["w24", "w22", "w21"]
    assert sizes(manager, 299, 1, 9999) == [3, 6, 20]
    assert manager.placements() == []


def test_a_round_begins_when_its_worker_is_nominated():
    manager = Manager(cheapest(), objects.grant("teams", namespaces=["other"]))
    manager.submit()
    manager.advance(1000)
    manager.apply(objects.grant("teams", namespaces=["team"]))
    assert sizes(manager, 0, 59, 1) == [1, 1, 2]


@pytest.mark.parametrize("name", ["t", None])
def test_no_round_passes_while_another_check_keeps_the_copies_back(name):
    manager = Manager(cheapest(), round_size=1, round_seconds=60)

    def other_check(status, state, at):
        return status | {"admissionChecks": [status["admissionChecks"][0], kueue.check_state("other", state, at)]}

    manager.submit(template=name, status=other_check(kueue.reserved(manager.now), "Pending", manager.now))
    assert sizes(manager, 1000) == [1]
    manager.move(other_check, "Ready")
    assert sizes(manager, 59, 1) == [1, 2]


@pytest.mark.parametrize("name", ["t", None])
def test_a_worker_that_turns_inactive_stays_nominated_and_gets_company_at_once(name):
    manager = Manager(cheapest(), round_size=1)
    manager.submit(template=name)
    manager.apply(kueue.worker("a", active=False))
    assert manager.nominated() == ["a", "b"]


def test_a_full_list_of_lost_workers_is_explained():
    manager = Manager(cheapest(count=20), workers=MANY)
    manager.submit()
    manager.apply(kueue.config(*MANY[20:]))
    assert (manager.nominated(), manager.wait().reason) == (MANY[:20], "NominationFull")


def test_rebalance_adds_to_the_nomination_and_ends_with_admission():
    manager = Manager(cheapest(rebalance={"afterSeconds": 10}, rounds={"add": 0}))
    manager.submit()
    manager.apply(objects.profile("d", properties={"cost": -9}))
    manager.advance(10)
    assert (manager.nominated(), manager.decision()) == (["a", "d"], ["d"])
    manager.move(kueue.admitted, "a")
    manager.advance(9999)
    assert manager.decision() == ["a"]


BLOWS = {
    "unhealthy": lambda it: it.apply(objects.profile("b", healthy=False)),
    "drained": lambda it: it.apply(objects.member("b", taints=[objects.taint()], capacity={"cpu": 4})),
    "shrunk": lambda it: it.apply(objects.member("b", capacity={"cpu": 1})),
    "relabelled": lambda it: it.apply(objects.profile("b", labels={"region": "us"})),
    "deleted": lambda it: it.world.delete(objects.profile("b")),
    "not granted": lambda it: it.world.delete(objects.grant("teams")),
    "inactive": lambda it: it.apply(kueue.worker("b", active=False)),
    "template deleted": lambda it: it.delete(template()),
    "template edited": lambda it: it.apply(template(select=[named("d")])),
    "placement edited": lambda it: it.apply(it.placement() | {"spec": {"count": 0, "suspend": True}}),
    "preempted": lambda it: it.apply(
        objects.placement(
            "boss", select=[named("b")], priority=99, preemption="LowerPriority", demand={"requests": {"cpu": 4}}
        )
    ),
}


@pytest.mark.parametrize("blow", BLOWS.values(), ids=BLOWS)
def test_on_admission_the_decision_is_that_cluster_and_stays_promised(blow):
    patient = {"maxRemovals": 0, "delaySeconds": 600}
    manager = Manager(cheapest(count=2, demand={}, select=[objects.labelled(region="eu")], disruption=patient))
    manager.submit()
    manager.move(kueue.admitted, "b")
    assert manager.decision() == ["b"]
    blow(manager)
    manager.advance(9999)
    manager.restart()
    assert (manager.decision(), manager.wait()) == (["b"], None)
    assert manager.world.hub.index.ledger.clusters_of(Ref.of(manager.placement())) == {Ref("fleet", "b")}


def test_capacity_is_freed_by_narrowing_and_by_the_end():
    manager = Manager(cheapest(count=2, demand={}), workers="ab")
    for name in ("w", "second", "third"):
        manager.submit(name, kueue.reserved(manager.now, pods=3))
        manager.advance(1)
    assert manager.wait("second").reason == "TemplateUnmet"
    manager.move(kueue.admitted, "b")
    assert (manager.nominated("second"), manager.nominated("third")) == (["a"], [])
    manager.delete(manager.workload("second"))
    assert manager.nominated("third") == ["a"]
    manager.move(kueue.finished)
    assert (manager.nominated("third"), len(manager.placements())) == (["a", "b"], 1)


def test_admission_by_a_cluster_that_cannot_be_selected_says_so_until_it_can():
    manager = Manager(cheapest(demand={}, failover={"afterSeconds": 0}))
    manager.submit()
    manager.apply(objects.profile("a", healthy=False))
    manager.move(kueue.admitted, "a")
    assert (manager.decision(), manager.wait().reason) == ([], "NotCounted")
    manager.apply(objects.profile("a"))
    assert (manager.decision(), manager.wait(), manager.placement()["spec"]["suspend"]) == (["a"], None, True)


@pytest.mark.parametrize("admitted", [True, False], ids=["after admission", "while nominated"])
def test_an_eviction_starts_afresh_even_within_the_same_second(admitted):
    manager = Manager(cheapest(count=2))
    manager.submit()
    manager.apply(cheapest(), objects.profile("d", properties={"cost": -9}))
    if admitted:
        manager.move(kueue.admitted, "a")
    manager.move(kueue.evicted)
    assert manager.nominated() == manager.decision() == ["d"]


@pytest.mark.parametrize(("kept", "nominated", "decided"), [("b", ["b"], ["b"]), ("d", ["d", "a"], ["a"])])
def test_a_nomination_that_kueue_keeps_is_promised_first_if_the_template_allows(kept, nominated, decided):
    manager = Manager(cheapest(demand={}, select=[objects.labelled(region="eu")]))
    manager.submit(status=kueue.reserved(manager.now, evictions=1) | {"nominatedClusterNames": [kept]})
    assert (manager.nominated(), manager.decision()) == (nominated, decided)


def test_slices_count_only_with_a_status_of_the_present_spec_that_agrees():
    manager = Manager(cheapest())
    manager.submit()
    current = manager.placement()
    slices = [each for each in manager.world.objects.values() if each["kind"] == "PlacementDecision"]
    edited, moved = deepcopy(current), deepcopy(current)
    edited["metadata"]["generation"] += 1
    moved["status"]["decisions"][0]["clusterName"] = "b"
    assert [each.name for each in Placed(current, slices).decision] == ["a"]
    assert [Placed(edited, slices).decision, Placed(moved, slices).decision, Placed(current).decision] == [None] * 3


def test_an_elastic_job_hands_its_placement_from_slice_to_slice():
    manager = Manager(cheapest(demand={}))
    manager.submit()
    manager.move(kueue.admitted, "a")
    first = manager.placement()["metadata"]["name"]
    keys = {"kueue.x-k8s.io/workload-slice-name": "w", "kueue.x-k8s.io/workload-slice-replacement-for": "team/w"}
    larger = kueue.reserved(manager.now, pods=4) | {"clusterName": "a"}
    manager.submit("w2", larger, metadata={"annotations": keys})
    manager.move(kueue.finished)
    placement = manager.placement("w2")
    assert (placement["metadata"]["name"], placement["spec"]["suspend"], manager.nominated("w2")) == (first, True, [])
    assert [(each["clusterName"], each["replicas"]) for each in placement["status"]["decisions"]] == [("a", "4")]


def test_a_leader_worker_set_nominates_its_first_group_with_the_demand_of_all():
    manager = Manager(cheapest(demand={}), objects.member("a", capacity={"cpu": 3}))

    def group(index):
        keys = {"kueue.x-k8s.io/component-workload-index": str(index)}
        metadata = {"annotations": keys, "ownerReferences": [{"uid": "set"}]}
        return kueue.workload(f"g{index}", metadata=metadata) | {"status": kueue.reserved(manager.now)}

    manager.apply(group(10), group(2))
    assert (manager.nominated("g2"), manager.nominated("g10")) == (["b"], [])
    manager.move(kueue.admitted, "b", name="g2")
    assert (manager.decision("g2"), manager.nominated("g10"), len(manager.placements())) == (["b"], [], 1)
    assert manager.placement("g2")["spec"]["demand"]["replicas"] == 4


def test_widening_that_stalls_is_reported_until_a_worker_can_be_added():
    manager = Manager(cheapest(select=[objects.labelled(region="eu")]))
    manager.submit()
    manager.advance(179)
    assert manager.wait() is None
    manager.advance(1)
    assert (manager.nominated(), manager.wait().reason) == (["a", "b"], "WideningStalled")
    manager.apply(objects.profile("c", labels={"region": "eu"}))
    assert (manager.nominated(), manager.wait()) == (["a", "b", "c"], None)


@pytest.mark.parametrize(("worker", "warnings"), [("a", 0), ("c", 1)])
def test_an_admission_outside_the_template_is_reported_once(worker, warnings):
    manager = Manager(cheapest(select=[objects.labelled(region="eu")]))
    manager.submit(template=None)
    manager.apply(kueue.local_queue(template="t"))
    manager.move(kueue.admitted, worker)
    manager.restart()
    assert len(manager.warnings) == warnings


@pytest.mark.parametrize("disruption", [{}, {"maxRemovals": 0, "delaySeconds": 600, "edits": "Gated"}])
def test_the_dispatchers_own_edits_pass_no_gate(disruption):
    manager = Manager(cheapest(select=[objects.labelled(region="eu")], count=2, disruption=disruption))
    manager.submit()
    for worker, left in (("a", ["b"]), ("b", [])):
        manager.apply(kueue.worker(worker, active=False))
        assert manager.decision() == left
    assert {"SuspectEdit", "RemovalsHeld"}.isdisjoint(event.reason for event in manager.world.events)


def test_a_held_cluster_is_never_nominated_and_the_rounds_go_on():
    manager = Manager(cheapest(failover={"afterSeconds": 0}))
    manager.submit()
    manager.world.apply(*(objects.profile(name, healthy=False) for name in "abc"))
    assert [each["clusters"] for each in manager.placement()["status"]["kept"]] == [["fleet/a"]]
    manager.apply(manager.workload() | {"status": manager.workload()["status"] | {"nominatedClusterNames": []}})
    assert (manager.nominated(), manager.wait().reason) == ([], "TemplateUnmet")
    manager.advance(60)
    assert manager.nominated() == ["d"]


@pytest.mark.parametrize("admitted", [False, True], ids=["while nominated", "after admission"])
def test_a_placement_from_before_edits_were_gated_is_carried_on(monkeypatch, admitted):
    seeking = specs.seeking
    with monkeypatch.context() as earlier:
        earlier.setattr(specs, "seeking", lambda *it: {k: v for k, v in seeking(*it).items() if k != "disruption"})
        manager = Manager(cheapest(demand={}))
        manager.submit()
        manager.advance(90)
        if admitted:
            manager.move(kueue.admitted, "b")
    name, decision, writes = manager.placement()["metadata"]["name"], manager.decision(), manager.writes
    manager.restart()
    assert (manager.placement()["metadata"]["name"], manager.decision(), manager.wait()) == (name, decision, None)
    assert manager.writes - writes == (0 if admitted else 1)
    assert admitted or sizes(manager, 29, 1) == [2, 3]
