"""What moved, when and why."""

import orjson

from placement.api import names
from placement.hub.history import MAX_BYTES, describe
from tests.engine.test_maintenance import drain, on_a
from tests.support.demands import change_demand, named, shared
from tests.support.objects import member, placement, profile, taint
from tests.support.world import World


def told(world):
    return [describe(change) for entry in world.status().get("history", ()) for change in entry["changes"]]


def test_a_drain_a_rebalance_and_a_scale_up_are_each_told_whole_with_no_write_of_their_own():
    world = World(profile("a"), profile("b"), shared(4))
    assert told(world) == []
    world.forget()
    drain(world, "a", reason="new kernel")
    assert [verb for _, verb, _ in world.writes] == ["update", "status"]
    world.apply(profile("c"))
    world.ask(names.REBALANCE_ANNOTATION)
    change_demand(world, replicas=6)
    assert told(world) == [
        f"removed fleet/a (2 to 0 replicas): tainted: taint {names.DRAIN_TAINT}:NoExecute"
        " (by kim at 2026-01-01T00:00:00Z: new kernel)",
        "scaled fleet/b (2 to 4 replicas): in place of fleet/a (tainted)",
        "added fleet/c (0 to 2 replicas): in place of fleet/b (rebalanced on request)",
        "scaled fleet/b (4 to 2 replicas): rebalanced on request",
        "scaled fleet/b, fleet/c (2 to 3 replicas): demand.replicas went from 4 to 6",
    ]
    assert [entry["at"] for entry in world.status()["history"][:2]] == ["2026-01-01T00:00:00Z", "2026-01-01T00:05:00Z"]


def test_a_change_whose_status_was_lost_is_told_by_the_next_scheduler():
    world = on_a("ab")
    before = world.placement()
    world.apply(member("a", taints=[taint("broken")]))
    world.objects[names.PLACEMENT, names.Ref("fleet", "p")] = before
    world.restart()
    assert told(world)[0] == "removed fleet/a: tainted: taint broken:NoExecute"


def test_the_history_outlives_an_invalid_spec_and_an_autoscaler():
    world = World(profile("a"), profile("b"), shared(4))
    drain(world, "a")
    world.edit(select=[{"cel": "cluster.nmae"}])
    world.edit(select=None)
    for replicas in range(5, 60):
        change_demand(world, replicas=replicas)
    assert (len(world.status()["history"]), told(world)[0][:15]) == (32, "removed fleet/a")
    assert told(world)[-1].endswith("from 58 to 59")


def test_large_changes_stay_within_the_limit_and_the_log_names_every_cluster():
    many = [f"cluster-{number:04}" for number in range(1000)]
    world = World(*map(profile, many), placement("p", disruption={"edits": "Immediate"}))
    for _ in range(3):
        world.edit(select=None)
        world.edit(select=[named(many[0])])
    history = world.status()["history"]
    assert len(orjson.dumps(history)) <= MAX_BYTES
    assert len(history[-1]["changes"][0]["clusters"]) + history[-1]["omitted"] == 999
    assert len(world.steps[-1].changes[0]["clusters"]) == 999
