"""The JSON files beside this one hold objects as the first release stored them. Never regenerate one: add another."""

import json
from pathlib import Path

from placement.api import names
from placement.api.status import PlacementStatus
from placement.hub.memory import MEMORY_FIELDS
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


def test_it_opens_and_only_its_slice_is_written():
    world = reopened()
    assert world.writes == [("p", "create", "p-0")]
    assert world.status().keys() >= set(MEMORY_FIELDS) - {"avoided", "vacatingSince", "memberIds", "neverPlaced"}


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


def test_a_whole_hub_with_every_status_field_opens_and_nothing_is_written():
    objects = json.loads(STORED.with_name("first_release_hub.json").read_text())
    stored = {field for obj in objects if obj["kind"] == "Placement" for field in obj["status"]}
    assert stored == {field.alias for field in PlacementStatus.model_fields.values()}
    assert World(*objects, now=START + 30).writes == []
