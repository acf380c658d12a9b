"""Draining, undoing it, and reading what it did, on a live hub."""

import json
import logging

import pytest

from placement.api import names
from tests.support.kubectl import kubectl_apply
from tests.support.objects import member, taint
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("scheduler")


@pytest.fixture
async def web(live):
    await live.join("a")
    await live.place("web", count=1)
    await live.decided("web", ["a"])
    await live.join("b", "c", "d")


@pytest.mark.parametrize("how", [[], ["--server-side", "--force-conflicts"]])
async def test_a_drain_lasts_when_git_s_member_is_applied_again(cli, web, live, hub, tmp_path, how):
    manifest = json.dumps(member("a", live.namespace, taints=[taint("slow", "PreferNoSchedule")]))
    await kubectl_apply(hub, tmp_path, manifest, *how)
    assert (await cli("drain", "a", "--reason", "new kernel")).status == 0
    await kubectl_apply(hub, tmp_path, manifest, *how)
    stored = await live.get(names.MEMBER, "a")
    asked = json.loads(stored["metadata"]["annotations"][names.DRAIN_TAINT])
    assert (len(stored["spec"]["taints"]), sorted(asked), asked["reason"]) == (1, ["at", "by", "reason"], "new kernel")
    await live.place("all")
    await live.decided("all", ["b", "c", "d"])
    assert "new kernel" in (await cli("status", "clusters")).out
    await cli("uncordon", "a")
    await live.decided("all", ["a", "b", "c", "d"])


async def test_an_add_on_is_listed_and_not_waited_for(cli, web, live):
    await live.place("logs", tolerations=[{"operator": "Exists"}])
    await live.decided("logs", ["a", "b", "c", "d"])
    result = await cli("drain", "a")
    assert (result.status, result.rows()[2].split()[:2]) == (0, [f"{live.namespace}/logs", "add-on"])


async def test_services_go_to_the_named_cluster_and_return_and_the_history_tells_it(cli, web, live, caplog):
    caplog.set_level(logging.INFO, "placement")
    a, c, placement = (f"{live.namespace}/{name}" for name in ("a", "c", "web"))
    assert f"moves to {c}" in " ".join((await cli("drain", "a", "--to", "c", "--reason", "two\nlines")).rows())
    assert f"{placement} join {a}" in (await cli("uncordon", "a", "--restore")).rows()
    await live.decided("web", ["a"])

    async def both_changes():
        changes = (
            await cli("history", "--cluster", "a", "--since", "1h30m", "-n", live.namespace, "-o", "json")
        ).json()
        return len(changes["changes"]) == 2 and changes["changes"]

    removed, added = await eventually(both_changes)
    assert (removed["change"], removed["why"].endswith("two\\nlines)"), added["change"]) == ("Removed", True, "Added")
    assert len((await cli("history", "web")).rows()) == 5
    assert "no change" in (await cli("history", "--since", "2999-01-01")).err
    assert f"{placement}: added {c}: in place of {a} (tainted)" in caplog.messages


async def test_a_cluster_answers_to_the_name_that_argo_cd_has_for_it(cli, web, live):
    arn = f"arn:aws:eks:eu-north-1:1:cluster/{live.namespace}"
    await live.patch(names.PROFILE, "a", {"spec": {"displayName": arn}})
    assert f"leave {live.namespace}/a" in " ".join((await cli("plan", "--live", "--without", arn)).rows())
    assert (await cli("drain", arn)).status == 0

    async def told():
        return f"Removed {live.namespace}/a" in " ".join((await cli("history", "--cluster", arn)).rows())

    await eventually(told)
    assert "there is no ClusterProfile olso" in (await cli("history", "--cluster", "olso")).err


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        (["drain", "a", "--to", "a"], 2, "--to names the cluster"),
        (["drain", "a", "--to", "nowhere"], 1, "there is no ClusterProfile nowhere"),
        (["cordon", "a", "--reason", "x" * 201], 2, "the limit is 200"),
        (["history", "--since", "12"], 2, "no duration"),
    ],
)
async def test_bad_input_changes_nothing(cli, web, proxy, command, status, message):
    result = await cli(*command)
    assert (result.status, message in result.err, proxy.writes("/members")) == (status, True, [])
