"""One fleet for several teams: quotas, the longest hold, tolerable taints, and what a tenant can learn."""

from copy import deepcopy

import pytest

from placement.api import names
from placement.api.names import Ref
from placement.api.times import format_time
from tests.support.demands import GPU, change_demand, cluster, job, named, shared, shares, weights
from tests.support.objects import LONG_AGO, grant, labelled, member, placement, profile, report, taint
from tests.support.world import World

P = "shop/p"


def granted(name="g", **fields):
    return grant(name, namespaces=["shop", "lab"], **fields)


def team(replicas, name="p", namespace="shop", **fields):
    return shared(replicas, name, gpus=1, namespace=namespace, **fields)


def total(world, name=P):
    return sum(shares(world, name).values())


def drained(name, gpus=8, **fields):
    return member(name, capacity={GPU: gpus}, taints=[taint(**fields)])


@pytest.mark.parametrize("resource", [GPU, f"requests.{GPU}", "pods"])
def test_each_namespace_gets_its_quota_over_all_the_grants_clusters(resource):
    world = World(*cluster("a", 50), *cluster("b", 50), granted(quota={resource: 50}), team(40), team(40, "q"))
    assert (shares(world, P), shares(world, "shop/q")) == ({"a": 20, "b": 20}, {"a": 5, "b": 5})
    name = resource.removeprefix("requests.")
    assert world.ready("shop/q")["reason"] == "QuotaExceeded"
    assert f"allows {name} 50; used {name} 50; wanted {name} 30 more" in world.ready("shop/q")["message"]
    assert "the quota of a grant in fleet" in world.verdicts("shop/q")["a"].detail
    world.apply(team(50, namespace="lab"))
    assert (total(world, "lab/p"), world.ready("lab/p")["reason"]) == (50, "Satisfied")


def test_quota_that_is_given_back_elsewhere_or_raised_goes_to_who_waits():
    fleet = [*cluster("a", 9), *cluster("b", 9), granted(quota={GPU: 6})]
    world = World(*fleet, team(4, select=[named("a")]), team(9, "q", select=[named("b")]))
    world.delete(team(4))
    assert total(world, "shop/q") == 6
    world.apply(granted(quota={GPU: 7}))
    assert total(world, "shop/q") == 7


def test_every_quota_holds_and_what_one_turns_away_goes_elsewhere():
    fleet = [it for name in "abc" for it in cluster(name, 20)]
    grants = [granted("all", quota={GPU: 14}), granted("dear", select=[named("a", "b")], quota={GPU: 4})]
    assert shares(World(*fleet, *grants, team(18)), P) == {"a": 2, "b": 2, "c": 10}


def test_whole_copies_are_placed_as_far_as_the_quota_goes():
    fleet = [it for name in "abc" for it in cluster(name, 20)]
    world = World(*fleet, granted(quota={GPU: 5}), job(replicas=2, namespace="shop", count=None))
    assert (list(shares(world, P).values()), world.ready(P)["reason"]) == ([2, 2], "QuotaExceeded")


def two_sites(quota):
    sites = (cluster(f"{site}{at}", 8, labels={"site": site}) for site in ("on", "sky") for at in range(3))
    return [*(it for each in sites for it in each), granted(quota={GPU: quota})]


@pytest.mark.parametrize(
    ("quota", "wish"),
    [
        (2, team(12)),
        (4, team(12, demand={"minPerCluster": 2})),
        (16, team(48, distribution="Pack")),
        (2, job(namespace="shop", count=4)),
    ],
)
def test_what_a_quota_leaves_still_keeps_to_a_hard_spread(quota, wish):
    spread = {"spread": [{"key": "site"}], "prefer": [{"match": labelled(site="on")}]}
    world = World(*two_sites(quota), wish | {"spec": wish["spec"] | spread})
    assert ([name[:-1] for name in world.chosen(P)], total(world)) == (["on", "sky"], quota)


@pytest.mark.parametrize("enough", [{"count": 3}, {"minCount": 3}])
def test_what_a_quota_leaves_still_meets_a_count_whatever_the_weights(enough):
    three = [named("on0", "on1", "on2")]
    world = World(*two_sites(4), team(20, select=three, demand=weights(on0=50), **enough))
    assert shares(world, P) == {"on0": 2, "on1": 1, "on2": 1}


def test_a_new_division_does_not_pass_the_quota_with_shares_that_were_to_fall():
    world = World(*cluster("a", 8), granted(quota={GPU: 6}), team(12))
    world.apply(*cluster("b", 8), *cluster("c", 8))
    world.edit(P, count=3)
    assert total(world) == 6


def test_quota_that_is_too_little_for_one_more_cluster_goes_to_the_others():
    assert sorted(shares(World(*two_sites(5), team(12, demand={"minPerCluster": 2})), P).values()) == [2, 3]


@pytest.mark.parametrize(
    ("wish", "wanted"),
    [
        (team(8, demand={"allOrNothing": True}), 8),
        (job(namespace="shop", replicas=2, count=3, demand={"allOrNothing": True}), 6),
        (job(namespace="shop", replicas=2, count=4, minCount=3), 8),
    ],
)
def test_a_quota_is_named_where_it_allows_only_a_part_that_the_spec_will_not_take(wish, wanted):
    world = World(*two_sites(5), wish)
    assert (world.chosen(P), world.ready(P)["reason"]) == ([], "QuotaExceeded")
    assert world.ready(P)["message"].endswith(f"allows {GPU} 5; used {GPU} 0; wanted {GPU} {wanted} more")
    assert all("the quota of a grant" in each.detail for each in world.verdicts(P).values())


def test_a_quota_is_not_blamed_where_the_room_ends_first():
    assert World(*two_sites(50), team(60, demand={"allOrNothing": True})).ready(P)["reason"] == "NotEnoughCapacity"


def test_a_lower_quota_evicts_nobody_and_lets_nothing_grow():
    world = World(*cluster("a", 50), granted(quota={GPU: 8}), team(8))
    world.apply(granted(quota={GPU: 2}))
    assert (total(world), world.ready(P)["reason"]) == (8, "Satisfied")
    change_demand(world, P, replicas=9)
    change_demand(world, P, requests={GPU: 2})
    assert (total(world), world.status(P)["demand"]) == (8, f'{{"requests":{{"{GPU}":1}}}}')


def at_full_quota(**spec):
    fleet = [*cluster("a", 8), *cluster("b", 8), granted(quota={GPU: 4})]
    return World(*fleet, job(replicas=4, namespace="shop", tiers=[named("a")], **spec))


def test_at_full_quota_a_move_is_made_in_one_step_once_its_gates_open():
    world = at_full_quota(disruption={"delaySeconds": 60})
    world.apply(drained("a"))
    assert (shares(world, P), world.ready(P)["reason"]) == ({"a": 4}, "QuotaExceeded")
    world.advance(60)
    assert shares(world, P) == {"b": 4}


@pytest.mark.parametrize(("change", "left"), [(drained("a"), "a"), (profile("a", healthy=False), "b")])
def test_at_full_quota_a_working_copy_waits_for_quota_and_a_dead_one_does_not(change, left):
    world = at_full_quota()
    world.report(P, a="Healthy")
    world.apply(change)
    world.advance(3600)
    assert shares(world, P) == {left: 4}


def test_a_report_gets_no_more_than_the_quota():
    word = report(namespace="shop", inventory="fleet", since=LONG_AGO, a=("Healthy", 8), later=("Healthy", 8))
    assert total(World(*cluster("a", 50), granted(quota={GPU: 10}), word, team(16))) == 10


def test_a_preemptor_displaces_nobody_for_what_its_quota_would_not_allow():
    world = World(*cluster("a", 4), *cluster("b", 4), granted(quota={GPU: 6}, maxPriority=1), shared(8, "low", gpus=1))
    world.apply(team(8, priority=1, preemption="LowerPriority"))
    assert total(world, "low") == 8


def disown(world):
    for (kind, _), obj in world.objects.items():
        if kind == names.DECISION and obj["metadata"]["namespace"] == "shop":
            obj["metadata"].pop("ownerReferences")
            world.hub.take(kind, Ref.of(obj), obj, world.now)


def orphan(world):
    disown(world)
    del world.objects[names.PLACEMENT, Ref.parse(P)]
    world.hub.take(names.PLACEMENT, Ref.parse(P), None, world.now)
    world.apply()


def recreate(world):
    spec = deepcopy(world.placement(P)["spec"])
    orphan(world)
    world.apply(placement("p", "shop", **spec | {"suspend": True}))


def finalize(world):
    obj = world.placement(P)
    world.apply(obj | {"metadata": obj["metadata"] | {"deletionTimestamp": format_time(world.now)}})


TRICKS = {
    "approval": lambda world: None,
    "suspend": lambda world: world.edit(P, suspend=True),
    "a year's delay": lambda world: world.edit(P, disruption={"delaySeconds": 365 * 86400}),
    "a report": lambda world: world.report(P, a="Degraded"),
    "an invalid expression": lambda world: world.edit(P, select=[{"cel": "cluster.nmae"}]),
    "an unreadable spec": lambda world: world.edit(P, count="many"),
    "a finalizer": finalize,
    "an orphaning delete": orphan,
    "a new Placement": recreate,
}
PRESSURES = {
    "drain": lambda world: world.apply(drained("a")),
    "revocation": lambda world: world.delete(granted()),
    "preemption": lambda world: world.apply(job("urgent", 8, priority=9, preemption="LowerPriority")),
}


@pytest.mark.parametrize("trick_first", [True, False])
@pytest.mark.parametrize("trick", TRICKS)
@pytest.mark.parametrize("pressure", PRESSURES)
def test_no_trick_keeps_a_cluster_past_the_longest_hold(pressure, trick, trick_first):
    stubborn = job(namespace="shop", tolerations=[{"operator": "Exists"}], disruption={"maxRemovals": 0})
    world = World(*cluster("a", 8), granted(maxHoldSeconds=600), stubborn)
    if trick_first:
        TRICKS[trick](world)
    PRESSURES[pressure](world)
    world.advance(300)
    if not trick_first:
        TRICKS[trick](world)
    if trick not in ("a finalizer", "an orphaning delete"):
        world.restart()
    world.advance(299)
    assert world.chosen(P) == ["a"]
    world.advance(1)
    assert world.chosen(P) == []
    assert trick not in ("an invalid expression", "an unreadable spec") or world.held(P)["status"] == "False"
    assert pressure != "preemption" or world.chosen("urgent") == ["a"]


def test_orphans_leave_a_drained_cluster_in_time_across_a_restart_and_keep_the_others():
    world = World(*cluster("a", 8), *cluster("b", 8), granted(maxHoldSeconds=600), team(4))
    orphan(world)
    world.apply(drained("a", timeAdded=format_time(world.now)))
    world.restart(down_for=600)
    assert world.chosen(P) == ["b"]


@pytest.mark.parametrize("trick", [orphan, recreate, finalize])
@pytest.mark.parametrize("limited_later", [False, True])
def test_a_revoked_grants_limit_outlives_the_placement_and_the_scheduler(trick, limited_later):
    world = World(*cluster("a", 8), granted() if limited_later else granted(maxHoldSeconds=600), team(4))
    trick(world)
    world.apply(granted(maxHoldSeconds=600))
    del world.objects[names.GRANT, Ref("fleet", "g")]
    world.restart()
    world.advance(599)
    assert world.chosen(P) == ["a"]
    world.advance(1)
    assert world.chosen(P) == []


def test_a_limit_that_was_lifted_is_not_remembered_for_orphans():
    world = World(*cluster("a", 8), granted(maxHoldSeconds=600), team(4))
    orphan(world)
    world.apply(granted())
    world.delete(granted())
    world.restart()
    world.advance(3600)
    assert world.chosen(P) == ["a"]


def test_a_placement_that_is_made_again_before_its_slices_are_collected_gains_no_time():
    world = World(*cluster("a", 8), granted(maxHoldSeconds=600), team(4))
    world.delete(granted())
    world.advance(599)
    del world.objects[names.PLACEMENT, Ref.parse(P)]
    world.hub.take(names.PLACEMENT, Ref.parse(P), None, world.now)
    world.apply()
    world.apply(team(4, suspend=True))
    world.advance(1)
    assert world.chosen(P) == []


def test_an_eviction_gives_slices_that_are_being_orphaned_no_owner_again():
    world = World(*cluster("a", 8), *cluster("b", 8), granted(maxHoldSeconds=0), team(4))
    finalize(world)
    disown(world)
    world.apply(drained("a"))
    assert (world.chosen(P), [each.owner_uid for each in world.hub.slices.of(Ref.parse(P))]) == (["b"], [None])


def test_a_suspended_placement_that_has_lost_its_last_cluster_is_not_ready():
    world = World(*cluster("a", 8), granted(maxHoldSeconds=60), team(4))
    world.edit(P, suspend=True)
    world.apply(drained("a"))
    assert world.ready(P)["status"] == "True"
    world.advance(60)
    world.restart()
    assert (world.chosen(P), world.ready(P)["status"], world.ready(P)["reason"]) == ([], "False", "Suspended")


@pytest.mark.parametrize(("quota", "moves"), [(9, False), (30, True)])
def test_a_rebalance_timer_runs_only_for_a_move_that_the_quota_will_allow(quota, moves):
    terms = [{"count": 1}, {"names": ["b"], "count": 2}]
    spread = shared(6, "q", gpus=2, demand={"weightBy": "FreeRoom"}, select=terms, rebalance={"afterSeconds": 60})
    fleet = [*cluster("a", 1, "shared"), *cluster("b", 3, "shared"), *cluster("c", 5, "shared")]
    limit = grant("g", "shared", namespaces=["fleet"], quota={GPU: quota})
    world = World(limit, *fleet, shared(1, "p", "Duplicate", gpus=1), spread)
    world.apply(*cluster("a", 8, "shared"))
    assert ("timers" in world.status("q")) == moves
    world.advance(600)
    world.forget()
    world.recheck()
    assert ("a" in world.chosen("q"), world.writes) == (moves, [])


def test_a_suspended_victim_gives_up_only_the_replicas_that_are_needed():
    world = World(*cluster("a", 8), granted(maxHoldSeconds=60), team(8))
    world.edit(P, suspend=True)
    world.apply(job("urgent", 3, priority=9, preemption="LowerPriority"))
    world.advance(60)
    assert (shares(world, P), world.chosen("urgent")) == ({"a": 5}, ["a"])
    assert "maxHoldSeconds" in world.status(P)["history"][-1]["changes"][0]["why"]


def test_a_fall_that_the_longest_hold_has_forced_is_no_longer_held():
    world = World(*cluster("a", 8), granted(maxHoldSeconds=60), team(8, disruption={"delaySeconds": 600}))
    world.apply(job("urgent", 3, priority=9, preemption="LowerPriority"))
    world.edit(P, count="many")
    assert world.held(P)["status"] == "True"
    world.advance(60)
    assert (shares(world, P), world.held(P)["status"]) == ({"a": 5}, "False")


@pytest.mark.parametrize("edit", [{"count": "many"}, {"select": [{"cel": "cluster.nmae"}]}])
@pytest.mark.parametrize("restarted", [False, True])
def test_an_invalid_edit_keeps_a_workloads_priority(edit, restarted):
    world = World(*cluster("a", 8), granted(maxHoldSeconds=60, maxPriority=10), team(8, priority=10))
    world.edit(P, **edit)
    if restarted:
        world.restart()
    world.apply(job("urgent", 3, priority=9, preemption="LowerPriority"))
    world.advance(600)
    assert (shares(world, P), world.chosen("urgent")) == ({"a": 8}, [])


def test_the_longest_hold_does_not_override_the_outage_guard():
    labelled = [it for name in "abcd" for it in (profile(name), member(name, labels={"team": "shop"}))]
    world = World(
        *labelled, granted(select=[{"matchLabels": {"team": "shop"}}], maxHoldSeconds=60), placement("p", "shop")
    )
    world.delete(*labelled[1::2])
    world.advance(300)
    assert world.chosen(P) == list("abcd")


def test_a_tenant_tolerates_only_the_taints_that_its_grant_names():
    fleet = [
        *map(profile, "abc"),
        member("a", taints=[taint("gpu")]),
        member("b", taints=[taint("secret", "NoSchedule")]),
    ]
    everything = {"tolerations": [{"operator": "Exists"}]}
    world = World(
        *fleet, granted(tolerableTaints=["gpu"]), placement("p", "shop", **everything), placement("own", **everything)
    )
    assert (world.chosen(P), world.chosen("own")) == (["a", "c"], list("abc"))
    assert "tolerableTaints" in world.verdicts(P)["b"].detail
    world.apply(drained("c"))
    assert world.chosen(P) == ["a"]


def test_a_tenant_without_a_grant_gains_nothing_by_editing_its_demand():
    world = World(*cluster("a", 8), granted(), job(replicas=2, namespace="shop", disruption={"maxRemovals": 0}))
    world.delete(granted())
    world.advance(10)
    change_demand(world, P, requests={GPU: 3})
    assert (shares(world, P), world.status(P)["demand"]) == ({"a": 2}, f'{{"requests":{{"{GPU}":1}}}}')
    world.edit(P, demand=None)
    world.edit(P, demand={"replicas": 6, "requests": {GPU: 1}})
    assert world.hub.index.ledger.taken_by(Ref.parse(P), Ref("fleet", "a")).get(GPU, 0) <= 2000


def test_a_tenant_reads_the_same_whatever_lies_outside_its_grant():
    def statuses(others):
        outside = [profile(f"x{number}") for number in range(others)]
        world = World(
            profile("a"), profile("b"), *outside, granted(select=[named("a", "b")]), placement("p", "shop", count=1)
        )
        for change in (
            lambda: world.delete(*outside[1:]),
            lambda: world.delete(profile(world.chosen(P)[0])),
            world.restart,
        ):
            change()
            yield world.status(P)
            world.advance(5)
            yield world.status(P)

    assert list(statuses(5)) == list(statuses(9)) == list(statuses(0))


def test_a_quota_is_not_named_on_a_cluster_that_has_no_room_anyway():
    verdicts = World(*cluster("a", 8), *cluster("b", 0), granted(quota={GPU: 2}), team(4)).verdicts(P)
    assert ("quota" in verdicts["a"].detail, "quota" in verdicts["b"].detail) == (True, False)


def test_a_share_that_is_kept_on_a_terminating_cluster_counts_against_the_quota():
    world = World(*cluster("a", 8), *cluster("b", 8), granted(quota={GPU: 2}), team(6))
    going = profile("a")
    going["metadata"]["deletionTimestamp"] = format_time(world.now)
    world.apply(going)
    assert shares(world, P) == {"a": 1, "b": 1}
    world.advance(10)
    assert shares(world, P) == {"b": 2}


@pytest.mark.parametrize(("inventory", "placed"), [("shop", 4), ("fleet", 0)])
def test_a_share_on_a_deleted_cluster_counts_against_the_quotas_of_its_inventory_alone(inventory, placed):
    lost = cluster("a", 8, inventory)
    world = World(*lost, *cluster("b", 8), granted(quota={GPU: 4}), team(4, "q", select=[named("a")]))
    world.delete(lost[0])
    world.apply(team(4, select=[named("b")]))
    world.advance(10)
    assert (shares(world, "shop/q"), total(world)) == ({"a": 4}, placed)


def test_of_two_that_lose_a_cluster_of_their_own_one_fails_over_into_a_quota_for_one():
    lost, order = cluster("a", 8, "shop"), {"tiers": [named("a"), {}]}
    world = World(*lost, *cluster("b", 8), granted(quota={GPU: 4}), team(4, **order), team(4, "q", **order))
    world.delete(lost[0])
    world.advance(10)
    assert (shares(world, P), shares(world, "shop/q")) == ({"b": 4}, {"a": 4})
