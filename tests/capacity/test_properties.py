"""Seeded histories of fleets with scarce capacity."""

import os
import random
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from placement.api import names
from placement.engine.allocate.webster import apportion
from tests.support.demands import GPU, change_demand, cluster, named, shared, shares, weights
from tests.support.objects import member, placement, profile, taint
from tests.support.world import World

SEEDS = range(25 * int(os.environ.get("EXAMPLES", "1")))
CLUSTERS = ["a1", "a2", "b1", "b2", "c1"]


def one_by_one(total, weights, low, high):
    given = list(low)
    while sum(given) < total and (open_ := [at for at in range(len(given)) if given[at] < high[at]]):
        given[min(open_, key=lambda at: Fraction(2 * given[at] + 1, weights[at]))] += 1
    return given


def test_apportioning_in_bulk_is_websters_method_seat_by_seat():
    dice = random.Random(0)
    for _ in range(300):
        size = dice.randint(1, 6)
        low = [dice.choice([0, 0, dice.randint(0, 9)]) for _ in range(size)]
        case = (
            [dice.choice([1, 2, 3, 9, 999, 1000]) for _ in range(size)],
            low,
            [it + dice.randint(0, 40) for it in low],
        )
        total = dice.randint(0, 80)
        assert apportion(total, *map(np.array, case)).tolist() == one_by_one(total, *case)


def any_fleet(dice):
    return [each for name in CLUSTERS for each in cluster(name, dice.randint(0, 12), labels={"region": name[0]})]


def any_placement(dice, name, distributions=("Duplicate", "Divide", "Divide", "Pack"), **spec):
    distribution = dice.choice(distributions)
    demand = {"replicas": dice.randint(1, 4 if distribution == "Duplicate" else 12), "distribution": distribution}
    demand["requests"] = {GPU: dice.randint(1, 3)}
    if distribution == "Divide" and dice.random() < 0.5:
        demand |= weights(**{it: dice.randint(1, 5) for it in CLUSTERS}) | {"minPerCluster": dice.choice([0, 0, 1, 2])}
    options = {
        "count": dice.randint(1, 3),
        "tiers": [named(*dice.sample(CLUSTERS, 2))],
        "spread": [{"key": "region", "whenUnsatisfiable": dice.choice(["DoNotSchedule", "ScheduleAnyway"])}],
        "prefer": [{"match": named(dice.choice(CLUSTERS))}],
    }
    return placement(name, demand=demand, **{key: it for key, it in options.items() if dice.random() < 0.35}, **spec)


def promised(world):
    """By the slices alone."""
    total = Counter()
    for placement_ref in world.hub.slices.placements():
        for stored in world.hub.slices.of(placement_ref):
            gpus = int(stored.part.demand.rpartition(":")[2].strip("}")) if stored.clusters else 0
            total.update({ref.name: share * gpus for ref, share in stored.part.shares()})
    return total


@pytest.mark.parametrize("seed", SEEDS)
def test_no_history_overcommits_or_fails_to_rest(seed):
    play_scarce_history(seed)


def play_scarce_history(seed, on_step=lambda step: None):
    dice, before = random.Random(seed), Counter()
    world = World(*any_fleet(dice))

    def capacity(name):
        return world.objects[names.MEMBER, names.Ref("fleet", name)]["spec"]["capacity"][GPU]

    def no_gain_beyond_capacity(step):
        nonlocal before
        now = promised(world)
        assert [name for name in now if now[name] > max(before[name], capacity(name))] == []
        assert (
            all(step.layout.decision.replicas.values())
            or not all(step.before.replicas.values())
            or not step.record.spec.demand.replicas
        )
        before = now
        on_step(step)

    world.on_step = no_gain_beyond_capacity
    for _ in range(40):
        name, where, roll = f"p{dice.randint(0, 5)}", dice.choice(CLUSTERS), dice.random()
        exists = (names.PLACEMENT, names.Ref("fleet", name)) in world.objects
        extras = {"priority": dice.randint(0, 3), "preemption": dice.choice(["Never", "LowerPriority"])}
        extras["disruption"] = {"delaySeconds": dice.choice([0, 0, 100])}
        extras |= {"rebalance": {"afterSeconds": 50}} if dice.random() < 0.2 else {}
        if not exists or roll < 0.1:
            world.apply(any_placement(dice, name, **extras))
        elif roll < 0.3:
            change_demand(world, name, replicas=dice.randint(0, 12))
        elif roll < 0.4:
            world.delete(world.placement(name))
        elif roll < 0.6:
            world.apply(member(where, capacity={GPU: dice.randint(0, 12)}, taints=[taint()] * (dice.random() < 0.3)))
        elif roll < 0.75:
            world.apply(profile(where, labels={"region": where[0]}, healthy=dice.random() < 0.6))
        elif roll < 0.8:
            world.ask(names.REBALANCE_ANNOTATION, name)
        else:
            world.advance(dice.choice([10, 100, 400]))
        world.forget()
        world.restart() if dice.random() < 0.3 else world.recheck()
        assert [write for write in world.writes if write[1] != "status"] == []


@pytest.mark.parametrize("seed", SEEDS)
def test_shares_sum_to_the_total_and_follow_it_up_and_down(seed):
    dice = random.Random(seed)
    world = World(*any_fleet(dice), any_placement(dice, "p", ["Divide", "Divide", "Pack"]))
    for _ in range(12):
        before, total = Counter(shares(world)), dice.randint(0, 16)
        change_demand(world, replicas=total)
        after = Counter(shares(world))
        assert before <= after if total >= before.total() else after <= before
        assert after.total() == total or world.ready()["reason"] == "NotEnoughCapacity"
        assert after.total() <= total


@pytest.mark.parametrize("seed", SEEDS)
def test_first_shares_are_monotone_in_the_total_and_fill_what_there_is(seed):
    dice = random.Random(seed)
    fleet, by_weight = any_fleet(dice), weights(**{it: dice.randint(1, 9) for it in CLUSTERS})
    room, before = sum(each["spec"].get("capacity", {}).get(GPU, 0) for each in fleet), Counter()
    tiers = [named(*dice.sample(CLUSTERS, 2))] * dice.randint(0, 1)
    for total in range(0, 50, 3):
        after = Counter(shares(World(*fleet, shared(total, gpus=1, demand=by_weight, tiers=tiers))))
        assert (before <= after, after.total()) == (True, min(total, room))
        before = after


@pytest.mark.parametrize("seed", SEEDS)
def test_the_order_of_the_inputs_makes_no_difference(seed):
    dice = random.Random(seed)
    objects = [*any_fleet(dice), *(any_placement(dice, f"p{it}", priority=dice.randint(0, 2)) for it in range(6))]
    first, second = (World(*dice.sample(objects, len(objects))) for _ in range(2))
    assert [shares(first, f"p{it}") for it in range(6)] == [shares(second, f"p{it}") for it in range(6)]
