import asyncio
import json
import logging

import pytest

from placement.api import names
from placement.api.argocd_cluster import argo_cluster_of
from placement.inventory import controller
from placement.inventory.sources import ArgoCD
from tests.inventory.objects import ARN, TOKEN, b64, secret
from tests.inventory.rig import Rig
from tests.support.proxy import Answer, LoseResponse
from tests.support.waiting import eventually


def labels(profile):
    return {key: value for key, value in profile["metadata"]["labels"].items() if "/" not in key}


async def test_any_name_is_stored_and_no_credential_is_written_or_logged(rig, caplog):
    caplog.set_level(logging.DEBUG)
    given = [ARN, "gke_p_z_n", "a._b", "東京", "x" * 300, "", "https://a.invalid:6443", "line\nbreak"]
    copy = {names.LAST_APPLIED_ANNOTATION: json.dumps(secret("s")), "note": TOKEN}
    await rig.put(*(secret(f"s{at}", name, annotations=copy) for at, name in enumerate(given)))
    await rig.put(secret("bad", server=f"https://me:{TOKEN}@a.invalid"), secret("twin", ARN, config=f"{{{TOKEN}"))
    async with rig.keeping():
        await rig.digested()
    assert sorted(argo_cluster_of(it).name for it in (await rig.profiles()).values()) == sorted(given)
    assert caplog.text.count("skipping Secret") == 2
    seen = caplog.text + "".join(it.body.decode() for it in rig.proxy.writes())
    assert [it for it in (TOKEN, b64(TOKEN), secret("s")["data"]["config"]) if it in seen] == []


async def test_a_profile_follows_its_secret_and_keeps_what_others_added(rig):
    await rig.put(secret("a", labels={"env": "prod", "ring": "1", "argocd.argoproj.io/kubernetes-version": "v1.34.3"}))
    async with rig.keeping():
        status = (await rig.has("a"))["a"]["status"]
        assert (status["version"], "conditions" in status) == ({"kubernetes": "v1.34.3"}, False)
        await rig.client.patch(names.PROFILE, rig.fleet, "a", {"metadata": {"labels": {"own": "x", "env": "wrong"}}})
        added = {"status": {"properties": [{"name": "own", "value": "1"}]}}
        await rig.client.patch(names.PROFILE, rig.fleet, "a", added, subresource="status")
        await rig.shows(labels, {"a": {"env": "prod", "ring": "1", "own": "x"}})
        await rig.put(secret("a", "renamed", labels={"env": "test"}))
        profile = (await rig.shows(labels, {"a": {"env": "test", "own": "x"}}))["a"]
    assert (profile["spec"]["displayName"], profile["status"]["properties"][0]["name"]) == ("renamed", "own")


async def test_a_secret_that_is_made_again_keeps_its_profile_and_one_that_stays_away_loses_it(rig, monkeypatch, caplog):
    await rig.put(secret("a"), secret("b"))
    async with rig.keeping():
        before = await rig.has("a", "b")
        await rig.remove("a")
        await eventually(lambda: "the cluster of a is gone" in caplog.text)
        await rig.digested()
        await rig.put(secret("again", "a", "https://a.invalid"))
        after = await rig.shows(lambda it: argo_cluster_of(it).secret, {"a": "again", "b": "b"})
        assert after["a"]["metadata"]["uid"] == before["a"]["metadata"]["uid"]
        monkeypatch.setattr(controller, "GRACE_SECONDS", 0.1)
        await rig.remove("again")
        await rig.has("b")


async def test_a_deleted_profile_returns_under_its_name_although_its_cluster_was_renamed(rig):
    await rig.put(secret("a"))
    async with rig.keeping():
        await rig.has("a")
        await rig.put(secret("a", "renamed"))
        await rig.shows(lambda it: it["spec"]["displayName"], {"a": "renamed"})
        await rig.client.delete(names.PROFILE, rig.fleet, "a")
        await rig.has("a")


async def test_an_empty_list_deletes_nothing(rig, no_grace, caplog):
    await rig.in_cluster(True)
    await rig.put(secret("a"), secret("b"))
    async with rig.keeping():
        before = await rig.has("a", "b", "in-cluster")
    await rig.remove("a", "b")
    async with rig.keeping():
        await rig.digested()
    assert await rig.profiles() == before
    assert "there are no cluster Secrets" in caplog.text


@pytest.mark.parametrize("later_page", [False, True])
async def test_a_failed_list_deletes_nothing(rig, no_grace, later_page):
    every = [f"c{at}" for at in range(20)]
    await rig.put(*map(secret, every))
    async with rig.keeping():
        before = await rig.has(*every)
    rule = rig.proxy.add(Answer(403), path="/secrets", when=lambda seen: seen.is_later_page == later_page)
    async with rig.keeping():
        await eventually(lambda: rule.hits >= 3)
        assert "403" in rig.controller.manager.problem()
        rig.proxy.clear()
        await rig.digested()
    assert await rig.profiles() == before


async def test_a_profile_of_another_manager_is_never_written(rig, no_grace):
    for name in ("a", "theirs"):
        metadata = {"namespace": rig.fleet, "name": name, "labels": {names.MANAGER_LABEL: "placement-argocd"}}
        await rig.client.create(names.PROFILE, {"metadata": metadata, "spec": {"clusterManager": {"name": "other"}}})
    await rig.put(secret("a"), secret("b"))
    before = await rig.profiles()
    async with rig.keeping():
        await rig.digested()
    after = await rig.profiles()
    assert (after.pop("b")["spec"]["displayName"], after) == ("b", before)


async def test_two_argo_cds_share_an_inventory_without_deleting_each_others_profiles(rig, no_grace, new_namespace):
    other = Rig(rig.client, rig.proxy, await new_namespace(), rig.fleet)
    await other.in_cluster(False)
    await rig.put(secret("a"))
    await other.put(secret("b"))
    async with rig.keeping():
        await rig.has("a")
    async with rig.keeping(ArgoCD(other.argocd)):
        await rig.digested()
    assert set(await rig.profiles()) == {"a", "b"}


async def test_a_write_that_is_refused_or_unanswered_holds_up_no_other_profile(rig):
    await rig.put(secret("a"), secret("b"), secret("c"))
    rig.proxy.add(Answer(403), method="POST", when=lambda seen: b'"displayName":"a"' in seen.body)
    rig.proxy.add(LoseResponse(), method="POST", path="clusterprofiles", times=1)
    async with rig.keeping():
        await rig.has("b", "c")
        rig.proxy.clear()
        await rig.has("a", "b", "c")


@pytest.mark.parametrize("size", [20, pytest.param(1000, marks=pytest.mark.slow)])
async def test_unchanged_clusters_cause_no_write(rig, size):
    every = [f"c{at}" for at in range(size)]
    await asyncio.gather(*(rig.put(secret(name, labels={"env": "prod"})) for name in every))
    async with rig.keeping():
        await rig.digested()
        assert len(rig.proxy.writes()) == 2 * size
    rig.proxy.requests.clear()
    async with rig.keeping():
        await rig.digested()
        rig.proxy.expire_watches()
        await rig.put(secret("c0", labels={"env": "prod"}, config={"bearerToken": "a-rotated-token"}))
        await rig.digested()
        assert rig.proxy.writes() == []
        await rig.put(secret("c1", labels={"env": "test"}))
        await eventually(rig.proxy.writes)
        await rig.digested()
    assert [it.path.rpartition("/")[2] for it in rig.proxy.writes()] == ["c1"]
