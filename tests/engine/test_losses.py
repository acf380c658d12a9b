"""Every loss passes the same gates: what an edit takes away, what the fleet does, and replicas as well as clusters."""

import pytest

from placement.api.names import REBALANCE_ANNOTATION, RELEASE_ANNOTATION, Ref
from tests.support.demands import change_demand, cluster, named, shared, shares
from tests.support.objects import grant, labelled, member, placement, profile, taint
from tests.support.world import World

PROD = {"env": "prod"}
APPROVAL = {"maxRemovals": 0}


def fleet(names, **labels):
    return [profile(name, labels=labels) for name in names]


def env_in(*values):
    return [{"matchExpressions": [{"key": "env", "operator": "In", "values": list(values)}]}]


def drain(*names):
    return [member(name, taints=[taint()]) for name in names]


@pytest.mark.parametrize("ending", ["revert", "release"])
def test_a_typo_in_a_selector_removes_nothing_and_is_named(ending):
    world = World(*fleet("abcdef", **PROD), placement("p", select=[{"matchLabels": PROD}]))
    world.edit(select=[{"matchLabels": {"env": "prdo"}}])
    world.restart(down_for=86400)
    assert (world.chosen(), world.ready()["reason"], world.held()["reason"]) == (list("abcdef"), *["SuspectEdit"] * 2)
    assert world.ready()["message"] == "spec.select[0]: no cluster has env=prdo; did you mean prod?"
    assert "SuspectEdit" in [event.reason for event in world.events]
    world.edit(select=[labelled(**PROD)]) if ending == "revert" else world.ask(RELEASE_ANNOTATION)
    assert (len(world.chosen()), world.held()["status"]) == (6 * (ending == "revert"), "False")


def test_a_mistyped_name_keeps_its_cluster_until_the_name_is_taken_out():
    world = World(*fleet("abc"), placement("p", select=[named("a", "b", "c")]))
    world.edit(select=[named("a", "b", "cc")])
    world.advance(3600)
    assert (world.chosen(), world.ready()["message"]) == (
        list("abc"),
        "spec.select[0]: no cluster has name cc; did you mean c?",
    )
    world.edit(select=[named("a", "b")])
    assert world.chosen() == list("ab")


TYPOS = {
    "a key": ({"select": [labelled(**PROD), labelled(evn="dev")]}, "label evn; did you mean env?"),
    "an expression": ({"select": [labelled(**PROD), {"cel": 'cluster.name == "dd"'}]}, "matches the expression"),
    "a toleration": ({"tolerations": [{"key": "gup", "operator": "Exists"}]}, "taint gup; did you mean gpu?"),
    "an inventory": ({"inventories": ["fleet", "egde"]}, "is in inventory egde"),
}


@pytest.mark.parametrize(("edit", "message"), TYPOS.values(), ids=TYPOS)
def test_any_word_of_an_edit_can_be_suspect(edit, message):
    far = [
        profile("d", "edge", labels={"env": "dev"}),
        member("d", "edge", taints=[taint("gpu")]),
        grant("g", "edge", namespaces=["fleet"]),
    ]
    world = World(*fleet("a", **PROD), *far, placement("p", tolerations=[{"key": "gpu", "operator": "Exists"}]))
    world.edit(**edit)
    assert (world.chosen(), world.ready()["reason"]) == (["a", "d"], "SuspectEdit")
    assert message in world.ready()["message"]


def test_a_cluster_that_joins_later_does_not_clear_a_suspect_edit_but_the_missing_word_does():
    world = World(*fleet("a", **PROD), *fleet("b", env="stg"), placement("p", select=env_in("prod", "stg")))
    world.edit(select=env_in("prdo", "stg"))
    world.apply(*fleet("c", env="stg"))
    assert world.chosen() == list("abc")
    world.apply(*fleet("d", env="prdo"))
    assert world.chosen() == list("bcd")


def test_an_unknown_word_that_was_there_before_or_whose_losses_are_replaced_is_not_suspect():
    world = World(*fleet("abcd"), placement("p", select=[named("a", "b", "c", "later")]))
    world.edit(select=[named("a", "b", "later")])
    assert world.chosen() == list("ab")
    world.edit(select=[named("a", "d", "much-later")])
    assert world.chosen() == list("ad")


def test_an_edit_that_would_empty_the_decision_is_suspect_though_its_words_are_known():
    world = World(*fleet("a", **PROD), *fleet("b", zone="x"), placement("p", select=[labelled(**PROD)]))
    world.edit(select=[labelled(zone="x", **PROD)])
    assert (world.chosen(), world.ready()["reason"], world.held()["reason"]) == (["a"], "SuspectEdit", "LastClusters")


def test_approval_holds_an_edit_but_not_a_count_of_zero():
    world = World(*fleet("ab"), placement("p", disruption=APPROVAL))
    world.edit(select=[named("a")])
    assert (world.chosen(), world.held()["reason"]) == (["a", "b"], "Approval")
    world.edit(count=0)
    assert world.chosen() == []


def test_the_budget_paces_an_edit_and_a_revert_stops_the_rest():
    envs = ["prod"] * 24 + ["stg"] * 8 + ["dev"] * 8
    world = World(*(profile(f"c{at}", labels={"env": env}) for at, env in enumerate(envs)))
    world.apply(placement("p", select=env_in("prod", "stg", "dev")))
    world.edit(select=env_in("stg", "dev"))
    assert (len(world.chosen()), world.held()["reason"]) == (30, "Budget")
    world.edit(select=env_in("prod", "stg", "dev"))
    world.advance(3600)
    assert len(world.chosen()) == 40


@pytest.mark.parametrize("disruption", [APPROVAL, {"delaySeconds": 120}])
@pytest.mark.parametrize("cause", ["request", "edit", "policy"])
def test_a_new_cluster_gains_replicas_at_once_and_the_others_lose_theirs_through_the_gates(disruption, cause):
    policy = {"rebalance": {"afterSeconds": 0}} if cause == "policy" else {}
    world = World(*fleet("ab"), shared(10, disruption=disruption, **policy))
    world.apply(profile("c"))
    if cause != "policy":
        world.ask(REBALANCE_ANNOTATION) if cause == "request" else world.edit(count=3)
    world.restart(down_for=119)
    held = shares(world)
    assert (held["a"], held["b"], held["c"] in (3, 4)) == (5, 5, True)
    assert "share to fall to" in world.held()["message"]
    assert "placement release p" in world.verdicts()["a"].detail
    world.ask(RELEASE_ANNOTATION) if disruption == APPROVAL else world.advance(1)
    assert (sorted(shares(world).values()), shares(world)["c"]) == ([3, 3, 4], held["c"])


def test_a_held_fall_is_dropped_when_its_cause_goes():
    world = World(*fleet("ab"), shared(10, rebalance={"afterSeconds": 0}, disruption={"delaySeconds": 120}))
    world.apply(profile("c"))
    world.apply(*drain("c"))
    world.advance(3600)
    assert shares(world) == {"a": 5, "b": 5}


def test_fewer_replicas_pass_every_gate_and_take_nothing_else_along():
    world = World(*fleet("abc"), shared(9, disruption=APPROVAL))
    change_demand(world, replicas=2)
    assert sorted(shares(world).values()) == [1, 1]
    change_demand(world, replicas=6)
    gone = world.chosen()[0]
    world.apply(*drain(gone))
    change_demand(world, replicas=4)
    assert (gone in world.chosen(), sum(shares(world).values()) - shares(world)[gone]) == (True, 4)


def test_a_release_can_name_its_clusters():
    world = World(*fleet("abc"), placement("p", disruption=APPROVAL))
    world.apply(*drain("a", "b"))
    world.ask(RELEASE_ANNOTATION, clusters=[Ref("fleet", "b")])
    assert world.chosen() == ["a", "c"]


def test_a_pruned_grant_costs_a_tenant_nothing_for_a_quarter_of_an_hour():
    granted, capacity = grant("g", namespaces=["shop"]), [each for name in "abc" for each in cluster(name, 8)]
    world = World(*capacity, granted, shared(3, namespace="shop", gpus=1))
    world.delete(granted)
    world.advance(600)
    change_demand(world, "shop/p", replicas=9, requests={"nvidia.com/gpu": 2})
    assert (shares(world, "shop/p"), world.status("shop/p")["demand"]) == (
        dict.fromkeys("abc", 1),
        '{"requests":{"nvidia.com/gpu":1}}',
    )
    world.apply(granted)
    assert shares(world, "shop/p") == dict.fromkeys("abc", 3)
    world.delete(granted)
    world.advance(902)
    assert len(world.chosen("shop/p")) == 3
    world.advance(1)
    assert world.chosen("shop/p") == []


def test_a_last_cluster_waits_for_a_replacement_and_then_for_the_whole_delay():
    world = World(profile("a"), placement("p", count=1, disruption={"delaySeconds": 120}))
    world.apply(*drain("a"))
    world.advance(3600)
    assert (world.chosen(), world.held()["reason"]) == (["a"], "LastClusters")
    world.apply(profile("b"))
    world.advance(119)
    assert world.chosen() == ["a", "b"]
    world.advance(1)
    assert world.chosen() == ["b"]


@pytest.mark.parametrize("distribution", ["Divide", "Duplicate"])
def test_scaling_to_zero_keeps_the_clusters(distribution):
    count = {"count": 2} if distribution == "Duplicate" else {}
    world = World(*fleet("ab"), shared(4, distribution=distribution, prefer=[{"match": named("c")}], **count))
    before = shares(world)
    change_demand(world, replicas=0)
    world.apply(profile("c"))
    world.restart()
    assert (shares(world), world.ready()["status"]) == ({"a": 0, "b": 0}, "True")
    change_demand(world, replicas=4)
    assert shares(world) == before


def test_a_cluster_without_replicas_is_replaced_when_it_is_drained():
    world = World(*fleet("ab"), shared(2, count=1, prefer=[{"match": named("a")}]))
    change_demand(world, replicas=0)
    world.apply(*drain("a"))
    assert shares(world) == {"b": 0}


def test_a_larger_replica_moves_once_the_delay_is_over():
    world = World(
        *cluster("a", 1),
        *cluster("b", 2),
        shared(1, gpus=1, count=1, prefer=[{"match": named("a")}], disruption={"delaySeconds": 60}),
    )
    change_demand(world, requests={"nvidia.com/gpu": 2})
    world.restart(down_for=59)
    assert (world.chosen(), world.held()["reason"], world.ready()["reason"]) == (["a"], "Delay", "NoRoomForEdit")
    world.advance(1)
    assert (world.chosen(), world.ready()["status"]) == (["b"], "True")


@pytest.mark.parametrize("accident", ["a typo", "an outage"])
def test_a_follower_keeps_what_its_peer_may_be_losing_by_accident(accident):
    select = [named(*"abcdef") | labelled(**PROD)]
    world = World(*fleet("abcdef", **PROD), placement("db", select=select), placement("p", affinity=[{"with": "db"}]))
    if accident == "a typo":
        world.edit("db", select=[named(*"abcde", "ff") | labelled(**PROD)])
    for obj in fleet("bcdef") * (accident == "an outage"):
        world.apply(obj)
    world.restart(down_for=3600)
    assert world.chosen() == list("abcdef")
    world.ask(RELEASE_ANNOTATION, "db")
    assert world.chosen() == world.chosen("db") != list("abcdef")


def test_a_cluster_that_waits_to_fail_over_is_no_home():
    world = World(*fleet("ab"), placement("p"))
    world.apply(profile("b", healthy=False))
    world.advance(300)
    world.apply(*drain("a"))
    assert (world.chosen(), world.held()["reason"]) == (["a", "b"], "LastClusters")


def test_a_cluster_without_room_for_the_replicas_does_not_replace_what_a_typo_removes():
    world = World(*cluster("a", 8, labels=PROD), *cluster("b", 1, labels={"env": "stg"}))
    world.apply(shared(8, gpus=1, count=1, select=env_in("prod", "stg")))
    world.edit(select=env_in("prdo", "stg"))
    assert (shares(world)["a"], world.ready()["reason"]) == (8, "SuspectEdit")


def test_a_budget_in_percent_lets_a_stand_in_leave_when_it_is_the_last_cluster():
    slowly = {"maxRemovals": "25%", "perSeconds": 90, "delaySeconds": 30}
    granted = grant("g", namespaces=["shop"])
    world = World(*fleet("ab"), granted, placement("p", namespace="shop", count=1, disruption=slowly))
    world.apply(*drain(*world.chosen("shop/p")))
    assert world.chosen("shop/p") == ["a", "b"]
    world.delete(granted)
    world.advance(3600)
    assert world.chosen("shop/p") == []


def test_at_zero_replicas_a_better_cluster_moves_nothing():
    demand = {"replicas": 1, "requests": {"cpu": 1}}
    spec = {"count": 1, "tiers": [{"names": ["b"]}, {}], "rebalance": {"afterSeconds": 0}}
    world = World(profile("a"), member("a", capacity={"cpu": 1}), placement("p", demand=demand, **spec))
    world.edit(demand=demand | {"replicas": 0})
    world.apply(profile("b"), member("b", capacity={"cpu": 1}))
    assert world.chosen() == ["a"]
