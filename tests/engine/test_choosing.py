import itertools
import random
from collections import Counter

import pytest

from placement.api.names import MEMBER_ID_LABEL
from tests.support.objects import labelled, member, placement, profile, taint
from tests.support.world import World

FLEET = [
    profile(name, labels={"region": region}, properties={"cost": cost})
    for name, region, cost in zip("abcde", ["eu", "eu", "eu", "us", "ap"], range(1, 6), strict=True)
]
CHEAP = [{"property": "cost", "order": "Lowest"}]
US = labelled(region="us")

CHOICES = {
    "the lowest wins": ({"count": 2}, "ab"),
    "the highest wins": ({"count": 1, "prefer": [{"property": "cost", "order": "Highest"}]}, "e"),
    "a percentage is rounded up": ({"count": "41%"}, "abc"),
    "a percentage is of those that match": ({"count": "50%", "select": [labelled(region="eu")]}, "ab"),
    "a percentage is raised to minCount": ({"count": "1%", "minCount": 2}, "ab"),
    "too few for count are all taken": ({"count": 9}, "abcde"),
    "too few for minCount are not taken": ({"count": 9, "minCount": 6}, ""),
    "weights multiply": ({"count": 1, "prefer": [CHEAP[0] | {"weight": 2}, {"match": US}]}, "a"),
    "scores add up": ({"count": 1, "prefer": [*CHEAP, {"match": US}]}, "d"),
    "tier goes before score": ({"count": 2, "tiers": [US]}, "ad"),
    "without count one whole tier is taken": ({"tiers": [labelled(region="moon"), labelled(region="eu"), US]}, "abc"),
    "hard spread goes before tier": (
        {"count": 3, "tiers": [labelled(region="eu")], "spread": [{"key": "region"}]},
        "ade",
    ),
    "tier goes before soft spread": (
        {
            "count": 3,
            "tiers": [labelled(region="eu")],
            "spread": [{"key": "region", "whenUnsatisfiable": "ScheduleAnyway"}],
        },
        "abc",
    ),
    "soft spread goes before score": (
        {"count": 2, "spread": [{"key": "region", "whenUnsatisfiable": "ScheduleAnyway"}]},
        "ad",
    ),
    "skew counts from the emptiest domain": ({"count": 5, "spread": [{"key": "region"}]}, "abde"),
    "maxPerDomain works without count": ({"spread": [{"key": "region", "maxPerDomain": 1}]}, "ade"),
    "hard spread takes no cluster without the key": ({"spread": [{"key": "zone"}]}, ""),
    "spread falls back on a property": ({"spread": [{"key": "cost", "maxPerDomain": 1}]}, "abcde"),
}


@pytest.mark.parametrize(("spec", "expected"), CHOICES.values(), ids=CHOICES)
def test_first_choice(spec, expected):
    assert World(*FLEET, placement("p", **{"prefer": CHEAP} | spec)).chosen() == list(expected)


FOR_A_MINUTE = {"key": "k", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60}
TAINTS = {
    "NoSchedule keeps out": ("NoSchedule", [], "b", "a"),
    "PreferNoSchedule comes last": ("PreferNoSchedule", [], "b", "a"),
    "NoExecute also turns out": ("NoExecute", [], "b", "b"),
    "Equal tolerates its value": ("NoExecute", [{"key": "k", "value": "v"}], "a", "a"),
    "Equal tolerates no other value": ("NoExecute", [{"key": "k", "value": "w"}], "b", "b"),
    "Exists without a key tolerates all": ("NoExecute", [{"operator": "Exists"}], "a", "a"),
    "an effect tolerates no other": ("NoExecute", [{"operator": "Exists", "effect": "NoSchedule"}], "b", "b"),
    "tolerationSeconds admit no newcomer": ("NoExecute", [FOR_A_MINUTE], "b", "a"),
}


@pytest.mark.parametrize(("effect", "tolerations", "new", "old"), TAINTS.values(), ids=TAINTS)
def test_taints(effect, tolerations, new, old):
    spec = {"count": 1, "prefer": CHEAP, "tolerations": tolerations}
    world = World(*FLEET, placement("old", **spec))
    world.apply(member("a", taints=[taint("k", effect, value="v")]), placement("new", **spec))
    assert (world.chosen("new"), world.chosen("old")) == ([new], [old])


@pytest.mark.parametrize(("fields", "lasts"), [({}, 60), ({"timeAdded": "2025-12-31T23:59:40Z"}, 40)])
def test_a_timed_toleration_runs_out_on_time_across_a_restart(fields, lasts):
    world = World(*FLEET, placement("p", count=1, prefer=CHEAP, tolerations=[FOR_A_MINUTE]))
    world.apply(member("a", taints=[taint("k", **fields)]))
    world.restart(down_for=lasts - 1)
    assert world.chosen() == ["a"]
    world.advance(1)
    assert world.chosen() == ["b"]


def test_equal_clusters_share_the_load():
    world = World(*FLEET, *(placement(f"p{at}", count=1) for at in range(200)))
    assert min(Counter(world.chosen(f"p{at}")[0] for at in range(200))[name] for name in "abcde") >= 25


def test_fewest_placements_deals_the_clusters_out():
    world = World(
        *FLEET, *(placement(f"p{at}", count=1, prefer=[{"strategy": "FewestPlacements"}]) for at in range(10))
    )
    assert Counter(world.chosen(f"p{at}")[0] for at in range(10)) == dict.fromkeys("abcde", 2)


def twin(name, **fields):
    return profile(name, labels={MEMBER_ID_LABEL: "same"}, **fields)


def test_of_twins_the_older_is_taken_and_counted_once():
    world = World(twin("z"), profile("other"))
    world.advance(10)
    world.apply(twin("a"), placement("p", count="100%"))
    assert world.chosen() == ["other", "z"]
    assert world.ready()["message"] == "2 of 2; fleet/a: another profile of the inventory has the same member id"


def test_a_taint_on_one_twin_holds_for_both():
    world = World(twin("a"), profile("other"), placement("p"))
    world.apply(twin("b"), member("b", taints=[taint()]))
    assert world.chosen() == ["other"]


def meets(limits, chosen, places):
    for axis, limit in enumerate(limits):
        counts = [sum(places[at][axis] == domain for at in chosen) for domain in {place[axis] for place in places}]
        if max(counts) - min(counts) > limit["maxSkew"] or max(counts) > limit["maxPerDomain"]:
            return False
    return True


def test_several_hard_spreads_give_as_many_clusters_as_brute_force():
    for seed in range(250):
        rng = random.Random(seed)
        keys = ["region", "zone", "provider"][: rng.randint(2, 3)]
        limits = [{"key": key, "maxSkew": rng.choice([1, 1, 2]), "maxPerDomain": rng.randint(1, 4)} for key in keys]
        places = [[rng.choice("xyz") for _ in keys] for _ in range(rng.randint(3, 8))]
        count = rng.randint(2, len(places))
        fleet = [profile(str(at), labels=dict(zip(keys, place, strict=True))) for at, place in enumerate(places)]
        chosen = list(map(int, World(*fleet, placement("p", count=count, spread=limits)).chosen()))
        subsets = (it for size in range(count, -1, -1) for it in itertools.combinations(range(len(places)), size))
        assert meets(limits, chosen, places), seed
        assert len(chosen) == len(next(it for it in subsets if meets(limits, it, places))), seed
