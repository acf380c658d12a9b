"""Several schedulers on one hub: a leader with a standby, and shards."""

import contextlib
import signal

import pytest

from placement.api import names
from placement.api.names import Ref
from placement.api.terms import LabelSelector
from placement.kube.informer import Informer
from placement.kube.manager import Election
from placement.kube.resource import LEASE
from tests.support import churn
from tests.support.live import Live
from tests.support.proxy import Hold, Proxy
from tests.support.schedulers import SchedulerProcess, digested, known, rested, scheduling
from tests.support.waiting import eventually
from tests.support.watcher import watching


@pytest.fixture
def election(namespace):
    return Election(Ref(namespace, "scheduler"))


@pytest.fixture
def process(hub, namespace):
    def spawn(kubeconfig, lease_seconds):
        lease = "--lease-namespace", namespace, "--lease-seconds", str(lease_seconds)
        return SchedulerProcess(hub, kubeconfig, "--namespace", namespace, *lease)

    return spawn


@pytest.fixture
def caught_up(monkeypatch):
    """The informers that were asked to catch up."""
    asked, catch_up = [], Informer.catch_up

    async def noted(informer):
        asked.append(informer)
        await catch_up(informer)

    monkeypatch.setattr(Informer, "catch_up", noted)
    return asked


def decision_writes(proxy):
    return [seen for seen in proxy.writes() if "leases" not in seen.path and "events" not in seen.path]


async def holder(live):
    (lease,) = await live.client.list(LEASE, live.namespace)
    return lease["spec"].get("holderIdentity")


async def test_the_first_leader_does_not_wait_for_caches_that_cannot_lag(live, start, election, caught_up):
    await live.place("web")
    async with start(election=election):
        await live.decided("web", [])
    async with start(election=election) as scheduler:
        await rested(scheduler)
    assert caught_up == []


async def test_a_standby_whose_caches_lag_takes_over_without_a_write(live, hub, start, proxy, election, caught_up):
    await live.join("a")
    await live.place("web")
    await live.place("gone")
    first = contextlib.AsyncExitStack()
    leading = await first.enter_async_context(scheduling(hub.kubeconfig, live.namespace, election=election))
    await live.decided("web", ["a"])
    await live.decided("gone", ["a"])
    async with start(election=election) as standby:
        async with first:
            await eventually(lambda: standby.manager.problem() is None and proxy.open_watches("leases"))
            proxy.stall_watches("multicluster")
            await live.join("b")
            await live.decided("gone", ["a", "b"])
            await live.delete(names.PLACEMENT, "gone")
            await live.place("new", count=1)
            await live.decided("web", ["a", "b"])
            await live.decided("new")
            await digested(leading, live)
        await rested(standby)
        assert caught_up
        assert {ref.name for ref in standby.hub.placements} == {"web", "new"}
        assert Ref(live.namespace, "web") in standby.hub.index.placements_on(Ref(live.namespace, "b"))
        assert decision_writes(proxy) == []
        await live.join("c")
        await live.decided("web", ["a", "b", "c"])


async def test_kill_9_in_the_middle_of_a_rewrite(live, hub, proxy, process):
    fleet = churn.Churn(live, 200)
    await fleet.populate()
    await live.place("web", **churn.SPEC)
    async with scheduling(hub.kubeconfig, live.namespace):
        await live.decided("web", fleet.expected)
    await fleet.crowd()
    proxy.add(None, path="placementdecisions", when=lambda seen: seen.is_write, times=2)
    held = proxy.add(Hold(), path="placementdecisions", when=lambda seen: seen.is_write)
    async with watching(live, "web", fleet.staying):
        with process(proxy.kubeconfig, 2) as leader:
            await eventually(lambda: held.hits)
            leader.kill()
        assert await live.decision("web") is None
        with process(hub.kubeconfig, 2):
            await live.decided("web", fleet.expected)
            late = proxy.writes("placementdecisions")[2]
            proxy.remove(held)
            assert await eventually(lambda: late.status) == 409
            await fleet.play("web", 2)


async def test_a_leader_that_was_frozen_past_its_lease_writes_no_more(live, hub, proxy, process):
    fleet = churn.Churn(live, 10)
    await fleet.populate()
    await live.place("web", **churn.SPEC)
    with process(proxy.kubeconfig, 2) as frozen:
        await live.decided("web", fleet.expected)
        with process(hub.kubeconfig, 15) as standby:
            await standby.ready()
            async with watching(live, "web", fleet.staying):
                frozen.signal(signal.SIGSTOP)
                await fleet.play("web", 3)
                proxy.requests.clear()
                frozen.signal(signal.SIGCONT)
                await eventually(lambda: any("leases" in seen.path and not seen.is_write for seen in proxy.requests))
                await fleet.play("web", 2)
                assert "placement_leader 0" in (await frozen.get("/metrics"))[1]
                assert decision_writes(proxy) == []
                standby.signal(signal.SIGTERM)
                assert await standby.exit_status() == 0
                await fleet.play("web", 2)


async def test_sigterm_finishes_the_writes_in_flight_and_releases_the_lease(live, proxy, process):
    await live.join("a")
    await live.place("web")
    held = proxy.add(Hold(), method="POST", path="placementdecisions")
    with process(proxy.kubeconfig, 15) as leader:
        await eventually(lambda: held.hits)
        leader.signal(signal.SIGTERM)
        await leader.logged("stopping")
        assert await holder(live)
        proxy.remove(held)
        assert await leader.exit_status() == 0
    assert await live.decided("web") == ["a"]
    assert not await holder(live)


async def test_a_namespace_shard_leaves_other_namespaces_alone(live, hub, start, proxy, new_namespace):
    other = Live(live.client, await new_namespace())
    for each in (live, other):
        await each.join("a")
        await each.place("web")
    async with scheduling(hub.kubeconfig, other.namespace):
        await other.decided("web", ["a"])
    await other.delete(names.PLACEMENT, "web")
    await other.place("waiting")
    async with start() as scheduler:
        await live.decided("web", ["a"])
        await rested(scheduler)
    assert [seen for seen in proxy.requests if other.namespace in seen.path] == []
    assert len(await other.slices("web")) == 1


async def test_selector_shards_keep_to_their_own_and_hand_a_placement_over(live, hub, proxy, tmp_path):
    def shard(via, name):
        return scheduling(via.kubeconfig, live.namespace, selector=LabelSelector(matchLabels={"shard": name}))

    def touched(via):
        return {name for name in ("left", "right") for seen in decision_writes(via) if name.encode() in seen.body}

    await live.join("a")
    for name in ("left", "right"):
        await live.place(name, labels={"shard": name})
    async with Proxy(hub, tmp_path) as second, shard(proxy, "left") as left, shard(second, "right") as right:

        async def follow(*clusters):
            for name in ("left", "right"):
                await live.decided(name, clusters)
            for scheduler in (left, right):
                await known(scheduler, live, *clusters)
                await digested(scheduler, live)

        await follow("a")
        await live.join("b")
        await follow("a", "b")
        assert (touched(proxy), touched(second)) == ({"left"}, {"right"})

        proxy.requests.clear()
        second.requests.clear()
        await live.patch(names.PLACEMENT, "left", {"metadata": {"labels": {"shard": "right"}}})
        await follow("a", "b")
        assert decision_writes(second) == []
        await live.join("c")
        await follow("a", "b", "c")
        assert (touched(proxy), touched(second)) == (set(), {"left", "right"})


async def test_a_standby_has_checked_the_decisions_before_it_takes_over(live, hub, start, election, monkeypatch):
    await live.join("a", "b")
    await live.place("calm", select=[{"names": ["a"]}])
    await live.place("timed", count=1, tiers=[{"names": ["b"]}, {}], failover={"afterSeconds": 3600})
    first, stepped = contextlib.AsyncExitStack(), []
    leading = await first.enter_async_context(scheduling(hub.kubeconfig, live.namespace, election=election))
    await live.decided("timed", ["b"])
    async with start(election=election) as standby:
        async with first:
            await live.edit("timed", tolerations=[{"key": "x", "operator": "Exists"}])
            await live.decided("timed", ["b"])
            await digested(leading, live)
            wanted = {ref: it.stored_status for ref, it in leading.hub.placements.items()}
            await eventually(lambda: wanted == {ref: it.stored_status for ref, it in standby.hub.placements.items()})
            await eventually(lambda: standby.manager.problem() is None and not standby.standby.is_behind)
            step = standby.hub.step
            monkeypatch.setattr(standby.hub, "step", lambda ref, now: stepped.append(ref.name) or step(ref, now))
        await rested(standby)
        assert stepped == []
        await live.drain("b")
        await live.decided("timed", ["a"])
        assert set(stepped) == {"timed"}
