"""Sorts nodes, present and to come, into a bounded number of pools."""

import hashlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from placement.agent.capacity.nodes import GROUP_LABELS
from placement.agent.capacity.template import Taint
from placement.api.names import shorten
from placement.engine.fleet.resources import Amounts, Choice

_OFTEN_SELECTED = (
    *GROUP_LABELS,
    "kubernetes.io/arch",
    "kubernetes.io/os",
    "node.kubernetes.io/instance-type",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
)


class Entry(NamedTuple):
    """A ready node, or some headroom."""

    node: str
    """Empty for headroom."""
    group: str
    number: int
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    free: Amounts
    choices: tuple[Choice, ...] = ()


class Pool(NamedTuple):
    name: str
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    entries: list[Entry]


def sort_into_pools(entries: Sequence[Entry], favoured: Sequence[str], max_pools: int, max_labels: int) -> list[Pool]:
    """Ordered by name.

    Where there would be too many, pools are merged by giving up labels, which can only make them match fewer
    selectors. Taints are never given up: if those alone make too many pools, the smallest are left out.
    """
    keys = _by_importance(entries, favoured)
    rank = {key: at for at, key in enumerate(keys)}
    parts = _partition(entries, lambda entry: (entry.taints, entry.choices))
    for key in keys:
        finer = [each for part in parts for each in _partition(part, lambda it, key=key: it.labels.get(key))]
        if len(finer) <= max_pools:
            parts = finer
    pools = [_pool(part, rank, max_labels) for part in parts]
    pools.sort(key=lambda pool: (-sum(entry.number for entry in pool.entries), pool.taints, _digest(pool)))
    return sorted(_named_apart(pools[:max_pools]), key=lambda pool: pool.name)


def _by_importance(entries: Iterable[Entry], favoured: Sequence[str]) -> list[str]:
    """A label with a value for each node says least about what a replica may select."""
    values = Counter(key for key, _ in {pair for entry in entries for pair in entry.labels.items()})
    return sorted(values, key=lambda key: (key not in favoured, key not in _OFTEN_SELECTED, values[key], key))


def _partition(entries: Iterable[Entry], by: Callable[..., Hashable]) -> list[list[Entry]]:
    parts: dict[Hashable, list[Entry]] = {}
    for entry in entries:
        parts.setdefault(by(entry), []).append(entry)
    return list(parts.values())


def _pool(entries: list[Entry], rank: Mapping[str, int], max_labels: int) -> Pool:
    common = set.intersection(*(set(entry.labels.items()) for entry in entries))
    labels = dict(sorted(sorted(common, key=lambda pair: rank[pair[0]])[:max_labels]))
    # Nodes give the name if there are any, since an autoscaler's name for a group can be a whole URL.
    name = min((not entry.node, not entry.group, entry.group) for entry in entries)[2]
    return Pool(shorten(name.rpartition("/")[2] or "nodes"), labels, entries[0].taints, entries)


def _named_apart(pools: Sequence[Pool]) -> Iterable[Pool]:
    uses = Counter(pool.name for pool in pools)
    return (pool._replace(name=f"{pool.name}-{_digest(pool)}") if uses[pool.name] > 1 else pool for pool in pools)


def _digest(pool: Pool) -> str:
    """Of what sets it apart, including labels that it does not report."""
    labels = min(sorted(entry.labels.items()) for entry in pool.entries)
    return hashlib.sha256(repr((labels, pool.taints, *pool.entries[0].choices)).encode()).hexdigest()[:10]
