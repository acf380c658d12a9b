"""The shipped examples, with Argo CD's own ApplicationSet controller."""

import pytest

from placement.api import names
from placement.bridges.argocd.applications import APPLICATION
from placement.bridges.argocd.appsets import APPLICATION_SET, refresh_patch
from tests.support.live import condition, numbered
from tests.support.waiting import eventually

PROD = {"env": "prod", "region": "eu-north"}


async def error_of(site, app_set):
    found = condition(await site.argocd.get(APPLICATION_SET, app_set), "ErrorOccurred")
    return found["message"] if found.get("status") == "True" else ""


@pytest.mark.parametrize("size", [10, pytest.param(150, marks=pytest.mark.slow)])
async def test_applications_follow_decisions(site, size):
    async def deployed(clusters):
        return await site.deployed("catalog", clusters)

    async def edit(**spec):
        await site.shop.edit("catalog", **spec)
        await site.shop.decided("catalog")

    def kept(before, after):
        return len(before.items() & after.items())

    await site.register(*numbered(0, size + 1))
    await site.fleet.join(*numbered(1, size), labels=PROD)
    for example in ("plugin.yaml", "plain.yaml"):
        await site.apply(example)
    first = await deployed(numbered(1, size))
    assert (await site.applications("catalog"))["c001"]["metadata"]["labels"] == {"region": "eu-north"}

    await site.fleet.join("c000", labels={"env": "prod"})  # without the label that the template reads
    grown = await deployed(numbered(0, size))
    assert kept(first, grown) == size

    await edit(count=size + 1, failover={"afterSeconds": 0}, disruption={"waitFor": "Nothing"})
    await site.fleet.join(f"c{size + 1:03}", labels=PROD)
    await site.fleet.set_health("c000", False)
    moved = await deployed(numbered(1, size + 1))
    assert kept(grown, moved) == size
    assert '"warning"' not in site.bridge.log

    site.scheduler.kill()
    site.bridge.kill()
    await site.argocd.patch(APPLICATION_SET, "catalog", refresh_patch("byhand"))
    assert "error listing params" in await eventually(lambda: error_of(site, "catalog"))
    assert await deployed(numbered(1, size + 1)) == moved

    async def recovered():
        return not await error_of(site, "catalog")

    await site.start_bridge()
    await eventually(recovered)
    assert await deployed(numbered(1, size + 1)) == moved

    site.start_scheduler()
    await edit(count=0)
    await deployed([])
    assert site.token not in site.bridge.log


async def test_waves_are_steps_and_a_deleted_placement_freezes_its_set(site):
    await site.register(*numbered(1, 7))
    await site.fleet.join(*numbered(1, 6), labels=PROD)
    await site.fleet.join("c007", labels=PROD | {"ring": "canary"})
    await site.apply("plugin.yaml")
    await site.apply("waves.yaml")
    before = await site.deployed("checkout", numbered(1, 7))

    async def steps():
        await site.argocd.patch(APPLICATION_SET, "checkout", refresh_patch("byhand"))
        found = (await site.argocd.get(APPLICATION_SET, "checkout"))["status"].get("applicationStatus", ())
        return "".join(each["step"] for each in sorted(found, key=lambda each: each["application"])) == "2222331"

    await eventually(steps)
    await site.shop.delete(names.PLACEMENT, "checkout")

    async def is_frozen():  # the controller may first report a conflict with the refresh above
        return "there is no placement checkout" in await error_of(site, "checkout")

    await eventually(is_frozen)
    assert await site.deployed("checkout", numbered(1, 7)) == before


async def test_each_application_follows_its_share_of_the_replicas(site):
    async def shares(expected):
        found = (await site.applications("basket")).values()
        assert sorted(each["spec"]["source"]["helm"]["parameters"][0]["value"] for each in found) == expected
        return True

    await site.register("a", "b", "c")
    await site.fleet.join("a", "b", "c", labels=PROD)
    await site.apply("plugin.yaml")
    await site.apply("replicas.yaml")
    await eventually(lambda: shares(["6", "7", "7"]))
    await site.shop.edit("basket", demand={"replicas": 30})
    await eventually(lambda: shares(["10", "10", "10"]))


async def test_applications_that_a_decision_never_knew_of_stay_and_hold_up_nothing(site):
    async def kept(*expected):
        return await site.kept() == set(expected)

    await site.register("a", "b", "c")
    await site.fleet.join("a", "b", "c", labels=PROD)
    await site.apply("plugin.yaml")
    await site.apply("plain.yaml")
    before = await site.deployed("catalog", "abc")

    site.bridge.kill()
    await site.lose(names.PLACEMENT, names.DECISION, names.REPORT)
    await site.shop.place("catalog", select=[{"names": ["a"]}], disruption={"waitFor": "Nothing"})
    await site.shop.decided("catalog", ["a"])
    await site.start_bridge()
    await eventually(lambda: kept("catalog-b", "catalog-c"))

    await site.shop.edit("catalog", select=[{"names": ["b"]}])
    assert await site.deployed("catalog", "bc") == {each: before[each] for each in "bc"}
    await eventually(lambda: kept("catalog-c"))
    await site.shop.edit("catalog", count=0)
    assert await site.deployed("catalog", "c") == {"c": before["c"]}


async def test_an_application_with_a_fixed_name_moves_but_not_for_a_decision_that_never_knew_it(site):
    async def is_refused():
        return "Application catalog would be moved from b" in await error_of(site, "catalog")

    await site.register("a", "b")
    await site.fleet.join("a", "b", labels=PROD)
    await site.apply("plugin.yaml")
    placement, app_set = site.example("plain.yaml")
    app_set["spec"]["template"]["metadata"]["name"] = "catalog"
    await site.create(placement | {"spec": {"count": 1, "select": [{"names": ["a"]}]}}, app_set)
    before = await site.deployed("catalog", "a")
    await site.shop.edit("catalog", select=[{"names": ["b"]}])
    assert await site.deployed("catalog", "b") == {"b": before["a"]}

    site.bridge.kill()
    await site.lose(names.PLACEMENT, names.DECISION, names.REPORT)
    await site.create(placement | {"spec": {"count": 1, "select": [{"names": ["a"]}]}})
    await site.start_bridge()
    await eventually(is_refused)
    assert await site.deployed("catalog", "b") == {"b": before["a"]}
    await site.argocd.delete(APPLICATION, "catalog")
    await site.deployed("catalog", "a")


@pytest.mark.slow
async def test_an_application_that_is_named_after_a_label_moves_between_clusters_that_share_it(site):
    await site.register("a", "b", "c")
    await site.fleet.join("a", "b", "c", labels=PROD)
    await site.apply("plugin.yaml")
    placement, app_set = site.example("plain.yaml")
    app_set["spec"]["template"]["metadata"]["name"] = "catalog-{{.labels.region}}"
    await site.create(placement | {"spec": {"count": 1, "select": [{"names": ["b"]}]}}, app_set)
    before = await site.deployed("catalog", "b")
    await eventually(lambda: site.words("catalog"))
    await site.shop.edit("catalog", select=[{"names": ["c"]}])
    await site.shop.decided("catalog", ["c"])
    assert await site.deployed("catalog", "c") == {"c": before["b"]}
