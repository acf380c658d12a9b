"""Twins are one cluster, under the name that the decision has for it."""

import pytest

from placement.api import names
from placement.api.names import Ref
from tests.support.demands import GPU, cluster, shared, shares
from tests.support.objects import grant, member, placement, profile
from tests.support.world import World

SAME = {names.MEMBER_ID_LABEL: "same"}


def old_and_new(inventory="fleet", **spec):
    world = World(profile("old", labels=SAME), grant("g", "other", namespaces=["fleet"]), placement("p", **spec))
    world.advance(1)
    world.apply(profile("new", inventory, labels=SAME))
    return world


@pytest.mark.parametrize("inventory", ["fleet", "other"])
def test_health_never_swaps_the_name(inventory):
    world = old_and_new(inventory, failover={"afterSeconds": 0}, disruption={"delaySeconds": 600})
    for healthy in (False, True):
        world.apply(profile("old", labels=SAME, healthy=healthy))
        world.advance(3600)
        assert world.chosen() == ["old"]


def test_an_unhealthy_profile_is_not_chosen_through_its_younger_twin():
    world = old_and_new()
    world.apply(profile("old", labels=SAME, healthy=False), placement("q"))
    assert world.chosen("q") == []


def test_a_name_that_must_go_passes_the_gates_and_never_stands_beside_the_next():
    world = old_and_new(
        disruption={"delaySeconds": 600}, select=[{"matchExpressions": [{"key": "off", "operator": "DoesNotExist"}]}]
    )
    world.apply(profile("old", labels=SAME | {"off": ""}))
    world.advance(599)
    assert world.chosen() == ["old"]
    world.advance(1)
    assert world.chosen() == ["new"]


def test_equally_old_twins_of_one_inventory_are_warned_of_and_neither_is_chosen():
    world = World(profile("a", labels=SAME), profile("b", labels=SAME), placement("p"))
    assert (world.chosen(), world.ready()["message"]) == ([], "0 of at least 1: 2 twins of other profiles")
    warning = world.hub.take(names.PROFILE, Ref("fleet", "c"), profile("c", labels=SAME), world.now)
    assert (warning.reason, "fleet/a, fleet/b" in warning.message) == ("Twin", True)


@pytest.mark.parametrize("trouble", ["unhealthy", "deleted"])
def test_a_twin_that_appears_brings_no_second_promise(trouble):
    world = World(*cluster("a", 8, labels=SAME), shared(12, gpus=1, disruption={"maxRemovals": 0}))
    world.apply(profile("a", labels=SAME, healthy=False)) if trouble == "unhealthy" else world.delete(profile("a"))
    world.advance(600)
    world.apply(profile("twin", labels=SAME), member("twin", capacity={GPU: 8}))
    assert shares(world) == {"a": 8}
