"""So many clusters from each term."""

import random
from itertools import permutations

import pytest

from tests.support.demands import cluster, named, shared, shares
from tests.support.objects import labelled, placement, profile
from tests.support.world import World

FLEET = [
    profile(f"{site}{at}", labels={"site": site}, properties={"cost": at}) for site in ("on", "sky") for at in range(4)
]
SPLIT = [labelled(site="on") | {"count": 2}, labelled(site="sky") | {"count": 1}]
CHEAP = [{"property": "cost", "order": "Lowest"}]


def test_a_cluster_that_fails_over_is_replaced_from_its_own_term():
    world = World(*FLEET, placement("p", select=SPLIT, prefer=CHEAP))
    assert (world.chosen(), world.verdicts()["sky1"].detail) == (["on0", "on1", "sky0"], "select[1] has its 1")
    world.apply(profile("on0", labels={"site": "on"}, healthy=False))
    world.advance(300)
    assert world.chosen() == ["on1", "on2", "sky0"]


def test_a_term_that_cannot_be_filled_is_named_and_no_other_takes_its_place():
    world = World(*FLEET[3:], placement("p", select=SPLIT, prefer=CHEAP))
    assert (world.chosen(), world.ready()["reason"]) == (["on3", "sky0"], "NotEnoughClusters")
    assert "select[0] has 1 of 2" in world.ready()["message"]
    world.apply(profile("on3", labels={"site": "on"}, healthy=False))
    world.advance(300)
    assert world.chosen() == ["on3", "sky0"]


@pytest.mark.parametrize(
    ("count", "chosen"), [(3, ["on0", "on1", "sky0"]), (None, ["on0", "on1", "on2", "on3", "sky0"])]
)
def test_terms_without_a_count_share_what_is_left(count, chosen):
    spec = {"select": [labelled(site="on"), SPLIT[1]], "prefer": CHEAP} | ({"count": count} if count else {})
    assert World(*FLEET, placement("p", **spec)).chosen() == chosen


def test_an_edit_of_the_counts_changes_as_little_as_it_can():
    world = World(*FLEET, placement("p", select=SPLIT, prefer=CHEAP))
    world.edit(select=[SPLIT[0] | {"count": 1}, SPLIT[1] | {"count": 2}])
    assert world.chosen() == ["on0", "sky0", "sky1"]


def test_a_rebalance_swaps_within_a_term():
    world = World(*FLEET[2:4], *FLEET[6:], placement("p", select=SPLIT, prefer=CHEAP, rebalance={"afterSeconds": 0}))
    world.apply(*FLEET[4:6])
    assert world.chosen() == ["on2", "on3", "sky0"]


def test_a_canary_term_gets_its_cluster_whatever_the_spread_fills_first():
    fleet = [
        profile(f"{zone}{at}", labels={"zone": zone}, properties={"cost": at}) for zone in "xyz" for at in range(4)
    ]
    spec = {"select": [named("x3") | {"count": 1}, {}], "count": 6, "prefer": CHEAP, "spread": [{"key": "zone"}]}
    assert World(*fleet, placement("p", **spec)).chosen() == ["x0", "x3", "y0", "y1", "z0", "z1"]


def test_divided_replicas_go_to_the_clusters_of_the_terms():
    assert shares(World(*FLEET, shared(9, select=SPLIT, prefer=CHEAP))) == {"on0": 3, "on1": 3, "sky0": 3}


@pytest.mark.parametrize("seed", range(40))
def test_overlapping_terms_get_as_many_clusters_as_any_assignment_would(seed):
    rng, clusters = random.Random(seed), list("abcdef")
    terms = [named(*rng.sample(clusters, rng.randint(1, 3))) | {"count": rng.randint(1, 2)} for _ in range(3)]
    places = [term["names"] for term in terms for _ in range(term["count"])]

    def most_seated(among):
        padded = [*among, *[None] * (len(places) - len(among))]
        return max(
            sum(it in place for it, place in zip(order, places, strict=True))
            for order in permutations(padded, len(places))
        )

    chosen = World(*map(profile, clusters), placement("p", select=terms)).chosen()
    assert len(chosen) == most_seated(chosen) == most_seated(clusters)


def test_packed_replicas_need_not_use_every_cluster_that_the_terms_allow():
    world = World(*FLEET, shared(9, distribution="Pack", select=SPLIT, prefer=CHEAP))
    assert (list(shares(world).values()), world.ready()["reason"]) == ([9], "Satisfied")
    capped = World(*FLEET, shared(9, distribution="Pack", select=SPLIT, prefer=CHEAP, demand={"maxPerCluster": 2}))
    assert shares(capped) == {"on0": 2, "on1": 2, "sky0": 2}


def test_tiers_order_the_clusters_within_each_term():
    world = World(*FLEET, placement("p", select=SPLIT, prefer=CHEAP, tiers=[named("on3", "sky2", "sky3")]))
    assert world.chosen() == ["on0", "on3", "sky2"]


def test_a_follower_fills_its_terms_where_its_peer_is():
    peer = placement("db", select=[named("on2", "on3", "sky2", "sky3")])
    world = World(*FLEET, peer, placement("p", select=SPLIT, prefer=CHEAP, affinity=[{"with": "db"}]))
    assert world.chosen() == ["on2", "on3", "sky2"]


def test_a_full_term_is_named_without_a_shortage_of_replicas_and_a_preemptor_gets_into_it():
    fleet = [*cluster("on0", 8, labels={"site": "on"}), *cluster("sky0", 4, labels={"site": "sky"})]
    one_each = [term | {"count": 1} for term in SPLIT]
    world = World(*fleet, shared(4, "low", gpus=1, select=[named("sky0")]), shared(6, gpus=1, select=one_each))
    assert world.ready()["message"].startswith("6 of 6 replicas on 1 of 2 clusters: select[1] has 0 of 1")
    world.edit(priority=1, preemption="LowerPriority")
    assert (shares(world), shares(world, "low")) == ({"on0": 5, "sky0": 1}, {"sky0": 3})
