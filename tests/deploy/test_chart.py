import re

import pytest

from placement import __version__
from placement.api import names
from placement.api.crds import standard_crds
from placement.kube.connection import connect
from placement.kube.resource import CRD, POD
from placement.sandbox.control_plane import ControlPlane
from tests.support.chart import CHART, helm, installed, rendered
from tests.support.cluster import apply_crds
from tests.support.commands import ROOT, run_on
from tests.support.live import Live, numbered
from tests.support.schedulers import SchedulerProcess
from tests.support.waiting import eventually


async def test_the_scheduler_does_all_its_work_with_the_charts_account_alone(hub, client, namespace, new_namespace):
    system = await new_namespace({"pod-security.kubernetes.io/enforce": "restricted"})
    live = Live(client, namespace)
    async with installed(hub, client, system, {"scheduler": {"namespaces": [namespace]}}) as release:
        pod = await release.pod("scheduler")
        await client.create(POD, {"metadata": {"namespace": system, "name": "p"}, "spec": pod["spec"]}, dry_run=True)
        kubeconfig = await release.kubeconfig("scheduler")
        with SchedulerProcess(hub, kubeconfig, *await release.arguments("scheduler")) as process:
            await live.join(*numbered(1, 101))
            await live.place("web")
            await live.decided("web", numbered(1, 101))
            await live.edit("web", select=[{"names": ["c001"]}], disruption={"maxRemovals": "100%"})
            await live.decided("web", ["c001"])
            await eventually(live.events)
            await live.delete(names.PLACEMENT, "web")
            await process.logged("is gone: deleted web-0")
            assert '"warning"' not in process.log
        async with connect(str(kubeconfig)) as account:
            for verb, kind in [("update", names.PLACEMENT), ("update", names.MEMBER), ("delete", names.PROFILE)]:
                assert not await account.allowed(verb, kind, namespace)
            assert not await account.allowed("create", names.DECISION, system)


async def test_on_a_bare_hub_it_adds_the_missing_crds_and_uninstalling_deletes_no_decision():
    with ControlPlane() as plane:
        async with connect(str(plane.kubeconfig)) as client:
            missing = await run_on(plane.kubeconfig, "status")
            assert (missing.status, missing.err.count("\n"), "placement install" in missing.err) == (1, 1, True)
            profiles = standard_crds()[0]
            profiles["spec"]["versions"][0]["additionalPrinterColumns"] = []
            await apply_crds(client, [profiles])
            theirs = await client.get(CRD, "", profiles["metadata"]["name"])
            async with installed(plane, client, "default") as release:
                with SchedulerProcess(plane, await release.kubeconfig("scheduler")) as process:
                    await process.ready()
                    live = Live(client, "default")
                    await live.join("a")
                    await live.place("web")
                    await live.decided("web", ["a"])
                await release.helm("upgrade", "placement", CHART)
            await live.decided("web", ["a"])
            assert await client.get(CRD, "", profiles["metadata"]["name"]) == theirs


def test_the_built_in_roles_gain_no_write_but_on_what_teams_own():
    aggregated = [each for each in rendered() if "aggregate-to" in str(each["metadata"].get("labels"))]
    writes = [rule for role in aggregated for rule in role["rules"] if set(rule["verbs"]) - {"get", "list", "watch"}]
    assert {resource for rule in writes for resource in rule["resources"]} <= {"placements", "placementtemplates"}
    assert writes


def test_alerts_use_only_metrics_that_exist():
    objects = {each["kind"]: each for each in rendered({"monitoring": {"alerts": True, "serviceMonitor": True}})}
    source = "".join(path.read_text() for path in (ROOT / "placement").rglob("*.py"))
    expressions = " ".join(rule["expr"] for rule in objects["PrometheusRule"]["spec"]["groups"][0]["rules"])
    metrics = set(re.findall(r"placement_\w+", expressions))
    assert metrics
    assert [name for name in metrics if f'"{name}"' not in source] == []
    assert objects["ServiceMonitor"]["spec"]["selector"]["matchLabels"] == objects["Service"]["metadata"]["labels"]


def test_rendered_without_a_hub_it_leaves_out_a_standard_crd_that_is_served():
    objects = rendered(None, "--api-versions", "multicluster.x-k8s.io/v1alpha2/ClusterProfile")
    kinds = {each["spec"]["names"]["kind"] for each in objects if each["kind"] == "CustomResourceDefinition"}
    assert ("ClusterProfile" in kinds, "PlacementDecision" in kinds) == (False, True)


def test_the_chart_has_no_symbolic_link_for_flux_to_drop():
    assert [path for path in CHART.rglob("*") if path.is_symlink()] == []


def test_the_image_is_of_this_version():
    (deployment,) = (each for each in rendered() if each["kind"] == "Deployment")
    assert deployment["spec"]["template"]["spec"]["containers"][0]["image"] == f"placement:{__version__}"


@pytest.mark.parametrize("values", [{"scheduler": {"replica": 3}}, {"logFormat": "xml"}])
def test_a_mistyped_value_is_refused(values):
    result = helm("template", "placement", CHART, values=values)
    assert (result.returncode, "schema" in result.stderr) == (1, True)
