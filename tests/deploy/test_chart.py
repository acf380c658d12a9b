import os
import re

import pytest

from placement import __version__
from placement.agent.bookings import manifests
from placement.api import names
from placement.api.crds import standard_crds
from placement.api.demand import Replica
from placement.kube.connection import connect
from placement.kube.resource import CRD, POD
from placement.sandbox.control_plane import ControlPlane
from tests.support.chart import CHART, EVERY_COMPONENT, helm, installed, rendered
from tests.support.cluster import apply_crds
from tests.support.commands import run_on
from tests.support.live import Live, numbered
from tests.support.objects import member
from tests.support.schedulers import SchedulerProcess
from tests.support.waiting import eventually

RESTRICTED = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}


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
            await live.create(member("c001", namespace, capacity={"cpu": 1}))
            await live.place("job", count=1, demand={"requests": {"cpu": 1}})
            await live.reported("job", "Satisfied")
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
    assert {resource for rule in writes for resource in rule["resources"]} <= {
        "placements",
        "placementtemplates",
        "placements/scale",
        "workloadreports",
    }
    assert writes


def test_no_pod_names_a_uid_so_that_openshift_can_assign_one():
    pods = [each["spec"]["template"]["spec"] for each in rendered(EVERY_COMPONENT) if each["kind"] == "Deployment"]
    assert [pod["securityContext"] for pod in pods] == [RESTRICTED] * 5
    assert not re.search("runAsUser|runAsGroup|fsGroup", str(pods))


def test_a_chosen_uid_keeps_the_pod_restricted():
    (deployment,) = (
        each for each in rendered({"podSecurityContext": {"runAsUser": 7}}) if each["kind"] == "Deployment"
    )
    assert deployment["spec"]["template"]["spec"]["securityContext"] == RESTRICTED | {"runAsUser": 7}


@pytest.mark.parametrize(("agent", "placeholder"), [(1000680000, 1000680000), (0, 65532)])
def test_a_placeholder_runs_as_the_agents_own_user_unless_that_is_root(agent, placeholder, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: agent)
    pod = manifests.pod_spec(Replica.model_validate({"requests": {"cpu": "1"}}), manifests.Style())
    assert pod["securityContext"] == RESTRICTED | {"runAsUser": placeholder}


def in_namespace(name):
    return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}


@pytest.mark.parametrize(
    ("argocd", "monitoring", "peers"),
    [
        ({}, {}, [in_namespace("argocd")]),
        ({"namespace": "cd"}, {"serviceMonitor": True}, [in_namespace("cd"), in_namespace("monitoring")]),
        ({"networkPolicy": {"alsoFrom": [in_namespace("edge")]}}, {}, [in_namespace("argocd"), in_namespace("edge")]),
    ],
)
def test_the_bridge_admits_only_argo_cd_and_the_scraper(argocd, monitoring, peers):
    values = {"scheduler": {"enabled": False}, "argocd": {"enabled": True} | argocd, "monitoring": monitoring}
    objects = {each["kind"]: each.get("spec") for each in rendered(values)}
    policy, pod = objects["NetworkPolicy"], objects["Deployment"]["template"]
    (port,) = pod["spec"]["containers"][0]["ports"]
    assert policy["podSelector"]["matchLabels"] == pod["metadata"]["labels"]
    assert policy["ingress"] == [{"from": peers, "ports": [{"protocol": "TCP", "port": port["containerPort"]}]}]


def test_the_chart_has_no_symbolic_link_for_flux_to_drop():
    assert [path for path in CHART.rglob("*") if path.is_symlink()] == []


def test_the_image_is_of_this_version():
    (deployment,) = (each for each in rendered() if each["kind"] == "Deployment")
    assert deployment["spec"]["template"]["spec"]["containers"][0]["image"] == f"placement:{__version__}"


@pytest.mark.parametrize("values", [{"scheduler": {"replica": 3}}, {"logFormat": "xml"}])
def test_a_mistyped_value_is_refused(values):
    result = helm("template", "placement", CHART, values=values)
    assert (result.returncode, "schema" in result.stderr) == (1, True)
