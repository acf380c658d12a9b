"""The floor: a client that only sends prepared writes, with no cache, no watch and no decisions."""

import asyncio
import ssl
import time

import aiohttp
import orjson

from placement.api import names
from placement.kube.resource import CRD
from tests.support.waiting import eventually

IN_FLIGHT = 16
_WRITTEN = (names.PLACEMENT, names.DECISION)


async def copy_kinds(client, group, *, schema):
    """Placements and slices once more, in a group that no scheduler watches. The slices always keep their schema."""
    for kind in _WRITTEN:
        spec = (await client.get(CRD, "", f"{kind.plural}.{kind.group}"))["spec"] | {"group": group}
        spec["names"].pop("shortNames", None)
        for version in spec["versions"] if kind == names.PLACEMENT and not schema else ():
            version["schema"] = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        name = (await client.create(CRD, {"metadata": {"name": f"{kind.plural}.{group}"}, "spec": spec}))["metadata"][
            "name"
        ]

        async def is_served(name=name):
            conditions = (await client.get(CRD, "", name))["status"]["conditions"] or ()
            return any((it["type"], it["status"]) == ("Established", "True") for it in conditions)

        await eventually(is_served)
    await asyncio.sleep(5)  # for that long, the API server delays every create of a new kind


async def in_parallel(work, items):
    """Returns the seconds that it took."""
    waiting, started = iter(items), time.perf_counter()

    async def worker():
        for item in waiting:
            await work(item)

    await asyncio.gather(*(worker() for _ in range(IN_FLIGHT)))
    return time.perf_counter() - started


class Bare:
    def __init__(self, plane, group=None):
        """With a `group` from `copy_kinds`, Placements and slices go there."""
        self._group = group
        connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=plane.ca_file))
        headers = {"Authorization": f"Bearer {plane.token}", "Content-Type": "application/json"}
        self._session = aiohttp.ClientSession(plane.server, connector=connector, headers=headers)
        self._versions = {}

    async def close(self):
        await self._session.close()

    async def put(self, obj, subresource=""):
        """Creates it, or replaces what this client last wrote."""
        kind, ref = names.kind_of(obj), names.Ref.of(obj)
        stated = {"apiVersion": obj["apiVersion"]}
        if self._group and kind in _WRITTEN:
            obj = obj | {"apiVersion": f"{self._group}/{obj['apiVersion'].partition('/')[2]}"}
        path = f"/apis/{obj['apiVersion']}/namespaces/{ref.namespace}/{kind.plural}"
        if version := self._versions.get((kind, ref)):
            path, obj = (
                f"{path}/{ref.name}{subresource}",
                obj | {"metadata": obj["metadata"] | {"resourceVersion": version}},
            )
        async with self._session.request("PUT" if version else "POST", path, data=orjson.dumps(obj)) as answer:
            stored = orjson.loads(await answer.read())
            assert answer.ok, stored
        self._versions[kind, ref] = stored["metadata"]["resourceVersion"]
        return stored | stated

    async def create(self, obj):
        await self.put(obj)
        if "status" in obj:
            await self.put(obj, "/status")

    async def store(self, writes):
        """The slices of one Placement, and then its status."""
        *slices, status = writes
        for each in slices:
            await self.put(each)
        await self.put(status, "/status")


def writes_of(step):
    """The very bodies that the scheduler would send."""
    header = {"apiVersion": names.API_VERSION, "kind": names.PLACEMENT.kind, "metadata": step.record.ref._asdict()}
    return [*(write.body for write in step.writes), header | {"status": step.status}]
