"""The dispatcher and the scheduler on a real API server."""

import asyncio
import os
import sys
from itertools import pairwise

import pytest
from prometheus_client import REGISTRY

from placement.agent.queues import Queues
from placement.api import names
from placement.api.kueue import CLUSTER_QUEUE, FLAVOR, LOCAL_QUEUE, WORKLOAD
from placement.api.names import Ref
from placement.bridges.multikueue import reconciler
from placement.kube.connection import connect
from placement.kube.errors import Forbidden, Invalid, NotInstalled
from placement.kube.informer import Informer
from tests.multikueue import kueue
from tests.multikueue.double import Kueue
from tests.support import objects
from tests.support.chart import installed
from tests.support.cluster import apply_crds, new_account
from tests.support.commands import ROOT
from tests.support.demands import GPU
from tests.support.proxy import Answer, Hold, LoseResponse
from tests.support.schedulers import scheduling
from tests.support.waiting import eventually, running


@pytest.fixture
async def site(client, new_namespace):
    """After each test: no nomination ever lost a name, unless Kueue cleared it."""
    try:
        await client.api_version(WORKLOAD)
    except NotInstalled:
        await apply_crds(client, kueue.definitions())
    site, seen = Kueue(client, await new_namespace(), await new_namespace()), []
    await site.set_up()
    watcher = Informer(
        client, WORKLOAD, lambda change: change.obj and seen.append(change.obj), namespace=site.team.namespace
    )
    async with running(watcher.run()):
        await eventually(lambda: watcher.synced)
        yield site
    await client.delete_all(WORKLOAD, site.team.namespace)
    for before, after in pairwise(sorted(seen, key=Ref.of)):
        old, new = (each.get("status", {}).get("nominatedClusterNames", []) for each in (before, after))
        assert not new or Ref.of(before) != Ref.of(after) or new[: len(old)] == old


@pytest.fixture
async def scheduler(hub, site):
    async with scheduling(hub.kubeconfig, site.team.namespace):
        yield


def waiting(reason):
    return REGISTRY.get_sample_value("placement_multikueue_waiting_workloads", {"reason": reason})


async def test_a_whole_life_with_the_charts_account_alone(hub, client, site, scheduler, new_namespace):
    values = {"scheduler": {"enabled": False}, "multikueue": {"enabled": True, "kueueNamespace": site.fleet.namespace}}
    await site.template(count=2, demand={})
    async with installed(hub, client, await new_namespace(), values) as release:
        kubeconfig = await release.kubeconfig("multikueue")
        arguments = [*await release.arguments("multikueue"), "--kubeconfig", kubeconfig, "--listen=127.0.0.1:0"]
        command, env = [sys.executable, "-m", "placement", "multikueue"], {**os.environ, "PYTHONPATH": str(ROOT)}
        child = hub.keeper.spawn("multikueue", [*command, *arguments], env=env)
        try:
            await site.submit()
            await site.report_pods()
            await site.nominated(["w-a", "w-b"])
            await site.said("Nominated")
            await site.admit("w-b")
            placement = await site.pinned("b")
            owner = await site.team.get(WORKLOAD, "w")
            assert placement["metadata"]["ownerReferences"][0]["uid"] == owner["metadata"]["uid"]
            assert placement["spec"]["demand"] == {"replicas": 2, "requests": {"cpu": "1"}}

            await site.move(lambda status, at: kueue.released(kueue.evicted(status, at), at))
            await site.cleared()
            await site.reserve()
            await site.nominated(["w-a", "w-b"])
            await site.admit("w-a")
            await site.pinned("a")

            await site.apply(kueue.worker("w-a", "a", active=False))
            await site.apply(kueue.template("only-a", site.team.namespace, select=[{"names": ["a"]}]))
            await site.submit("probe", template="only-a")
            await site.said("TemplateUnmet", "probe")  # so the dispatcher has seen the loss
            await site.team.delete(WORKLOAD, "probe")
            await site.move(kueue.evicted)
            await site.nominated(["w-b", "w-c"])
            await site.admit("w-c")
            await site.pinned("c")

            await site.move(kueue.finished)
            await site.cleared()
            assert not any(level in child.log.read_text() for level in ('"warning"', '"error"'))
        finally:
            child.kill()
        async with connect(str(kubeconfig)) as account:
            for verb, kind in [("patch", WORKLOAD), ("create", names.DECISION), ("update", names.TEMPLATE)]:
                assert not await account.allowed(verb, kind, site.team.namespace)


async def test_the_double_strands_a_job_that_is_nominated_in_another_way(site):
    await site.submit()
    await site.team.patch(WORKLOAD, "w", {"status": {"nominatedClusterNames": ["w-a"]}}, subresource="status")
    with pytest.raises(Invalid):
        await site.admit("w-a")


async def test_a_write_that_is_overtaken_conflicts_and_undoes_nothing(site, scheduler, proxy):
    async def overtaken(cause, rival):
        rule = proxy.add(Hold(), method="PATCH", path="/workloads/")
        await cause()
        held = await eventually(lambda: [each for each in proxy.writes("/workloads/") if each.status is None])
        await rival()
        proxy.remove(rule)
        assert await eventually(lambda: held[0].status) == 409

    await site.template()
    async with site.dispatching(proxy.kubeconfig):
        await overtaken(site.submit, site.report_pods)
        await site.nominated(["w-a"])
        assert "PodsReady" in [each["type"] for each in (await site.status())["conditions"]]
        await overtaken(lambda: site.template(count=2), lambda: site.admit("w-a"))
        await site.pinned("a")
        assert ((await site.status())["clusterName"], await site.nomination()) == ("w-a", [])


async def test_a_standby_carries_on_in_mid_round(hub, site, scheduler, proxy):
    lease = Ref(site.fleet.namespace, "dispatcher")
    await site.template(rounds={"afterSeconds": 1}, select=[{"names": ["a", "b"]}])
    async with asyncio.TaskGroup() as group:
        done = asyncio.Event()

        async def stand_by():
            async with site.dispatching(proxy.kubeconfig, lease):
                await done.wait()

        async with site.dispatching(hub.kubeconfig, lease):
            await site.submit()
            await site.nominated(["w-a", "w-b"])
            group.create_task(stand_by())
            await eventually(lambda: any(each.path.endswith("/dispatcher") for each in proxy.requests))
            await site.template(rounds={"afterSeconds": 3600}, select=[{"names": ["a", "b"]}])
            (before,) = await site.placements()
            assert proxy.writes() == []
        await site.template(rounds={"afterSeconds": 1})
        await site.nominated(["w-a", "w-b", "w-c"])
        assert [each["metadata"]["uid"] for each in await site.placements()] == [before["metadata"]["uid"]]
        done.set()


async def test_every_wait_has_an_event_and_is_counted(hub, site, proxy, monkeypatch):
    monkeypatch.setattr(reconciler, "PATIENCE_SECONDS", 0.1)
    async with site.dispatching(proxy.kubeconfig):
        await site.submit()
        await site.said("TemplateNotFound")
        assert waiting("TemplateNotFound") == 1

        quota = proxy.add(Answer(403), method="POST", path="/placements")
        await site.template()
        await site.said("WriteRefused")
        proxy.remove(quota)
        await site.said("NotDecided")
        assert (waiting("TemplateNotFound"), waiting("NotDecided"), await site.nomination()) == (0, 1, [])

        async with scheduling(hub.kubeconfig, site.team.namespace):
            await site.nominated(["w-a"])
            await eventually(lambda: waiting("NotDecided") == 0)
            await site.team.delete(WORKLOAD, "w")
            await site.cleared()


async def test_a_lost_answer_leaves_one_placement_and_an_edit_is_not_followed(site, scheduler, proxy):
    async def replaced(name):
        found = await site.placements()
        return len(found) == 1 and found[0]["metadata"]["name"] != name and found[0]["metadata"]["name"]

    await site.template()
    proxy.add(LoseResponse(), method="POST", path="/placements", times=1)
    async with site.dispatching(proxy.kubeconfig):
        await site.submit(name := "w" * 253)
        await site.nominated(["w-a"], name)
        first = await eventually(lambda: replaced(None))
        await site.team.edit(first, select=[{"names": ["c"]}])
        await site.team.decided(await eventually(lambda: replaced(first)), ["a"])
        assert await site.nomination(name) == ["w-a"]


async def test_without_a_template_or_profiles_no_scheduler_is_needed(hub, client, site):
    await client.delete_all(names.PROFILE, site.fleet.namespace)
    await site.apply(kueue.worker("w-b", "b", active=False))
    await site.submit(template=None)
    async with site.dispatching(hub.kubeconfig):
        await site.nominated(["w-a", "w-c"])
        await site.admit("w-c")
    assert await site.placements() == []


async def test_an_agents_report_of_queues_spreads_a_burst(hub, client, site, scheduler):
    reporter, flavor = Queues(client, lambda: None), kueue.flavor(tolerations=[{"key": "spot", "operator": "Exists"}])
    queue, local = kueue.gpu_queue("gpus", 3), kueue.running("local", "gpus", 1, site.team.namespace)
    await client.apply(FLAVOR, flavor, field_manager="kueue")
    for kind, obj in ((CLUSTER_QUEUE, queue), (WORKLOAD, local)):
        for subresource in ("", "status"):
            await client.apply(kind, obj, field_manager="kueue", subresource=subresource)
    await site.team.delete(LOCAL_QUEUE, "batch")  # its ClusterQueue cannot be changed
    await site.apply(kueue.local_queue(site.team.namespace) | {"spec": {"clusterQueue": "gpus"}})
    async with running(reporter.run()):
        (reported,) = await eventually(lambda: reporter.report()["queues"])
    assert reported["flavors"][0]["tolerations"] == flavor["spec"]["tolerations"]
    for name in "ab":
        await site.fleet.patch(names.MEMBER, name, {"spec": {"capacity": {GPU: 99}}})
    await site.fleet.patch(names.MEMBER, "a", {"status": reporter.report()}, subresource="status")

    jobs = [f"job-{number}" for number in range(4)]
    await site.template(demand={})
    for name in jobs:
        await site.submit(name, usage={GPU: 2})

    async def spread():
        assert sorted([await site.nomination(name) for name in jobs]) == [["w-a"], ["w-b"], ["w-b"], ["w-b"]]
        return True

    async with site.dispatching(hub.kubeconfig):
        await eventually(spread)


async def test_only_who_may_write_a_workloads_status_can_mark_a_placement_as_a_job(hub, client, site, new_namespace):
    namespace, label = site.team.namespace, {names.WORKLOAD_LABEL: "w"}
    edits = {"apiGroups": [names.GROUP], "resources": ["placements"], "verbs": ["create", "patch"]}
    nominates = {"apiGroups": [WORKLOAD.group], "resources": ["workloads/status"], "verbs": ["patch"]}
    marked = objects.placement("p", namespace, labels=label, job={"reserved": 1})

    async def account(*rules):
        token = await new_account(client, namespace, rules)
        return connect(str(hub.write_kubeconfig(hub.directory / f"{namespace}-{len(rules)}", token=token)))

    async def refused(write):
        try:
            await write
        except Forbidden as error:
            return "only the MultiKueue dispatcher" in str(error)
        return False

    async with (
        installed(hub, client, await new_namespace()),
        await account(edits) as tenant,
        await account(edits, nominates) as dispatcher,
    ):
        await eventually(lambda: refused(tenant.create(names.PLACEMENT, marked, dry_run=True)))
        await eventually(lambda: dispatcher.allowed("create", names.PLACEMENT, namespace))
        await dispatcher.create(names.PLACEMENT, marked)
        await tenant.create(names.PLACEMENT, objects.placement("plain", namespace), dry_run=True)

        def patch(change):
            return tenant.patch(names.PLACEMENT, namespace, "p", change)

        assert await refused(patch({"spec": {"count": 9}}))
        assert await refused(patch({"metadata": {"labels": None}}))
        await patch({"metadata": {"annotations": {"note": "mine"}}})
        assert await refused(patch({"metadata": {"labels": None}, "spec": {"job": None}}))
        assert await refused(patch({"metadata": {"finalizers": ["example.com/keep"]}}))
        await dispatcher.patch(names.PLACEMENT, namespace, "p", {"spec": {"job": None}})
        await patch({"spec": {"count": 9}})
        assert await refused(patch({"spec": marked["spec"]}))
