"""The outage guard, where changes arrive one by one and the scheduler restarts among them."""

import pytest

from placement.api import names
from placement.api.names import Ref
from tests.support.demands import named
from tests.support.objects import grant, labelled, member, placement, profile
from tests.support.world import World

PROD = {"env": "prod"}


def one_by_one(world, verb, objects):
    for obj in objects:
        getattr(world, verb)(obj)
        world.advance(1)
    world.advance(3600)


def while_down(world, objects):
    for obj in objects:
        del world.objects[names.kind_of(obj), Ref.of(obj)]
    world.restart(down_for=3600)


def test_a_whole_small_inventory_that_is_deleted_stays():
    world = World(*map(profile, "abc"), placement("p"))
    one_by_one(world, "delete", map(profile, "abc"))
    assert world.chosen() == list("abc")


@pytest.mark.parametrize("verb", ["delete", "apply"])
def test_all_of_a_placements_clusters_stay_when_they_are_deleted_or_relabelled_in_a_row(verb):
    world = World(*(profile(it, labels=PROD) for it in "abcde"), *(profile(f"x{at}") for at in range(15)))
    world.apply(placement("p", select=[labelled(**PROD)]))
    one_by_one(world, verb, [profile(it, labels={"env": "dev"}) for it in "abcde"])
    assert world.chosen() == list("abcde")


def test_a_namespace_whose_grant_goes_before_its_profiles_costs_a_tenant_nothing():
    granted = grant("g", namespaces=["shop"])
    world = World(*map(profile, "abcdef"), granted, placement("p", "shop"))
    world.delete(granted)
    world.advance(10)
    one_by_one(world, "delete", map(profile, "abcdef"))
    assert world.chosen("shop/p") == list("abcdef")


BY_MEMBERS = {
    "select": {"select": [labelled(**PROD)]},
    "an expression": {"select": [{"cel": '"env" in cluster.labels'}]},
    "a percentage": {"select": [labelled(**PROD)], "count": "100%"},
    "a tier": {"tiers": [labelled(**PROD)]},
    "a grant": {"namespace": "shop"},
}


@pytest.mark.parametrize("spec", BY_MEMBERS.values(), ids=BY_MEMBERS)
@pytest.mark.parametrize(("deleted", "left"), [(6, 6), (4, 6), (1, 5)])
def test_deleted_members_count_as_missing_clusters(spec, deleted, left):
    members, name = [member(it, labels=PROD) for it in "abcdef"], f"{spec.get('namespace', 'fleet')}/p"
    granted = grant("g", namespaces=["shop"], select=[labelled(**PROD)])
    world = World(*map(profile, "abcdef"), *members, granted, placement("p", **spec))
    one_by_one(world, "delete", members[:deleted])
    world.restart()
    world.advance(3600)
    assert len(world.chosen(name)) == left
    world.apply(*members)
    world.advance(3600)
    assert (len(world.chosen(name)), world.ready(name)["status"]) == (6, "True")


@pytest.mark.parametrize(
    "spec", [*BY_MEMBERS.values(), {"select": [labelled(**PROD)], "count": 3}], ids=[*BY_MEMBERS, "a count"]
)
def test_members_that_are_deleted_while_the_scheduler_is_down_count_too(spec):
    members, name = [member(it, labels=PROD) for it in "abcdef"], f"{spec.get('namespace', 'fleet')}/p"
    granted = grant("g", namespaces=["shop"], select=[labelled(**PROD)])
    world = World(*map(profile, "abcdef"), granted, placement("p", **spec))
    world.apply(*members)
    before = world.chosen(name)
    while_down(world, members[:5])
    world.advance(3600)
    world.restart()
    assert (world.chosen(name), world.ready(name)["reason"]) == (before, "Outage")


@pytest.mark.parametrize("verb", ["apply", "delete"])
def test_sleeping_clusters_do_not_hold_one_that_is_relabelled_or_deleted(verb):
    spec = {"select": [labelled(**PROD)], "count": 1, "prefer": [{"match": named("a")}]}
    world = World(
        *(profile(it, labels=PROD) for it in "abc"),
        *(profile(it, healthy=False) for it in "vwxyz"),
        placement("p", **spec),
    )
    one_by_one(world, verb, [profile("a")])
    assert world.chosen() in (["b"], ["c"])


def test_a_relabelled_cluster_that_is_replaced_does_not_wait_for_the_pause():
    world = World(*(profile(it, labels=PROD) for it in "ab"), placement("p", select=[labelled(**PROD)], count=1))
    (first,) = world.chosen()
    world.apply(profile(first))
    assert world.chosen() == sorted({"a", "b"} - {first})


@pytest.mark.parametrize("seen", [0, 2, 4])
@pytest.mark.parametrize("keeper", ["stays", "is deleted"])
def test_the_guard_knows_the_true_size_across_growth_and_a_restart(seen, keeper):
    world = World(*map(profile, "ab"), *(placement(it, count=1, prefer=[{"match": named("a")}]) for it in "op"))
    world.forget()
    world.apply(*map(profile, "cdefgh"))
    assert world.writes == [("o", "status", "o")]
    if keeper != "stays":
        world.delete(world.placement("o"))
    doomed = list(map(profile, "bcdea"))
    world.delete(*doomed[:seen])
    while_down(world, doomed[seen:])
    world.advance(3600)
    assert (world.chosen(), world.ready()["reason"]) == (["a"], "Outage")


def test_a_tenant_of_some_clusters_counts_the_deletions_from_before_a_restart():
    granted = grant("g", namespaces=["shop"], select=[named(*"abcde")])
    world = World(*map(profile, "abcdef"), granted, placement("p", "shop", select=[named(*"abc")]))
    world.delete(profile("d"))
    world.delete(profile("a"))
    world.restart()
    world.delete(profile("b"))
    world.advance(3600)
    assert (world.chosen("shop/p"), world.ready("shop/p")["reason"]) == (list("abc"), "Outage")


def test_an_inventory_that_has_shrunk_slowly_is_no_outage_after_a_restart():
    world = World(*map(profile, "abcdefghijkl"), placement("p", count=1, prefer=[{"match": named("a")}]))
    for name in "bcdefgh":
        one_by_one(world, "delete", [profile(name)])
    while_down(world, [profile("a")])
    world.advance(3)
    assert len(world.chosen()) == 1
    assert world.chosen() != ["a"]


@pytest.mark.parametrize("asleep", ["unhealthy", "deleted"])
@pytest.mark.parametrize(("failed", "fails_over"), [(6, True), (13, False)])
def test_clusters_that_a_placement_does_not_select_from_do_not_stop_its_failover(asleep, failed, fails_over):
    production, development = [f"p{at}" for at in range(24)], [profile(f"d{at}", healthy=False) for at in range(16)]
    spec = {"select": [labelled(**PROD)], "count": 1, "prefer": [{"match": named("p0")}]}
    world = World(*(profile(it, labels=PROD) for it in production), *development, placement("p", **spec))
    world.delete(*development * (asleep == "deleted"))
    world.apply(*(profile(it, labels=PROD, healthy=False) for it in production[:failed]))
    world.advance(300)
    assert (world.chosen() != ["p0"]) == fails_over


@pytest.mark.parametrize("spec", BY_MEMBERS.values(), ids=BY_MEMBERS)
def test_labels_that_profiles_lose_while_the_scheduler_is_down_count_too(spec):
    name, granted = f"{spec.get('namespace', 'fleet')}/p", grant("g", namespaces=["shop"], select=[labelled(**PROD)])
    world = World(*(profile(it, labels=PROD) for it in "abcdef"), granted, placement("p", **spec))
    for it in "abcde":
        del world.objects[names.PROFILE, Ref("fleet", it)]["metadata"]["labels"]
    world.restart(down_for=60)
    world.advance(3600)
    assert world.chosen(name) == list("abcdef")


def test_a_grant_that_is_narrowed_is_no_outage():
    fleet = (profile(it, labels=PROD if it == "f" else {}) for it in "abcdef")
    world = World(*fleet, grant("g", namespaces=["shop"]), placement("p", "shop"))
    world.apply(grant("g", namespaces=["shop"], select=[labelled(**PROD)]))
    assert world.chosen("shop/p") == ["f"]


@pytest.mark.parametrize("verb", ["apply", "delete"])
@pytest.mark.parametrize("namespace", ["fleet", "shop"], ids=["its own inventory", "a granted part"])
@pytest.mark.parametrize("made", ["before", "after"])
def test_a_percentage_fails_over_once_it_has_accepted_the_loss_of_most_clusters(verb, namespace, made):
    granted, name = grant("g", namespaces=["shop"], select=[labelled(**PROD)]), f"{namespace}/p"
    half = placement("p", namespace, select=[labelled(**PROD)], count="50%")
    world = World(*(profile(it, labels=PROD) for it in "abcdefghij"), granted, *[half] * (made == "before"))
    getattr(world, verb)(*map(profile, "abcdef"))
    world.advance(10)
    world.apply(half)
    if made == "before":
        world.ask(names.RELEASE_ANNOTATION, name)
    world.advance(3600)
    failed, kept = world.chosen(name)
    world.apply(profile(failed, labels=PROD, healthy=False))
    world.advance(3600)
    assert (world.ready(name)["reason"], {failed, kept} & {*world.chosen(name)}) == ("Satisfied", {kept})
