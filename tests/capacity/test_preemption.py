import pytest

from tests.support.demands import GPU, cluster, job, named, reported, shared, shares, usage
from tests.support.objects import grant, profile
from tests.support.world import World

URGENT = {"priority": 10, "preemption": "LowerPriority"}


def displaced(world, *names):
    return [name for name in names if not world.chosen(name)]


@pytest.mark.parametrize(("gpus", "victims"), [(4, 1), (8, 2), (9, 0)])
def test_only_as_many_are_displaced_as_make_it_fit(gpus, victims):
    world = World(*cluster("a", 8), job("x", gpus=4), job("y", gpus=4))
    world.apply(job(gpus=gpus, **URGENT))
    assert (len(displaced(world, "x", "y")), bool(world.chosen())) == (victims, victims > 0)
    assert [event.reason for event in world.events] == ["Preempted"] * victims


@pytest.mark.parametrize(
    ("victim", "preemptor"),
    [
        pytest.param({}, {"priority": 10}, id="not asked for"),
        pytest.param({"priority": 10}, URGENT, id="equal priority"),
        pytest.param({"disruption": {"maxRemovals": 0}}, URGENT, id="no budget"),
        pytest.param({}, URGENT | {"count": 2}, id="it would still fall short"),
        pytest.param({}, URGENT | {"affinity": [{"with": "x"}]}, id="its own peer"),
    ],
)
def test_nobody_is_displaced(victim, preemptor):
    world = World(*cluster("a", 1), job("x", **victim))
    world.apply(job(**preemptor))
    assert (world.chosen("x"), world.chosen()) == (["a"], [])


@pytest.mark.parametrize(
    ("holders", "expected"),
    [
        pytest.param({"big": (4, 2), "x": (2, 1), "y": (2, 1)}, ["big"], id="the fewest"),
        pytest.param({"x": (4, 2), "y": (4, 1)}, ["y"], id="the least important"),
        pytest.param({"w": (2, 3), "x": (2, 0), "y": (2, 2), "z": (2, 1)}, ["x", "z"], id="both"),
    ],
)
def test_the_choice_of_victims(holders, expected):
    world = World(*cluster("a", 8), *(job(name, gpus, priority=rank) for name, (gpus, rank) in holders.items()))
    world.apply(job(gpus=4, **URGENT))
    assert displaced(world, *holders) == expected


def test_among_many_small_victims_no_more_go_than_needed():
    names = [f"v{number:02}" for number in range(32)]
    world = World(*cluster("a", 32), *(job(name, priority=at % 2) for at, name in enumerate(names)))
    world.apply(job(gpus=8, **URGENT))
    gone = displaced(world, *names)
    assert (len(gone), set(gone) <= set(names[::2])) == (8, True)


def test_free_room_and_then_the_cheapest_cluster_come_first():
    pinned = [job("x", 2, select=[named("a")]), job("y", 2, select=[named("a")]), job("z", 4, select=[named("b")])]
    world = World(*cluster("a", 4), *cluster("b", 4), *cluster("c", 4), *pinned)
    world.apply(job(gpus=4, count=2, **URGENT))
    assert (world.chosen(), displaced(world, *"xyz")) == (["b", "c"], ["z"])


def test_a_victim_moves_at_its_own_pace_and_the_room_is_kept_for_the_preemptor():
    slow = job("x", 4, tiers=[named("a")], disruption={"delaySeconds": 60})
    world = World(*cluster("a", 8), *cluster("b", 4), slow)
    world.apply(job(gpus=8, **URGENT), job("sneak", gpus=4, select=[named("a")]))
    assert (world.chosen("x"), world.chosen("sneak"), world.ready()["reason"]) == (["a", "b"], [], "Preempting")
    world.forget()
    world.restart(down_for=30)
    assert world.writes == []
    world.advance(30)
    assert (world.chosen("x"), world.chosen(), world.chosen("sneak")) == (["b"], ["a"], [])


def test_a_victim_stays_if_the_preemptor_goes_first():
    world = World(*cluster("a", 1), job("x", disruption={"delaySeconds": 60}))
    world.apply(job(**URGENT))
    world.delete(job())
    world.advance(600)
    assert (world.chosen("x"), world.held("x")["status"]) == (["a"], "False")


def test_a_victim_may_preempt_in_turn_and_it_ends_there():
    middle = job("middle", tiers=[named("a")], priority=5, preemption="LowerPriority")
    world = World(*cluster("a", 1), *cluster("b", 1), middle, job("low"))
    world.apply(job(select=[named("a")], **URGENT))
    assert [world.chosen(name) for name in ("p", "middle", "low")] == [["a"], ["b"], []]


@pytest.mark.parametrize(("bound", "preempts"), [(3, False), (4, True)])
def test_a_grant_bounds_the_priority(bound, preempts):
    world = World(*cluster("a", 1), grant("g", namespaces=["shop"], maxPriority=bound), job("x", priority=3))
    world.apply(job(namespace="shop", **URGENT))
    assert bool(world.chosen("shop/p")) == preempts


def test_divided_replicas_displace_only_for_what_is_missing():
    holders = [job(f"{name}{number}", 2, select=[named(name)]) for name in "ab" for number in (1, 2)]
    world = World(*cluster("a", 5), *cluster("b", 5), *holders)
    world.apply(shared(4, gpus=1, **URGENT))
    assert (sum(shares(world).values()), len(displaced(world, "a1", "a2", "b1", "b2"))) == (4, 1)


def test_while_displaced_pods_end_nobody_else_is_displaced():
    world = World(profile("a"), reported("a", 4, 4), job("x", 4), job("y", 4, priority=1))
    world.apply(reported("a", 0, 0, usage=[usage("x", 1, 4), usage("y", 1, 4)]))
    world.apply(job(gpus=4, **URGENT))
    world.advance(60)
    assert (displaced(world, "x", "y"), world.ready()["message"]) == (
        ["x"],
        "0 of 1: waits for displaced pods to leave fleet/a",
    )
    world.apply(reported("a", 4, 0, usage=[usage("y", 1, 4)]))
    assert (displaced(world, "x", "y"), world.chosen(), GPU in world.status()["demand"]) == (["x"], ["a"], True)


def test_a_divided_victim_gives_up_only_what_is_needed():
    world = World(*cluster("a", 100), shared(100, "x", gpus=1))
    world.apply(job(**URGENT))
    assert (shares(world, "x"), world.chosen(), world.events[-1].reason) == ({"a": 99}, ["a"], "Preempted")
    assert all(step.layout.decision.clusters for step in world.steps if step.record.ref.name == "x")


@pytest.mark.parametrize(
    ("nodes", "victim", "preemptor"),
    [pytest.param(2, (8, 2), (4, 2), id="two fit where one was"), pytest.param(1, (4, 2), (8, 1), id="the only node")],
)
def test_running_pods_make_way(nodes, victim, preemptor):
    world = World(profile("a"), reported("a", *[8] * nodes), job("x", *victim))
    world.apply(reported("a", *[0] * nodes, usage=[usage("x", victim[1], 8 * nodes)]), job("p", *preemptor, **URGENT))
    assert (world.chosen("x"), world.ready()["reason"]) == ([], "Preempting")


def test_after_a_restart_a_victim_that_is_first_in_line_still_waits_for_its_replacement():
    # The other inventory's maxPriority makes them equals in the line, where the victim is the older.
    world = World(*cluster("a", 2), *cluster("b", 1), grant("g", "shared", namespaces=["fleet"]), job("low"))
    world.edit("low", tiers=[named("a"), {}])
    world.report("low", a="Healthy")
    world.apply(job("urgent", gpus=2, **URGENT))
    assert (world.chosen("low"), world.held("low")["reason"]) == (["a", "b"], "Replacement")
    world.forget()
    world.restart()
    assert (world.chosen("low"), world.steps[0].record.ref.name, world.writes) == (["a", "b"], "urgent", [])
    assert not any(step.status_changed for step in world.steps)
