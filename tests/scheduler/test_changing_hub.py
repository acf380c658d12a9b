"""The API server itself changes under a running scheduler."""

import asyncio
import copy

import pytest

from placement.api import names
from placement.kube.errors import NotFound
from placement.kube.resource import CRD
from tests.support import churn
from tests.support.cluster import apply_crds, hub_crds
from tests.support.schedulers import rested, scheduling
from tests.support.waiting import eventually
from tests.support.watcher import watching


@pytest.fixture
async def profile_crd(client):
    """The definition, which is removed from the hub for the test and put back afterwards."""
    (crd,) = (each for each in hub_crds() if each["spec"]["names"]["kind"] == names.PROFILE.kind)
    await uninstall(client, crd)
    yield crd
    await uninstall(client, crd)
    await apply_crds(client, [crd])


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
        newer = copy.deepcopy(profile_crd)
        newer["spec"]["versions"] = [newer["spec"]["versions"][0] | {"name": "v1alpha2"}]
        await apply_crds(live.client, [newer])
        await live.join("a", healthy=True)
        await live.decided("web", ["a"])
    assert (await live.get(names.PROFILE, "a"))["apiVersion"].endswith("/v1alpha2")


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
