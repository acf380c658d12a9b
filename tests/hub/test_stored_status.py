"""The JSON files beside this one hold objects as the first release stored them. Never regenerate one: add another."""

import json
from pathlib import Path

from placement.api import names
from placement.api.status import PlacementStatus
from tests.support.objects import member, placement, profile, taint
from tests.support.world import START, World

STORED = Path(__file__).with_name("first_release_status.json")
SPEC = {
    "tiers": [{"names": ["a", "b", "c", "d", "e"]}],
    "tolerations": [{"key": "soon", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 500}],
    "disruption": {"maxRemovals": 1, "perSeconds": 400},
}
OBJECTS = [
    *map(profile, "abcef"),
    profile("d", healthy=False),
    member("a", taints=[taint()]),
    member("b", taints=[taint()]),
    member("c", taints=[taint("soon")]),
]


def reopened():
    requests = {names.REBALANCE_ANNOTATION: "1", names.RELEASE_ANNOTATION: "1"}
    stored = placement("p", annotations=requests, **SPEC) | {"status": json.loads(STORED.read_text())}
    return World(*OBJECTS, stored)


def within(old, new):
    """Whether all that was stored is still there. A later release may add fields."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    return len(old) == len(new) and all(map(within, old, new)) if isinstance(old, list) else old == new


def without_conditions(status):
    return {field: value for field, value in status.items() if field != "conditions"}


def test_it_opens_whole_and_its_slice_is_written_again():
    world = reopened()
    assert [write for write in world.writes if write[1] != "status"] == [("p", "create", "p-0")]
    assert within(without_conditions(json.loads(STORED.read_text())), world.status())


def test_its_budget_and_timers_run_on():
    world = reopened()
    world.advance(299)
    assert world.ready()["status"] == "True"
    world.advance(1)
    assert world.ready()["reason"] == "NoReplacement"
    world.advance(99)
    assert world.chosen() == list("bcde")
    world.advance(1)
    assert world.chosen() == list("cde")
    world.advance(100)
    assert world.held()["message"].startswith("fleet/c (tainted)")


def test_fields_of_a_later_release_are_passed_over():
    stored = reopened().placement()
    world = World(*OBJECTS, stored | {"status": stored["status"] | {"novelty": [1]}})
    assert world.chosen() == list("bcde")


def test_a_whole_hub_with_every_status_field_opens_and_no_slice_is_written():
    objects = json.loads(STORED.with_name("first_release_hub.json").read_text())
    stored = {obj["metadata"]["name"]: obj["status"] for obj in objects if obj["kind"] == "Placement"}
    later = {
        "falling",
        "kept",
        "unmatched",
        "suspect",
        "inventorySizes",
        "replicas",
        "selector",
        "maxHoldSeconds",
        "awaited",
        "copies",
        "abandoned",
        "adopted",
        "detours",
        "history",
    }
    assert set().union(*stored.values()) == {field.alias for field in PlacementStatus.model_fields.values()} - later
    world = World(*objects, now=START + 30)
    assert [write for write in world.writes if write[1] != "status"] == []
    assert [name for name, status in stored.items() if not within(without_conditions(status), world.status(name))] == []
