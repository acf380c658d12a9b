"""Ready, events and explanations."""

import pytest

from placement.api.base import MAX_CLUSTERS
from placement.engine.causes import Cause
from tests.support.objects import labelled, member, placement, profile, taint
from tests.support.world import World

PROD = {"env": "prod"}
TROUBLED = [
    profile("a", labels={"env": "dev"}),
    profile("b", labels=PROD),
    member("b", taints=[taint("gpu", "NoSchedule", value="broken")]),
    profile("c", labels=PROD, healthy=False),
    profile("d", labels=PROD | {"region": "eu"}, properties={"cost": 1}),
    profile("e", labels=PROD | {"region": "eu"}, properties={"cost": 2}),
]
CHEAP = [{"property": "cost", "order": "Lowest", "weight": 2}]
ONE_A_REGION = [{"key": "region", "maxPerDomain": 1}]
DELAYED = "held by Delay until 2026-01-01T00:0{}:00Z: disruption.delaySeconds; to let go: placement release p -n fleet"
OTHERS = "1 does not match select, 1 unhealthy, 1 tainted gpu=broken"

MESSAGES = {
    "a count that is met": ({"count": 2}, "True", "2 of 2"),
    "no count": ({}, "True", "2 clusters"),
    "count zero": ({"count": 0}, "True", "0 clusters"),
    "each cause is counted": ({"count": 3}, "False", f"2 of 3: {OTHERS}"),
    "spread": ({"count": 2, "spread": ONE_A_REGION}, "False", f"1 of 2: {OTHERS}, 1 would break spread"),
    "minCount": ({"minCount": 3}, "False", f"0 of at least 3: {OTHERS}, 2 usable but below minCount"),
    "no match": (
        {"select": [{"names": ["z"]}]},
        "False",
        "0 of at least 1: 5 do not match select; select[0]: no cluster has name z",
    ),
    "no grant": ({"inventories": ["x"]}, "False", "0 of at least 1: no InventoryGrant in x admits namespace fleet"),
    "idle preferences": ({"prefer": CHEAP}, "True", "2 clusters; without count, prefer has nothing to choose between"),
}


def troubled(**spec):
    return World(*TROUBLED, placement("p", **{"select": [labelled(**PROD)]} | spec))


@pytest.mark.parametrize(("spec", "status", "message"), MESSAGES.values(), ids=MESSAGES)
def test_ready(spec, status, message):
    ready = troubled(**spec).ready()
    assert (ready["status"], ready["message"]) == (status, message)


def test_explain_gives_every_cluster_a_verdict():
    verdicts = troubled(count=1, prefer=CHEAP).verdicts()
    assert [(name, it.outcome, it.cause, it.detail, it.parts) for name, it in verdicts.items()] == [
        ("d", "Selected", None, "stays once selected", (200,)),
        ("e", "Candidate", Cause.OUTRANKED, "count is 1, and the selected rank at least as high", (0,)),
        ("b", "Rejected", Cause.TAINTED, "taint gpu=broken:NoSchedule", None),
        ("c", "Rejected", Cause.UNHEALTHY, "ControlPlaneHealthy=False", None),
        ("a", "Rejected", Cause.NO_MATCH, "select[0]: label env is dev, wants In prod", None),
    ]


DETAILS = {
    "spread": ({"spread": ONE_A_REGION, "prefer": CHEAP}, "region=eu has 1, maxPerDomain is 1"),
    "a missing key": ({"spread": [{"key": "zone"}]}, "has no label or property zone to spread by"),
    "tiers": ({"tiers": [{"names": ["d"]}]}, "tier 0 is in use"),
    "affinity": ({"affinity": [{"with": "db", "key": "region"}]}, "db is not in region=eu"),
    "a version": ({"select": [{"kubernetesVersion": ">1.30"}]}, "select[0]: version is unknown, wants >1.30"),
    "an expression": ({"select": [{"cel": "false"}]}, "select[0]: cel is false"),
}


@pytest.mark.parametrize(("spec", "detail"), DETAILS.values(), ids=DETAILS)
def test_explain_names_the_rule(spec, detail):
    assert troubled(**spec).verdicts()["e"].detail == detail


def test_explain_says_when_a_cluster_will_go():
    world = troubled(disruption={"delaySeconds": 60})
    world.apply(profile("d", labels=PROD, healthy=False), member("e", taints=[taint("k")]))
    verdicts = world.verdicts()
    assert verdicts["d"].detail.endswith("fails over at 2026-01-01T00:05:00Z")
    assert verdicts["e"].detail == f"taint k:NoExecute; {DELAYED.format(1)} --cluster fleet/e"


def test_counts_stay_exact_and_messages_short_in_a_large_fleet():
    names = [f"{'long-' * 10}{number}" for number in range(5000)]
    world = World(
        *(profile(name, labels=PROD) for name in names), placement("p", count=5000, select=[labelled(**PROD)])
    )
    world.apply(*map(profile, names[:2000]), *(member(name, taints=[taint(name)]) for name in names[2000:2500]))
    assert world.ready()["message"].startswith("2500 of 5000: ")
    world.advance(900)
    assert world.ready()["message"].startswith("2500 of 5000: 2000 do not match select, 1 tainted long-")
    assert world.ready()["message"].endswith(", 497 tainted otherwise")
    messages = [it["message"] for step in world.steps for it in step.status["conditions"]]
    assert max(len(it.encode()) for it in messages + [event.message for event in world.events]) < 1024


INVALID = {
    "a typo in CEL": ({"select": [{"cel": 'cluster.lables["env"] == "prod"'}]}, "spec.select[0].cel: at 1:"),
    "an unknown field": ({"cuont": 1}, "spec.cuont"),
    "a wrong value": ({"count": -1}, "spec.count"),
    "affinity to itself": ({"affinity": [{"with": "p"}]}, "spec.affinity[0]: names this Placement itself"),
}


@pytest.mark.parametrize(("fields", "message"), INVALID.values(), ids=INVALID)
def test_an_invalid_spec_changes_no_decision_and_is_reported_once(fields, message):
    world = troubled()
    world.edit(**fields)
    world.restart()
    assert (world.chosen(), world.ready()["status"], world.status()["observedGeneration"]) == (["d", "e"], "False", 2)
    assert message in world.ready()["message"]
    assert [(event.type, event.reason) for event in world.events] == [("Warning", "InvalidSpec")]


def test_a_placement_that_was_never_valid_gets_no_slice():
    assert troubled(count=-1).writes == [("p", "status", "p")]


def test_too_many_clusters_leave_the_decision_as_it_is_until_there_are_fewer():
    world = World(profile("a"), placement("p"))
    world.apply(*(profile(f"c{number}") for number in range(MAX_CLUSTERS)))
    assert (world.chosen(), world.ready()["reason"]) == (["a"], "TooLarge")
    world.delete(profile("c0"))
    assert world.status()["selected"] == MAX_CLUSTERS


def test_events_mark_holds_failovers_and_removals_but_no_routine():
    world = troubled(count=1, prefer=CHEAP, disruption={"delaySeconds": 60})
    assert world.events == []
    world.apply(profile("d", labels=PROD, healthy=False))
    world.advance(360)
    world.edit(count=0)
    assert world.events == [
        ("Normal", "RemovalsHeld", f"fleet/d (unhealthy) {DELAYED.format(6)}"),
        ("Warning", "FailedOver", "removed fleet/d (unhealthy)"),
        ("Normal", "Removed", "removed fleet/e (beyond count)"),
    ]
