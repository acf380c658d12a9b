"""Seats promised replicas on a cluster's nodes, to see what is left for the next.

This is a forecast of the member's own scheduler. It packs tightly, and uses headroom only when nothing else is left.
"""

from collections.abc import Iterable, Mapping
from copy import copy

import numpy as np

from placement.engine.fleet.columns import Integers, Mask
from placement.engine.fleet.resources import ONE, PODS, Nodes, Shape

_UNLISTED = -1
_LARGEST = 2**62
_MOST_ON_A_NODE = 2**24  # more than any Placement has replicas, and no sum over nodes overflows


class _Reported:
    """The groups of nodes as they were given, with the columns that have been asked for."""

    def __init__(self, nodes: Iterable[Nodes]) -> None:
        self.groups = [group for group in nodes if group.number]
        self.to_come: Mask = np.array([group.to_come for group in self.groups], dtype=bool)
        self._columns: dict[str, Integers] = {}
        self._last_suited: tuple[object, Mask] = None, self.to_come

    def column(self, resource: str) -> Integers:
        if (column := self._columns.get(resource)) is None:
            amounts = [min(group.free.get(resource, _UNLISTED), _LARGEST - 1) for group in self.groups]
            column = np.array(amounts, dtype=np.int64)
            if any(amount != _UNLISTED for amount in amounts):  # or tenants could fill it with made-up resources
                self._columns[resource] = column
        return column

    def suited_to(self, shape: Shape) -> Mask:
        if self._last_suited[0] != (wishes := (shape.node_selector, shape.tolerations)):
            pools = {id(group.pool): group.pool for group in self.groups}
            suits = {key: shape.may_use(pool) for key, pool in pools.items()}
            self._last_suited = wishes, np.array([suits[id(group.pool)] for group in self.groups], dtype=bool)
        return self._last_suited[1]


class Seating:
    """Nodes with replicas seated on them. A row is some nodes of one group that have the same left."""

    def __init__(self, nodes: Iterable[Nodes]) -> None:
        self._reported = reported = _Reported(nodes)
        self._group = np.arange(len(reported.groups))
        self._number = np.array([group.number for group in reported.groups], dtype=np.int64)
        self._kinds = np.array([sum(map(bool, group.free.values())) for group in reported.groups], dtype=np.int64)
        self._left: dict[str, Integers] = {}
        self.unseated: frozenset[Shape] = frozenset()
        """The shapes that have replicas which fit on no node."""

    def room(self, shape: Shape) -> tuple[int, int]:
        """How many replicas fit on the nodes that are there, and with the headroom that the shape may use."""
        fits = self._fits(shape) * self._number
        in_all = int(fits.sum())
        return in_all - int(fits[self._to_come].sum()) if shape.provision else in_all, in_all

    def after(self, replicas: Mapping[Shape, int]) -> "Seating":
        """With these seated too. Those with the fewest places to go are first."""
        shapes = [shape for shape, count in replicas.items() if count > 0]
        if not shapes:
            return self
        seating = copy(self)
        for shape in sorted(shapes, key=lambda it: (self.room(it)[1], repr(it))) if len(shapes) > 1 else shapes:
            seating._seat(shape, replicas[shape])
        return seating

    def spare(self) -> "Seating":
        """Replicas that fit on no node will take the first room that opens on nodes that suit them."""
        if not self.unseated:
            return self
        awaited = np.zeros(len(self._reported.groups), dtype=bool)
        for shape in self.unseated:
            listed = (self._reported.column(name) != _UNLISTED for name, _ in shape.requests)
            awaited |= np.logical_and.reduce([self._reported.suited_to(shape), *listed])
        seating = copy(self)
        seating._number = self._number * ~awaited[self._group]
        return seating

    @property
    def _to_come(self) -> Mask:
        return self._reported.to_come[self._group]

    def _free(self, resource: str) -> Integers:
        return self._left[resource] if resource in self._left else self._reported.column(resource)[self._group]

    def _fits(self, shape: Shape) -> Integers:
        """On one node of each row."""
        suited = self._reported.suited_to(shape)
        fits = (suited if shape.provision else suited & ~self._reported.to_come)[self._group] * _MOST_ON_A_NODE
        for name, amount in shape.requests:
            fits = np.minimum(fits, self._free(name) // min(amount, _LARGEST))
        slots = self._free(PODS)
        fitting: Integers = np.maximum(np.where(slots == _UNLISTED, fits, np.minimum(fits, slots // ONE)), 0)
        return fitting

    def _seat(self, shape: Shape, replicas: int) -> None:
        """Replaces the arrays, which copies share."""
        fits = self._fits(shape)
        # Nodes with resources that the shape has no use for, such as GPUs, are spared for those that have.
        order = np.lexsort((fits, self._kinds, self._to_come))
        order = order[(fits * self._number)[order] > 0]
        number, used = self._number.copy(), []
        for row in order.tolist():
            each = int(fits[row])
            full, rest = divmod(min(replicas, each * int(number[row])), each)
            number[row] -= full + bool(rest)
            used += [(row, nodes, seated) for nodes, seated in ((full, each), (1, rest)) if nodes * seated]
            if not (replicas := replicas - full * each - rest):
                break
        if replicas:
            self.unseated |= {shape}
        if used:
            self._split(shape, number, *np.array(used, dtype=np.int64).T)

    def _split(self, shape: Shape, untouched: Integers, rows: Integers, number: Integers, seated: Integers) -> None:
        """Adds a row for each `number` of nodes of `rows` that now have `seated` more replicas."""
        kept = untouched.nonzero()[0]
        source, new = np.concatenate((kept, rows)), slice(len(kept), None)
        takes, kinds = dict(shape.takes), self._kinds[source]
        left = {name: self._free(name)[source] for name in self._left.keys() | takes.keys()}
        for name, amount in takes.items():
            left[name][new] -= seated * amount * (left[name][new] != _UNLISTED)
            kinds[new] -= left[name][new] == 0
        self._group, self._kinds, self._left = self._group[source], kinds, left
        self._number = np.concatenate((untouched[kept], number))
