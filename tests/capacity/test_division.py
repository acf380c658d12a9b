from collections import Counter

import pytest

from placement.api.names import REBALANCE_ANNOTATION
from tests.support.demands import GPU, change_demand, cluster, named, shared, shares, weights
from tests.support.objects import member, profile, taint
from tests.support.world import World

A_FIRST = [{"match": named("a")}]


def fleet(**gpus):
    return [each for name, count in gpus.items() for each in cluster(name, count, labels={"region": name[0]})]


@pytest.mark.parametrize(
    ("placement", "expected"),
    [
        pytest.param(shared(6, demand=weights(b=2, c=3)), {"a": 1, "b": 2, "c": 3}, id="by weight"),
        pytest.param(shared(2, demand=weights(a=9)), {"a": 2}, id="a share of 0 is not in the decision"),
        pytest.param(shared(0), {}, id="no replicas"),
        pytest.param(shared(15, gpus=1), {"a": 2, "b": 6, "c": 7}, id="bounded by capacity"),
        pytest.param(shared(9, gpus=1, tiers=[named("a"), named("b")]), {"a": 2, "b": 6, "c": 1}, id="overflow"),
        pytest.param(shared(2, gpus=1, tiers=[named("a")]), {"a": 2}, id="no overflow while a tier has room"),
        pytest.param(shared(14, gpus=1, count=2, prefer=A_FIRST), {"b": 6, "c": 8}, id="count takes a set that fits"),
        pytest.param(shared(2, distribution="Pack", gpus=1, prefer=A_FIRST), {"a": 2}, id="the best that fits all"),
        pytest.param(shared(7, distribution="Pack", gpus=1, prefer=A_FIRST), {"c": 7}, id="fewest before best"),
        pytest.param(shared(13, distribution="Pack", gpus=1), {"b": 3, "c": 10}, id="the largest first"),
        pytest.param(shared(9, distribution="Pack", gpus=1, tiers=[named("a")]), {"a": 2, "c": 7}, id="pack by tier"),
        pytest.param(shared(9, distribution="Pack", gpus=1, tiers=[named("a")], count=1), {"c": 9}, id="count bounds"),
        pytest.param(shared(9, gpus=1, minCount=4), {}, id="minCount"),
    ],
)
def test_first_shares(placement, expected):
    assert shares(World(*fleet(a=2, b=6, c=10), placement)) == expected


def test_an_unknown_cluster_keeps_its_share_and_gains_none():
    world = World(profile("a"), profile("b"), shared(10))
    world.apply(profile("a", healthy="Unknown"))
    world.advance(60)
    change_demand(world, replicas=12)
    assert shares(world) == {"a": 5, "b": 7}


def test_weights_hold_as_the_total_rises():
    world = World(profile("a"), profile("b"), shared(6, demand=weights(b=2)))
    change_demand(world, replicas=9)
    assert shares(world) == {"a": 3, "b": 6}


def test_the_minimum_comes_before_the_weights():
    world = World(profile("a"), profile("b"), shared(2, demand=weights(a=9) | {"minPerCluster": 1}))
    assert shares(world) == {"a": 1, "b": 1}


def test_no_cluster_gets_less_than_the_minimum():
    world = World(*fleet(a=9, b=9, c=9), shared(5, demand={"minPerCluster": 2}))
    assert sorted(shares(world).values()) == [2, 3]


def test_remainders_favour_no_cluster():
    world = World(*fleet(a=0, b=0, c=0), *(shared(4, f"p{number}") for number in range(300)))
    lucky = Counter(name for number in range(300) for name, share in shares(world, f"p{number}").items() if share == 2)
    assert (lucky.total(), min(lucky.values()) > 75) == (300, True)


def test_what_does_not_fit_is_reported_and_placed_when_it_does():
    world = World(*fleet(a=2, b=4), shared(5, gpus=2))
    assert world.ready()["message"].startswith(f"3 of 5 replicas on 2 clusters, short of 2 replicas ({GPU} 4)")
    world.apply(*fleet(c=10))
    assert (shares(world), world.ready()["status"]) == ({"a": 1, "b": 2, "c": 2}, "True")


def test_a_hard_spread_holds_for_the_clusters_that_get_shares():
    spec = {"spread": [{"key": "region"}], "demand": weights(a1=50, a2=50, a3=50)}
    world = World(*fleet(a1=0, a2=0, a3=0, b1=0), shared(3, **spec))
    assert Counter(name[0] for name in shares(world)) == {"a": 2, "b": 1}


def test_a_cluster_that_joins_takes_nothing_until_a_rebalance():
    world = World(profile("a"), shared(6))
    world.apply(profile("b"))
    assert shares(world) == {"a": 6}
    world.ask(REBALANCE_ANNOTATION)
    assert shares(world) == {"a": 3, "b": 3}


def test_a_count_that_can_be_met_at_last_is_met():
    world = World(profile("a"), shared(6, count=2))
    assert world.ready()["reason"] == "NotEnoughClusters"
    world.apply(profile("b"))
    assert shares(world) == {"a": 3, "b": 3}


def test_editing_the_weights_deals_afresh():
    world = World(profile("a"), profile("b"), shared(6))
    change_demand(world, **weights(a=2))
    assert shares(world) == {"a": 4, "b": 2}


@pytest.mark.parametrize(
    ("room", "spec", "expected"),
    [(10, {}, {"b": 10}), (7, {}, {"a": 3, "b": 7}), (5, {}, {"a": 5, "b": 5}), (10, {"count": 2}, {"a": 1, "b": 9})],
)
def test_failover_moves_the_replicas_that_have_somewhere_to_go(room, spec, expected):
    world = World(*fleet(a=5, b=room), shared(10, gpus=1, **spec))
    world.apply(profile("a", healthy=False))
    world.advance(299)
    assert shares(world) == {"a": 5, "b": 5}
    world.advance(1)
    assert shares(world) == expected


def test_a_drained_cluster_keeps_its_share_while_it_waits_and_for_good_if_it_stays():
    world = World(profile("a"), profile("b"), shared(10, disruption={"delaySeconds": 60}))
    world.apply(member("a", taints=[taint()]))
    assert shares(world) == {"a": 5, "b": 10}
    world.apply(member("a"))
    world.advance(60)
    assert shares(world) == {"a": 5, "b": 5}


def test_missing_clusters_keep_their_shares_through_an_outage():
    clusters = [profile(name) for name in "abcd"]
    world = World(*clusters, shared(8))
    world.delete(*clusters[:3])
    world.advance(3600)
    assert shares(world) == dict.fromkeys("abcd", 2)


def test_overflow_shrinks_first_and_comes_home_under_rebalance():
    world = World(*fleet(a=4, b=100), shared(10, gpus=1, tiers=[named("a")], rebalance={"afterSeconds": 600}))
    change_demand(world, replicas=7)
    assert shares(world) == {"a": 4, "b": 3}
    world.apply(member("a", capacity={GPU: 8}))
    world.advance(599)
    assert shares(world) == {"a": 4, "b": 3}
    world.advance(1)
    assert shares(world) == {"a": 7}
