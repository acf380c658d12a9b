"""Which template a Workload gets, and what its Placement may choose from."""

import pytest

from placement.api import names
from placement.api.names import TEMPLATE_KEY, Ref
from placement.bridges.multikueue.demand import PodSet, demand_of
from tests.multikueue import kueue
from tests.multikueue.kueue import template
from tests.multikueue.virtual import Manager
from tests.support import objects
from tests.support.commands import run, write
from tests.support.demands import GPU, named

CHEAPEST = [{"property": "cost", "order": "Lowest"}]


@pytest.mark.parametrize("first", range(6))
def test_the_nearest_name_of_a_template_counts(first):
    def name(level, text):
        return text if level >= first else None

    def on_pods(level, text):
        return {TEMPLATE_KEY: text} if level >= first else {}

    manager = Manager(
        *(template(each, select=[named(each)]) for each in "abcd"),
        *(template(each, "admin", select=[named(each)]) for each in "ef"),
        kueue.local_queue(template=name(3, "d")),
        kueue.cluster_queue(name(4, "admin/e")),
        workers="abcdef",
        default_template=Ref("admin", "f"),
    )
    manager.submit(template=name(0, "a"), pod_metadata={"labels": on_pods(1, "b"), "annotations": on_pods(2, "c")})
    assert manager.nominated() == ["abcdef"[first]]


def test_the_active_workers_narrow_every_term_and_widen_none():
    terms = [named("a", "c", "unlisted"), objects.labelled(region="eu"), named("gone")]
    manager = Manager(template(select=terms, count=9), kueue.worker("a", active=False), objects.profile("unlisted"))
    manager.submit()
    assert manager.nominated() == manager.decision() == ["b", "c"]
    assert manager.placement()["spec"]["inventories"] == ["fleet"]


WAITS = {
    "missing": ([], "TemplateNotFound", "no PlacementTemplate team/t, which the Workload names"),
    "no name left": ([template(select=[named("z")])], "TemplateUnmet", "names no Active worker"),
    "no match": ([template(select=[objects.labelled(region="moon")])], "TemplateUnmet", "placement explain kueue-w-"),
    "other inventory": ([template(inventories=["other"])], "TemplateUnmet", "leave out Kueue's namespace"),
    "no grant": ([template(), objects.grant("teams", namespaces=["x"])], "TemplateUnmet", "InventoryGrant"),
    "below minCount": ([template(minCount=5)], "TemplateUnmet", "minCount"),
    "too large": ([template(demand={"requests": {"cpu": 5}})], "TooLargeForWorkers", "room"),
    "no worker": ([template(), kueue.config("z")], "NoActiveWorker", "has no Active cluster"),
    "bad CEL": ([template(select=[{"cel": "1 +"}])], "InvalidTemplate", "select[0].cel"),
    "waves": ([template(groupSize=1)], "InvalidTemplate", "groupSize"),
    "divided": ([template(demand={"distribution": "Pack"})], "InvalidTemplate", "cannot be divided"),
    "replicas alone": ([template(demand={"replicas": 3})], "InvalidTemplate", "needs demand.requests"),
    "percentage": ([template(count="50%")], "InvalidTemplate", "from 1 to 20"),
    "over the limit": ([template(count=21)], "InvalidTemplate", "from 1 to 20"),
    "priority": ([template(priority=5)], "InvalidTemplate", "comes from the Workload"),
    "suspend": ([template(suspend=True)], "InvalidTemplate", "suspend"),
    "preemption": ([template(preemption="LowerPriority")], "InvalidTemplate", "need demand"),
}


@pytest.mark.parametrize(("given", "reason", "words"), WAITS.values(), ids=WAITS)
def test_a_template_that_cannot_be_met_is_explained_and_never_bypassed(given, reason, words):
    manager = Manager(template("any"), *given, default_template=Ref("team", "any"))
    manager.submit()
    manager.advance(3600)
    assert (manager.nominated(), manager.wait().reason) == ([], reason)
    assert words in manager.wait().message

    manager.apply(template(), kueue.config("a"), objects.grant("teams", namespaces=["team"]))
    assert (manager.nominated(), manager.wait()) == (["a"], None)


@pytest.mark.parametrize("queue", [kueue.local_queue(), kueue.cluster_queue()], ids=["local", "cluster"])
def test_a_queue_that_is_not_seen_yet_may_name_a_template(queue):
    manager = Manager()
    manager.delete(queue)
    manager.submit(template=None)
    assert (manager.nominated(), manager.wait().reason) == ([], "QueueNotFound")


@pytest.mark.parametrize("queue", [kueue.local_queue(template="admin/t"), kueue.cluster_queue("t")])
def test_only_an_administrator_names_a_namespace_and_must(queue):
    manager = Manager(template(), template(namespace="admin"), queue)
    manager.submit(template=None)
    assert (manager.nominated(), manager.wait().reason) == ([], "TemplateNotFound")


def test_workloads_that_need_no_nomination_are_left_alone():
    manager = Manager(template(), kueue.check("other", "example.com/other"))
    status = kueue.reserved(manager.now)
    manager.submit("inactive", active=False)
    manager.submit("deleted", metadata={"deletionTimestamp": objects.LONG_AGO})
    manager.submit("no-quota", kueue.released(status, 0))
    manager.submit("over", kueue.finished(status, 0))
    manager.submit("retry", status | {"admissionChecks": [kueue.check_state("multikueue", "Retry", 0)]})
    manager.submit("local", status | {"admissionChecks": [kueue.check_state("other", "Pending", 0)]})
    assert manager.writes == 0


def test_an_edited_placement_is_replaced_so_that_nothing_of_the_edit_stays():
    manager = Manager(template(prefer=CHEAPEST), objects.member("a", taints=[objects.taint(effect="NoSchedule")]))
    manager.submit()
    honest = manager.placement()
    manager.apply(honest | {"spec": {"select": [named("a")], "tolerations": [{"operator": "Exists"}]}})
    assert manager.nominated() == manager.decision() == ["b"]
    assert manager.placement()["metadata"]["name"] != honest["metadata"]["name"]

    manager.world.edit(str(Ref.of(manager.placement())), select=[named("d")])
    manager.restart()
    assert manager.nominated() == manager.decision() == ["b"]


def test_a_placement_made_ahead_of_the_workload_is_not_believed():
    manager = Manager(template(select=[named("b")]))
    manager.world.apply(objects.placement("kueue-w-early", "team", labels={names.WORKLOAD_LABEL: "w"}))
    manager.submit()
    assert (manager.nominated(), len(manager.placements())) == (["b"], 1)


def test_the_longest_name_gives_a_placement_name_that_fits_a_label():
    manager = Manager(template())
    manager.submit(name := "w." * 126 + "w")
    metadata = manager.placement(name)["metadata"]
    assert len(manager.nominated(name)) == 1
    assert max(len(metadata["name"]), len(metadata["labels"][names.WORKLOAD_LABEL])) <= 63


def pods(count, cpu, gpus=0):
    return PodSet(count, {"cpu": cpu * count} | ({GPU: gpus * count * 1000} if gpus else {}), [])


DEMANDS = {
    "one pod set is its pods": ([pods(3, 2350)], 3, {"cpu": "2350m"}),
    "a launcher is spread over its workers": ([pods(1, 1000), pods(8, 4000, 1)], 8, {"cpu": "4125m", GPU: "1"}),
    "a leader like its workers is one more": ([pods(1, 1000, 8), pods(3, 1000, 8)], 4, {"cpu": "1", GPU: "8"}),
    "no replica is larger than the largest pod": ([pods(1, 4000), pods(6, 1000)], 3, {"cpu": "3333m"}),
}


@pytest.mark.parametrize(("pod_sets", "replicas", "requests"), DEMANDS.values(), ids=DEMANDS)
def test_demand(pod_sets, replicas, requests):
    assert demand_of({}, pod_sets) == {"replicas": replicas, "requests": requests}


def test_the_pods_lend_their_tolerations_and_their_key():
    manager = Manager(template(demand={}))
    toleration = {"key": "gpu", "operator": "Exists"}
    pod = {"tolerations": [toleration | {"tolerationSeconds": 5}, {"key": "sla", "operator": "Gt", "value": "9"}]}
    manager.submit(pod=pod, pod_metadata={"labels": {names.PLACEMENT_KEY_LABEL: "train"}})
    spec = manager.placement()["spec"]
    assert spec["demand"] == {"replicas": 2, "requests": {"cpu": "1"}, "tolerations": [toleration]}
    assert spec["placementKey"] == "train"


def test_a_workload_that_requests_nothing_is_placed_under_a_template_about_capacity():
    manager = Manager(template(demand={}, preemption="LowerPriority", prefer=[{"strategy": "MostFree"}, *CHEAPEST]))
    manager.submit(status=kueue.reserved(manager.now, usage={"pods": "2", "cpu": "0"}))
    assert manager.nominated() == ["a"]


def test_plan_checks_templates_and_schedules_none(tmp_path):
    good = run("plan", "-f", write(tmp_path / "a.yaml", template(), objects.placement("p")), "-o", "json")
    assert list(good.placements()) == ["p"]
    bad = run("plan", "-f", write(tmp_path / "b.yaml", template(groupSize=2)))
    assert (bad.status, "groupSize do not apply" in bad.err) == (2, True)


@pytest.mark.parametrize("flag", ["--default-template=t", "--default-template=a/b/c", "--kueue-namespace=A"])
def test_a_bad_flag_is_named(flag):
    result = run("multikueue", flag)
    assert (result.status, flag.partition("=")[0] in result.err) == (2, True)


@pytest.mark.parametrize("holder", ["workload", "local", "cluster"])
def test_a_template_is_named_in_either_metadata_field(holder):
    manager = Manager(template(select=[named("d")]))
    if holder != "workload":
        queue, name = (kueue.local_queue(), "t") if holder == "local" else (kueue.cluster_queue(), "team.t")
        queue["metadata"]["labels"] = {TEMPLATE_KEY: name}
        manager.apply(queue)
    manager.submit(template=None, metadata={"annotations": {TEMPLATE_KEY: "t"} if holder == "workload" else {}})
    assert manager.nominated() == ["d"]


def test_a_local_queue_is_told_to_use_a_bare_name():
    manager = Manager(template(), kueue.local_queue(template="team/t"))
    manager.submit(template=None)
    assert "must be a bare name" in manager.wait().message


def test_a_missing_check_is_reported_and_another_controllers_is_not():
    manager = Manager(template())
    manager.delete(kueue.check())
    manager.submit()
    assert manager.wait().reason == "AdmissionCheckNotFound"
    manager.apply(kueue.check(controller="example.com/other"))
    assert manager.wait() is None
