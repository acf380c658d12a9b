import pytest

from placement.api import names
from placement.inventory import cluster_api
from placement.inventory.changes import health_of
from placement.inventory.cluster_api import CLUSTER
from placement.inventory.sources import ClusterAPI
from tests.inventory.rig import InventoryProcess
from tests.support.chart import installed, rendered
from tests.support.cluster import apply_crds


def conditions(**states):
    return {"conditions": [{"type": type_, "status": str(status)} for type_, status in states.items()]}


UP = conditions(RemoteConnectionProbe=True, ControlPlaneAvailable=True, Available=False)


def cluster(name="a", namespace="team", version="v1beta2", status=UP, spec=None, **metadata):
    metadata |= {"name": name, "namespace": namespace}
    return {"apiVersion": f"{CLUSTER.group}/{version}", "metadata": metadata, "spec": spec or {}, "status": status}


def found(*clusters, after=None):
    return cluster_api.profiles_of(clusters, "fleet", after.profiles.values() if after else ())


def status_of(obj, after=None):
    return found(obj, after=after).profiles["team.a"]["status"]


@pytest.mark.parametrize(
    ("version", "status", "healthy"),
    [
        ("v1beta2", UP, "True"),
        ("v1beta2", conditions(RemoteConnectionProbe=False, ControlPlaneAvailable=True), "False"),
        ("v1beta2", conditions(RemoteConnectionProbe="Unknown", ControlPlaneAvailable=False), "False"),
        ("v1beta2", conditions(ControlPlaneAvailable=True), "Unknown"),
        ("v1beta2", {"phase": "Provisioned"}, "Unknown"),
        ("v1beta1", conditions(ControlPlaneReady=False) | {"v1beta2": UP}, "True"),
        ("v1beta1", conditions(ControlPlaneReady=True, Ready=False), "True"),
        ("v1beta1", conditions(ControlPlaneReady=False), "False"),
    ],
)
def test_health_is_that_of_the_control_plane_alone(version, status, healthy):
    assert [it["status"] for it in status_of(cluster(version=version, status=status))["conditions"]] == [healthy]


def test_a_restored_cluster_keeps_its_health_until_it_is_reconciled():
    assert status_of(cluster(status=None), after=found(cluster()))["conditions"][0]["status"] == "True"


def test_the_version_is_never_ahead_of_the_control_plane():
    wanted = {"topology": {"version": "v1.34.0"}}
    running = {"controlPlane": {"versions": [{"version": "v1.10.0"}, {"version": "v1.9.2"}]}}
    before = found(cluster(spec=wanted, status=running))
    for status, version in [
        (running, "v1.9.2"),
        (conditions(TopologyReconciled=False), "v1.9.2"),
        (conditions(TopologyReconciled=True, ControlPlaneMachinesUpToDate=False), "v1.9.2"),
        (conditions(TopologyReconciled=True) | {"observedGeneration": 1}, "v1.9.2"),
        (conditions(TopologyReconciled=True) | {"observedGeneration": 2}, "v1.34.0"),
    ]:
        now = cluster(spec=wanted, status={"observedGeneration": 2} | status, generation=2)
        assert status_of(now, before)["version"] == {"kubernetes": version}


def test_equal_names_in_two_namespaces_are_two_clusters():
    profiles = found(cluster("b-c", "a"), cluster("c", "a-b"), cluster("c", "a")).profiles
    assert sorted(profiles) == ["a-b.c", "a.b-c", "a.c"]
    assert len({it["metadata"]["labels"][names.MEMBER_ID_LABEL] for it in profiles.values()}) == 3


@pytest.mark.parametrize("pause", [{"spec": {"paused": True}}, {"annotations": {"cluster.x-k8s.io/paused": ""}}])
def test_a_cluster_that_goes_while_paused_keeps_its_profile(pause):
    going = found(cluster(deletionTimestamp="2026-01-01T00:00:00Z", **pause), after=found(cluster()))
    gone = found(cluster("b"), after=going)
    assert (going.ended, gone.missing, gone.skipped[0].source) == (set(), set(), "ClusterProfile team.a")
    assert found(cluster("b"), after=found(cluster())).missing == {"team.a"}


def test_a_profile_of_another_manager_is_left_alone():
    theirs = found(cluster(), cluster("b"))
    for profile in theirs.profiles.values():
        profile["spec"]["clusterManager"]["name"] = "other"
    result = found(cluster(deletionTimestamp="2026-01-01T00:00:00Z"), after=theirs)
    assert (result.profiles, result.missing, result.ended) == ({}, set(), set())


@pytest.fixture
async def team(client, namespace):
    """A namespace on a hub that serves Clusters."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    name = f"{CLUSTER.plural}.{CLUSTER.group}"
    spec = {
        "group": CLUSTER.group,
        "scope": "Namespaced",
        "names": {"kind": CLUSTER.kind, "plural": CLUSTER.plural},
        "versions": [{"name": "v1beta2", "served": True, "storage": True, "schema": schema}],
    }
    await apply_crds(client, [{"metadata": {"name": name}, "spec": spec}])
    yield namespace
    await client.delete_all(CLUSTER, namespace)


async def test_a_profile_follows_its_cluster_and_goes_as_soon_as_deletion_begins(rig, team):
    endpoint = {"controlPlaneEndpoint": {"host": "2001:db8::1", "port": 6443}}
    await rig.client.create(CLUSTER, cluster("a", team, spec=endpoint, labels={"env": "prod"}, finalizers=["t.test/f"]))
    name = f"{team}.a"
    async with rig.keeping(ClusterAPI()):
        profile = (await rig.health(**{name: "ControlPlaneAvailable"}))[name]
        assert profile["status"]["accessProviders"][0]["cluster"] == {"server": "https://[2001:db8::1]:6443"}
        assert profile["metadata"]["labels"]["env"] == "prod"
        lost = conditions(RemoteConnectionProbe=False, ControlPlaneAvailable=True)
        await rig.client.patch(CLUSTER, team, "a", {"metadata": {"labels": None}, "status": lost})
        await rig.shows(
            lambda it: (health_of(it)["status"], "env" in it["metadata"]["labels"]), {name: ("False", False)}
        )
    rig.proxy.requests.clear()
    async with rig.keeping(ClusterAPI()):
        await rig.digested()
        assert rig.proxy.writes() == []
        await rig.client.delete(CLUSTER, team, "a")
        await rig.has()
    await rig.client.patch(CLUSTER, team, "a", {"metadata": {"finalizers": None}})


async def test_the_charts_account_is_enough_and_reads_no_secret(rig, team, hub, new_namespace):
    await rig.client.create(CLUSTER, cluster("a", team))
    values = {"scheduler": {"enabled": False}, "inventory": {"enabled": True, "from": "cluster-api", "into": rig.fleet}}
    assert "secrets" not in [
        it for each in rendered(values) for rule in each.get("rules", ()) for it in rule["resources"]
    ]
    async with installed(hub, rig.client, await new_namespace(), values) as release:
        with InventoryProcess(hub, await release.kubeconfig("inventory"), *await release.arguments("inventory")):
            await rig.has(f"{team}.a")
