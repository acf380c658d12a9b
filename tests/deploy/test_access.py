"""The table of docs/security.md. Each identity has exactly the rights of its line, as the API server judges them."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

from placement.agent.enrolment import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE_BINDING
from placement.api import names
from placement.decisions.excerpts import excerpt_name
from placement.kube.connection import connect
from placement.kube.resource import BuiltIn
from placement.ui.server import live_page
from tests.agent.rig import joined
from tests.support.chart import installed
from tests.support.cluster import SERVICE_ACCOUNT, create_namespace, empty_namespace, token_for
from tests.support.commands import ROOT
from tests.support.waiting import eventually

RULES_REVIEW = BuiltIn("authorization.k8s.io", "SelfSubjectRulesReview", "selfsubjectrulesreviews")
FOLLOW, READ = "list watch", "get list watch"
WRITE = "create update patch delete deletecollection"
HUB = " ".join(kind.plural for kind in names.HUB_KINDS)
KUEUE = "workloads localqueues clusterqueues admissionchecks multikueueconfigs multikueueclusters"
PLACES = ("system", "argocd", "fleet", "shop", "elsewhere")


def rights(verbs, resources, *places, name=""):
    return set(product(places or PLACES, verbs.split(), resources.split(), [name]))


VIEWER = rights(READ, "placements placementtemplates placementdecisions workloadreports", "shop")
VIEWER |= rights("get", "placements/scale", "shop")
LEASES = rights(f"{READ} create update", "leases", "system")
LINES = {
    "administrator": rights(READ, HUB) | rights(WRITE, "members inventorygrants"),
    "inventory viewer": rights(READ, "clusterprofiles members inventorygrants", "fleet"),
    "tenant editor": VIEWER
    | rights("update patch", "placements/scale", "shop")
    | rights(WRITE, "placements placementtemplates workloadreports", "shop"),
    "tenant viewer": VIEWER,
    "member": rights(FOLLOW, "placementdecisions", name="its excerpt")
    | rights("get", "members clusterprofiles", "fleet", name="own")
    | rights("patch", "members/status clusterprofiles/status", "fleet", name="own")
    | rights("create", "serviceaccounts/token", "fleet", name="placement-agent-own"),
    "scheduler": rights(FOLLOW, HUB)
    | rights("get", "placements placementdecisions")
    | rights("create update delete", "placementdecisions")
    | rights("update", "placements/status")
    | rights("patch", "members/status inventorygrants/status clusterprofiles/status")
    | rights("create patch", "events")
    | LEASES,
    "bridge": rights(FOLLOW, HUB)
    | rights("create patch delete", "workloadreports")
    | rights(f"{FOLLOW} patch", "applicationsets applications", "argocd", "shop"),
    "dispatcher": rights(FOLLOW, f"{KUEUE} placementtemplates placementdecisions")
    | rights(f"{READ} create update delete", "placements")
    | rights(FOLLOW, "clusterprofiles members", "fleet")
    | rights("patch", "workloads/status")
    | rights("create patch", "events")
    | LEASES,
    "inventory controller": rights(f"{FOLLOW} create patch delete", "clusterprofiles", "fleet")
    | rights("patch", "clusterprofiles/status", "fleet")
    | rights(FOLLOW, "secrets", "argocd")
    | rights(FOLLOW, "configmaps", "argocd", name="argocd-cm")
    | LEASES,
}


async def rights_of(kubeconfig, places):
    """All that the API server says this identity may do."""
    found, excerpt = set(), excerpt_name(names.Ref(places["fleet"], "own"))
    async with connect(str(kubeconfig)) as client:
        for place, namespace in places.items():
            status = (await client.create(RULES_REVIEW, {"spec": {"namespace": namespace}}))["status"]
            for rule in status["resourceRules"]:
                named = ["its excerpt" if each == excerpt else each for each in rule.get("resourceNames") or [""]]
                found |= set(product([place], rule["verbs"], rule["resources"], named))
    return found


async def person(hub, client, home, name, roles, namespace=None):
    """The kubeconfig of an account with these ClusterRoles, in one namespace or everywhere."""
    await client.create(SERVICE_ACCOUNT, {"metadata": {"namespace": home, "name": name}})
    for role in roles:
        binding = {
            "metadata": {"generateName": f"{name}-"} | ({"namespace": namespace} if namespace else {}),
            "roleRef": {"apiGroup": CLUSTER_ROLE.group, "kind": CLUSTER_ROLE.kind, "name": role},
            "subjects": [{"kind": SERVICE_ACCOUNT.kind, "namespace": home, "name": name}],
        }
        await client.create(ROLE_BINDING if namespace else CLUSTER_ROLE_BINDING, binding)
    return hub.write_kubeconfig(hub.directory / f"{home}-{name}", token=await token_for(client, home, name))


async def joining(client, system, role):
    """The chart's roles that join a built-in one. No controller runs here to aggregate them."""
    roles = await client.list(CLUSTER_ROLE, label_selector=f"rbac.authorization.k8s.io/aggregate-to-{role}=true")
    return [name for each in roles if (name := each["metadata"]["name"]).startswith(f"{system}:")]


async def survey(hub):
    async with connect(str(hub.kubeconfig)) as client:
        places = {place: await create_namespace(client) for place in PLACES}
        system, shop = places["system"], places["shop"]
        argocd = {"enabled": True, "namespace": places["argocd"], "applicationSetNamespaces": [shop]}
        values = {
            "argocd": argocd,
            "multikueue": {"enabled": True, "kueueNamespace": places["fleet"]},
            "inventory": {"enabled": True, "into": places["fleet"]},
        }
        async with installed(hub, client, system, values) as release:
            view, edit = await joining(client, system, "view"), await joining(client, system, "edit")
            member = hub.directory / f"{system}-member"
            kubeconfigs = {
                "administrator": await person(hub, client, system, "admin", [f"{system}:placement-inventory-admin"]),
                "inventory viewer": await person(
                    hub, client, system, "reader", [f"{system}:placement-inventory-view"], places["fleet"]
                ),
                "tenant editor": await person(hub, client, system, "editor", view + edit, shop),
                "tenant viewer": await person(hub, client, system, "viewer", view, shop),
                "member": await joined(hub, member, f"{places['fleet']}/own", "--register"),
                "scheduler": await release.kubeconfig("scheduler"),
                "bridge": await release.kubeconfig("argocd"),
                "dispatcher": await release.kubeconfig("multikueue"),
                "inventory controller": await release.kubeconfig("inventory"),
            }
            anybody = await rights_of(await person(hub, client, system, "anybody", []), places)
            found = {who: await rights_of(path, places) - anybody for who, path in kubeconfigs.items()}
        await empty_namespace(client, places["fleet"])
        return found


@pytest.fixture(scope="module")
def granted(hub):
    with ThreadPoolExecutor(1) as pool:  # asyncio.run would unset this thread's event loop
        return pool.submit(asyncio.run, survey(hub)).result()


@pytest.mark.parametrize("who", LINES)
def test_an_identity_has_the_rights_of_its_line_and_no_others(granted, who):
    assert granted[who] == LINES[who]


async def test_the_page_asks_for_nothing_but_the_administrators_reads(granted, proxy, proxied):
    def watched():
        return {seen.path.rpartition("/")[2] for seen in proxy.requests if seen.is_watch}

    async with live_page(proxied, "127.0.0.1:0"):
        await eventually(lambda: watched() == set(HUB.split()))
    assert proxy.writes() == []
    assert rights(FOLLOW, HUB) <= granted["administrator"]


def test_every_line_of_the_table_is_tested():
    table = (ROOT / "docs/security.md").read_text().partition("\n## ")[0]
    assert re.findall(r"^\| ([a-z ]+) \|", table, re.MULTILINE) == [*LINES, "page"]


def test_a_team_that_is_onboarded_by_the_guide_has_no_right_outside_its_namespace(granted):
    guide = (ROOT / "docs/onboard-a-team.md").read_text()
    assert re.findall(r"kubectl create (\w*binding) .*-n (\S+) .*role (\S+)", guide) == [
        ("rolebinding", "vision", "edit")
    ]
    assert {place for place, *_ in granted["tenant editor"]} == {"shop"}
