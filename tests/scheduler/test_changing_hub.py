"""The API server itself changes under a running scheduler."""

import asyncio
import copy
from contextlib import asynccontextmanager

import pytest

from placement.api import names
from placement.api.crds import standard_crds
from placement.kube.errors import NotFound
from placement.kube.resource import CRD
from tests.support import churn
from tests.support.cluster import apply_crds, hub_crds
from tests.support.commands import run_on
from tests.support.schedulers import rested, scheduling
from tests.support.waiting import eventually
from tests.support.watcher import watching


@asynccontextmanager
async def without_crd(client, kind):
    """Yields the definition, which is removed from the hub and put back afterwards."""
    (crd,) = (each for each in hub_crds() if each["spec"]["names"]["kind"] == kind.kind)
    await uninstall(client, crd)
    try:
        yield crd
    finally:
        await uninstall(client, crd)
        await apply_crds(client, [crd])


@pytest.fixture
async def profile_crd(client):
    async with without_crd(client, names.PROFILE) as crd:
        yield crd


@pytest.fixture
async def decision_crd(client):
    async with without_crd(client, names.DECISION) as crd:
        yield crd


def only_at(version, crd):
    return crd | {"spec": crd["spec"] | {"versions": [crd["spec"]["versions"][0] | {"name": version}]}}


async def uninstall(client, crd):
    async def gone():
        try:
            await client.delete(CRD, "", crd["metadata"]["name"])
        except NotFound:
            return True
        return False

    await eventually(gone)


async def test_profiles_are_installed_late_and_at_v1alpha2_only(live, start, proxy, profile_crd):
    await live.place("web")
    async with start() as scheduler:
        await eventually(lambda: "install its CRD" in scheduler.manager.problem())
        assert proxy.writes() == []
        await apply_crds(live.client, [only_at("v1alpha2", profile_crd)])
        await live.join("a", healthy=True)
        await live.decided("web", ["a"])
    assert (await live.get(names.PROFILE, "a"))["apiVersion"].endswith("/v1alpha2")


async def test_a_profile_keeps_the_field_that_v1alpha2_drops(live, profile_crd):
    older = profile_crd["spec"]["versions"][0]
    newer = copy.deepcopy(older) | {"name": "v1alpha2", "storage": False}
    del newer["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"]["credentialProviders"]
    await apply_crds(live.client, [profile_crd | {"spec": profile_crd["spec"] | {"versions": [older, newer]}}])
    await live.join("a")
    for status in ({"credentialProviders": [{"name": "x"}]}, {"version": {"kubernetes": "1.34.0"}}):
        await live.client.patch(names.PROFILE, live.namespace, "a", {"status": status}, subresource="status")
    assert (await live.get(names.PROFILE, "a"))["status"]["credentialProviders"] == [{"name": "x"}]


async def test_decisions_are_written_where_only_v1alpha2_is_served(live, hub, start, decision_crd):
    await apply_crds(live.client, [only_at("v1alpha2", decision_crd)])
    await live.join("a")
    await live.place("web")
    async with start():
        await live.decided("web", ["a"])
        await live.join("b")
        await live.decided("web", ["a", "b"])
    assert (await run_on(hub.kubeconfig, "install")).status == 0
    assert (await live.get(names.DECISION, "web-0"))["apiVersion"].endswith("/v1alpha2")


async def test_install_updates_a_standard_crd_that_it_made_until_another_changes_it(client, hub, decision_crd):
    async def versions_after_install(*flags):
        assert (await run_on(hub.kubeconfig, "install", *flags)).status == 0
        stored = await client.get(CRD, "", decision_crd["metadata"]["name"])
        return [(each["name"], each["storage"]) for each in stored["spec"]["versions"] if each["served"]]

    older = only_at("v1alpha1", standard_crds()[1])
    await client.create(CRD, older)
    assert await versions_after_install("--dry-run") == [("v1alpha1", True)]
    assert await versions_after_install() == [("v1alpha1", True), ("v1alpha2", False)]
    await client.apply(CRD, older, field_manager="a-cluster-manager")
    assert await versions_after_install() == [("v1alpha1", True)]


async def test_a_restart_of_the_api_server(live, hub):
    fleet = churn.Churn(live, 110)
    await fleet.populate()
    await live.place("web", **churn.SPEC)
    async with scheduling(hub.kubeconfig, live.namespace) as scheduler:
        await live.decided("web", fleet.expected)
        async with watching(live, "web", fleet.staying):
            await fleet.step()
            restart = asyncio.create_task(asyncio.to_thread(hub.restart_api_server))
            try:
                await eventually(scheduler.manager.problem)
            finally:
                await restart
            await fleet.play("web", 3)
            await rested(scheduler)
