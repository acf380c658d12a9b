"""A real hub, two real members with the real kube-scheduler, and a simulated autoscaler."""

import asyncio
import contextlib
import copy
import json
import signal

import pytest
import yaml

from placement.agent.bookings.manifests import REQUEST
from placement.agent.bookings.pauses import FOR_EVER, delay_of
from placement.agent.capacity.shapes import CONFIG_MAP_NAME
from placement.api import names
from placement.decisions.excerpts import excerpt_name
from placement.kube.resource import CONFIG_MAP, POD, POD_TEMPLATE
from placement.sandbox.fake_nodes import MAX_ANNOTATION, MIN_ANNOTATION, POOL_ANNOTATION, default_templates
from tests.agent.rig import GPU, SYSTEM, charted_members, site
from tests.support.commands import run_in_a_process, run_on
from tests.support.live import Live, condition
from tests.support.proxy import Answer
from tests.support.schedulers import scheduling
from tests.support.waiting import eventually, running


@pytest.fixture(scope="module")
def members():
    with charted_members("first", "second") as started:
        yield started


@pytest.fixture
def live(client, namespace):
    return Live(client, namespace)


@pytest.fixture
async def first(members, hub, live, tmp_path):
    async with site(members[0], hub, live, tmp_path) as made:
        yield made


@pytest.fixture
async def second(members, hub, live, tmp_path):
    async with site(members[1], hub, live, tmp_path) as made:
        yield made


@pytest.fixture
async def scheduler(hub, namespace):
    async with scheduling(hub.kubeconfig, namespace) as started:
        yield started


def nodes_of_gpus(replicas):
    return {"replicas": replicas, "requests": {GPU: 8}, "provision": True}


async def healthy(live, *sites):
    async def all_are():
        profiles = [await live.get(names.PROFILE, each.name) for each in sites]
        return all(condition(each, "ControlPlaneHealthy")["status"] == "True" for each in profiles)

    await eventually(all_are)


@contextlib.contextmanager
def after_every_change(state, check):
    """Calls `check` now, and whenever the scheduler has taken in an object or changed a promise."""

    def checked(change):
        def call(*arguments, **options):
            result = change(*arguments, **options)
            check()
            return result

        return call

    check()
    with pytest.MonkeyPatch.context() as patch:
        for owner, method in ((state, "take"), (state.index.ledger, "promise")):
            patch.setattr(owner, method, checked(getattr(owner, method)))
        yield


async def test_more_gpus_than_exist_are_booked_landed_released_and_counted_once(hub, live, scheduler, first):
    """The pool can have 4 nodes. With 3 promised, 1 is left for others at every step: never 0, never 2."""
    cluster, unpromised = names.Ref(live.namespace, "first"), set()

    def audit():
        columns = scheduler.hub.inventory.columns()
        (position,) = columns.positions([cluster])
        unpromised.add(scheduler.hub.index.ledger.over(columns).account(position).free[GPU] // 8000)

    with first.agent() as agent:
        await healthy(live, first)
        assert len(await first.gpu_nodes()) == 1
        await live.place("train", demand=nodes_of_gpus(3))
        await live.decided("train", ["first"])
        with after_every_change(scheduler.hub, audit):
            await first.booking("Booked", 3)
            assert (await first.requested(), len(await first.gpu_nodes())) == ([3], 3)
            await eventually(lambda: is_ready(live, "train"))
            explained = await run_on(hub.kubeconfig, "explain", "train", "-n", live.namespace, "--cluster", "first")
            assert "booking Booked" in explained.out

            await first.deliver("train", 3)
            await first.booking("Landed", 3)
            await first.released()
            assert [each["pods"] for each in (await first.status())["usage"]] == [3]
            await eventually(
                lambda: (
                    scheduler.hub.inventory.clusters[cluster].bookings[cluster._replace(name="train")].state == "Landed"
                )
            )
        assert (unpromised, len(await first.gpu_nodes())) == ({1}, 3)

        await live.edit("train", demand={"replicas": 4})
        await first.booking("Booked", 4)
        assert await first.requested() == [1]
        assert (await agent.get("/readyz"))[0] == 200
        assert '"warning"' not in agent.log
        assert "forbidden" not in agent.log.lower()


async def is_ready(live, name):
    return condition(await live.get(names.PLACEMENT, name))["status"] == "True"


async def test_out_of_stock_in_the_first_member_it_ends_in_the_second(live, scheduler, first, second):
    """The timeout is short only while the second agent is frozen, so its own booking races with no clock."""
    with first.agent(), second.agent() as standing_by:
        await healthy(live, first, second)
        first.autoscaler.out_of_stock = True
        await live.place("train", count=1, tiers=[{"names": ["first"]}], demand=nodes_of_gpus(2))
        await live.decided("train", ["first"])
        await first.booking("Pending")
        standing_by.signal(signal.SIGSTOP)
        await live.edit("train", demand={"provisionTimeoutSeconds": 1})
        assert "no Ready nodes for 2 replicas" in (await first.booking("Failed"))["message"]
        await live.decided("train", ["second"])
        await live.edit("train", demand={"provisionTimeoutSeconds": None})
        await live.decided("train", ["second"])
        standing_by.signal(signal.SIGCONT)
        await second.booking("Booked")
        await second.deliver("train", 2)
        await second.booking("Landed")
        await first.released()

        async def entry_is_gone():
            return (await first.status())["bookings"] == []

        await eventually(entry_is_gone)
        assert (len(await first.gpu_nodes()), len(await second.gpu_nodes())) == (1, 2)


async def test_where_requests_get_no_answer_placeholders_hold_nodes_until_preempted(live, scheduler, first):
    first.autoscaler.ignores_requests = True
    with first.agent("--answer-seconds=1"):
        await healthy(live, first)
        await live.place("train", demand=nodes_of_gpus(2))
        await first.booking("Booked")
        placeholders = await first.objects(POD)
        assert [(each["spec"]["priority"], "nodeName" in each["spec"]) for each in placeholders] == [(-10, True)] * 2
        assert await first.requested() == []
        await first.deliver("train", 2)
        await first.booking("Landed")
        await first.released()
        assert len(await first.gpu_nodes()) == 2


async def asked(member, method):
    async def there():
        return await member.objects(REQUEST if method == "requests" else POD)

    return await eventually(there)


@pytest.mark.parametrize("method", ["requests", "placeholders"])
async def test_pods_that_come_before_the_autoscaler_has_acted_buy_the_only_nodes(live, scheduler, first, method):
    async with first.by_hand() as autoscaler:
        with first.agent(f"--method={method}"):
            await healthy(live, first)
            await live.place("train", demand=nodes_of_gpus(3))
            await asked(first, method)
            await first.deliver("train", 3)
            await first.released()
            await first.unschedulable(2)
            for _ in range(3):
                await autoscaler.run_once()
            await first.booking("Landed")
            assert len(await first.gpu_nodes()) == 3


async def test_placeholders_whose_nodes_are_coming_buy_no_more_however_slow_the_agent(live, scheduler, first):
    async def two_have(delay):
        return [delay_of(each) for each in await first.objects(POD) if "nodeName" not in each["spec"]] == [delay] * 2

    first.kubelet.starts_nodes = False
    async with first.by_hand() as autoscaler:
        with first.agent("--method=placeholders") as agent:
            await healthy(live, first)
            await live.place("train", demand=nodes_of_gpus(3))
            await first.unschedulable(2)
            await eventually(lambda: two_have(None))
            await autoscaler.run_once()
            await eventually(lambda: two_have(FOR_EVER))

            agent.signal(signal.SIGSTOP)
            await first.deliver("train", 3)
            await eventually(lambda: first.client.list(POD, "default", field_selector="spec.nodeName!="))
            await first.unschedulable(4)
            await autoscaler.run_once()
            agent.signal(signal.SIGCONT)
            assert len(await first.gpu_nodes()) == 3


async def test_a_declared_group_is_booked_with_another_and_its_shape_survives_a_restart(live, scheduler, second):
    """Its taint is the one that this member's admission tolerates for pods, and not for a request's template."""
    general, gpu = default_templates()
    gpu["metadata"]["annotations"][MAX_ANNOTATION] = "2"
    twin = copy.deepcopy(gpu) | {"spec": {"taints": [{"key": GPU, "effect": "NoSchedule"}]}}
    twin["metadata"]["annotations"] |= {POOL_ANNOTATION: "twin", MIN_ANNOTATION: "0"}
    declared = {"name": "twin", "allocatable": {GPU: 8}, **twin["spec"]}

    async def stored():
        return "twin" in (await second.client.get(CONFIG_MAP, SYSTEM, CONFIG_MAP_NAME))["data"]["groups"]

    async def offered_again():
        pools = (await second.status())["pools"]
        return [each["count"] for pool in pools if pool["taints"] for each in pool["headroom"]] == [2]

    async with second.by_hand([general, gpu, twin]) as autoscaler:
        autoscaler.pace.loop = 0.1
        with second.agent(f"--node-group={json.dumps(declared)}", f"--max-resource={GPU}=32") as agent:
            await healthy(live, second)
            async with running(autoscaler.run()):
                await live.place("train", demand=nodes_of_gpus(4))
                await second.booking("Booked", 4)
                assert (sum(await second.requested()), len(await second.gpu_nodes())) == (4, 4)
                await eventually(stored)
            agent.signal(signal.SIGTERM)
            await agent.exit_status()
        await second.reset()
        await autoscaler.run_once()
        with second.agent():
            await eventually(offered_again)


async def test_a_restart_adopts_what_was_made_and_keeps_the_time_of_a_failure(live, scheduler, first):
    async def reported_by_the_next(agent):
        agent.signal(signal.SIGTERM)
        assert await agent.exit_status() == 0
        before = await first.status()
        with first.agent():

            async def newer():
                return (status := await first.status())["reportedAt"] != before["reportedAt"] and status

            return before["bookings"], (await eventually(newer))["bookings"]

    with first.agent("--max-pods=1") as agent:
        await live.place("held", demand={"requests": {"cpu": 1}, "provision": True})
        await first.booking("Booked")
        made = {each["metadata"]["uid"] for each in await first.objects()}
        await first.deliver("running", 1)
        await eventually(lambda: has_usage(first))
        await live.place("running", demand=nodes_of_gpus(2))
        await agent.logged("is Failed: the agent's cap on pods allows 0 of 1 replica")
        await live.reported("running", "BookingFailed")
        before, after = await reported_by_the_next(agent)
    assert [each["state"] for each in before] == ["Booked", "Failed"]
    assert after == before
    assert {each["metadata"]["uid"] for each in await first.objects()} == made
    await live.decided("running", ["first"])


@pytest.mark.slow
async def test_a_drain_waits_until_every_pod_is_ready_on_the_replacement(hub, live, scheduler, first, second):
    async def reports(member, **counts):
        async def agrees():
            usage = (await member.status()).get("usage", [])
            return {name: sum(each.get(name, 0) for each in usage) for name in counts} == counts

        await eventually(agrees)

    with first.agent(), second.agent():
        await healthy(live, first, second)
        await live.place("web", count=1, tiers=[{"names": ["first"]}], disruption={"waitFor": "Healthy"})
        await live.decided("web", ["first"])
        await first.deliver("web", 1, resources={})
        await reports(first, pods=1, ready=1)

        draining = asyncio.create_task(run_in_a_process(hub.kubeconfig, "drain", f"{live.namespace}/first"))
        await live.reported("web", "Replacement", "RemovalsHeld")
        (gated,) = await second.deliver("web", 1, resources={}, schedulingGates=[{"name": "example.com/later"}])
        await second.deliver("web", 1, resources={})
        await reports(second, pods=1, ready=1, unbound=1)
        shown = await run_on(hub.kubeconfig, "status", f"{live.namespace}/web")
        assert f"{live.namespace}/second 0 - Progressing Selected" in shown.rows()
        assert (await live.decision("web"), draining.done()) == (["first", "second"], False)

        await second.client.patch(POD, *names.Ref.of(gated), {"spec": {"schedulingGates": None}})
        assert (await draining, await live.decided("web")) == (0, ["second"])


async def has_usage(member):
    return (await member.status())["usage"]


async def test_it_changes_nothing_while_the_hub_is_away_and_deletes_only_its_own(live, scheduler, first, proxy):
    config = yaml.safe_load(first.hub_kubeconfig.read_text())
    config["clusters"][0]["cluster"]["server"] = proxy.server
    first.hub_kubeconfig.write_text(yaml.safe_dump(config))
    with first.agent() as agent:
        await live.place("train", demand=nodes_of_gpus(1))
        await first.booking("Booked")
        watches = [seen for seen in proxy.requests if "placementdecisions" in seen.path]
        assert {seen.query["fieldSelector"] for seen in watches} == {
            f"metadata.name={excerpt_name(names.Ref(live.namespace, 'first'))}"
        }
        (template,) = await first.objects(POD_TEMPLATE)
        metadata = {"namespace": SYSTEM, "name": "a-copy", "labels": template["metadata"]["labels"]}
        await first.client.create(POD_TEMPLATE, {"metadata": metadata, "template": template["template"]})

        outage = proxy.add(Answer(502))
        proxy.break_watches()
        await agent.logged("cannot follow placementdecisions")
        await first.deliver("train", 1)
        await eventually(lambda: first.client.list(POD, "default", field_selector="spec.nodeName!="))
        refused = outage.hits
        await eventually(lambda: outage.hits > refused)
        assert ((await agent.get("/readyz"))[0], len(await first.objects(REQUEST, POD_TEMPLATE))) == (503, 3)

        proxy.clear()
        await first.booking("Landed")
        assert [each["metadata"]["name"] for each in await first.objects()] == ["a-copy"]


async def test_the_agent_is_refused_on_another_clusters_member(live, first, second):
    with first.agent("--cluster", f"{live.namespace}/second") as agent:
        assert await agent.exit_status() == 1
        assert f"may not write the status of the Member {live.namespace}/second" in agent.log
    assert await second.status() == {}
