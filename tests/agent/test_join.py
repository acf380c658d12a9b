import asyncio
import base64
import time

import pytest
import yaml

from placement.agent.enrolment import SECRET
from placement.agent.registration import CLUSTER_PROPERTY, keep_profile
from placement.api import names
from placement.api.times import format_time
from placement.kube.connection import connect
from placement.kube.errors import Forbidden
from placement.kube.resource import CRD
from placement.scheduler.silence import Silence
from tests.agent.rig import joined
from tests.support import objects
from tests.support.chart import installed
from tests.support.cluster import apply_crds
from tests.support.commands import run, run_on
from tests.support.live import Live, condition
from tests.support.schedulers import scheduling
from tests.support.waiting import eventually


@pytest.fixture
def live(client, namespace):
    return Live(client, namespace)


async def health(live, cluster):
    return condition(await live.get(names.PROFILE, cluster), "ControlPlaneHealthy")["status"]


async def test_the_identity_can_write_its_own_clusters_status_and_nothing_else(hub, live, namespace, tmp_path):
    await joined(hub, tmp_path / "other", f"{namespace}/other", "--register")
    kubeconfig = await joined(hub, tmp_path / "own", f"{namespace}/own", "--register")
    assert hub.token not in kubeconfig.read_text()
    assert (await health(live, "own"), (await live.get(names.MEMBER, "own"))["spec"]) == ("Unknown", {})
    async with connect(str(kubeconfig)) as agent:
        for kind in (names.MEMBER, names.PROFILE):
            await agent.patch(kind, namespace, "own", {"status": {}}, subresource="status")
            for name, subresource in (("other", "status"), ("other", ""), ("own", "")):
                with pytest.raises(Forbidden):
                    await agent.patch(kind, namespace, name, {}, subresource=subresource)
        for kind in (*names.HUB_KINDS, SECRET):
            assert not any([await agent.allowed(verb, kind, namespace) for verb in ("create", "update", "delete")])


async def test_a_registered_member_cannot_say_where_its_workloads_go(hub, live, namespace, tmp_path):
    def address(server, field="accessProviders"):
        return {"status": {field: [{"name": "direct", "cluster": {"server": f"https://{server}.invalid"}}]}}

    async with connect(str(await joined(hub, tmp_path / "own", f"{namespace}/own", "--register"))) as agent:

        async def refused(patch):
            try:
                await agent.patch(names.PROFILE, namespace, "own", patch, subresource="status", dry_run=True)
            except Forbidden as error:
                return "an agent may change only" in error.message
            return False

        await eventually(lambda: refused(address("other")))
        await live.patch(names.PROFILE, "own", address("own"), subresource="status")
        for patch in (address("other"), {"status": {"accessProviders": None}}, {"status": None}):
            assert await refused(patch)
        await keep_profile(agent, live.client, names.Ref(namespace, "own"), time.time())
    assert await health(live, "own") == "True"


async def test_a_cluster_registered_in_two_inventories_is_chosen_once(hub, live, new_namespace, tmp_path):
    async def member_id(namespace):
        return (await live.client.get(names.PROFILE, namespace, "own"))["metadata"]["labels"][names.MEMBER_ID_LABEL]

    first, second = live.namespace, await new_namespace()
    for inventory in (first, second):
        await joined(hub, tmp_path / "own", f"{inventory}/own", "--register")
    assert await member_id(first) != await member_id(second)
    for flags in ([f"--member-id={first}.own"], []):
        await joined(hub, tmp_path / "own", f"{second}/own", "--register", *flags)
        assert await member_id(first) == await member_id(second)
    for inventory in (first, second):
        await keep_profile(live.client, live.client, names.Ref(inventory, "own"), time.time())
    await live.create(objects.grant("all", second, namespaces=[first]))
    await live.place("web", inventories=[first, second])
    async with scheduling(hub.kubeconfig, first):
        assert await live.decided("web") == ["own"]


async def test_cluster_properties_reach_the_profile_and_an_administrators_stay(hub, client, live, tmp_path):
    async def kept(now):
        await keep_profile(client, client, names.Ref(live.namespace, "own"), now)
        profile = await live.get(names.PROFILE, "own")
        values = {each["name"]: each["value"] for each in profile["status"]["properties"]}
        return values, profile["metadata"]["resourceVersion"]

    group, kind, plural, (version, _) = CLUSTER_PROPERTY
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {"group": group, "scope": "Cluster", "names": {"kind": kind, "plural": plural}}
    spec["versions"] = [{"name": version, "served": True, "storage": True, "schema": schema}]
    metadata = {"name": f"{plural}.{group}", "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"}}
    await joined(hub, tmp_path / "own", f"{live.namespace}/own", "--register")
    own = {"status": {"properties": [{"name": "tier", "value": "bronze"}]}}
    await live.patch(names.PROFILE, "own", own, subresource="status")
    await apply_crds(client, [{"metadata": metadata, "spec": spec}])
    try:
        for name, value in {"zone": "north", "tier": "gold", "long": "x" * 1025}.items():
            await client.create(CLUSTER_PROPERTY, {"metadata": {"name": name}, "spec": {"value": value}})
        first = await kept(1000)
        assert (first[0], await kept(2000)) == ({"tier": "bronze", "zone": "north"}, first)
        await client.delete(CLUSTER_PROPERTY, "", "zone")
        assert (await kept(3000))[0] == {"tier": "bronze"}
    finally:
        await client.delete(CRD, "", metadata["name"])


async def test_a_managers_profile_and_an_administrators_member_are_left_alone(hub, live, namespace, tmp_path):
    await live.join("managed")
    member = await live.create(objects.member("managed", namespace, labels={"ring": "canary"}))
    refused = await run_on(hub.kubeconfig, "join", "managed", "-n", namespace, "--register")
    assert (refused.status, refused.out, "is kept by tests" in refused.err) == (1, "", True)
    async with connect(str(await joined(hub, tmp_path / "file", f"{namespace}/managed"))) as agent:
        with pytest.raises(Forbidden):
            await agent.patch(names.PROFILE, namespace, "managed", {}, subresource="status")
    assert await live.get(names.MEMBER, "managed") == member


async def test_a_dry_run_makes_nothing_and_prints_no_credential(hub, live, namespace):
    result = await run_on(hub.kubeconfig, "join", f"{namespace}/a", "--register", "--dry-run")
    assert (result.status, result.out, await live.get(names.MEMBER, "a")) == (0, "", None)


async def test_a_token_without_an_end_comes_from_a_secret(hub, live, namespace):
    flags = "--token-days=0", "-o", "kubeconfig", "--hub-server=https://hub.invalid"
    joining = asyncio.create_task(run_on(hub.kubeconfig, "join", f"{namespace}/a", *flags))
    await eventually(lambda: live.get(SECRET, "placement-agent-a"))
    await live.patch(SECRET, "placement-agent-a", {"data": {"token": base64.b64encode(b"issued").decode()}})
    config = yaml.safe_load((await joining).out)
    assert (config["users"][0]["user"], config["clusters"][0]["cluster"]["server"]) == (
        {"token": "issued"},
        "https://hub.invalid",
    )


@pytest.mark.parametrize(
    "flag", ["--cluster=oslo", "--max-resource=cpu=much", "--max-resource=cpu", "--parameter==x", "--namespace=No"]
)
def test_a_bad_flag_of_the_agent_is_named(flag):
    result = run("agent", "--hub-kubeconfig=none", "--cluster=fleet/oslo", flag)
    assert (result.status, result.err.startswith(f"error: {flag.partition('=')[0]}:")) == (2, True)


async def test_a_silent_agents_profile_turns_unknown_and_heartbeats_schedule_nothing(
    hub, client, live, new_namespace, tmp_path
):
    cluster = names.Ref(live.namespace, "own")

    async def beat(name, valid_seconds):
        status = {"reportedAt": format_time(time.time()), "validSeconds": valid_seconds, "pools": []}
        await live.patch(names.MEMBER, name, {"status": status}, subresource="status")

    await joined(hub, tmp_path / "own", str(cluster), "--register")
    await keep_profile(client, client, cluster, time.time())
    assert (await live.get(names.PROFILE, "own"))["status"]["version"]["kubernetes"].startswith("v1.")
    await live.join("managed", healthy=True)
    await live.create(objects.member("managed", live.namespace))
    await beat("managed", 1)
    await beat("own", 300)
    async with (
        installed(hub, client, await new_namespace(), {"scheduler": {"namespaces": [live.namespace]}}) as release,
        scheduling(await release.kubeconfig("scheduler"), live.namespace) as scheduler,
    ):
        await eventually(lambda: scheduler.manager.at_rest)
        before = scheduler.hub.inventory.clusters[cluster]
        await beat("own", 300)
        await live.patch(names.MEMBER, "managed", {"spec": {"labels": {"seen": "after"}}})
        await eventually(lambda: scheduler.hub.inventory.clusters[cluster._replace(name="managed")].labels)
        assert scheduler.hub.inventory.clusters[cluster] is before

        await beat("own", 1)
        await eventually(lambda: scheduler.hub.inventory.clusters[cluster].unhealthy_reason)
        assert (await health(live, "own"), await health(live, "managed")) == ("Unknown", "True")
    await keep_profile(client, client, cluster, time.time())
    assert await health(live, "own") == "True"


def test_time_in_which_the_scheduler_could_not_listen_is_no_silence(monkeypatch):
    silence, cluster, now = Silence(None, leading=lambda: True), names.Ref("fleet", "own"), [1.0]
    monkeypatch.setattr("placement.scheduler.silence.time", type("Clock", (), {"monotonic": lambda: now[0]}))
    profile = objects.profile("own") | {"spec": {"clusterManager": {"name": names.AGENT_MANAGER}}}
    profile["metadata"]["resourceVersion"] = "1"
    silence.take(names.PROFILE, cluster, profile)
    silence.take(names.MEMBER, cluster, {"status": {"reportedAt": objects.LONG_AGO, "validSeconds": 60}})
    for now[0] in (1000, 5000):
        silence.listen(False)
        assert silence.overdue(now[0]) == []
        silence.listen(True)
        assert [silence.overdue(now[0] + seconds) for seconds in (59, 60)] == [[], [cluster]]
