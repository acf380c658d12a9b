"""A new scheduler passes over a Placement only where a step would change nothing."""

import random
from copy import deepcopy

import pytest

from placement.api import names
from placement.api.names import Ref
from placement.hub import offline
from tests.engine import chance
from tests.support.demands import cluster, job
from tests.support.objects import grant, labelled, member, placement, profile, taint
from tests.support.world import World, confirmed

P = Ref("fleet", "p")
PROD = {"env": "prod"}


def passed_over(objects, now, ref=P):
    hub = offline.hub_of(objects)
    hub.inventory.start_watching(now)
    return confirmed(hub, ref, now)


def decided(**spec):
    return World(*(profile(name, labels=PROD) for name in "abc"), placement("p", select=[labelled(**PROD)], **spec))


@pytest.mark.parametrize("spec", [{}, {"count": 2}, {"count": 2, "spread": [{"key": "env"}], "tiers": [{}]}])
def test_a_satisfied_placement_on_sound_clusters_needs_no_step(spec):
    world = decided(**spec)
    assert passed_over(world.objects.values(), world.now)


def test_nor_does_one_that_has_moved_and_been_rebalanced():
    world = decided(count=2)
    world.apply(member(world.chosen()[0], labels={"env": "dev"}))
    world.ask(names.REBALANCE_ANNOTATION)
    world.advance(10)
    assert {"history", "removals", "rebalanced"} <= world.status().keys()
    assert passed_over(world.objects.values(), world.now)


@pytest.mark.parametrize(
    "news",
    [
        profile("a", labels={"env": "dev"}),
        profile("a", labels=PROD, healthy=False),
        profile("d", labels=PROD),
        member("a", taints=[taint()]),
    ],
    ids=["relabelled", "unhealthy", "joined", "tainted"],
)
def test_what_happened_to_the_fleet_meanwhile_gets_a_step(news):
    world = decided()
    assert not passed_over([*world.objects.values(), news], world.now)


@pytest.mark.parametrize(
    ("kind", "tamper"),
    [
        (names.DECISION, lambda it: it["decisions"].pop()),
        (names.DECISION, lambda it: it["metadata"]["ownerReferences"][0].update(uid="another")),
        (names.PLACEMENT, lambda it: it["status"]["decisions"].pop()),
        (names.PLACEMENT, lambda it: it["status"]["conditions"][0].update(message="edited")),
        (names.PLACEMENT, lambda it: it["metadata"].update(generation=2)),
        (names.PLACEMENT, lambda it: it["metadata"].update(annotations={names.REBALANCE_ANNOTATION: "1"})),
    ],
)
def test_what_happened_to_its_own_objects_meanwhile_gets_a_step(kind, tamper):
    world = decided(count=2)
    objects = deepcopy(world.objects)
    tamper(next(obj for key, obj in objects.items() if key[0] == kind))
    assert not passed_over(objects.values(), world.now)


def test_a_new_limit_on_holding_gets_a_step():
    fleet = [profile("a", "shared"), grant("g", "shared", namespaces=["fleet"])]
    world = World(*fleet, placement("p"))
    assert passed_over(world.objects.values(), world.now)
    limited = grant("g", "shared", namespaces=["fleet"], maxHoldSeconds=60)
    assert not passed_over([*world.objects.values(), limited], world.now)


def test_a_standby_gives_up_the_room_that_a_former_preemptor_waited_for():
    world = World(*cluster("a", 1), job("low", disruption={"delaySeconds": 600}))
    world.apply(job("p", priority=1, preemption="LowerPriority"))
    standby, low = offline.hub_of(world.objects.values()), Ref("fleet", "low")
    assert standby.rehearse(P, world.now)
    assert standby.index.displaced_from(low)
    world.edit(demand=None, preemption=None)
    offline.load(standby, world.objects.values())
    assert confirmed(standby, P, world.now)
    assert not standby.preview(low, world.now).status_changed


def test_over_random_fleets_that_change_while_no_scheduler_runs():
    outcomes = []
    for seed in range(40):
        rng = random.Random(seed)
        specs = (chance.some_spec(rng) for _ in range(8))
        world = World(*chance.some_fleet(rng), *(placement(f"p{at}", **it) for at, it in enumerate(specs)))
        for _ in range(3):
            written = {key: it for key, it in world.objects.items() if key[0] in (names.PLACEMENT, names.DECISION)}
            verb, changed = chance.fleet_change(rng, world)
            getattr(world, verb)(*changed)
            fleet = (it for key, it in world.objects.items() if key[0] not in (names.PLACEMENT, names.DECISION))
            hub = offline.hub_of([*fleet, *written.values()])
            outcomes += [confirmed(hub, ref, world.now) for ref in hub.placements]
    assert sum(outcomes) > 20, sum(outcomes)
