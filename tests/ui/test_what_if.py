"""Deciding only what a loss can reach gives the same as deciding everything."""

import random

import pytest

from placement.api import names
from placement.api.names import Ref
from placement.decisions.layout import manifests
from placement.hub import what_if
from placement.hub.moves import moves_of
from placement.hub.offline import hub_of, settle
from placement.hub.what_if import suppose_gone
from tests.support import objects

NOW = 1_800_000_000
_DEMAND = {"replicas": 2, "requests": {"cpu": "2"}}
_SPECS = [
    {},
    {"count": 2},
    {"count": "30%"},
    {"count": 3, "spread": [{"key": "region"}]},
    {"spread": [{"key": "region", "maxSkew": 1}]},
    {"tiers": [objects.labelled(region="r0")]},
    {"count": 1, "affinity": [{"with": "p0", "key": "region"}]},
    {"count": 1, "prefer": [{"strategy": "FewestPlacements"}], "rebalance": {"afterSeconds": 1}},
    {"count": 2, "demand": _DEMAND},
    {"count": 3, "demand": _DEMAND, "priority": 5, "preemption": "LowerPriority"},
    {"demand": _DEMAND | {"replicas": 5, "distribution": "Divide"}},
]


def as_stored(made):
    """With statuses and slices, as a scheduler leaves a hub."""
    steps = settle(hub_of(made), NOW)
    stored = [obj | {"status": steps[Ref.of(obj)].status} if obj["kind"] == "Placement" else obj for obj in made]
    return stored + [each for step in steps.values() for each in manifests(step.owner, step.layout)]


def moves(steps):
    return [move for step in steps.values() for move in moves_of(step)]


@pytest.mark.parametrize("seed", range(20))
def test_it_moves_what_a_full_pass_would_also_in_parts(seed, monkeypatch):
    chance, clusters = random.Random(seed), [f"c{number}" for number in range(10)]
    made = [objects.profile(name, labels={"region": f"r{chance.randrange(4)}"}) for name in clusters]
    made += [objects.member(name, capacity={"cpu": "6"}) for name in clusters]
    made += [objects.placement("p0", count=1)]
    made += [objects.placement(f"p{number}", **chance.choice(_SPECS)) for number in range(1, 12)]
    stored, gone = as_stored(made), [Ref("fleet", name) for name in chance.sample(clusters, chance.randint(1, 6))]

    whole = hub_of(stored)
    settle(whole, NOW)
    for ref in gone:
        whole.take(names.PROFILE, ref, None)
    expected = moves(settle(whole, NOW))
    assert moves(suppose_gone(hub_of(stored), gone, NOW)) == expected

    monkeypatch.setattr(what_if, "_LEAST_PART", 1)
    hub, steps = hub_of(stored), {}
    for part in what_if.divide(hub, gone, 2):
        steps |= what_if.suppose(
            hub_of(stored), what_if.in_trouble("deletion", gone, {}), NOW, hub.placements.keys() - part
        )
    assert moves(dict(sorted(steps.items()))) == expected


def test_a_placement_that_it_cannot_reach_is_not_decided():
    made = [*map(objects.profile, "ab"), *(objects.placement(name, select=[{"names": [name]}]) for name in "ab")]
    assert list(suppose_gone(hub_of(as_stored(made)), [Ref("fleet", "a")], NOW)) == [Ref("fleet", "a")]
