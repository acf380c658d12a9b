"""However the chart is installed, it never changes or deletes a CRD that something else owns."""

import os
import re
import shutil
import subprocess
from contextlib import suppress

import pytest

from placement.api import names
from placement.api.crds import own_crds, standard_crds
from placement.api.policy import POLICY, POLICY_BINDING
from placement.kube.connection import connect
from placement.kube.errors import Invalid
from placement.kube.resource import CRD
from placement.sandbox import programs
from placement.sandbox.control_plane import ControlPlane
from tests.support.chart import CHART, Release, helm, rendered
from tests.support.commands import ROOT
from tests.support.objects import placement
from tests.support.waiting import eventually

# Its chart lists the standard CRDs in a release's first revision.
EARLIER_COMMIT = "5ae8824"
OWN = {crd["metadata"]["name"] for crd in own_crds()}
PROFILES, DECISIONS = (crd["metadata"]["name"] for crd in standard_crds())
# Argo CD passes each kind that the hub serves.
AS_ARGO_CD = ("--include-crds", "--api-versions", "apiextensions.k8s.io/v1/CustomResourceDefinition")
WITH_BRIDGE = {"argocd": {"enabled": True, "refresh": False}}


def crds_of(objects):
    return {each["metadata"]["name"]: each["metadata"]["annotations"] for each in objects if each["kind"] == CRD.kind}


def test_a_bare_template_leaves_out_the_standard_crds_unless_told():
    assert crds_of(rendered(None, "--include-crds")).keys() == OWN
    assert crds_of(rendered({"crds": {"standard": "always"}})).keys() == OWN | {PROFILES, DECISIONS}


def test_argo_cd_gets_only_the_standard_crd_that_is_not_served_and_never_deletes_it():
    crds = crds_of(rendered(None, *AS_ARGO_CD, "--api-versions", "multicluster.x-k8s.io/v1beta7/ClusterProfile"))
    assert crds.keys() == OWN | {DECISIONS}
    assert {each["argocd.argoproj.io/sync-options"] for each in crds.values()} == {"Prune=false,Delete=false"}
    assert crds[DECISIONS]["argocd.argoproj.io/compare-options"] == "IgnoreExtraneous"
    assert "helm.sh/hook" not in crds[DECISIONS]


@pytest.fixture(scope="module")
def bare_plane():
    with ControlPlane() as plane:
        yield plane


@pytest.fixture
async def client(bare_plane):
    async with connect(str(bare_plane.kubeconfig)) as connected:
        yield connected


@pytest.fixture(params=["3.19.0", "4.2.0"], ids="helm-{}".format)
async def release(request, bare_plane, client, monkeypatch):
    """Not yet installed, on a hub without CRDs."""
    monkeypatch.setitem(programs.PACKAGES, "helm", f"kubernetes-helm={request.param}")
    monkeypatch.setenv("PATH", str(programs._cached("helm").parent), prepend=os.pathsep)
    monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)
    assert helm("version", "--short").stdout.startswith(f"v{request.param}")
    release = Release(bare_plane, client, "default")
    yield release
    await release.helm("uninstall", "placement", "--ignore-not-found")
    for kind in (POLICY_BINDING, POLICY, CRD):
        await client.delete_all(kind, "")

    async def bare():
        return not await client.list(CRD)

    await eventually(bare)


@pytest.fixture
def earlier_chart(tmp_path):
    command = ["git", "archive", EARLIER_COMMIT, "deploy/placement", "crds"]
    archive = shutil.which("git") and subprocess.run(command, cwd=ROOT, capture_output=True, check=False).stdout
    if not archive:
        pytest.skip("this checkout lacks the history")
    subprocess.run(["tar", "x"], input=archive, cwd=tmp_path, check=True)
    return tmp_path / "deploy/placement"


async def uids(client):
    """Of the CRDs that are not being deleted."""
    found = [crd["metadata"] for crd in await client.list(CRD)]
    return {each["name"]: each["uid"] for each in found if "deletionTimestamp" not in each}


async def manifest(release):
    return re.findall(
        r"^(?:kind|  name): .*", (await release.helm("get", "manifest", "placement")).stdout, re.MULTILINE
    )


async def take_over(client):
    """Writes the ClusterProfile CRD as a cluster manager would, erasing its annotations."""
    crd = await client.get(CRD, "", PROFILES)
    for version in crd["spec"]["versions"]:
        version["additionalPrinterColumns"] = [{"name": "Theirs", "type": "string", "jsonPath": ".spec.displayName"}]
    return await client.patch(CRD, "", PROFILES, {"spec": crd["spec"], "metadata": {"annotations": None}})


@pytest.mark.slow
async def test_a_release_upgrades_and_rolls_back_without_touching_a_crd_that_a_manager_took_over(release, client):
    await release.helm("install", "placement", CHART, values=WITH_BRIDGE)
    before, listed = await uids(client), await manifest(release)
    assert before.keys() == OWN | {PROFILES, DECISIONS}
    theirs = await take_over(client)
    await release.helm("upgrade", "placement", CHART, values=WITH_BRIDGE)
    assert await manifest(release) == listed
    await release.helm("rollback", "placement", "1")
    await release.helm("uninstall", "placement")
    assert await uids(client) == before
    assert (await client.get(CRD, "", PROFILES))["spec"] == theirs["spec"]


@pytest.mark.slow
async def test_a_release_of_the_earlier_chart_loses_no_crd(release, client, earlier_chart):
    await release.helm("install", "placement", earlier_chart, values=WITH_BRIDGE)
    before = await uids(client)
    assert before.keys() == {PROFILES, DECISIONS} | OWN - {f"{names.REPORT.plural}.{names.GROUP}"}
    annotations = (await client.get(CRD, "", PROFILES))["metadata"]["annotations"]
    await take_over(client)
    with pytest.raises(AssertionError, match=f"kubectl annotate crd {PROFILES} helm.sh/resource-policy=keep"):
        await release.helm("upgrade", "placement", CHART)
    theirs = await client.patch(CRD, "", PROFILES, {"metadata": {"annotations": annotations}})
    await release.helm("upgrade", "placement", CHART, "--reuse-values")
    upgraded = await uids(client)
    assert upgraded.keys() == OWN | {PROFILES, DECISIONS}
    assert before.items() <= upgraded.items()
    assert "kind: NetworkPolicy" in await manifest(release)
    assert (await client.get(CRD, "", PROFILES))["spec"] == theirs["spec"]
    assert await client.list(names.DECISION) == []


@pytest.mark.slow
async def test_going_back_to_the_earlier_chart_takes_no_field_from_a_stored_object(release, client, earlier_chart):
    async def is_guarded():
        with suppress(Invalid):
            await client.create(names.PLACEMENT, placement("null", "default", select=[{"names": None}]), dry_run=True)
            return False
        return True

    await release.helm("install", "placement", earlier_chart)
    await release.helm("upgrade", "placement", CHART)
    await eventually(is_guarded)
    select = [{"matchLabels": {"env": "dev"}}]
    await client.create(names.PLACEMENT, placement("web", "default", select=select))
    with pytest.raises(AssertionError, match=r"crds\.own=false"):
        await release.helm("rollback", "placement", "1")
    before = await uids(client)
    for chart, values in ((earlier_chart, {"crds": {"own": False}}), (CHART, {"crds": {"own": True}})):
        await release.helm("upgrade", "placement", chart, values=values)
        assert (await client.get(names.PLACEMENT, "default", "web"))["spec"] == {"select": select}
        assert (await uids(client), await is_guarded()) == (before, True)
    await client.delete(names.PLACEMENT, "default", "web")
