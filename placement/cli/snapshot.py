"""Reads all that scheduling depends on from a live hub, with the user's own permissions."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from placement.api import names
from placement.api.names import Json, Kind, Ref
from placement.cli.output import warn
from placement.kube.client import Client
from placement.kube.errors import Forbidden, NotFound


@dataclass
class Snapshot:
    objects: list[Json] = field(default_factory=list)
    partial: set[Kind] = field(default_factory=set)
    """The kinds that could be read only in some namespaces."""
    refused: dict[tuple[Kind, str], Forbidden] = field(default_factory=dict)
    """By namespace: what a Placement is known to depend on, and could not be read."""
    warning: str | None = None
    parts: set[tuple[Kind, str]] = field(default_factory=set)
    """The namespaces in which each partial kind was read."""

    def has(self, kind: Kind, namespace: str) -> bool:
        return kind not in self.partial or (kind, namespace) in self.parts


async def read_hub(client: Client, namespaces: Iterable[str] = ()) -> list[Json]:
    """The whole hub. Where that is forbidden, these namespaces and the inventories that their Placements name."""
    snapshot = await take_snapshot(client, namespaces)
    for error in snapshot.refused.values():
        raise error
    if snapshot.warning:
        warn(snapshot.warning)
    for obj in snapshot.objects:
        obj["metadata"].pop("managedFields", None)
    return snapshot.objects


async def take_snapshot(client: Client, namespaces: Iterable[str], planned: Iterable[Json] = ()) -> Snapshot:
    """As `read_hub`, and says what is missing from it."""
    tenants, snapshot = sorted(set(namespaces)), Snapshot()
    for kind in names.HUB_KINDS:  # one by one, so that the same fault always gives the same message
        await client.api_version(kind)

    async def read(kind: Kind, needed: list[str]) -> None:
        try:
            snapshot.objects += await client.list(kind)
        except Forbidden:
            if not tenants and kind != names.NAMESPACE:
                raise
            snapshot.partial.add(kind)
        for name in sorted({*needed, *tenants}) if kind in snapshot.partial else ():
            try:
                found = [await client.get(kind, "", name)] if kind == names.NAMESPACE else await client.list(kind, name)
                snapshot.objects += found
                snapshot.parts.add((kind, name))
            except Forbidden as error:
                snapshot.refused |= {(kind, name): error} if name in needed else {}
            except NotFound:
                if name in needed:
                    raise

    await read(names.PLACEMENT, tenants)
    own = [
        obj
        for obj in (*snapshot.objects, *planned)
        if names.kind_of(obj) == names.PLACEMENT and Ref.of(obj).namespace in tenants
    ]
    inventories = sorted({name for placement in own for name in inventories_named(placement)})
    for kind, needed in {names.DECISION: tenants, names.REPORT: tenants, names.NAMESPACE: []}.items():
        await read(kind, needed)
    for kind in (names.PROFILE, names.MEMBER, names.GRANT):
        await read(kind, inventories)
    if names.PROFILE in snapshot.partial:
        seen = ", ".join(sorted({*tenants, *inventories}))
        snapshot.warning = (
            f"you may not read the whole hub, so only {seen} count; name any other inventory in spec.inventories"
        )
    elif plurals := ", ".join(sorted(kind.plural for kind in snapshot.partial)):
        snapshot.warning = f"you may not read the whole hub's {plurals}, so the scheduler may see more than this"
    return snapshot


def inventories_named(placement: Json) -> list[str]:
    in_use = [entry["clusterNamespace"] for entry in (placement.get("status") or {}).get("decisions") or ()]
    return [*((placement.get("spec") or {}).get("inventories") or ()), *in_use]
