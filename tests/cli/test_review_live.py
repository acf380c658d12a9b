"""`plan --live` and `explain`, as a reviewer, a CI job and a tenant run them."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from placement.api import names
from placement.bridges.argocd.applications import APPLICATION
from placement.bridges.argocd.appsets import APPLICATION_SET
from tests.argocd.rig import install_argocd_crds
from tests.argocd.written import application, plugin
from tests.support.cluster import ROLE, ROLE_BINDING, new_account
from tests.support.commands import EXAMPLES, ROOT, run_on, write
from tests.support.kubectl import kubectl_apply
from tests.support.live import Live
from tests.support.objects import grant, labelled, placement, profile
from tests.support.schedulers import scheduling
from tests.support.waiting import eventually

PROD = {"select": [labelled(env="prod")]}


@pytest.fixture
async def tree(hub, live, scheduler, tmp_path):
    objects = [profile(name, live.namespace, labels={"env": "prod"}, healthy=None) for name in "abc"]
    objects.append(placement("web", live.namespace, **PROD))
    await kubectl_apply(hub, tmp_path, yaml.safe_dump_all(objects))
    await live.decided("web", "abc")
    return objects


async def test_a_label_that_leaves_a_file_is_a_loss_and_a_deleted_file_needs_the_base(tree, cli, namespace, tmp_path):
    bare = write(tmp_path / "bare", profile("a", namespace, healthy=None), *tree[1:])
    assert (
        f"{namespace}/web leave {namespace}/a does not match select" in (await cli("plan", "--live", "-f", bare)).rows()
    )
    check = ["plan", "--live", "--max-removals", 0, "-f", write(tmp_path / "less", *tree[1:])]
    assert "without --base" in (await cli(*check)).err
    assert (await cli(*check, "--base", write(tmp_path / "base", *tree))).status == 1


async def test_a_base_that_is_not_on_the_hub_is_not_silently_green(tree, hub, cli, namespace, tmp_path):
    base = write(tmp_path / "base", tree[-1] | {"metadata": {"name": "web"}})
    (empty := tmp_path / "empty").mkdir()
    check = ["plan", "--live", "--max-removals", 0, "--base", base, "-f", empty]
    result = await run_on(hub.kubeconfig, *check)
    assert (result.status, "give its own with -n" in result.err) == (2, True)
    assert (await run_on(hub.kubeconfig, *check, "-n", namespace)).status == 1
    assert "the hub lacks" in (await run_on(hub.kubeconfig, *check, "-n", "other")).err
    assert "in a real outage nothing" in (await cli("plan", "--live", "--unhealthy", f"{namespace}/a")).err


async def test_the_applications_that_would_be_deleted_are_named(tree, live, client, cli, namespace, tmp_path):
    await install_argocd_crds(client)
    spec = {"generators": [plugin(live, placement="web")], "template": {"spec": {"destination": {"name": "{{.x}}"}}}}
    await client.create(APPLICATION_SET, {"metadata": {"namespace": namespace, "name": "web"}, "spec": spec})
    for name in "abc":
        await client.create(APPLICATION, application(name, namespace))
    await client.create(APPLICATION, application("a", namespace, app_set="other"))

    async def doomed(*objects):
        flags = ["--base", write(tmp_path / "base", *tree), "-f", write(tmp_path / "new", *objects), "-o", "json"]
        found = (await cli("plan", "--live", *flags)).json()["diff"]["applications"]
        return [(names.Ref.parse(each["application"]).name, each["held"]) for each in found]

    careful = placement("web", namespace, **PROD, disruption={"maxRemovals": 0})
    assert await doomed(*tree[1:]) == [("web-a", False)]
    assert await doomed(*tree[1:3], careful) == [("web-a", True)]
    assert await doomed(*tree[:3]) == []


async def test_the_example_workflow_fails_on_a_loss_until_it_is_meant(tree, hub, tmp_path):
    (job,) = yaml.safe_load((EXAMPLES / "ci/github.yaml").read_text())["jobs"].values()
    scripts = {step["name"]: step["run"] for step in job["steps"] if "run" in step}
    assert [name for name, script in scripts.items() if "${{" in script] == []  # such text would become code
    (folder := tmp_path / "repository/hub").mkdir(parents=True)
    write(folder / "rest.yaml", *tree[1:])
    write(folder / "a.yaml", tree[0])

    async def shell(script, **env):
        env |= {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "PYTHONPATH": str(ROOT)} | job["env"]
        command = ["bash", "-eo", "pipefail", "-c", script]
        return (await asyncio.to_thread(subprocess.run, command, cwd=folder.parent, env=env)).returncode

    commit = "git add -A; git -c user.name=a -c user.email=a@example.com commit -qm change"
    assert await shell(f"git init -q; {commit}; rm hub/a.yaml; {commit}") == 0
    for meant, status in (("false", 1), ("true", 0)):
        (temp := tmp_path / meant).mkdir()
        env = {"RUNNER_TEMP": str(temp), "HUB_KUBECONFIG": hub.kubeconfig.read_text(), "LOSSES_MEANT": meant}
        assert await shell(scripts["Plan"], **env) == status
        assert "1 loss, 0 joins" in (temp / "plan.md").read_text()


class Tenant:
    """It may list in its own namespace. `fleet` is granted to it."""

    def __init__(self, live, fleet, kubeconfig):
        self.live, self.fleet, self._kubeconfig = live, fleet, kubeconfig

    async def run(self, *arguments):
        return await run_on(self._kubeconfig, *arguments)

    async def cannot_tell(self, *arguments):
        result = await self.run(*arguments)
        assert (result.status, "error: cannot tell" in result.err) == (1, True), result
        return result.err

    async def may_view_the_inventory(self):
        client, metadata = self.live.client, {"namespace": self.fleet.namespace, "name": "view"}
        rule = RULE | {"resources": ["clusterprofiles", "members", "inventorygrants"]}
        await client.create(ROLE, {"metadata": metadata, "rules": [rule]})
        subject = {"kind": "Group", "name": f"system:serviceaccounts:{self.live.namespace}"}
        role = {"apiGroup": ROLE.group, "kind": "Role", "name": "view"}
        await client.create(ROLE_BINDING, {"metadata": metadata, "roleRef": role, "subjects": [subject]})

        async def is_allowed():
            return "may not list clusterprofiles" not in (await self.run("explain", "web")).err

        await eventually(is_allowed)


RULE = {"apiGroups": [names.GROUP, names.STANDARD_GROUP], "resources": ["*"], "verbs": ["list"]}


@pytest.fixture
async def tenant(hub, client, live, new_namespace, tmp_path):
    shop = Live(client, await new_namespace({"team": live.namespace}))
    await live.join("a", "b", labels={"env": "prod"})
    await live.create(grant("teams", live.namespace, namespaces=[shop.namespace]))
    await shop.place("web", **PROD)
    token = await new_account(client, shop.namespace, [RULE])
    async with scheduling(hub.kubeconfig, live.namespace, shop.namespace):
        await shop.decided("web", "ab")
        yield Tenant(shop, live, hub.write_kubeconfig(tmp_path / "tenant", token=token, namespace=shop.namespace))


async def test_a_tenant_that_may_not_read_the_inventory_is_told_so(tenant, tmp_path):
    assert "may not list clusterprofiles" in await tenant.cannot_tell("explain", "web")
    assert "True a, b" in (await tenant.run("explain", "web")).rows()[1]
    assert "may not list clusterprofiles" in await tenant.cannot_tell("plan", "--live")
    await tenant.live.place("none", select=[labelled(env="dev")])
    await tenant.live.reported("none", "NotEnoughClusters")
    await tenant.live.delete(names.PLACEMENT, "web")
    assert "spec.inventories" in await tenant.cannot_tell("explain", "none")
    wish = write(tmp_path / "wish", placement("none", tenant.live.namespace, **PROD))
    assert "spec.inventories" in await tenant.cannot_tell("plan", "--live", "-f", wish)


async def test_a_tenant_that_may_read_the_inventory_gets_an_answer_where_it_is_sure(tenant, tmp_path):
    await tenant.may_view_the_inventory()
    shop, fleet = tenant.live.namespace, tenant.fleet.namespace
    assert [it["verdict"] for it in (await tenant.run("explain", "web", "-o", "json")).json()["clusters"]] == [
        "Selected"
    ] * 2
    assert "spec.inventories" in await tenant.cannot_tell("explain", "web", "--cluster", "elsewhere")

    def applying(*more, **spec):
        return (
            "plan",
            "--live",
            "-f",
            write(tmp_path / "wish", placement("web", shop, inventories=[fleet], **spec), *more),
        )

    result = await tenant.run(*applying(count=1), "-o", "json", "--max-removals", 0)
    assert (result.status, json.loads(result.out)["diff"]["removals"]) == (1, 1)
    assert "other namespaces" in await tenant.cannot_tell(*applying(demand={"replicas": 1, "requests": {"cpu": "1"}}))
    assert "of every namespace" in await tenant.cannot_tell(*applying(profile("z", fleet)))
    by_labels = {"namespaces": None, "namespaceSelector": {"matchLabels": {"team": fleet}}}
    await tenant.fleet.patch(names.GRANT, "teams", {"spec": by_labels})
    assert "labels of the namespace" in await tenant.cannot_tell(*applying())
