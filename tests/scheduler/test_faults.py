"""Whatever happens to its requests, no staying cluster is ever absent and the decision ends where it should."""

import asyncio
import contextlib
import json

import pytest
from prometheus_client import REGISTRY

from placement.api import names
from placement.kube.serving import serve
from tests.support import churn
from tests.support.live import Live, clusters_in, numbered
from tests.support.proxy import Answer, Hold, LoseResponse
from tests.support.schedulers import digested, fetch, rested, scheduling
from tests.support.waiting import eventually
from tests.support.watcher import watching


def is_for(placement):
    def check(seen):
        name = seen.is_write and (json.loads(seen.body).get("metadata") or {}).get("name")
        return seen.is_write and (name or seen.path.rpartition("/")[2]).partition("-")[0] == placement

    return check


async def test_a_crash_at_any_write_loses_no_cluster(live, start, proxy):
    """The same change reaches several Placements, and the nth is cut off after n writes."""
    fleet, placements = churn.Churn(live, 200), [f"after{writes}" for writes in range(7)]
    await fleet.populate()
    for name in placements:
        await live.place(name, **churn.SPEC)
    async with start() as scheduler:
        await rested(scheduler)

    async def crash_and_recover(expected):
        cuts = []
        for writes, name in enumerate(placements):
            proxy.add(None, when=is_for(name), times=writes)
            cuts.append(proxy.add(Answer(500), when=is_for(name)))
        async with start() as crashing:
            await rested(crashing)
        proxy.clear()
        assert cuts[-1].hits == 0, "the last one should have had writes to spare"
        async with start():
            for name in placements:
                await live.decided(name, expected)
        return sum(cut.hits > 0 for cut in cuts)

    async with contextlib.AsyncExitStack() as stack:
        for name in placements:
            await stack.enter_async_context(watching(live, name, fleet.staying))
        await live.join("c000", labels={"serving": "yes"})
        assert await crash_and_recover(["c000", *fleet.expected]) >= 2
        await fleet.crowd()
        assert await crash_and_recover(["c000", *fleet.expected]) >= 4
        for name in placements:
            await live.edit(name, select=[{"cel": "size(cluster.name) == 4"}])
        assert await crash_and_recover(["c000", *fleet.staying]) >= 4


async def test_a_failed_list_writes_nothing_and_shows(live, start, proxy, new_namespace, caplog):
    await live.join(*"abc")
    await live.place("web")
    async with start():
        await live.decided("web", [*"abc"])
    await Live(live.client, await new_namespace()).join(*numbered(1, 500))  # fills the first page
    proxy.requests.clear()
    first_page = proxy.add(Answer(500), path="clusterprofiles")
    async with start() as scheduler, serve("127.0.0.1:0", scheduler.manager.problem) as address:

        async def shows(rule):
            errors = REGISTRY.get_sample_value("placement_informer_errors_total", {"resource": "clusterprofiles"})
            hits = rule.hits
            await eventually(lambda: rule.hits >= hits + 2)
            status, text = await fetch(address, "/readyz")
            assert (status, "clusterprofiles" in text) == (503, True), text
            assert 'placement_informer_synced{resource="clusterprofiles"} 0' in (await fetch(address, "/metrics"))[1]
            assert (
                REGISTRY.get_sample_value("placement_informer_errors_total", {"resource": "clusterprofiles"}) > errors
            )

        await shows(first_page)
        second_page = proxy.fail_second_page("clusterprofiles")
        proxy.remove(first_page)
        await shows(second_page)
        assert "cannot follow clusterprofiles" in caplog.text
        proxy.clear()
        await rested(scheduler)
        assert (await fetch(address, "/readyz"))[0] == 200
    assert proxy.writes() == []


async def test_profiles_that_load_late_cause_no_write(live, start, proxy):
    await live.join("a", "b")
    await live.place("web")
    async with start():
        await live.decided("web", ["a", "b"])
    proxy.requests.clear()
    slow = proxy.add(Hold(), path="clusterprofiles")
    async with start() as scheduler:
        await eventually(lambda: len(proxy.open_watches(live.namespace)) >= 2 and scheduler.hub.placements)
        await live.patch(names.PLACEMENT, "web", {"metadata": {"annotations": {"seen": "yes"}}})
        await eventually(lambda: all(each.size > len("{}") for each in scheduler.hub.placements.values()))
        assert scheduler.manager.problem() == "the caches are filling"
        proxy.remove(slow)
        await rested(scheduler)
    assert proxy.writes() == []


@pytest.mark.parametrize(
    "fault", [Answer(409), Answer(429, retry_after=0), Answer(500), LoseResponse()], ids=["409", "429", "500", "lost"]
)
async def test_failing_writes_under_churn(live, start, proxy, fault):
    fleet = churn.Churn(live, 110)
    await fleet.populate()
    await live.place("web", **churn.SPEC)
    rule = proxy.add(fault, when=lambda seen: seen.is_write and "events" not in seen.path, probability=0.3, seed=1)
    async with start() as scheduler:
        await live.decided("web", fleet.expected)
        async with watching(live, "web", fleet.staying):
            await fleet.play("web", 5)
            await live.edit("web", placementKey="every-slice-changes")
            await fleet.play("web", 2)
            await digested(scheduler, live)
    assert rule.hits >= 3
    assert {each["metadata"]["labels"][names.PLACEMENT_KEY_LABEL] for each in await live.slices()} == {
        "every-slice-changes"
    }


async def test_a_write_whose_answer_was_lost_is_not_repeated(live, start, proxy):
    await live.join("a")
    await live.place("web")
    for path in ("placementdecisions", "/status"):
        proxy.add(LoseResponse(), path=path, when=lambda seen: seen.is_write, times=1)
    async with start() as scheduler:
        await live.decided("web", ["a"])
        await digested(scheduler, live)
    assert [seen.status for seen in proxy.writes()] == [201, 200]


async def test_a_removal_is_an_event_even_if_its_status_write_fails(live, scheduler, proxy):
    await live.join("a", "b")
    await live.place("web")
    await live.decided("web", ["a", "b"])
    proxy.add(Answer(409), path="/status", times=1)
    await live.drain("a")
    await live.decided("web", ["b"])
    assert await eventually(live.events) == [("web", "Removed")]


async def test_expired_watches_and_cut_lists_under_churn(live, start, proxy):
    fleet = churn.Churn(live, 110)
    await fleet.populate()
    await live.place("web", **churn.SPEC)
    async with start():
        await live.decided("web", fleet.expected)
        async with watching(live, "web", fleet.staying):
            for path in ("clusterprofiles", "placementdecisions", "/placements", ""):
                cut = proxy.cut_lists(path, times=2)
                proxy.expire_watches(path)
                await fleet.play("web", 1)
                await eventually(lambda cut=cut: cut.hits == 2)
                await fleet.play("web", 1)
                proxy.break_watches(path)
                await fleet.play("web", 1)


async def test_a_cache_that_misses_our_own_writes_causes_no_wrong_or_repeated_one(live, start, proxy):
    fleet = churn.Churn(live, 10)
    await fleet.populate()
    await live.place("web", **churn.SPEC)
    async with start() as scheduler:
        await live.decided("web", fleet.expected)
        await digested(scheduler, live)
        proxy.requests.clear()
        proxy.stall_watches(live.namespace)
        async with watching(live, "web", fleet.staying):
            await fleet.play("web", 4)
            # Another kind is listed again, which says nothing about the kinds that lag.
            proxy.expire_watches("members")
            await eventually(lambda: any(seen.is_watch and "members" in seen.path for seen in proxy.requests))
            await fleet.play("web", 1)
            proxy.break_watches(live.namespace)  # the missed events arrive, long out of date
            await digested(scheduler, live)
    assert [seen.status for seen in proxy.writes(names.GROUP) + proxy.writes("placementdecisions")] == [200] * 10


async def test_a_cache_that_misses_an_edit_cannot_undo_it(live, scheduler, proxy):
    await live.join("a")
    await live.place("web")
    await live.decided("web", ["a"])
    await digested(scheduler, live)
    proxy.stall_watches(live.namespace)
    await live.edit("web", select=[{"names": ["a", "c"]}])
    async with watching(live, "web", ["a"]):
        await live.join("c")
        assert await live.decided("web") == ["a", "c"]


@pytest.mark.parametrize("size", [100, pytest.param(1000, marks=pytest.mark.slow)])
async def test_placements_leave_a_drained_cluster_while_a_fifth_of_writes_conflict(live, start, proxy, hub, size):
    await live.join("a")
    await asyncio.gather(*(live.place(f"p{number}", count=1) for number in range(size)))
    async with scheduling(hub.kubeconfig, live.namespace) as scheduler:
        await eventually(lambda: scheduler.manager.at_rest, timeout=120)
    await live.join("b")
    conflicts = proxy.add(Answer(409), when=lambda seen: seen.is_write, probability=0.2)
    async with start() as scheduler:
        await rested(scheduler)
        await live.drain("a")
        on_b = b'"decisions":[{"clusterName":"b"'
        await eventually(lambda: all(on_b in each.stored_status for each in scheduler.hub.placements.values()), 120)
    assert conflicts.hits > 0.3 * size
    assert [clusters_in(each) for each in await live.slices()] == [["b"]] * size
    statuses = [each["status"] for each in await live.client.list(names.PLACEMENT, live.namespace)]
    assert [[entry["clusterName"] for entry in status["decisions"]] for status in statuses] == [["b"]] * size
