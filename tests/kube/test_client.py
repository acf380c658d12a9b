import asyncio

import pytest
from prometheus_client import REGISTRY

from placement import __version__
from placement.api.names import MEMBER, NAMESPACE, Kind
from placement.kube.connection import connect
from placement.kube.errors import ApiError, Conflict, Forbidden, Invalid, NotFound, NotInstalled, NotLeader, Unreachable
from placement.kube.resource import CONFIG_MAP, LEASE
from tests.support.cluster import new_account
from tests.support.proxy import Answer, CutBody, Hold, LoseResponse
from tests.support.waiting import eventually, running


def named(namespace, name="a", **fields):
    return {"metadata": {"namespace": namespace, "name": name}, **fields}


async def test_an_object_goes_through_its_life(client, namespace):
    created = await client.create(CONFIG_MAP, named(namespace, data={"x": "1"}))
    assert (created["apiVersion"], created["kind"]) == ("v1", "ConfigMap")
    await client.replace(CONFIG_MAP, created | {"data": {"x": "2"}})
    await client.patch(CONFIG_MAP, namespace, "a", {"data": {"y": "3"}})
    await client.apply(CONFIG_MAP, named(namespace, data={"x": "4"}), field_manager="me")
    assert (await client.get(CONFIG_MAP, namespace, "a"))["data"] == {"x": "4", "y": "3"}
    await client.delete(CONFIG_MAP, namespace, "a", uid=created["metadata"]["uid"])
    with pytest.raises(NotFound, match='"a" not found'):
        await client.get(CONFIG_MAP, namespace, "a")


async def test_stale_writes_conflict(client, namespace):
    first = await client.create(MEMBER, named(namespace, spec={}))
    await client.patch(MEMBER, namespace, "a", {"spec": {"labels": {"x": "1"}}})
    for write in (
        client.create(MEMBER, named(namespace, spec={})),
        client.replace(MEMBER, first),
        client.delete(MEMBER, namespace, "a", resource_version=first["metadata"]["resourceVersion"]),
        client.delete(MEMBER, namespace, "a", uid="another"),
        client.apply(MEMBER, named(namespace, spec={"labels": {"x": "2"}}), field_manager="me", force=False),
    ):
        with pytest.raises(Conflict):
            await write


async def test_a_dry_run_stores_nothing(client, namespace):
    await client.create(CONFIG_MAP, named(namespace), dry_run=True)
    await client.apply(CONFIG_MAP, named(namespace), field_manager="me", dry_run=True)
    assert await client.list(CONFIG_MAP, namespace) == []


async def test_lists_select_and_come_in_pages(client, namespace):
    for name in "abc":
        await client.create(CONFIG_MAP, {"metadata": {"namespace": namespace, "name": name, "labels": {"n": name}}})
    assert [len([*page["items"]]) async for page in client.pages(CONFIG_MAP, namespace, size=2)] == [2, 1]
    [item] = await client.list(CONFIG_MAP, namespace, label_selector="n in (a, b)", field_selector="metadata.name!=a")
    assert (item["apiVersion"], item["kind"], item["metadata"]["name"]) == ("v1", "ConfigMap", "b")


async def test_pages_are_sized_by_their_bytes_and_grow_with_the_list(client, namespace):
    for number in range(60):
        await client.create(CONFIG_MAP, named(namespace, f"m{number:02}", data={"x": "x" * 100_000}))
    sizes = [len([*page["items"]]) async for page in client.pages(CONFIG_MAP, namespace)]
    halves = [sum(sizes[:at]) // 2 for at in (1, 2, 3)]  # objects differ by a few bytes, so a page may be one short
    assert (sum(sizes), sizes[:4]) == (60, pytest.approx([16, *halves], abs=1))


async def test_kinds_without_a_namespace_or_a_version(client, namespace):
    assert (await client.get(NAMESPACE, "", namespace))["metadata"]["name"] == namespace
    assert await client.api_version(Kind("autoscaling", "HPA", "horizontalpodautoscalers", ())) == "autoscaling/v2"


@pytest.mark.parametrize("versions", [(), ("v1",)])
async def test_a_missing_crd_is_named(client, versions):
    with pytest.raises(NotInstalled, match=r"ghosts\.example\.test.*install its CRD") as caught:
        await client.list(Kind("example.test", "Ghost", "ghosts", versions))
    assert (caught.value.plural, caught.value.group) == ("ghosts", "example.test")


@pytest.mark.parametrize("name", ["", "..", "a/status", "a?x=1", "a#b"])
async def test_a_name_cannot_address_something_else(client, namespace, name):
    await client.create(CONFIG_MAP, named(namespace))
    with pytest.raises((Invalid, NotFound)):
        await client.delete(CONFIG_MAP, namespace, name)
    assert len(await client.list(CONFIG_MAP, namespace)) == 1


async def test_a_missing_permission_is_named(hub, client, namespace, tmp_path):
    token = await new_account(client, namespace, [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}])
    async with connect(str(hub.write_kubeconfig(tmp_path / "config", token=token))) as limited:
        await eventually(lambda: limited.allowed("get", CONFIG_MAP, namespace))
        assert not await limited.allowed("list", LEASE, namespace)
        with pytest.raises(Forbidden, match=f"may not list leases.coordination.k8s.io in namespace {namespace}: grant"):
            await limited.list(LEASE, namespace)


async def test_throttled_writes_are_repeated_behind_the_fence(proxy, proxied, namespace):
    def count():
        labels = {"verb": "create", "resource": "configmaps", "code": "429"}
        return REGISTRY.get_sample_value("placement_api_requests_total", labels) or 0

    before, allowances = count(), iter([9.0, 8.0, 7.0])
    proxied.fence = lambda: next(allowances)
    proxy.add(Answer(429, retry_after=0), method="POST", times=2)
    await proxied.create(CONFIG_MAP, named(namespace))
    attempts = [(seen.status, seen.query["timeout"]) for seen in proxy.writes()]
    assert attempts == [(429, "9000ms"), (429, "8000ms"), (201, "7000ms")]
    assert count() == before + 2
    assert proxy.writes()[0].headers["User-Agent"] == f"placement/{__version__}"


async def test_endless_throttling_ends_in_an_error(proxy, proxied, namespace):
    proxy.add(Answer(429, retry_after=0), method="POST")
    with pytest.raises(ApiError, match="429"):
        await proxied.create(CONFIG_MAP, named(namespace))


@pytest.mark.parametrize("fault", [LoseResponse(), Answer(500, retry_after=0)])
async def test_a_write_of_unknown_outcome_is_not_repeated(proxy, proxied, namespace, fault):
    created = await proxied.create(CONFIG_MAP, named(namespace))
    proxy.add(fault, method="PUT")
    with pytest.raises((Unreachable, ApiError)):
        await proxied.replace(CONFIG_MAP, created | {"data": {"x": "1"}})
    assert [seen.method for seen in proxy.writes()] == ["POST", "PUT"]


async def test_a_read_is_repeated_after_a_hang_up(proxy, proxied, namespace):
    rule = proxy.add(LoseResponse(), path="configmaps", times=1)
    assert await proxied.list(CONFIG_MAP, namespace) == []
    assert rule.hits == 1


async def test_half_a_list_is_an_error(proxy, proxied, namespace):
    proxy.add(CutBody(), path="configmaps")
    with pytest.raises(Unreachable):
        await proxied.list(CONFIG_MAP, namespace)


async def test_a_hung_request_times_out(proxy):
    proxy.add(Hold())
    async with connect(str(proxy.kubeconfig), timeout=0.1) as impatient:
        with pytest.raises(Unreachable, match="did not answer in time"):
            await impatient.list(NAMESPACE)


async def test_a_write_meets_the_fence_after_waiting_for_its_slot(proxy, namespace):
    leading = True

    def fence():
        if not leading:
            raise NotLeader
        return 30

    rule = proxy.add(Hold(), path="configmaps")
    async with connect(str(proxy.kubeconfig), max_in_flight=1) as narrow:
        narrow.fence = fence
        writes = (narrow.create(CONFIG_MAP, named(namespace, name)) for name in "ab")

        async def write_both():
            return await asyncio.gather(*writes, return_exceptions=True)

        async with running(write_both()) as both:
            await eventually(lambda: rule.hits)
            assert await narrow.direct().list(LEASE, namespace) == []
            leading = False
            proxy.remove(rule)
            assert [type(outcome) for outcome in await both] == [dict, NotLeader]
        assert await narrow.allowed("get", LEASE)
    assert len(proxy.writes()) == 1
