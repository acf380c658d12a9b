"""All clusters, sorted, as numpy columns.

A cluster is a position in these columns. Columns and masks are built on first use, are shared by all Placements,
and outlive changes to facets that they do not read. Nobody may write to them.
"""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from copy import copy
from fractions import Fraction
from functools import lru_cache
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from placement.api.names import Ref
from placement.api.quantity import parse_quantity
from placement.api.version import parse_version
from placement.engine.fleet.cluster import (
    ANY_LABEL,
    HEALTH,
    LIFECYCLE,
    VERSION,
    Cluster,
    changed_facets,
    domain_facets,
    fixed_hash,
    label_facet,
    property_facet,
)

Mask: TypeAlias = NDArray[np.bool_]
Positions: TypeAlias = NDArray[np.intp]
Integers: TypeAlias = NDArray[np.int64]
T = TypeVar("T")

NOBODY: Positions = np.empty(0, dtype=np.intp)
ABSENT = -1
_CACHED_CELLS = 4_000_000

_cluster_hash = lru_cache(maxsize=1 << 17)(fixed_hash)


class Column(Generic[T]):
    """One value a cluster, as a code into the distinct values. A table indexed by code ends with a row for ABSENT."""

    def __init__(self, values: Sequence[T | None]) -> None:
        self.values: list[T] = [value for value in dict.fromkeys(values) if value is not None]
        self._code_of: dict[T | None, int] = {value: code for code, value in enumerate(self.values)} | {None: ABSENT}
        self.codes: Positions = np.fromiter(map(self._code_of.__getitem__, values), np.intp, len(values))
        self.present: Mask = self.codes != ABSENT

    def among(self, values: Iterable[T]) -> Mask:
        return self._coded([self._code_of.get(value, ABSENT) for value in values])

    def shared_with(self, clusters: Mask) -> Mask:
        """The clusters that have the same value as one of these."""
        return self._coded(self.codes[clusters])

    def value(self, position: int) -> T | None:
        return self.values[self.codes[position]] if self.present[position] else None

    def _coded(self, codes: Positions | list[int]) -> Mask:
        table = np.zeros(len(self.values) + 1, dtype=bool)
        table[codes] = True
        table[ABSENT] = False
        return table[self.codes]


class Quantities(NamedTuple):
    """A property read as numbers. Ranks compare exactly, where floats would not."""

    ascending: list[Fraction | int]
    ranks: Positions
    floats: NDArray[np.float64]
    """NaN where the property is absent or no quantity."""


def _number(text: str) -> Fraction | int | None:
    """Most are whole numbers, which are far quicker to read, sort and hash as such."""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 20 else parse_quantity(text)


class Columns:
    """Every cluster, in sorted order, with a cache of the columns and masks built from them."""

    def __init__(self, clusters: Iterable[Cluster]) -> None:
        self.clusters = sorted(clusters, key=lambda cluster: cluster.ref)
        self.size = len(self.clusters)
        self.refs = [cluster.ref for cluster in self.clusters]
        self.position_of = dict(zip(self.refs, range(self.size), strict=True))
        self.hashes = np.fromiter(map(_cluster_hash, self.refs), np.uint64, self.size)
        self.nobody: Mask = np.zeros(self.size, dtype=bool)
        self.everybody: Mask = ~self.nobody
        self._cache: dict[Hashable, tuple[frozenset[str], Any]] = {}

    def updated(self, changes: Mapping[Ref, Cluster | None]) -> "Columns":
        """With these clusters replaced, added or (None) taken out."""
        if any(new is None or ref not in self.position_of for ref, new in changes.items()):
            merged = {**dict(zip(self.refs, self.clusters, strict=True)), **changes}
            return Columns(cluster for cluster in merged.values() if cluster is not None)
        after = copy(self)
        after.clusters = self.clusters.copy()
        stale: set[str] = set()
        for ref, new in changes.items():
            stale |= changed_facets(self.get(ref), new)
            after.clusters[self.position_of[ref]] = cast(Cluster, new)
        after._cache = {} if LIFECYCLE in stale else {k: v for k, v in self._cache.items() if v[0].isdisjoint(stale)}
        return after

    def cached(self, key: Hashable, reads: Iterable[str], build: Callable[[], T]) -> T:
        """`reads` names the facets that the value depends on, besides LIFECYCLE."""
        entry = self._cache.pop(key, None) or (frozenset(reads), build())
        self._cache[key] = entry
        if len(self._cache) > min(max(256, _CACHED_CELLS // (self.size + 1)), 2048):
            del self._cache[next(iter(self._cache))]
        return cast(T, entry[1])

    def knows(self, key: Hashable) -> bool:
        return key in self._cache

    def get(self, ref: Ref) -> Cluster | None:
        position = self.position_of.get(ref)
        return None if position is None else self.clusters[position]

    def mask(self, positions: Positions | Sequence[int] | slice) -> Mask:
        mask = self.nobody.copy()
        mask[positions if isinstance(positions, slice) else np.asarray(positions, dtype=np.intp)] = True
        return mask

    def positions(self, refs: Iterable[Ref]) -> list[int]:
        """The positions of those that exist."""
        return [position for position in map(self.position_of.get, refs) if position is not None]

    def mask_of(self, refs: Iterable[Ref]) -> Mask:
        return self.mask(self.positions(refs))

    def refs_in(self, mask: Mask) -> list[Ref]:
        return list(map(self.refs.__getitem__, mask.nonzero()[0].tolist()))

    def inventory(self, namespace: str) -> slice:
        return slice(bisect_left(self.refs, (namespace, "")), bisect_left(self.refs, (namespace + "\0", "")))

    def column(self, key: Hashable, reads: Iterable[str], read: Callable[[Cluster], T | None]) -> Column[T]:
        return self.cached(key, reads, lambda: Column([read(cluster) for cluster in self.clusters]))

    def flag(self, key: str, reads: Iterable[str], read: Callable[[Cluster], bool]) -> Mask:
        return self.cached(key, reads, lambda: np.fromiter(map(read, self.clusters), bool, self.size))

    def label(self, key: str) -> Column[str]:
        if not self.knows(("label", key)) and key not in self._label_keys:  # a spec may name hundreds that nobody has
            return self.column("no label", (), lambda _: None)
        return self.column(("label", key), [label_facet(key)], lambda cluster: cluster.labels.get(key))

    @property
    def _label_keys(self) -> set[str]:
        return self.cached("label keys", [ANY_LABEL], lambda: set[str]().union(*(it.labels for it in self.clusters)))

    def prop(self, name: str) -> Column[str]:
        return self.column(("property", name), [property_facet(name)], lambda cluster: cluster.properties.get(name))

    def domain(self, key: str) -> Column[str]:
        """The label or, on clusters without it, the property."""
        return self.column(("domain", key), domain_facets(key), lambda it: it.labels.get(key, it.properties.get(key)))

    def quantities(self, name: str) -> Quantities:
        def build() -> Quantities:
            column = self.prop(name)
            numbers = [*map(_number, column.values), None]
            ascending = sorted({number for number in numbers if number is not None}, key=lambda it: (float(it), it))
            rank_of = {number: rank for rank, number in enumerate(ascending)}
            ranks = np.array([ABSENT if number is None else rank_of[number] for number in numbers], dtype=np.intp)
            floats = np.array([np.nan if number is None else float(number) for number in numbers])
            return Quantities(ascending, ranks[column.codes], floats[column.codes])

        return self.cached(("quantities", name), [property_facet(name)], build)

    @property
    def names(self) -> Column[str]:
        return self.column("names", (), lambda cluster: cluster.ref.name)

    @property
    def versions(self) -> Integers:
        def build() -> Integers:
            column = Column([cluster.version for cluster in self.clusters])
            numbers = [parse_version(text) for text in column.values]
            return np.array([ABSENT if it is None else it for it in numbers], dtype=np.int64)[column.codes]

        return self.cached("versions", [VERSION], build)

    @property
    def unhealthy(self) -> Mask:
        return self.flag("unhealthy", [HEALTH], lambda cluster: bool(cluster.unhealthy_reason))

    @property
    def healthy_since(self) -> NDArray[np.float64]:
        """NaN where it is not known."""
        times = (cluster.healthy_since for cluster in self.clusters)
        return self.cached("healthy since", [HEALTH], lambda: np.array(list(times), dtype=np.float64))

    @property
    def created(self) -> NDArray[np.float64]:
        return self.cached("created", (), lambda: np.array([it.created for it in self.clusters], dtype=np.float64))

    @property
    def terminating(self) -> Mask:
        return self.flag("terminating", (), lambda cluster: cluster.terminating)

    @property
    def without_status(self) -> Mask:
        return self.flag("without status", (), lambda cluster: not cluster.has_status)

    @property
    def out_of_touch(self) -> Mask:
        """The clusters that are unhealthy or have no status. A property that they lack may just be unreported."""
        return self.without_status | self.unhealthy

    @property
    def unreadable(self) -> Mask:
        return self.flag("unreadable", (), lambda cluster: cluster.unreadable)
