"""What the commands say of a workload's health, and of a move that waits for it."""

import asyncio

import pytest
from prometheus_client import REGISTRY

from placement.api import names
from placement.api.names import Ref
from placement.api.times import format_time
from placement.cli.fates import fate_of, obstacle_in
from placement.scheduler.metrics import expose
from tests.support.cluster import new_account
from tests.support.commands import run, run_in_a_process, run_on, write
from tests.support.demands import named
from tests.support.objects import LONG_AGO, labelled, member, placement, profile, report, taint
from tests.support.world import World

A, P = Ref("fleet", "a"), Ref("fleet", "p")


def moving():
    """From a, which is drained, to b."""
    world = World(profile("a"), profile("b"), placement("p", count=1, tiers=[named("a")]), report(a="Healthy"))
    world.apply(member("a", taints=[taint()]))
    return world


def on_files(world, folder, *command):
    return run(*command, "-f", write(folder / "hub.yaml", *world.objects.values()), "--now", format_time(world.now))


@pytest.mark.parametrize(
    ("word", "column", "why"),
    [
        ({}, "-", "no report or agent has spoken"),
        ({"b": "Progressing"}, "Progressing", "which is Progressing since 2020"),
        ({"b": "Healthy"}, "Healthy", "from before the move"),
    ],
)
def test_explain_says_why_a_replacement_does_not_count_yet(tmp_path, word, column, why):
    world = moving()
    world.apply(report(a="Healthy", since=LONG_AGO, **word))
    new, old = on_files(world, tmp_path, "explain", "p").rows()[-2:]
    assert (new.startswith(f"fleet/b Selected - {column} "), why in new) == (True, True)
    assert (old.startswith("fleet/a Leaving Tainted Healthy "), "is Healthy on fleet/b" in old) == (True, True)
    assert on_files(world, tmp_path, "explain", "p", "-o", "json").json()["clusters"][1]["workload"] == "Healthy"


def test_plan_holds_a_move_until_a_report_in_its_files_lets_it_go(tmp_path):
    world = moving()
    assert "held by Replacement until the workload is Healthy on fleet/b" in on_files(world, tmp_path, "plan").out
    up = write(tmp_path / "up.yaml", report(name="other", b="Healthy"))
    assert on_files(world, tmp_path, "plan", "-f", up).rows()[-1] == "fleet/p leave fleet/a tainted"


def test_plan_says_that_a_group_is_empty_and_that_a_failover_is_due(tmp_path):
    waves = {"groups": [{"name": "canary", "match": labelled(ring="canary")}]}
    fleet = profile("a"), profile("b", labels={"ring": "canary"})
    world = World(*fleet, placement("p", count=1, tiers=[named("a")], **waves))
    assert "canary" in on_files(world, tmp_path, "plan").rows()[1]
    world.apply(profile("a", healthy=False, since=format_time(world.now)))
    planned = on_files(world, tmp_path, "plan", "--strict")
    assert (planned.status, f"a failover is due at {format_time(world.now + 300)}" in planned.out) == (1, True)


def test_drain_waits_for_a_replacement_until_it_is_overdue_which_the_gauge_counts():
    def state():
        expose(world.hub)
        return obstacle_in(P, world.status(), A), REGISTRY.get_sample_value("placement_overdue_replacements")

    world = moving()
    fate = fate_of(world.hub.preview(P, world.now), A)
    assert (fate.outcome, "until the workload is Healthy on fleet/b" in fate.detail) == ("moves", True)
    world.advance(599)
    assert state() == (None, 0)
    world.advance(1)
    (outcome, detail, *_), overdue = state()
    assert (outcome, "has not come up on fleet/b" in detail, "placement release" in detail) == ("held", True, True)
    assert overdue == 1
    world.apply(report(a="Healthy", b="Healthy"))
    assert state() == (None, 0)


@pytest.mark.parametrize(("health", "outcome"), [("Progressing", "shrinks"), ("Degraded", "held")])
def test_drain_waits_for_a_canary_that_is_coming_up_and_not_for_one_that_has_failed(health, outcome):
    waves = {"groups": [{"name": "canary", "match": named("a")}]}
    world = World(profile("a"), profile("b"), placement("p", **waves), report(a=health, b="Healthy"))
    world.apply(member("a", taints=[taint()]))
    fate = fate_of(world.hub.preview(P, world.now), A)
    assert (fate.outcome, "held by Rollout" in fate.detail) == (outcome, True)


async def test_status_shows_the_move_that_drain_follows(cli, live, scheduler, namespace, hub, client, tmp_path):
    async def tell(**words):
        await client.apply(names.REPORT, report("web", namespace, **words), field_manager="tests")

    await live.join("a", "b")
    await live.place("web", count=1, tiers=[named("a")], disruption={"waitFor": "Healthy"})
    await live.decided("web", ["a"])
    assert "WORKLOAD" not in (await cli("status", "web")).out + (await cli("explain", "web")).out
    await tell(a="Healthy", b="Progressing")
    draining = asyncio.create_task(run_in_a_process(hub.kubeconfig, "drain", f"{namespace}/a", "--yes"))
    await live.reported("web", "Replacement", "RemovalsHeld")
    old, new = (await cli("status", "web")).rows()[-2:]
    assert (" Healthy leaving since " in old, f"until the workload is Healthy on {namespace}/b" in old) == (True, True)
    assert (new, draining.done()) == (f"{namespace}/b 0 - Progressing Selected", False)

    token = await new_account(
        client, namespace, [{"apiGroups": [names.GROUP], "resources": ["placements"], "verbs": ["get"]}]
    )
    tenant = hub.write_kubeconfig(tmp_path / "tenant", token=token, namespace=namespace)
    assert (await run_on(tenant, "status", "web")).rows()[-1] == f"{namespace}/b 0 - Selected"

    await tell(a="Healthy", b="Healthy")
    assert (await draining, await live.decided("web")) == (0, ["b"])
