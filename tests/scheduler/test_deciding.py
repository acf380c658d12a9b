"""What is decided, and how few requests it takes."""

import asyncio

import pytest
from prometheus_client import REGISTRY

from placement.api import names
from placement.api.placement import PlacementSpec
from tests.support import churn, objects
from tests.support.live import Live, clusters_in, condition, numbered
from tests.support.objects import labelled
from tests.support.schedulers import digested, known, rested
from tests.support.waiting import eventually
from tests.support.watcher import watching


def decisions_made():
    return REGISTRY.get_sample_value("placement_decision_seconds_count")


async def test_a_new_placement_costs_one_decision_and_two_writes(live, scheduler, proxy):
    await live.join("a", "b")
    await known(scheduler, live, "b", "a")
    await rested(scheduler)
    before = decisions_made()
    await live.place("web")
    await live.decided("web", ["a", "b"])
    await live.patch(names.PLACEMENT, "web", {"metadata": {"annotations": {"after": "the echo"}}})
    await digested(scheduler, live)
    assert [(seen.method, seen.path.rpartition("/")[2]) for seen in proxy.writes()] == [
        ("POST", "placementdecisions"),
        ("PUT", "status"),
    ]
    assert decisions_made() == before + 1
    assert condition(await live.get(names.PLACEMENT, "web"))["status"] == "True"


async def test_the_gauges_follow_the_placements(live, scheduler):
    def gauges():
        wanted = ("placements", "unsatisfied_placements", "slices", "held_removals", "guarded_placements")
        return [REGISTRY.get_sample_value(f"placement_{name}") for name in wanted]

    await live.join("a", "b", healthy=True)
    await known(scheduler, live, "a", "b")
    await live.place("web")
    await live.place("short", count=3)
    await eventually(lambda: gauges() == [2, 1, 2, 0, 0])
    await live.edit("short", suspend=True)
    await eventually(lambda: gauges() == [2, 0, 2, 0, 0])
    await live.delete(names.PLACEMENT, "short")
    await eventually(lambda: gauges() == [1, 0, 1, 0, 0])
    await live.edit("web", disruption={"maxRemovals": 0})
    await live.reported("web", "Satisfied")
    await live.drain("a")
    await eventually(lambda: gauges()[3] == 1)


@pytest.mark.parametrize(("size", "steps"), [(110, 12), pytest.param(300, 40, marks=pytest.mark.slow)])
async def test_slices_follow_churn_with_few_writes_and_a_restart_makes_none(live, start, proxy, size, steps):
    fleet = churn.Churn(live, size)
    await fleet.populate()
    await live.place("web", **churn.SPEC)
    async with start():
        await live.decided("web", fleet.expected)
        proxy.requests.clear()
        async with watching(live, "web", fleet.staying) as watcher:
            await fleet.play("web", steps)
        assert steps <= watcher.events == len(proxy.writes("placementdecisions")) <= 1.5 * steps
    proxy.requests.clear()
    async with start() as scheduler:
        await rested(scheduler)
    assert proxy.writes() == []


async def test_spelling_out_the_defaults_after_a_restart_writes_no_slice(live, start, proxy):
    await live.join(*"abcde")
    await live.place("web", count=2)
    async with start():
        chosen = await live.decided("web")
    proxy.requests.clear()
    async with start():
        edited = await live.edit("web", **PlacementSpec(count=2).model_dump(by_alias=True, exclude_none=True))
        assert edited["metadata"]["generation"] == 2
        await live.decided("web", chosen)
    assert len(chosen) == 2
    assert proxy.writes("placementdecisions") == []


async def test_a_health_condition_that_is_a_generation_behind_still_counts(live, start, proxy):
    profile = objects.profile("a", live.namespace)
    profile["status"]["conditions"][0]["observedGeneration"] = 1
    await live.create(profile)
    await live.place("web")
    async with start():
        await live.decided("web", ["a"])
        async with watching(live, "web", ["a"]):
            await live.patch(names.PROFILE, "a", {"spec": {"displayName": "renamed"}})
            await live.join("b")
            await live.decided("web", ["a", "b"])


async def test_count_zero_is_one_empty_slice(live, scheduler):
    await live.join("a")
    await live.place("web", count=1)
    await live.decided("web", ["a"])
    await live.edit("web", count=0)
    await live.decided("web", [])
    assert [clusters_in(each) for each in await live.slices()] == [[]]
    assert (await live.get(names.PLACEMENT, "web"))["status"]["decisions"] == []


async def test_an_unsatisfiable_placement_waits_for_a_cluster_and_not_for_a_retry(live, start):
    await live.place("web", count=1, select=[labelled(gpu="yes")])
    async with start() as scheduler:
        await live.decided("web", [])
        await digested(scheduler, live)
        assert condition(await live.get(names.PLACEMENT, "web"))["status"] == "False"
        assert not scheduler.queue._timers | scheduler.queue._retries
        await live.join("a", labels={"gpu": "yes"})
        await live.decided("web", ["a"])


@pytest.mark.parametrize(("clusters", "placements"), [(5, 10), pytest.param(50, 100, marks=pytest.mark.slow)])
async def test_an_unrelated_annotation_wakes_nobody(live, start, proxy, new_namespace, clusters, placements):
    await live.join(*numbered(1, clusters))
    await asyncio.gather(*(live.place(f"p{number}") for number in range(placements)))
    async with start() as scheduler:
        await rested(scheduler)
        await digested(scheduler, live)
        assert len(await live.slices()) == placements
        proxy.requests.clear()
        before = decisions_made()
        await live.patch(names.PROFILE, "c001", {"metadata": {"annotations": {"note": "hello"}}})
        elsewhere = Live(live.client, await new_namespace())
        await elsewhere.join("later")
        await known(scheduler, elsewhere, "later")
        await rested(scheduler)
        assert (proxy.writes(), decisions_made()) == ([], before)


async def release_last_clusters(live):
    await live.reported("web", "LastClusters", "RemovalsHeld")
    await live.patch(names.PLACEMENT, "web", {"metadata": {"annotations": {names.RELEASE_ANNOTATION: "now"}}})


async def test_only_a_grant_opens_another_namespace(live, scheduler, new_namespace):
    fleet = Live(live.client, await new_namespace())
    await fleet.join("secret-a", labels={"tier": "gold"})
    await fleet.join("secret-b")
    await known(scheduler, fleet, "secret-b")
    await live.place("web", inventories=[fleet.namespace])
    await live.decided("web", [])
    assert "secret" not in str(await live.get(names.PLACEMENT, "web"))

    gold = [labelled(tier="gold")]
    await fleet.create(objects.grant("named", fleet.namespace, namespaces=[live.namespace], select=gold))
    await live.decided("web", ["secret-a"])
    await fleet.delete(names.GRANT, "named")
    await release_last_clusters(live)
    await live.decided("web", [])


async def test_a_grant_follows_the_labels_of_a_namespace(live, scheduler, new_namespace):
    fleet = Live(live.client, await new_namespace())
    await fleet.join("a")
    await fleet.create(objects.grant("teams", fleet.namespace, namespaceSelector={"matchLabels": {"team": "shop"}}))
    await live.place("web")
    await live.decided("web", [])
    await live.patch(names.NAMESPACE, live.namespace, {"metadata": {"labels": {"team": "shop"}}})
    await live.decided("web", ["a"])
    await live.patch(names.NAMESPACE, live.namespace, {"metadata": {"labels": {"team": None}}})
    await release_last_clusters(live)
    await live.decided("web", [])


async def test_one_bad_object_stops_no_other(live, scheduler):
    await live.join("a", properties={"cost": "not a number"}, version="nonsense")
    await live.join("b", properties={"cost": 1})
    await live.join("last")
    await known(scheduler, live, "last")
    await live.place("typo", select=[{"cel": "cluster.labels["}])
    await live.place("selfish", affinity=[{"with": "selfish"}])
    await live.place("good", count=1, prefer=[{"property": "cost", "order": "Lowest"}])
    await live.decided("good", ["b"])
    for name in ("typo", "selfish"):
        assert (await live.reported(name, "InvalidSpec"))["status"] == "False"
        assert await live.slices(name) == []


async def test_affinity_holds_for_placements_that_are_created_at_once(live, scheduler):
    await live.join(*"abcdef")
    await known(scheduler, live, *"abcdef")
    specs = {
        "app": [{"with": "db"}],
        "copy": [{"awayFrom": "db"}],
        "p": [{"with": "q"}],
        "q": [{"with": "p"}],
        "db": [],
    }
    await asyncio.gather(*(live.place(name, count=1, affinity=affinity) for name, affinity in specs.items()))

    async def holds():
        on = {name: await live.decided(name) for name in specs}
        assert all(len(clusters) == 1 for clusters in on.values()), on
        return on["app"] == on["db"] != on["copy"] and on["p"] == on["q"]

    await eventually(holds)


async def test_a_timer_needs_no_polling_and_survives_a_restart(live, start, proxy):
    await live.join("a")
    await live.place("web", count=1, disruption={"delaySeconds": 3})
    async with start():
        await live.decided("web", ["a"])
        await live.join("b")
        await live.drain("a")
        await live.decided("web", ["a", "b"])
    proxy.requests.clear()
    before = decisions_made()
    async with start():
        await live.decided("web", ["b"])
    assert len(proxy.writes("/status")) == 1  # a timer that began again would have been written down
    assert decisions_made() - before <= 2


async def test_events_mark_trouble_and_not_routine(live, scheduler):
    async def recorded(*reasons):
        async def same():
            assert await live.events() == [("web", reason) for reason in reasons]
            return True

        await eventually(same)

    await live.join("a", healthy=True)
    await live.place("web", count=1, failover={"afterSeconds": 0})
    await live.decided("web", ["a"])
    await live.join("b", "c")
    await known(scheduler, live, "b", "c")
    await live.edit("web", count=2, select=[{"names": ["a", "b"]}])
    await live.decided("web", ["a", "b"])
    await live.drain("b")
    await recorded("Removed")
    await live.edit("web", count=1, select=None)
    await live.decided("web", ["a"])
    await live.set_health("a", False)
    await recorded("Removed", "FailedOver")
    await live.edit("web", disruption={"maxRemovals": 0})
    await live.decided("web", ["c"])
    await live.drain("c")
    await recorded("Removed", "FailedOver", "RemovalsHeld")
    await live.edit("web", select=[{"cel": "cluster.labels["}])
    await recorded("Removed", "FailedOver", "RemovalsHeld", "InvalidSpec")
    assert await live.decision("web") == ["c"]
