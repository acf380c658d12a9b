"""The commands that look at a live hub or act on it, with a scheduler running."""

import pytest

from placement.api import names
from tests.support.cluster import new_account
from tests.support.commands import run_on, write
from tests.support.objects import labelled, member, placement, taint

pytestmark = pytest.mark.usefixtures("scheduler")

BRIEFLY = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 1}
IN_ORDER = {"count": 1, "tiers": [{"names": ["a"]}, {"names": ["b"]}]}


def lasting_writes(proxy):
    return [seen.path for seen in proxy.writes() if "dryRun" not in seen.query and "reviews" not in seen.path]


@pytest.fixture
async def web(live):
    """On a, with b to go to."""
    await live.join("a", "b", labels={"env": "prod"})
    await live.place("web", **IN_ORDER)
    await live.decided("web", ["a"])


async def test_status_lists_placements_and_details_one(cli, web, namespace):
    assert (await cli("status")).rows()[1] == f"{namespace} web True a 1 of 1"
    assert (await cli("status", "web")).rows()[-1] == f"{namespace}/a 0 - Selected"
    assert (await cli("status", "-o", "json")).decisions() == {"web": ["a"]}


async def test_status_clusters_shows_the_ledger(cli, web, live, namespace):
    await live.create(member("a", namespace, capacity={"memory": "8Gi"}))
    await live.place("db", demand={"replicas": 3, "requests": {"memory": "512Mi"}})
    await live.decided("db", ["a"])
    await live.set_health("a", True)
    assert (await cli("status", "clusters")).rows()[1:] == [
        f"{namespace}/a True 2 stated memory 1536Mi 6656Mi -",
        f"{namespace}/b Unknown 0 unknown - - - -",
    ]


async def test_a_profile_with_no_conditions_is_of_unknown_health_and_never_fails_over(cli, web, live, namespace):
    await live.set_health("b", False)
    listed = await cli("status", "clusters")
    assert [row.split()[1] for row in listed.rows()[1:]] == ["Unknown", "False"]
    assert listed.err.endswith(f"never fails over: {namespace}/a\n")
    as_json = (await cli("status", "clusters", "-o", "json")).json()
    assert [each["healthy"] for each in as_json["clusters"]] == [None, False]
    assert "never fails over" in (await cli("explain", "web", "--cluster", "a")).out
    await live.set_health("a", True)
    assert (await cli("status", "clusters")).err == ""
    assert "never fails over" not in (await cli("explain", "web")).out


async def test_a_live_plan_shows_the_moves_and_writes_nothing(cli, web, namespace, proxy, tmp_path):
    change = write(tmp_path / "change.yaml", placement("web", namespace, **IN_ORDER, select=[{"names": ["b"]}]))
    assert (await cli("plan", "--live", "-f", change)).rows()[-2:] == [
        f"{namespace}/web join {namespace}/b",
        f"{namespace}/web leave {namespace}/a does not match select",
    ]
    assert (await cli("plan", "--live", "--without", "env=prod", "--strict")).status == 1
    assert proxy.writes() == []


async def test_cordon_keeps_newcomers_out_and_uncordon_keeps_other_taints(cli, web, live, namespace):
    await live.create(member("a", namespace, taints=[taint("slow", "PreferNoSchedule")]))
    assert (await cli("cordon", "a")).out == f"{namespace}/a cordoned\n"
    await live.place("new", select=[{"names": ["a"]}])
    await live.decided("new", [])
    await live.decided("web", ["a"])
    assert (await cli("uncordon", "a")).status == 0
    await live.decided("new", ["a"])
    assert (await live.get(names.MEMBER, "a"))["spec"]["taints"] == [taint("slow", "PreferNoSchedule")]


async def test_drain_follows_the_moves_and_names_who_has_nowhere_to_go(cli, web, live, namespace):
    await live.place("pair", count=2, tolerations=[BRIEFLY])
    await live.place("daemon", count=2, tolerations=[{"operator": "Exists"}])
    await live.decided("pair", ["a", "b"])
    await live.decided("daemon", ["a", "b"])
    result = await cli("drain", "a")
    assert (result.status, "is not empty" in result.err) == (1, True)
    assert result.rows()[2].startswith(
        f"{namespace}/pair shrinks nothing replaces it, which leaves 1 cluster; not Ready"
    )
    assert f"{namespace}/daemon stays it tolerates the taint" in result.rows()
    assert "2 of 2: " in result.out
    assert [await live.decision(name) for name in ("web", "pair", "daemon")] == [["b"], ["b"], ["a", "b"]]


async def test_drain_fails_rather_than_wait_for_a_suspended_placement(cli, web, live):
    await live.edit("web", suspend=True)
    await live.reported("web", "Suspended")
    result = await cli("drain", "a")
    assert (result.status, "/web" in result.err) == (1, True)


async def test_rebalance_moves_back_and_release_lets_a_held_cluster_go(cli, web, live):
    await cli("drain", "a")
    await cli("uncordon", "a")
    await live.edit("web", disruption={"maxRemovals": 0})
    await live.decided("web", ["b"])
    assert (await cli("rebalance", "web")).status == 0
    await live.decided("web", ["a", "b"])
    assert "leave" in (await cli("release", "--all")).out
    await live.decided("web", ["a"])
    assert (await cli("release", "web")).out == "Nothing is held.\n"


async def test_dry_runs_say_what_would_happen_and_change_nothing(cli, web, live, proxy):
    await live.edit("web", disruption={"maxRemovals": 0}, select=[labelled(env="prod")])
    await live.decided("web", ["a"])
    await live.relabel("a", env="dev")
    await live.decided("web", ["a", "b"])
    for command in (["cordon", "b"], ["drain", "b"], ["uncordon", "b"], ["release", "web"]):
        assert "(dry run)" in (await cli(*command, "--dry-run")).out
    assert lasting_writes(proxy) == []


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        (["cordon", "nowhere"], 1, "there is no ClusterProfile nowhere"),
        (["release", "nobody"], 1, "there is no Placement"),
        (["explain", "nobody"], 1, "there is no Placement"),
        (["status", "nobody"], 1, "nobody"),
        (["rebalance"], 2, "--all"),
    ],
)
async def test_a_wrong_name_gets_one_line(cli, command, status, message):
    result = await cli(*command)
    assert (result.status, result.err.count("\n"), message in result.err) == (status, 1, True)


async def test_a_tenant_can_explain_from_what_it_may_read(hub, client, web, namespace, tmp_path):
    rule = {"apiGroups": [names.GROUP, names.STANDARD_GROUP], "resources": ["*"], "verbs": ["list"]}
    kubeconfig = hub.write_kubeconfig(
        tmp_path / "tenant", token=await new_account(client, namespace, [rule]), namespace=namespace
    )
    result = await run_on(kubeconfig, "explain", "web", "-o", "json")
    assert [each["verdict"] for each in result.json()["clusters"]] == ["Selected", "Candidate"]
    assert "you may not read the whole hub" in result.err
