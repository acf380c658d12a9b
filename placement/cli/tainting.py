"""What cordon, drain and uncordon share: a taint of ours on a cluster's Member."""

import time
from collections.abc import Collection

from placement.api import names
from placement.api.names import Json, Ref
from placement.api.times import format_time
from placement.cli.errors import BadInputError, FailedError
from placement.kube.client import Client
from placement.kube.errors import Conflict, Forbidden, NotFound

_EFFECTS = {names.CORDON_TAINT: "NoSchedule", names.DRAIN_TAINT: "NoExecute"}
_ATTEMPTS = 5


async def find_cluster(client: Client, text: str, namespace: str | None) -> Ref:
    """A bare name is looked for in every inventory. A Member counts too, as it outlives its profile."""
    asked = Ref.parse(text)
    where, found = asked.namespace or namespace or "", set()
    for kind in (names.PROFILE, names.MEMBER):
        try:
            listed = await client.list(kind, where)
        except Forbidden:
            listed = await client.list(kind, where or client.namespace)
        found |= {ref for ref in map(Ref.of, listed) if ref.name == asked.name}
    if not found:
        raise FailedError(f"there is no ClusterProfile {asked.name}" + (f" in namespace {where}" if where else ""))
    return only_one(found)


def only_one(namesakes: Collection[Ref]) -> Ref:
    first, *others = found = sorted(namesakes)
    if others:
        raise BadInputError(f"several clusters are named {first.name}: say which of {', '.join(map(str, found))}")
    return first


async def read_member(client: Client, cluster: Ref) -> Json:
    """Or a new one."""
    try:
        return await client.get(names.MEMBER, *cluster)
    except NotFound:
        return {"apiVersion": names.API_VERSION, "kind": names.MEMBER.kind, "metadata": cluster._asdict()}


def retainted(member: Json, add: Collection[str], remove: Collection[str], since: int) -> Json:
    """`member` itself if there is nothing to change."""
    spec = member.get("spec") or {}
    before = spec.get("taints") or []
    taints = [taint for taint in before if taint["key"] not in remove]
    fresh = [key for key in add if all(taint["key"] != key for taint in taints)]
    taints += [{"key": key, "effect": _EFFECTS[key], "timeAdded": format_time(since)} for key in fresh]
    return member if taints == before else member | {"spec": spec | {"taints": taints}}


async def retaint(
    client: Client, cluster: Ref, *, add: Collection[str] = (), remove: Collection[str] = (), dry_run: bool
) -> bool:
    """Returns whether that changed anything."""
    for _ in range(_ATTEMPTS):
        member = await read_member(client, cluster)
        changed = retainted(member, add, remove, int(time.time()))
        try:
            if changed is member:
                return False
            if version := member["metadata"].get("resourceVersion"):
                patch = {
                    "metadata": {"resourceVersion": version},
                    "spec": {"taints": changed["spec"]["taints"] or None},
                }
                await client.patch(names.MEMBER, *cluster, patch, dry_run=dry_run)
            else:
                await client.create(names.MEMBER, changed, dry_run=dry_run)
        except Conflict:
            continue
        return True
    raise FailedError(f"the Member {cluster} keeps changing; try again")
