import pytest

from placement.api import names
from placement.api.names import Ref
from tests.support.demands import GPU, cluster, job, named
from tests.support.objects import grant, labelled, member, placement, profile, taint
from tests.support.world import World

FLEET = [profile(name, labels={"region": region}) for name, region in {"a": "eu", "b": "eu", "c": "us"}.items()]


def liking(name, favourites, **spec):
    prefer = [{"weight": 9 - at, "match": {"names": [it]}} for at, it in enumerate(favourites)]
    return placement(name, count=1, prefer=prefer, **spec)


TIES = {
    "with is the same cluster": ({"with": "z"}, "a"),
    "with a key is the same domain": ({"with": "z", "key": "region"}, "ab"),
    "awayFrom is any other cluster": ({"awayFrom": "z"}, "bc"),
    "awayFrom with a key is another domain": ({"awayFrom": "z", "key": "region"}, "c"),
    "with a missing peer admits none": ({"with": "nobody"}, ""),
    "awayFrom a missing peer admits all": ({"awayFrom": "nobody"}, "abc"),
}


@pytest.mark.parametrize(("tie", "expected"), TIES.values(), ids=TIES)
def test_created_at_the_same_moment_the_first_decision_is_right(tie, expected):
    world = World(*FLEET)
    world.apply(placement("p", affinity=[tie]), liking("z", "a"))
    assert world.chosen() == list(expected)
    assert [verb for name, verb, _ in world.writes if name == "p"] == ["create", "status"]


def test_a_follower_moves_with_its_peer_and_stays_when_that_is_deleted():
    world = World(*FLEET, liking("z", "ab"), placement("p", affinity=[{"with": "z"}]))
    world.apply(member("a", taints=[taint()]))
    assert world.chosen() == ["b"]
    world.delete(world.placement("z"))
    assert world.chosen() == ["b"]


@pytest.mark.parametrize("ring", ["pq", "pqr"])
@pytest.mark.parametrize("delay", [0, 60])
def test_a_cycle_moves_together_and_stays(ring, delay):
    ties = {name: [{"with": ring[at - 1]}] for at, name in enumerate(ring)}
    specs = {name: {"affinity": ties[name], "disruption": {"delaySeconds": delay}} for name in ring}
    world = World(*FLEET, *(liking(name, "ab" if name == "p" else "c", **specs[name]) for name in ring))
    assert [world.chosen(name) for name in ring] == [["a"]] * len(ring)
    world.apply(member("a", taints=[taint()]))
    world.advance(delay)
    world.delete(member("a"))
    world.restart(down_for=3600)
    assert [(world.chosen(name), world.ready(name)["status"]) for name in ring] == [(["b"], "True")] * len(ring)


def test_the_leader_of_a_cycle_goes_only_where_the_others_can():
    follower = liking("q", "", affinity=[{"with": "p"}], select=[{"names": ["c"]}])
    world = World(*FLEET, liking("p", "a", affinity=[{"with": "q"}]), follower)
    assert world.chosen("p") == world.chosen("q") == ["c"]


def test_of_two_that_shun_each_other_the_first_name_keeps_its_place():
    world = World(*FLEET, liking("p", "ab"), liking("q", "ac"))
    world.apply(liking("p", "ab", affinity=[{"awayFrom": "q"}]), liking("q", "ac", affinity=[{"awayFrom": "p"}]))
    assert (world.chosen("p"), world.chosen("q")) == (["a"], ["c"])


def test_a_deadline_that_comes_while_the_peer_is_due_is_not_lost():
    world = World(*FLEET, liking("z", "a"), placement("p", affinity=[{"with": "z"}]))
    hub, follower, peer = world.hub, Ref("fleet", "p"), Ref("fleet", "z")
    hub.recheck_all()
    hub.take_woken()
    hub.step(follower, world.now)
    assert hub.waits_for(follower) == [peer]
    hub.step(peer, world.now)
    assert follower in hub.take_woken()


def test_the_leader_of_a_cycle_notices_a_label_that_only_its_follower_reads():
    follower = liking("q", "", affinity=[{"with": "p"}], select=[labelled(ok="yes")])
    world = World(*FLEET, liking("p", "a", affinity=[{"with": "q"}]), follower)
    world.apply(profile("c", labels={"region": "us", "ok": "yes"}))
    assert world.chosen("p") == world.chosen("q") == ["c"]


def test_a_follower_notices_its_peers_cluster_change_domain_in_another_inventory():
    far = [grant("g", "far", namespaces=["fleet"]), profile("x", "far", labels={"region": "eu"})]
    follower = placement("p", inventories=["fleet"], affinity=[{"with": "z", "key": "region"}])
    world = World(*FLEET, *far, liking("z", "x"), follower)
    world.apply(profile("x", "far", labels={"region": "us"}))
    assert world.chosen() == ["c"]


TWIN_OF_A = [profile(name, labels={names.MEMBER_ID_LABEL: "a"}) for name in "az"]
UNFIT_FOR_THE_FOLLOWER = {
    "no room": ([*cluster("a", 0), *cluster("b", 8)], {"demand": {"requests": {GPU: 1}}}),
    "no spread key": ([profile("a"), profile("b", labels={"zone": "x"})], {"spread": [{"key": "zone"}]}),
    "a twin's taint": ([*TWIN_OF_A, member("z", taints=[taint("k", "NoSchedule")]), profile("b")], {}),
}


@pytest.mark.parametrize(("fleet", "follower"), UNFIT_FOR_THE_FOLLOWER.values(), ids=UNFIT_FOR_THE_FOLLOWER)
def test_a_leader_goes_only_where_its_followers_filters_let_it_follow(fleet, follower):
    leader = {"prefer": [{"match": named("a")}], "tolerations": [{"operator": "Exists"}]}
    world = World(
        *fleet,
        placement("p", count=1, affinity=[{"with": "q"}], **leader),
        placement("q", count=1, affinity=[{"with": "p"}], **follower),
    )
    assert world.chosen("p") == world.chosen("q") == ["b"]


def test_room_for_the_follower_wakes_the_leader():
    world = World(*cluster("a", 0), placement("p", affinity=[{"with": "q"}]), job("q", affinity=[{"with": "p"}]))
    assert world.chosen("p") == []
    world.apply(*cluster("a", 1))
    assert world.chosen("p") == world.chosen("q") == ["a"]
