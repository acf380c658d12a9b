"""Describes many nodes in few entries, each of which gives what all its nodes have at least."""

import heapq
from collections import Counter
from collections.abc import Iterable
from typing import TypeAlias

from placement.engine.fleet.resources import PODS, Amounts

_Row: TypeAlias = tuple[tuple[int, ...], int]
"""The free amounts in a fixed order of resources, and how many nodes have them."""

# What it costs to hide a node's worth of each. Devices are scarce and dear; pod slots and disk rarely run out.
_DEVICE_WEIGHT = 16.0
_WEIGHTS = {PODS: 0.1, "ephemeral-storage": 0.1}


def coarsen(nodes: Iterable[tuple[int, Amounts]], limit: int) -> list[tuple[int, Amounts]]:
    """At most `limit` entries, roomiest first. It is exact if that many can be.

    All nodes start in one entry. The entry that hides the most room is split, until none hides any.
    """
    listed = list(nodes)
    resources = sorted({name for _, free in listed for name in free})
    rows: Counter[tuple[int, ...]] = Counter()
    for count, free in listed:
        rows[tuple(free.get(name, 0) for name in resources)] += count
    if len(rows) <= limit:
        entries = [[row] for row in rows.items()]
    else:
        weights = [_DEVICE_WEIGHT if "/" in name else _WEIGHTS.get(name, 1.0) for name in resources]
        prices = [weight / max(1, *column) for weight, column in zip(weights, zip(*rows, strict=True), strict=True)]
        entries = _split(sorted(rows.items()), prices, limit)
    floors = sorted(((_floor(entry), sum(count for _, count in entry)) for entry in entries), reverse=True)
    return [(count, dict(zip(resources, floor, strict=True))) for floor, count in floors]


def _split(rows: list[_Row], prices: list[float], limit: int) -> list[list[_Row]]:
    heap = [_ranked(rows, prices)]
    while len(heap) < limit:
        _, worst, entry = heapq.heappop(heap)
        values = [free[worst] for free, _ in entry]
        middle = (min(values) + max(values)) // 2
        heapq.heappush(heap, _ranked([row for row in entry if row[0][worst] <= middle], prices))
        heapq.heappush(heap, _ranked([row for row in entry if row[0][worst] > middle], prices))
    return [entry for _, _, entry in heap]


def _ranked(entry: list[_Row], prices: list[float]) -> tuple[float, int, list[_Row]]:
    """With the room that it hides, negated for the heap, and the resource of which it hides most."""
    hidden = [
        prices[at] * sum((free[at] - least) * count for free, count in entry) for at, least in enumerate(_floor(entry))
    ]
    return -sum(hidden), hidden.index(max(hidden)), entry


def _floor(entry: list[_Row]) -> tuple[int, ...]:
    return tuple(map(min, zip(*(free for free, _ in entry), strict=True)))
