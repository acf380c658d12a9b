"""Removes fake nodes that nothing needs: first a candidate, then tainted and cordoned, then deleted.

The taints hold the times, so there is no state. Nodes with pods are never drained.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import StrEnum

from placement.api.names import Json
from placement.kube.client import Client
from placement.kube.errors import Conflict, NotFound
from placement.kube.resource import NODE
from placement.sandbox.autoscaler.pace import Pace
from placement.sandbox.autoscaler.seating import Host
from placement.sandbox.fake_nodes import NodePool, pool_of, taints_of

# The old key, then the proposed one.
CANDIDATE = ("DeletionCandidateOfClusterAutoscaler", "deletion-candidate.cluster-autoscaler.kubernetes.io/simulated")
TO_BE_DELETED = ("ToBeDeletedByClusterAutoscaler", "to-be-deleted.cluster-autoscaler.kubernetes.io/simulated")


class Spelling(StrEnum):
    OLD = "old"
    NEW = "new"
    BOTH = "both"

    def taints(self, keys: tuple[str, str], effect: str, now: float) -> list[Json]:
        chosen = {Spelling.OLD: keys[:1], Spelling.NEW: keys[1:], Spelling.BOTH: keys}[self]
        return [{"key": key, "value": str(int(now)), "effect": effect} for key in chosen]


def tainted_at(node: Json, keys: Sequence[str]) -> int | None:
    values = (each.get("value", "") for each in taints_of(node) if each["key"] in keys)
    return next((int(value) if value.isdecimal() else 0 for value in values), None)


async def scale_down(
    client: Client, pools: Sequence[NodePool], hosts: Sequence[Host], spelling: Spelling, pace: Pace, now: float
) -> None:
    for node, surplus in _judged(pools, hosts):
        name, version = node["metadata"]["name"], node["metadata"]["resourceVersion"]
        doomed_at = tainted_at(node, TO_BE_DELETED)
        with suppress(Conflict, NotFound):
            if surplus and doomed_at is not None and now - doomed_at >= pace.deletion:
                await client.delete(NODE, "", name, resource_version=version)
            elif spec := _next_spec(node, surplus, spelling, pace, now):
                await client.patch(NODE, "", name, {"metadata": {"resourceVersion": version}, "spec": spec})


def _judged(pools: Sequence[NodePool], hosts: Sequence[Host]) -> Iterator[tuple[Json, bool]]:
    """Each node of the pools, and whether it is surplus."""
    for pool in pools:
        members = [host for host in hosts if pool_of(host.node) == pool.name]
        idle = [host.node for host in members if not host.needed]
        # Those that are on their way go on, then the newest.
        idle.sort(key=lambda it: it["metadata"]["creationTimestamp"], reverse=True)
        idle.sort(key=lambda it: (tainted_at(it, TO_BE_DELETED) is None, tainted_at(it, CANDIDATE) is None))
        surplus = {node["metadata"]["name"] for node in idle[: max(0, len(members) - pool.minimum)]}
        yield from ((host.node, host.node["metadata"]["name"] in surplus) for host in members)


def _next_spec(node: Json, surplus: bool, spelling: Spelling, pace: Pace, now: float) -> Json | None:
    taints, candidate_at, doomed_at = taints_of(node), tainted_at(node, CANDIDATE), tainted_at(node, TO_BE_DELETED)
    if not surplus:
        kept = [taint for taint in taints if taint["key"] not in (*CANDIDATE, *TO_BE_DELETED)]
        uncordon = {} if doomed_at is None else {"unschedulable": None}
        return {"taints": kept, **uncordon} if kept != taints else None
    if doomed_at is not None:
        return None
    if candidate_at is None:
        return {"taints": taints + spelling.taints(CANDIDATE, "PreferNoSchedule", now)}
    if now - candidate_at >= pace.unneeded:
        return {"taints": taints + spelling.taints(TO_BE_DELETED, "NoSchedule", now), "unschedulable": True}
    return None
