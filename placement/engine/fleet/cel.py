"""CEL expressions over one cluster.

An expression is compiled once, and evaluated once for each combination of the values that it reads: testing
one label with three values takes three evaluations, however large the fleet.
"""

import re
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from functools import cache, lru_cache
from typing import Any, TypeAlias
from weakref import WeakValueDictionary, finalize

import numpy as np

from placement.api.text import clip
from placement.engine.fleet.cel_tree import InvalidExpressionError as InvalidExpressionError
from placement.engine.fleet.cel_tree import analyse
from placement.engine.fleet.cluster import ANY_LABEL, ANY_PROPERTY, VERSION, Cluster, label_facet, property_facet
from placement.engine.fleet.columns import Column, Columns, Mask

Result: TypeAlias = bool | str
"""The result, or the message of the error."""

_REMEMBERED_A_CLUSTER = 4
_FIELDS = ("name", "namespace", "version", "labels", "properties")


@cache
def _environment() -> Any:
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_optional, ext_strings

    text = cel.Type.STRING
    # With a type for each dotted name, a typo or a wrong type fails at compile time and not on each cluster.
    variables = {f"cluster.{name}": cel.Type.Map(text, text) if name in _FIELDS[3:] else text for name in _FIELDS}
    return cel.NewEnv(variables=variables, extensions=[ext_strings.ExtStrings(), ext_optional.ExtOptional()])


class Expression:
    """A compiled expression, with the results that it has given."""

    def __init__(self, source: str) -> None:
        try:
            self._program = _environment().compile(source)
        except RuntimeError as error:
            first_line = str(error).splitlines()[0]
            raise InvalidExpressionError(re.sub(r"^.*<input>:", "at ", first_line)) from None
        if self._program.return_type().name() not in ("BOOL", "DYN"):
            raise InvalidExpressionError(f"must give true or false, not {self._program.return_type().name().lower()}")
        self._source = source
        self._reads = analyse(self._program.serialize())
        self._results: OrderedDict[Hashable, Result] = OrderedDict()  # the least recently used first
        self._most_clusters = 64
        self.facets = frozenset(_facet(*read) for read in self._reads if read[0] not in ("name", "namespace"))
        self.reads_status = any(field in ("properties", "version") for field, _ in self._reads)

    def on(self, cluster: Cluster) -> Result:
        values = self._values(cluster)
        if values not in self._results:
            self._results[values] = self._evaluate(cluster)
        self._results.move_to_end(values)
        if len(self._results) > _REMEMBERED_A_CLUSTER * self._most_clusters:
            self._results.popitem(last=False)
        return self._results[values]

    def knows(self, cluster: Cluster) -> bool:
        """Whether `on` needs no evaluation."""
        return self._values(cluster) in self._results

    def over(self, columns: Columns) -> tuple[Mask, Mask]:
        """Where it is true, and where it fails."""

        def build() -> tuple[Mask, Mask]:
            samples, kinds = self._kinds(columns)
            results = [self.on(columns.clusters[at]) for at in samples]
            true = np.array([result is True for result in results], dtype=bool)
            failed = np.array([isinstance(result, str) for result in results], dtype=bool)
            return true[kinds], failed[kinds]

        return columns.cached(("cel", self._source), self.facets, build)

    def warm(self, columns: Columns) -> Iterator[None]:
        """Does the work of `over` one evaluation at a time, so that a caller with a clock can pause between."""
        if not columns.knows(("cel", self._source)):
            for at in self._kinds(columns)[0]:
                known = self.knows(columns.clusters[at])
                self.on(columns.clusters[at])
                if not known:
                    yield

    def _values(self, cluster: Cluster) -> Hashable:
        return tuple(_value(cluster, field, key) for field, key in self._reads)

    def _kinds(self, columns: Columns) -> tuple[list[int], Any]:
        """One cluster for each combination of values read, and which of those each cluster is like."""
        self._most_clusters = max(self._most_clusters, columns.size)
        kinds, samples = np.zeros(columns.size, dtype=np.intp), np.arange(min(1, columns.size))
        for field, key in self._reads:
            column = _column(columns, field, key)
            combined = kinds * (len(column.values) + 1) + column.codes + 1
            _, samples, kinds = np.unique(combined, return_index=True, return_inverse=True)
        return samples.tolist(), kinds

    def _evaluate(self, cluster: Cluster) -> Result:
        values = (cluster.ref.name, cluster.ref.namespace, cluster.version, cluster.labels, cluster.properties)
        try:
            result = self._program.eval(data={f"cluster.{name}": it for name, it in zip(_FIELDS, values, strict=True)})
            value = result.value()
        except (RuntimeError, ValueError) as error:
            return clip(str(error), 200)
        if isinstance(value, bool):
            return value
        is_error = result.type().name() == "ERROR"
        return clip(re.sub(r"^[A-Z_]+: ", "", str(value)), 200) if is_error else "the result is not true or false"


class _Slot:
    """Holds an expression once it is compiled."""

    expression: Expression | None = None


_slots: WeakValueDictionary[str, _Slot] = WeakValueDictionary()


def _slot(source: str) -> _Slot:
    return _slots.get(source) or _slots.setdefault(source, _Slot())


_recent_slot = lru_cache(maxsize=64)(_slot)


def compiled(source: str) -> Expression:
    slot = _recent_slot(source)
    slot.expression = slot.expression or Expression(source)
    return slot.expression


def keep_while(owner: object, source: str) -> None:
    """An expression and its results last as long as some owner does, and otherwise only while they are in use."""
    finalize(owner, id, _slot(source))


def _facet(field: str, key: str | None) -> str:
    if field == "labels":
        return ANY_LABEL if key is None else label_facet(key)
    if field == "properties":
        return ANY_PROPERTY if key is None else property_facet(key)
    return VERSION


def _value(cluster: Cluster, field: str, key: str | None) -> Hashable:
    if field in ("name", "namespace"):
        return str(getattr(cluster.ref, field))
    if field == "version":
        return cluster.version
    mapping = cluster.labels if field == "labels" else cluster.properties
    # Hashed, so that a remembered result does not keep a copy of every label.
    return hash(frozenset(mapping.items())) if key is None else mapping.get(key)


def _column(columns: Columns, field: str, key: str | None) -> Column[Hashable]:
    return columns.column(("read", field, key), [_facet(field, key)], lambda cluster: _value(cluster, field, key))
