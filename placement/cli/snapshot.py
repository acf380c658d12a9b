"""Reads all that scheduling depends on from a live hub, with the user's own permissions."""

from collections.abc import Iterable
from contextlib import suppress

from placement.api import names
from placement.api.names import Json, Kind, Ref
from placement.cli.output import warn
from placement.kube.client import Client
from placement.kube.errors import Forbidden, NotFound


async def read_hub(client: Client, namespaces: Iterable[str] = (), planned: Iterable[Json] = ()) -> list[Json]:
    """The whole hub. Where that is forbidden, these namespaces and the inventories that their Placements name."""
    tenants, partial = sorted(set(namespaces)), set()
    for kind in names.HUB_KINDS:  # one by one, so that the same fault always gives the same message
        await client.api_version(kind)

    async def read(kind: Kind, needed: Iterable[str], welcome: Iterable[str] = ()) -> list[Json]:
        try:
            return await client.list(kind)
        except Forbidden:
            if not tenants and kind != names.NAMESPACE:
                raise
        partial.add(kind.plural)
        found = [obj for namespace in needed for obj in await client.list(kind, namespace)]
        for namespace in set(welcome).difference(needed):
            with suppress(Forbidden, NotFound):
                is_namespace = kind == names.NAMESPACE
                found += [await client.get(kind, "", namespace)] if is_namespace else await client.list(kind, namespace)
        return found

    objects = await read(names.PLACEMENT, tenants)
    own = [
        obj
        for obj in (*objects, *planned)
        if names.kind_of(obj) == names.PLACEMENT and Ref.of(obj).namespace in tenants
    ]
    inventories = sorted({name for placement in own for name in _inventories(placement)})
    objects += await read(names.DECISION, tenants) + await read(names.REPORT, tenants)
    objects += await read(names.NAMESPACE, (), tenants)
    for kind in (names.PROFILE, names.MEMBER, names.GRANT):
        objects += await read(kind, inventories, tenants)
    if names.PROFILE.plural in partial:
        seen = ", ".join(sorted({*tenants, *inventories}))
        warn(f"you may not read the whole hub, so only {seen} count; name any other inventory in spec.inventories")
    elif partial:
        warn(f"you may not read the whole hub's {', '.join(sorted(partial))}, so the scheduler may see more than this")
    for obj in objects:
        obj["metadata"].pop("managedFields", None)
    return objects


def _inventories(placement: Json) -> list[str]:
    in_use = [entry["clusterNamespace"] for entry in (placement.get("status") or {}).get("decisions") or ()]
    return [*((placement.get("spec") or {}).get("inventories") or ()), *in_use]
