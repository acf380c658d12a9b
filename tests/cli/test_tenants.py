"""A grant's limits on a live hub: `status quota`, its metrics, and a drain that a tenant cannot hold up."""

import pytest
import yaml
from prometheus_client import REGISTRY

from placement.api import names
from tests.support.cluster import ROLE, ROLE_BINDING, SERVICE_ACCOUNT, new_account
from tests.support.commands import run_on
from tests.support.demands import GPU, cluster
from tests.support.kubectl import run_kubectl
from tests.support.live import Live
from tests.support.objects import grant
from tests.support.schedulers import scheduling
from tests.support.waiting import eventually

LIST = {"apiGroups": [names.GROUP, names.STANDARD_GROUP], "resources": ["*"], "verbs": ["list"]}


@pytest.fixture
async def tenant(live, new_namespace):
    """It asks for four replicas on a and b, and will not give them up."""
    shop = Live(live.client, await new_namespace({"team": live.namespace}))
    for obj in (*cluster("a", 8, live.namespace), *cluster("b", 8, live.namespace)):
        await live.create(obj)
    await live.create(grant("g", live.namespace, namespaces=[shop.namespace], quota={GPU: 6}, maxHoldSeconds=1))
    demand = {"replicas": 4, "requests": {GPU: 1}, "distribution": "Divide"}
    await shop.place("web", demand=demand, disruption={"maxRemovals": 0}, tolerations=[{"operator": "Exists"}])
    return shop


@pytest.fixture
async def shop(hub, live, tenant):
    async with scheduling(hub.kubeconfig, live.namespace, tenant.namespace):
        await tenant.decided("web", "ab")
        yield tenant


async def test_the_quota_is_shown_to_either_side_in_every_format_and_exported(cli, hub, live, shop):
    row = f"{shop.namespace} {live.namespace}/g {GPU} 4 6 2"
    assert (await cli("status", "quota")).rows() == ["NAMESPACE GRANT RESOURCE USED HARD LEFT", row]
    assert row in (await run_on(hub.kubeconfig, "status", "quota", "-A")).rows()
    (found,) = (await run_on(hub.kubeconfig, "status", "quota", "-n", shop.namespace, "-o", "json")).json()["quotas"]
    assert found["resources"] == {GPU: {"hard": "6", "used": "4", "left": "2"}}
    assert yaml.safe_load((await cli("status", "quota", "-o", "yaml")).out) == {"quotas": [found]}
    labels = {"tenant": shop.namespace, "grant": f"{live.namespace}/g", "resource": GPU}
    assert [REGISTRY.get_sample_value(f"placement_quota_{it}", labels) for it in ("used", "hard")] == [4, 6]
    assert "no quota applies" in (await run_on(hub.kubeconfig, "status", "quota", "-n", "default")).err


async def test_a_team_with_no_role_in_the_inventory_learns_why_it_is_not_ready(hub, client, shop, tmp_path):
    token = await new_account(client, shop.namespace, [LIST | {"verbs": ["get", "list"]}])
    kubeconfig = hub.write_kubeconfig(tmp_path / "tenant", token=token, namespace=shop.namespace)
    await shop.place("many", count=3, select=[{"names": ["a"]}])

    async def told(*command):
        result = await run_on(kubeconfig, *command)
        assert "NotEnoughClusters: 1 of 3: 1 does not match" in result.out
        return result

    await eventually(lambda: told("status"))
    assert (await told("status", "many")).status == 0
    assert "you may not list" in (await told("explain", "many")).err


async def test_a_tenant_gets_its_true_quota_or_is_told_that_it_cannot(hub, client, live, shop, tmp_path):
    token = await new_account(client, shop.namespace, [LIST])
    kubeconfig = hub.write_kubeconfig(tmp_path / "tenant", token=token, namespace=shop.namespace)

    async def answer(words, *flags):
        async def said():
            result = await run_on(kubeconfig, "status", "quota", *flags)
            assert words in result.err + "\n".join(result.rows())
            return result

        return await eventually(said)

    assert (await answer(f"cannot tell, because you may not list inventorygrants in {live.namespace}"))[:2] == (1, "")
    (account,) = await client.list(SERVICE_ACCOUNT, shop.namespace)
    metadata = {"namespace": live.namespace, "name": "viewer"}
    subject = {"kind": "ServiceAccount", "namespace": shop.namespace, "name": account["metadata"]["name"]}
    role = {"apiGroup": ROLE.group, "kind": "Role", "name": "viewer"}
    await client.create(ROLE, {"metadata": metadata, "rules": [LIST]})
    await client.create(ROLE_BINDING, {"metadata": metadata, "roleRef": role, "subjects": [subject]})
    assert "whether others set a quota" in (await answer(f"{GPU} 4 6 2")).err
    await live.patch(names.GRANT, "g", {"spec": {"namespaces": [shop.namespace, "neighbour"]}})
    assert "neighbour" not in (await answer(f"{GPU} 4 6 2")).out
    assert (await answer("cannot tell, because", "-A"))[:2] == (1, "")
    by_labels = {"namespaces": None, "namespaceSelector": {"matchLabels": {"team": live.namespace}}}
    await live.patch(names.GRANT, "g", {"spec": by_labels})
    assert (await answer("goes by the labels"))[:2] == (1, "")


async def stubborn(shop, kubectl):
    pass


async def suspended(shop, kubectl):
    await shop.edit("web", suspend=True)
    await shop.reported("web", "Suspended")


async def invalid(shop, kubectl):
    await shop.edit("web", select=[{"cel": "cluster.nmae"}])
    await shop.reported("web", "InvalidSpec")


async def delayed(shop, kubectl):
    await shop.edit("web", disruption={"maxRemovals": None, "delaySeconds": 365 * 86400})


async def finalized(shop, kubectl):
    await shop.patch(names.PLACEMENT, "web", {"metadata": {"finalizers": ["example.com/keep"]}})
    await shop.delete(names.PLACEMENT, "web")


async def orphaned(shop, kubectl):
    """No garbage collector runs here, so this does its part too."""
    await kubectl("delete", "placement", "web", "--cascade=orphan", "--wait=false")
    for each in await shop.slices("web"):
        await shop.patch(names.DECISION, each["metadata"]["name"], {"metadata": {"ownerReferences": None}})
    await shop.patch(names.PLACEMENT, "web", {"metadata": {"finalizers": None}})
    assert await shop.get(names.PLACEMENT, "web") is None


@pytest.fixture
def kubectl(hub, tenant, tmp_path):
    return lambda *arguments: run_kubectl(hub.kubeconfig, tmp_path, *arguments, "-n", tenant.namespace)


@pytest.mark.parametrize(
    ("trick", "outcome"),
    [(stubborn, "moves"), (delayed, "moves"), *((it, "shrinks") for it in (suspended, invalid, finalized, orphaned))],
)
async def test_a_drain_foresees_the_longest_hold_and_waits_for_it(cli, shop, kubectl, trick, outcome):
    await trick(shop, kubectl)
    result = await cli("drain", "a", "--yes", "--timeout", 20)
    assert (result.status, result.rows()[1].split()[:2]) == (0, [f"{shop.namespace}/web", outcome]), result
    assert "maxHoldSeconds" in result.rows()[1]
    assert await shop.decision("web") == ["b"]


@pytest.mark.parametrize("trick", [invalid, finalized, orphaned])
async def test_nothing_is_kept_of_a_grant_that_was_revoked_while_no_scheduler_ran(hub, live, tenant, kubectl, trick):
    async with scheduling(hub.kubeconfig, live.namespace, tenant.namespace):
        await tenant.decided("web", "ab")
        await trick(tenant, kubectl)
    await live.delete(names.GRANT, "g")

    async def emptied():
        return await tenant.decision("web") == []

    async with scheduling(hub.kubeconfig, live.namespace, tenant.namespace):
        await eventually(emptied)
