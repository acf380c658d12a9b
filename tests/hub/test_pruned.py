"""A field or a null that the API server has pruned is a typo, not a wish for the whole fleet."""

import json

import pytest

from placement.api import names
from placement.api.names import Ref
from tests.support.objects import grant, placement, profile
from tests.support.world import World

PRUNED = {
    "spec.selct: unknown field; did you mean select?": ({"selct": [{"names": ["a"]}]}, {}),
    "spec.select[0].labelSelecter: unknown field": ({"select": [{"labelSelecter": {}}]}, {"select": [{}]}),
    "spec.select[0].matchLabels.env: has no value": (
        {"select": [{"matchLabels": {"env": None}}]},
        {"select": [{"matchLabels": {}}]},
    ),
    "spec.select[0].names: has no value": ({"select": [{"names": None}]}, {"select": [{}]}),
    "spec.count: has no value": ({"count": None}, {}),
    "spec: has no value": (None, {}),
}


def applied(obj, spec):
    annotations = {names.LAST_APPLIED_ANNOTATION: json.dumps(obj | {"spec": spec})}
    return obj | {"metadata": obj["metadata"] | {"annotations": annotations}}


@pytest.mark.parametrize(("problem", "specs"), PRUNED.items())
def test_a_new_or_edited_placement_is_invalid_and_names_the_field(problem, specs):
    world = World(*map(profile, "ab"), placement("edited", select=[{"names": ["a"]}]))
    world.apply(*(applied(placement(name, **specs[1]), specs[0]) for name in ("new", "edited")))
    for name, clusters in (("new", []), ("edited", ["a"])):
        assert (world.chosen(name), world.ready(name)["reason"]) == (clusters, "InvalidSpec")
        assert problem in world.ready(name)["message"]


def test_one_that_is_decided_already_gets_a_warning_and_goes_on():
    world = World(profile("a"), placement("p"))
    obj = applied(placement("p"), {"selct": []}) | {"status": world.status()}
    assert world.hub.take(names.PLACEMENT, Ref.of(obj), obj, world.now).reason == "Pruned"
    world.apply(obj, profile("b"))
    assert (world.chosen(), world.ready()["status"]) == (["a", "b"], "True")


@pytest.mark.parametrize(
    ("typed", "stored"),
    [({"select": [{}]}, {"select": [{}]}), ({"count": None}, {"count": 2}), ({"count": 1}, {"count": 2})],
)
def test_what_was_typed_or_has_been_patched_since_is_valid(typed, stored):
    assert World(*map(profile, "ab"), applied(placement("p", **stored), typed)).chosen() == ["a", "b"]


def test_a_pruned_grant_admits_nobody_new_and_turns_nobody_out():
    world = World(profile("a"), grant("g", namespaces=["shop"]), placement("p", "shop"))
    world.apply(
        applied(
            grant("g", namespaceSelector={"matchLabels": {}}), {"namespaceSelector": {"matchLabels": {"team": None}}}
        )
    )
    world.apply(placement("p", "stranger"))
    world.advance(3600)
    assert (world.chosen("shop/p"), world.chosen("stranger/p")) == (["a"], [])


@pytest.mark.parametrize("select", [[{"matchLabels": {"env": None}}], [{"names": None}]])
def test_a_null_that_a_hub_without_the_policy_has_stored_widens_nothing(select):
    world = World(profile("a"), placement("p", select=select), grant("g", namespaces=["shop"], select=select))
    world.apply(placement("p", "shop"))
    assert (world.chosen(), world.ready()["reason"], world.chosen("shop/p")) == ([], "InvalidSpec", [])
