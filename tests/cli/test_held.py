"""What the commands say of held losses, and how `release` and `drain` deal with them."""

import asyncio

import pytest
from prometheus_client import REGISTRY

from placement.api import names
from placement.api.names import Ref
from placement.api.times import parse_time
from placement.cli import requests
from placement.cli.commands import drain
from placement.cli.fates import fate_of
from placement.kube.resource import EVENT
from tests.support.cluster import new_account
from tests.support.commands import run, run_on, write
from tests.support.demands import named, shared
from tests.support.objects import labelled, member, placement, profile, taint
from tests.support.schedulers import scheduling
from tests.support.waiting import eventually
from tests.support.world import World

APPROVAL = {"maxRemovals": 0}


@pytest.fixture
def questions(monkeypatch, live):
    """What a terminal would have been asked. Each is also printed, to show what came before it."""
    asked = []

    def confirm(question, *, yes):
        asked.append(question.replace(f"{live.namespace}/", ""))
        print("QUESTION")

    for module in (drain, requests):
        monkeypatch.setattr(module, "confirm", confirm)
    return asked


async def hold_b_and_c(live):
    await live.join("a", "b", "c")
    await live.place("web", disruption=APPROVAL)
    await live.decided("web", ["a", "b", "c"])
    await live.edit("web", select=[named("a")])
    await live.reported("web", "Approval", "RemovalsHeld")


async def hold_the_fall_of_a(live, **disruption):
    await live.join("a")
    await live.place("web", disruption=disruption, demand={"replicas": 4, "distribution": "Divide"})
    await live.decided("web", ["a"])
    await live.join("b")
    await live.patch(names.PLACEMENT, "web", {"metadata": {"annotations": {names.REBALANCE_ANNOTATION: "now"}}})
    await live.decided("web", ["a", "b"])


async def status_of(live):
    return (await live.get(names.PLACEMENT, "web"))["status"]


def held_by(gate):
    return REGISTRY.get_sample_value("placement_held_losses", {"gate": gate})


def next_loss():
    return REGISTRY.get_sample_value("placement_next_loss_timestamp_seconds")


async def test_release_lets_only_the_named_clusters_go(cli, live, scheduler, namespace, questions):
    await hold_b_and_c(live)
    assert (await cli("release", "web", "--cluster", "a")).out == f"Nothing is held on {namespace}/a.\n"
    wrong = await cli("release", "web", "--cluster", "b", "--cluster", "z")
    assert (wrong.status, "no cluster z is in the decision of" in wrong.err, questions) == (1, True, [])
    assert (await cli("release", "--all", "--cluster", f"{namespace}/b")).status == 0
    await live.decided("web", ["a", "c"])
    assert (questions, held_by("Approval")) == (["Go on with 1 removal?"], 1)


async def test_a_release_keeps_one_that_the_scheduler_has_yet_to_see(cli, live, hub, namespace):
    async with scheduling(hub.kubeconfig, namespace):
        await hold_b_and_c(live)
    for cluster in "bc":
        await cli("release", "web", "--cluster", cluster)
    async with scheduling(hub.kubeconfig, namespace):
        await live.decided("web", ["a"])


async def test_a_tenant_who_cannot_preview_can_still_release_one_cluster(live, scheduler, hub, client, tmp_path):
    await hold_b_and_c(live)
    rule = {"apiGroups": [names.GROUP], "resources": ["placements"], "verbs": ["patch"]}
    token = await new_account(client, live.namespace, [rule])
    kubeconfig = hub.write_kubeconfig(tmp_path / "tenant", token=token, namespace=live.namespace)
    assert "cannot show what would move" in (await run_on(kubeconfig, "release", "web", "--cluster", "b")).err
    await live.decided("web", ["a", "c"])


async def test_a_falling_share_is_shown_with_its_gate_time_and_command(cli, live, scheduler, namespace, questions):
    await hold_the_fall_of_a(live, delaySeconds=600)
    (falling,) = (await status_of(live))["falling"]
    command = f"placement release web -n {namespace}"
    for asked in (["status", "web"], ["explain", "web"], ["plan", "--live"]):
        row = next(each for each in (await cli(*asked)).rows() if f"{command} --cluster {namespace}/a" in each)
        assert (" to 2" in row, "held by Delay until 20" in row) == (True, True)
    (event,) = await eventually(lambda: live.client.list(EVENT, namespace, field_selector="reason=RemovalsHeld"))
    assert ("held by Delay until 20" in event["message"], event["message"].endswith(command)) == (True, True)
    assert (held_by("Delay"), next_loss()) == (1, parse_time(falling["until"]))

    await cli("release", "web", "--cluster", "a")
    await live.reported("web", "NothingHeld", "RemovalsHeld")
    assert [each["replicas"] for each in (await status_of(live))["decisions"]] == ["2", "2"]
    assert questions == ["Go on with 1 falling share?"]
    await eventually(lambda: (held_by("Delay"), next_loss()) == (0, None))


async def test_a_frozen_placement_shows_no_time_and_no_command(cli, live, scheduler):
    await hold_the_fall_of_a(live, delaySeconds=600)
    await live.edit("web", suspend=True)
    await live.reported("web", "Suspended")
    shown = (await cli("status", "web")).out
    assert "held until a decision can be made (Suspended)" in shown
    assert ("until 20" in shown, "placement release" in shown) == (False, False)
    await eventually(lambda: (held_by("Delay"), held_by("Frozen"), next_loss()) == (0, 1, None))


def test_a_strict_plan_fails_on_a_suspect_edit(tmp_path):
    world = World(profile("a", labels={"env": "prod"}), placement("p", select=[labelled(env="prod")]))
    world.placement()["spec"]["select"] = [labelled(env="prdo")]
    result = run("plan", "--strict", "-f", write(tmp_path / "hub.yaml", *world.objects.values()))
    assert (result.status, "did you mean prod?" in result.out) == (1, True)
    assert "held by SuspectEdit" in result.rows()[-1]
    assert result.rows()[-1].endswith("placement release p -n fleet --cluster fleet/a")


def test_explain_shows_a_share_of_zero(tmp_path):
    world = World(profile("a"), shared(2))
    world.placement()["spec"]["demand"]["replicas"] = 0
    rows = run("explain", "p", "-f", write(tmp_path / "hub.yaml", *world.objects.values())).rows()
    assert rows[-1].startswith("fleet/a Selected - 0 ")


async def test_drain_lists_every_placement_by_its_outcome_before_it_asks(cli, live, scheduler, namespace, questions):
    await live.join("a", "b")
    await live.place("all")
    await live.place("one", count=1, tiers=[named("a")])
    await live.place("only", select=[named("a")])
    for name, clusters in {"all": "ab", "one": "a", "only": "a"}.items():
        await live.decided(name, clusters)
    rows = [row.replace(f"{namespace}/", "") for row in (await cli("drain", "a", "--dry-run")).rows()]
    assert rows[1:3] == ["one moves to b", "all shrinks nothing replaces it, which leaves 1 cluster"]
    assert (rows[3].startswith("only held held by LastClusters"), rows[4]) == (True, "QUESTION")
    assert questions == ["Take 2 Placements off a, 1 with no replacement, and leave 1 there?"]


@pytest.mark.parametrize("flag", ["--yes", "--no-wait"])
async def test_drain_fails_at_once_on_a_last_cluster_with_the_command(cli, live, scheduler, namespace, flag):
    await live.join("a", "b")
    await live.place("only", select=[named("a")])
    await live.place("slow", disruption={"delaySeconds": 600})
    await live.decided("only", ["a"])
    await live.decided("slow", ["a", "b"])
    result = await cli("drain", "a", flag, "--timeout", "30")
    assert (result.status, await live.decision("only")) == (1, ["a"])
    command = result.err.rpartition("to let go: placement ")[2].split()
    assert command == ["release", "only", "-n", namespace, "--cluster", f"{namespace}/a"]
    await live.reported("only", "LastClusters", "RemovalsHeld")
    await cli(*command)
    await live.decided("only", [])


@pytest.mark.parametrize(
    ("edit", "why"), [({"disruption": APPROVAL}, "held by Approval"), ({"suspend": True}, "spec.suspend")]
)
async def test_drain_stops_waiting_when_only_a_person_can_help(cli, live, scheduler, edit, why):
    await live.join("a", "b")
    await live.place("web", disruption={"delaySeconds": 600})
    await live.decided("web", ["a", "b"])
    draining = asyncio.create_task(cli("drain", "a", "--timeout", "30"))
    await live.reported("web", "Delay", "RemovalsHeld")
    await live.edit("web", **edit)
    result = await draining
    assert (result.status, why in result.err, "is drained" in result.out) == (1, True, False)


@pytest.mark.parametrize("wish", [placement("p", count=1, tiers=[named("a")]), shared(4)], ids=["count", "divided"])
def test_a_second_drain_knows_what_has_already_replaced_the_cluster(wish):
    world = World(profile("a"), profile("b"), wish)
    world.edit(disruption={"delaySeconds": 600})
    world.apply(member("a", taints=[taint()]))
    fate = fate_of(world.hub.preview(Ref("fleet", "p"), world.now), Ref("fleet", "a"))
    assert (fate.outcome, fate.detail.startswith("to fleet/b; held by Delay")) == ("moves", True)
