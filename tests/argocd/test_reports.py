"""WorkloadReports, and the Applications that are kept. The test plays Argo CD's part."""

import pytest

from placement.api import names
from placement.bridges.argocd import applications, keeper, plugin, reporter
from placement.bridges.argocd.applications import APPLICATION, CLUSTER_ANNOTATION
from placement.bridges.argocd.appsets import APPLICATION_SET
from tests.argocd import written
from tests.argocd.rig import bridging, words
from tests.argocd.written import application, ours, source
from tests.support import objects
from tests.support.live import Live
from tests.support.proxy import Answer
from tests.support.waiting import eventually


@pytest.fixture
def reporting(live, token_dir, impatient, monkeypatch):
    monkeypatch.setattr(plugin, "HOLD_SECONDS", 5)
    monkeypatch.setattr(keeper, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(reporter, "_LEAST_GAP", 0)
    return lambda client=live.client, **more: bridging(client, live.namespace, token_dir, report=True, **more)


async def follow(live, *inputs, name="web", **template):
    generators = [written.plugin(live, **each) for each in inputs or [{"placement": name}]]
    spec = {"generators": generators, "template": {"spec": template}}
    await live.client.create(APPLICATION_SET, {"metadata": {"namespace": live.namespace, "name": name}, "spec": spec})


async def deploy(live, *clusters, **fields):
    for cluster in clusters:
        await live.client.create(APPLICATION, application(cluster, live.namespace, **fields))


async def decide(live, name, *clusters, adopted=(), **spec):
    await live.place(name, **spec)
    await ours(live, name, *clusters, key=spec.get("placementKey"))
    status = {"slices": [{"clusters": len(clusters)}], "adopted": [f"{live.namespace}/{each}" for each in adopted]}
    await live.patch(names.PLACEMENT, name, {"status": status}, subresource="status")


async def says(live, placement="web", **healths):
    async def agrees():
        found = await words(live, placement)
        assert found is not None
        assert {name: each["health"] for name, each in found.items()} == healths
        return [found]

    return (await eventually(agrees))[0]


async def set_health(live, name, health):
    await live.patch(APPLICATION, name, {"status": {"health": {"status": health}}})


async def rested(*callers):
    for each in (caller.bridge._reporter for caller in callers):
        await eventually(lambda each=each: each._is_in_sync() and each._queue.idle and not each._doubted)


async def owned(live):
    found = await live.client.list(APPLICATION, live.namespace)
    return {each["metadata"]["name"] for each in found if each["metadata"].get("ownerReferences")}


async def test_a_report_lasts_from_the_set_to_the_last_application(live, reporting):
    async def is_gone():
        return await words(live, "web") is None

    await live.join("a")
    async with reporting():
        await follow(live, source=source("{{.replicas}}"))
        await says(live)
        await deploy(live, "a", replicas="4")
        assert (await says(live, a="Healthy"))["a"]["replicas"] == 4
        await live.patch(APPLICATION, "web-a", {"spec": {"source": source("6")}})
        assert (await says(live, a="Progressing"))["a"]["replicas"] == 4
        await live.delete(APPLICATION_SET, "web")
    async with reporting() as caller:
        await rested(caller)
        (report,) = await live.client.list(names.REPORT, live.namespace)
        assert (len(report["spec"]["clusters"]), report["metadata"].get("ownerReferences")) == (1, None)
        await live.delete(APPLICATION, "web-a")
        await eventually(is_gone)


async def test_nothing_is_written_unless_a_word_changes(live, reporting, proxy, proxied):
    await live.join("a", "b")
    await decide(live, "web", "a", "b")
    await follow(live)
    await deploy(live, "a", "b")
    async with reporting():
        before = await says(live, a="Healthy", b="Healthy")
    await live.delete(names.PLACEMENT, "web")
    for kind in (names.DECISION, names.PROFILE):
        await live.client.delete_all(kind, live.namespace)
    async with reporting(proxied) as one, reporting(proxied) as two:
        await live.patch(APPLICATION, "web-a", {"status": {"reconciledAt": "2999-01-01T00:00:00Z", "summary": {}}})
        await live.join("b", "a")
        await decide(live, "web", "a", "b")
        await rested(one, two)
        assert [each for each in proxy.writes() if "workloadreports" in each.path] == []
        await live.client.delete_all(names.REPORT, live.namespace)
        assert await says(live, a="Healthy", b="Healthy") == before


async def test_a_replica_that_lags_does_not_undo_a_word(live, reporting, proxy, proxied):
    await live.join("a")
    await follow(live)
    await deploy(live, "a")
    async with reporting(proxied) as slow:
        await says(live, a="Healthy")
        proxy.stall_watches("/applications")
        await set_health(live, "web-a", "Degraded")
        async with reporting() as quick:
            await says(live, a="Degraded")
            (app,) = slow.bridge._argo.applications.items
            await eventually(lambda: slow.bridge._argo.applications.items[app].last_health == "Degraded")
            await rested(slow, quick)
    assert [each.method for each in proxy.writes() if "workloadreports" in each.path] == ["POST"]


async def test_a_word_ages_when_argo_cd_stops_looking(live, reporting, monkeypatch):
    monkeypatch.setattr(applications, "STALE_SECONDS", 2)
    await live.join("a")
    await follow(live)
    async with reporting():
        await deploy(live, "a")
        await says(live, a="Unknown")
        await live.patch(APPLICATION, "web-a", {"status": {"reconciledAt": "2999-01-01T00:00:00Z"}})
        await says(live, a="Healthy")


async def test_a_destination_is_traced_to_a_cluster_on_offer(live, reporting, new_namespace, caplog):
    fleet = Live(live.client, await new_namespace())
    profile = objects.profile("by-server", live.namespace)
    profile["status"]["accessProviders"] = [{"name": "x", "cluster": {"server": "https://s.example"}}]
    await live.create(profile)
    await live.join("by-property", properties={"argo-name": "gke_p_z_One"})
    await fleet.join("granted")
    await decide(live, "web", "by-server")
    await follow(live, destination={"name": '{{index .properties "argo-name"}}'})
    await deploy(live, "gke_p_z_One", name="one")
    await deploy(live, "https://s.example/", name="two")
    await deploy(live, "other", annotations={CLUSTER_ANNOTATION: "elsewhere/by-annotation"})
    await deploy(live, "granted")
    traced = dict.fromkeys(["by-server", "by-property", "by-annotation"], "Healthy")
    async with reporting():
        await says(live, **traced)
        assert "no ClusterProfile on offer is known as 'granted'" in caplog.text
        await fleet.create(objects.grant("g", fleet.namespace, namespaces=[live.namespace]))
        await says(live, **traced, granted="Healthy")


async def test_the_worst_application_counts_and_none_for_another_placement(live, reporting):
    await live.join("a", "b")
    for name in ("web", "db"):
        await decide(live, name, "a", "b")
    await follow(live, {"placement": "{{.app}}"}, name="all")
    await follow(live)
    await deploy(live, "a", "b")
    await deploy(
        live, "a", app_set="all", health="Degraded", annotations={names.OWNER_ANNOTATION: f"{live.namespace}/web"}
    )
    await deploy(live, "b", app_set="all", health="Degraded")
    async with reporting() as caller:
        await says(live, a="Degraded", b="Healthy")
        await rested(caller)
        assert await words(live, "db") is None


async def test_a_placement_that_leaves_a_shared_key_keeps_its_applications_and_its_report(live, reporting):
    await live.join("a", "b")
    await decide(live, "blue", "a", placementKey="web")
    await decide(live, "green", "b", placementKey="web")
    await follow(live, {"placementKey": "web"})
    await deploy(live, "a", "b")
    async with reporting() as caller:
        await caller.serves(["a", "b"], app_set="web", placementKey="web")
        await says(live, "green", b="Healthy")
        await live.delete(names.PLACEMENT, "green")
        await caller.serves(["a", "b"], app_set="web", placementKey="web")
    await live.delete(names.DECISION, "green-0")
    async with reporting() as caller:
        await caller.serves(["a"], app_set="web", placementKey="web")
        assert await owned(live) == {"web-a"}
        await set_health(live, "web-b", "Progressing")
        await says(live, "green", b="Progressing")
        await says(live, "blue", a="Healthy")


async def test_a_decision_may_remove_only_what_it_had_or_started_from(live, reporting, proxy, proxied):
    await live.join("a", "b", "c", "d")
    await follow(live)
    await deploy(live, "a", "b", "c", "d", "unknown")
    await decide(live, "web", "a", "b", adopted=["c"])
    fault = proxy.add(Answer(403), method="PATCH", path="/applications/")
    async with reporting(proxied) as caller:
        await caller.refuses(503, "cannot keep the Applications", app_set="web", placement="web")
        proxy.remove(fault)
        await caller.serves(["a", "b"], app_set="web", placement="web")
    assert await owned(live) == {"web-a", "web-b", "web-c"}
    await ours(live, "web", "a")
    async with reporting() as caller:
        await caller.serves(["a"], app_set="web", placement="web")
    assert await owned(live) == {"web-a", "web-b", "web-c"}


async def test_a_cluster_is_not_healthy_until_each_set_that_serves_it_has_an_application_there(live, reporting):
    await live.join("a", "b")
    await decide(live, "web", "a", "b")
    await follow(live)
    await follow(live, {"placement": "web"}, name="db")
    await follow(live, {"placement": "web", "group": "canary"}, name="probe")
    await deploy(live, "a", "b")
    for app_set in ("db", "probe"):
        await deploy(live, "a", app_set=app_set)
    async with reporting():
        await says(live, a="Healthy", b="Progressing")
        await deploy(live, "b", app_set="db")
        await says(live, a="Healthy", b="Healthy")


async def test_an_application_named_after_a_label_is_not_handed_to_another_cluster_that_has_it(live, reporting):
    await live.join("a", "b", labels={"region": "eu"})
    await follow(live)
    await live.patch(APPLICATION_SET, "web", {"spec": {"template": {"metadata": {"name": "web-{{.labels.region}}"}}}})
    await deploy(live, "a", name="web-eu")
    await decide(live, "web", "b")
    async with reporting() as caller:
        await caller.refuses(409, "web-eu would be moved from a", app_set="web", placement="web")
        await ours(live, "web", "a")
        await caller.serves(["a"], app_set="web", placement="web")
    assert await owned(live) == {"web-eu"}


async def test_a_cluster_that_can_only_take_over_an_application_says_from_where(live, reporting):
    await live.join("a", "b", labels={"region": "eu"})
    await live.join("c", labels={"region": "us"})
    await follow(live)
    await live.patch(APPLICATION_SET, "web", {"spec": {"template": {"metadata": {"name": "web-{{.labels.region}}"}}}})
    await deploy(live, "a", name="web-eu")
    await follow(live, {"placement": "web"}, name="db")
    await deploy(live, "a", app_set="db")
    await decide(live, "web", "a", "b", "c")
    async with reporting() as caller:
        await says(live, a="Healthy")
        await deploy(live, "b", "c", app_set="db")

        async def takeovers():
            return {
                name: it["takesOverFrom"] for name, it in (await words(live, "web")).items() if "takesOverFrom" in it
            }

        await says(live, a="Healthy", b="Progressing", c="Progressing")
        assert await eventually(takeovers) == {"b": f"{live.namespace}/a"}
        await rested(caller)
        await ours(live, "web", "b", "c")
        await live.delete(APPLICATION, "web-eu")
        await deploy(live, "b", name="web-eu")
        assert "takesOverFrom" not in (await says(live, a="Healthy", b="Healthy", c="Progressing"))["b"]


async def test_argo_cd_may_be_on_another_cluster(live, reporting, proxy, proxied):
    await live.join("a", "b")
    await follow(live)
    await deploy(live, "a", "b")
    await decide(live, "web", "a")
    async with reporting(proxied, argocd=live.client) as caller:
        await caller.serves(["a"], app_set="web", placement="web")
        await says(live, a="Healthy", b="Healthy")
    assert await owned(live) == {"web-a"}
    assert [each.path for each in proxy.requests if "argoproj.io" in each.path] == []


async def test_a_set_that_may_pass_a_cluster_over_promises_no_takeover(live, reporting):
    await live.join("a", "b", labels={"region": "eu"})
    await follow(live, {"placement": "web", "group": "canary"})
    await live.patch(APPLICATION_SET, "web", {"spec": {"template": {"metadata": {"name": "web-{{.labels.region}}"}}}})
    await decide(live, "web", "a", "b")
    await deploy(live, "a", name="web-eu")
    async with reporting() as caller:
        await rested(caller)
        await says(live, a="Healthy")
