"""Writes the pools and the usage of a Member's status, within bounds on their number and their bytes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import orjson

from placement.agent.capacity import amounts
from placement.agent.capacity.census import Census
from placement.agent.capacity.coarsen import coarsen
from placement.agent.capacity.groups import Headroom
from placement.agent.capacity.pools import Entry, Pool, sort_into_pools
from placement.api.names import Json
from placement.api.report import MAX_NODE_GROUPS, MAX_POOLS, MAX_USAGES
from placement.engine.fleet.resources import ONE, PODS, UsageKey

MAX_BYTES = 512 * 1024
"""etcd takes 1.5 MiB for the whole Member, with its bookings and its managed fields."""
_MAX_COUNT = 1_000_000


class Bounds(NamedTuple):
    pools: int = MAX_POOLS
    labels: int = 64
    """Of one pool."""
    entries: int = 512
    """Of nodes with the same room, over all pools. The hub holds the reports of the whole fleet."""
    usages: int = MAX_USAGES


def build_report(census: Census, headroom: Iterable[Headroom], favoured_labels: Sequence[str] = ()) -> Json:
    entries = [
        *(Entry(name, node.group, 1, node.labels, node.taints, census.free(name)) for name, node in census.ready()),
        *(Entry("", group, min(number, _MAX_COUNT), *template) for group, number, template in headroom),
    ]
    bounds = Bounds()
    while True:
        pools = sort_into_pools(entries, favoured_labels, bounds.pools, bounds.labels)
        pool_of = {entry.node: pool.name for pool in pools for entry in pool.entries}
        report = {
            "pools": [_pool(census, pool, _share(pool, pools, bounds.entries)) for pool in pools],
            "usage": _usage(census, pool_of, bounds.usages),
        }
        if len(orjson.dumps(report)) <= MAX_BYTES:
            return report
        bounds = Bounds(*(bound * 3 // 4 for bound in bounds))


def _share(pool: Pool, pools: Sequence[Pool], entries: int) -> int:
    """One entry each, and the rest in proportion to size."""
    spare = (entries - len(pools)) * len(pool.entries) // sum(len(each.entries) for each in pools)
    return min(MAX_NODE_GROUPS, 1 + max(0, spare))


def _pool(census: Census, pool: Pool, limit: int) -> Json:
    def listed(entries: Iterable[Entry]) -> list[Json]:
        groups = coarsen(((entry.number, entry.free) for entry in entries), limit)
        return [{"count": min(count, _MAX_COUNT), "free": amounts.written(free)} for count, free in groups]

    unlabelled = amounts.total([census.unlabelled(entry.node) for entry in pool.entries if entry.node])
    choices = [{"key": key, "operator": op, "values": list(values)} for key, op, values in pool.entries[0].choices]
    tolerated = census.tolerated_on_request(pool.taints)
    sizes = amounts.most(census.nodes[it.node].allocatable if it.node else it.free for it in pool.entries)
    devices = {name: amount for name, amount in sizes.items() if amounts.is_extended(name)}
    return {
        **({"devicesPerNode": amounts.written(devices)} if devices else {}),
        **({"labelChoices": choices} if choices else {}),
        **({"unlabelled": amounts.written(unlabelled)} if unlabelled else {}),
        "name": pool.name,
        "labels": pool.labels,
        "taints": [_taint(*each) | ({"toleratedOnRequest": True} if each in tolerated else {}) for each in pool.taints],
        "nodes": listed(entry for entry in pool.entries if entry.node),
        "headroom": listed(entry for entry in pool.entries if not entry.node),
    }


def _taint(key: str, value: str, effect: str) -> Json:
    return {"key": key, "value": value, "effect": effect}


def _usage(census: Census, pool_of: Mapping[str, str], limit: int) -> list[Json]:
    """Over the limit, pools go unnamed and then the smallest keys unlisted. Their promises are then counted twice."""
    nodes = _nodes_in_use(census, pool_of)
    if len(nodes) > limit:
        nodes = _nodes_in_use(census, {})
    entries = [_entry(census, key, pool, names) for (key, pool), names in sorted(nodes.items())]
    kept = sorted(range(len(entries)), key=lambda at: -entries[at]["pods"])[:limit]
    return [entries[at] for at in sorted(kept)]


def _nodes_in_use(census: Census, pool_of: Mapping[str, str]) -> dict[tuple[UsageKey, str], list[str]]:
    """By placement key and pool."""
    found: dict[tuple[UsageKey, str], list[str]] = {(key, ""): [] for key in census.unbound}
    for key, nodes in census.usage.items():
        for node in nodes:
            found.setdefault((key, pool_of.get(node, "")), []).append(node)
    return found


def _entry(census: Census, key: UsageKey, pool: str, nodes: Sequence[str]) -> Json:
    taken = amounts.total([census.usage[key][node] for node in nodes])
    unbound = 0 if pool else census.unbound[key]
    return {
        "namespace": key[0],
        "placementKey": key[1],
        "pool": pool,
        "pods": taken.get(PODS, 0) // ONE,
        "ready": sum(census.ready_pods[key, node] for node in nodes),
        **({"unbound": unbound} if unbound else {}),
        "requests": amounts.written({name: amount for name, amount in taken.items() if name != PODS}),
    }
