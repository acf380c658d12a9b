"""Every way to a list that is too short must end in an error."""

import asyncio
from types import SimpleNamespace

import pytest

from placement.api import names
from placement.api.names import Ref
from placement.bridges.argocd import decisions
from placement.bridges.argocd.clusters import Clusters
from placement.bridges.argocd.decisions import Decisions
from placement.bridges.argocd.errors import Refusal, Unsettled
from placement.bridges.argocd.parameters import parameters as rows_of
from placement.bridges.argocd.query import By, Subject
from placement.inventory.argocd import profiles_of
from placement.inventory.secrets import read_secret
from tests.argocd.rig import bridging, post
from tests.argocd.written import ours, theirs
from tests.inventory.objects import ARN, secret
from tests.support import objects
from tests.support.live import Live, numbered
from tests.support.proxy import Answer
from tests.support.schedulers import scheduling
from tests.support.waiting import eventually


async def test_a_cluster_comes_with_its_profile_and_member_as_strings(live, token_dir):
    profile = objects.profile("a", live.namespace, labels={"env": "prod"}, properties={"gpus": 1234567})
    profile["status"]["accessProviders"] = [{"name": "x"}, {"name": "y", "cluster": {"server": "https://a.example"}}]
    await live.create(profile)
    await live.create(objects.member("a", live.namespace, labels={"ring": "canary"}))
    await live.join("b")
    await live.place("web")
    await ours(live, "web", "a", "b")
    async with bridging(live.client, live.namespace, token_dir, name_format="{namespace}/{name}") as caller:
        a, b = await caller.serves([f"{live.namespace}/a", f"{live.namespace}/b"], placement="web")
    assert a == {
        "clusterName": f"{live.namespace}/a",
        "clusterNamespace": live.namespace,
        "profileName": "a",
        "server": "https://a.example",
        "group": "0",
        "groupName": "",
        "replicas": "",
        "reason": "Selected",
        "labels": {"env": "prod", "ring": "canary"},
        "properties": {"gpus": "1234567"},
    }
    assert a.keys() - b.keys() == {"server"}


async def test_a_cluster_with_a_share_of_zero_is_served(live, caller):
    await live.join("idle")
    await live.place("web")
    await ours(live, "web", "idle", share=0)
    assert [each["replicas"] for each in await caller.serves(["idle"], placement="web")] == ["0"]


async def test_only_an_intended_empty_decision_is_an_empty_list(live, caller):
    await caller.refuses(404, "there is no placement web", placement="web")
    await caller.refuses(404, "no PlacementDecision has the decisionKey web", decisionKey="web")
    await live.place("web")
    await caller.refuses(503, "not decided yet", placement="web")
    await ours(live, "web")
    await caller.refuses(503, "not decided yet", placement="web")
    await live.patch(names.PLACEMENT, "web", {"status": {"slices": [{"clusters": 0}]}}, subresource="status")
    await caller.serves([], placement="web")
    await live.delete(names.PLACEMENT, "web")
    await caller.refuses(404, "count: 0", placement="web")


async def test_slices_in_flux_give_neither_a_part_nor_an_earlier_decision(live, caller):
    await live.join("a", "b", "c")
    await live.place("web")
    await ours(live, "web", "a", at=(1, 0, 2))
    await caller.refuses(503, "should have 2", placement="web")
    await ours(live, "web", "b", at=(1, 1, 2))
    await caller.serves(["a", "b"], placement="web")
    await ours(live, "web", "c", at=(2, 1, 2))
    await caller.refuses(503, "revisions 1, 2", placement="web")
    await live.delete(names.DECISION, "web-0")
    await caller.refuses(503, "no slice has the index 0", placement="web")


async def test_an_empty_decision_is_served_only_once_it_is_meant_or_has_had_clusters(live, caller, hub):
    async with scheduling(hub.kubeconfig, live.namespace):
        await live.place("web", select=[objects.labelled(env="prod")])
        await live.decided("web", [])
        await caller.refuses(503, "not decided yet", placement="web")
        await live.join("a", labels={"env": "prod"})
        await caller.serves(["a"], placement="web")
        await live.drain("a")
        await live.reported("web", "LastClusters", "RemovalsHeld")
        await caller.serves(["a"], placement="web")
        await live.patch(names.PLACEMENT, "web", {"metadata": {"annotations": {names.RELEASE_ANNOTATION: "now"}}})
        await caller.serves([], placement="web")


async def test_a_shared_key_waits_for_each_of_its_placements(live, caller):
    key = "k" * 70
    await live.join("a", "b")
    await live.place(key)
    await live.place("green", placementKey=names.shorten(key))
    await ours(live, key, "a")
    await caller.refuses(503, "green is not decided yet", placementKey=key)
    await ours(live, "green", "a", "b", key=key)
    await caller.serves(["a", "b"], placementKey=key)
    await live.delete(names.DECISION, "green-0")
    await caller.refuses(503, "green is not decided yet", placementKey=key)


async def test_another_schedulers_slices_are_served_with_no_revision_and_a_shared_index(live, caller):
    await live.join("a", "b", "c")
    await theirs(live, "job-x", "a", "b")
    await theirs(live, "job-y", "b", "c")
    for by in ("placementKey", "decisionKey"):
        assert {row["reason"] for row in await caller.serves(["a", "b", "c"], **{by: "job"})} == {"cheap"}
    await theirs(live, "job-z", index=2)
    await caller.refuses(503, "no slice has the index 1", decisionKey="job")


async def test_slices_without_labels_are_found_by_their_names(live, caller):
    await live.join("a", "b")
    for name, cluster in (("named-0", "a"), ("named-1", "b"), ("named-too-0", "c")):
        metadata, entries = {"namespace": live.namespace, "name": name}, [{"clusterProfileRef": {"name": cluster}}]
        await live.client.create(names.DECISION, {"metadata": metadata, "decisions": entries})
    await caller.serves(["a", "b"], decisionKey="named")
    await live.client.delete(names.DECISION, live.namespace, "named-0")
    await caller.refuses(503, "no slice has the index 0", decisionKey="named")


async def test_a_cluster_that_another_scheduler_moves_between_slices_is_never_missing(live, monkeypatch):
    cache, now = Decisions(), [0.0]
    monkeypatch.setattr(decisions, "time", SimpleNamespace(time=lambda: now[0]))
    subject = Subject(live.namespace, By.DECISION_KEY, "job")

    async def write(name, *clusters):
        await theirs(live, name, *clusters)
        obj = await live.get(names.DECISION, name)
        cache.set_slice(Ref.of(obj), obj)

    def read(after):
        now[0] += after
        return [each.name for each in cache.whole(subject)]

    await write("job-x", "a", "b")
    await write("job-y", "c")
    assert read(after=1) == ["a", "b", "c"]
    await write("job-x", "a")
    with pytest.raises(Unsettled, match="still changing"):
        read(after=0.5)
    await write("job-y", "b", "c")
    assert read(after=0.5) == ["a", "b", "c"]


async def test_a_group_is_empty_only_if_it_exists(hub, live, caller):
    await live.join("a", "b")
    groups = [{"name": "canary", "match": {"names": ["a"]}}, {"name": "spare", "match": {"names": ["z"]}}]
    async with scheduling(hub.kubeconfig, live.namespace):
        await live.place("web", groups=groups)
        for group, clusters in [("canary", ["a"]), ("0", ["a"]), ("spare", []), ("1", []), (2, ["b"])]:
            await caller.serves(clusters, placement="web", group=group)
        for group in ("canery", "3", "01"):
            await caller.refuses(404, "only 0 to 2, canary, spare", placement="web", group=group)
    # Until the scheduler has followed a renaming, the new name is not an empty group.
    await live.edit("web", groups=[{"name": "early", "match": {"names": ["a"]}}])
    await live.place("later")
    await caller.refuses(503, "not decided yet", placement="later")
    await caller.refuses(404, "no group early", placement="web", group="early")
    async with scheduling(hub.kubeconfig, live.namespace):
        await caller.serves(["a"], placement="web", group="early")
        await live.edit("web", count=0)
        await caller.serves([], placement="web", group="early")


async def test_a_profile_that_is_recreated_keeps_its_facts_and_one_never_seen_is_an_error(live, caller):
    clusters, ref = caller.bridge.cache.clusters, Ref(live.namespace, "a")
    await live.join("a", labels={"env": "prod"}, properties={"gpus": 8})
    await live.place("web")
    await ours(live, "web", "a")
    await eventually(lambda: clusters.get(ref) and clusters.get(ref).properties)
    before = await caller.serves(["a"], placement="web")

    await live.delete(names.PROFILE, "a")
    await eventually(lambda: clusters.any_deleted)
    clusters.forget_deleted(but=caller.bridge.cache.decisions.named_clusters())
    assert (await caller.ask(placement="web")).rows == before
    await live.join("a", labels={"env": "prod"})
    await eventually(lambda: not clusters.any_deleted)
    assert (await caller.ask(placement="web")).rows == before

    await ours(live, "web", "b")
    await caller.refuses(503, "/b, whose ClusterProfile is missing", placement="web")
    await live.delete(names.PROFILE, "a")
    await eventually(lambda: clusters.any_deleted)
    clusters.forget_deleted(but=caller.bridge.cache.decisions.named_clusters())
    assert clusters.get(ref) is None


async def test_a_cluster_without_a_grant_is_neither_named_nor_left_out(live, caller, new_namespace):
    fleet = Live(live.client, await new_namespace())
    await fleet.join("public", labels={"open": "yes"})
    await fleet.join("secret")
    await live.place("web")
    await ours(live, "web", "public", "secret", inventory=fleet.namespace)
    await caller.serves(["public", "secret"], placement="web", token="everything")
    await caller.refuses(403, "2 clusters", placement="web")

    partial = objects.grant("g", fleet.namespace, namespaces=[live.namespace], select=[objects.labelled(open="yes")])
    await fleet.create(partial)
    message = await caller.refuses(403, "1 cluster ", placement="web")
    assert "secret" not in message
    assert fleet.namespace not in message
    await ours(live, "web", "public", inventory=fleet.namespace)
    await caller.serves(["public"], placement="web")
    await ours(live, "web", "public", "absent", inventory=fleet.namespace)
    await caller.refuses(403, message, placement="web")

    await ours(live, "web", "public", inventory=fleet.namespace)
    await caller.serves(["public"], placement="web")
    await fleet.delete(names.GRANT, "g")
    await caller.refuses(403, message, placement="web")


async def test_a_cache_that_is_cold_or_has_lost_the_hub_answers_nothing(live, proxy, proxied, token_dir):
    await live.join("a")
    await live.place("web")
    await ours(live, "web", "a")
    fault = proxy.add(Answer(403), path="/members")
    async with bridging(proxied, live.namespace, token_dir) as caller:
        await caller.refuses(503, "cannot follow the hub", placement="web")
        proxy.remove(fault)
        await caller.serves(["a"], placement="web")
        proxy.add(Answer(403), path="/placementdecisions")
        proxy.expire_watches("/placementdecisions")
        await caller.refuses(503, "cannot follow the hub", placement="web")


async def test_bad_requests_are_told_what_is_wrong(caller):
    for parameters, words in [
        ({"placement": "web", "grop": "0"}, "did you mean group?"),
        ({"placement": "web", "decisionKey": "web"}, "exactly one of"),
        ({}, "exactly one of"),
        ({"placement": ["web"]}, "placement: must be a string"),
        ({"placement": "web", "group": ""}, "group: must be a string"),
        ({"placement": "web", "group": True}, "group: must be a string"),
    ]:
        (await caller.ask(**parameters)).refused(400, words)
    for body in (b"", b"[]", b'{"input": {"parameters": null}}', b"\xff"):
        (await post(caller.url, "mine", data=body)).refused(400, "is required")
    (await post(caller.url, "mine", data=b" " * 70_000)).refused(413, "over 65536 bytes")


async def test_a_token_opens_its_namespace_alone_and_is_reloaded(live, caller, token_dir):
    for token in ("", "min", "mine2", "mïne"):
        (await caller.ask(token, placement="web")).refused(401, "unknown token")
    (await caller.ask(namespace="other", placement="web")).refused(403, "does not open namespace other")
    await caller.refuses(404, "there is no", token="everything", namespace="other", placement="web")
    (token_dir / live.namespace).write_text("rotated")
    (token_dir / "_all").unlink()
    await asyncio.gather(
        *(caller.refuses(401, "unknown", token=old, placement="web") for old in ("mine", "everything"))
    )
    await caller.refuses(404, "there is no", token="rotated", placement="web")


@pytest.mark.parametrize("by", ["placement", "placementKey", "decisionKey"])
async def test_a_replica_that_is_cut_off_never_answers_with_the_old_decision(live, proxy, proxied, token_dir, by):
    await live.join("a", "b")
    await live.place("web")
    await ours(live, "web", "a")
    async with bridging(proxied, live.namespace, token_dir, refresh=False) as slow:
        await slow.serves(["a"], **{by: "web"})
        proxy.stall_watches("/placementdecisions")
        await ours(live, "web", "b")
        reply = await slow.ask(**{by: "web"})
        assert reply.status == 503 or reply.clusters == ["b"]
        await slow.serves(["b"], **{by: "web"})


def test_two_clusters_with_one_name_are_an_error_that_names_them():
    clusters = Clusters()
    for inventory in ("east", "west"):
        clusters.take(names.PROFILE, Ref(inventory, "a"), objects.profile("a", inventory))
    selected = [
        SimpleNamespace(namespace=it, name="a", group=0, group_name="", replicas=None, reason="")
        for it in ("east", "west")
    ]
    with pytest.raises(Refusal, match="east/a, west/a would have the same clusterName"):
        rows_of(selected, clusters, "{name}")
    assert len(rows_of(selected, clusters, "{namespace}-{name}")) == 2


@pytest.mark.parametrize("size", [1, 26])
async def test_nor_with_old_labels(live, proxy, proxied, token_dir, size):
    clusters = numbered(1, size)
    await live.join(*clusters)
    await live.create(objects.member(clusters[0], live.namespace, labels={"ring": "canary"}))
    await live.place("web")
    await ours(live, "web", *clusters)
    async with bridging(proxied, live.namespace, token_dir, refresh=False) as slow:
        await slow.serves(clusters, placement="web")
        for path in ("/clusterprofiles", "/members"):
            proxy.stall_watches(path)
        await live.relabel(clusters[0], env="prod")
        await live.delete(names.MEMBER, clusters[0])
        assert (await slow.serves(clusters, placement="web"))[0]["labels"] == {"env": "prod"}


@pytest.mark.parametrize(("setting", "server"), [(None, "argo-cd-builtin-aws"), ("other", "other"), ("none", None)])
async def test_the_server_is_that_of_argo_cds_provider(live, token_dir, setting, server):
    profile = objects.profile("a", live.namespace)
    providers = ("first", "argo-cd-builtin-aws", "other")
    profile["status"]["accessProviders"] = [{"name": it, "cluster": {"server": it}} for it in providers]
    await live.create(profile)
    await theirs(live, "job-0", "a")
    async with bridging(live.client, live.namespace, token_dir, access_provider=setting) as caller:
        assert (await caller.serves(["a"], placementKey="job"))[0].get("server") == server


async def test_a_cluster_secrets_parameters_come_with_ours_or_alone(live, caller):
    cluster = read_secret(secret("eks", ARN, labels={"env": "prod"}, project="shop"))
    ((name, profile),) = profiles_of([cluster], live.namespace, in_cluster=False).profiles.items()
    await live.create(profile)
    await theirs(live, "job-0", name)
    (row,) = await caller.serves([ARN], placementKey="job")
    (alone,) = (await caller.ask(placementKey="job", **{"as": "clusters"})).rows
    assert list(alone) == ["name", "nameNormalized", "server", "project", "metadata"]
    assert (row | alone, row["profileName"], row["project"]) == (row, name, "shop")
    await live.join("b")
    await theirs(live, "job-0", name, "b")
    await caller.refuses(503, "/b, with no ClusterProfile that", placementKey="job", **{"as": "clusters"})
    await caller.refuses(400, "as: must be clusters", placementKey="job", **{"as": "list"})
