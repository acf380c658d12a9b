"""CEL expressions over one cluster.

An expression is compiled once, and evaluated once for each combination of the values that it reads: testing
one label with three values takes three evaluations, however large the fleet.
"""

import re
from collections.abc import Hashable, Iterator
from functools import cache, lru_cache
from typing import Any, TypeAlias

import numpy as np

from placement.api.text import clip
from placement.engine.fleet.cluster import ANY_LABEL, ANY_PROPERTY, VERSION, Cluster, label_facet, property_facet
from placement.engine.fleet.columns import Column, Columns, Mask

Verdict: TypeAlias = bool | str
"""The result, or the message of the error."""

_MAX_REMEMBERED = 100_000
_MAX_PATTERN_SIZE = 2000
_FIELDS = ("name", "namespace", "version", "labels", "properties")

_LITERAL_OR_COMMENT = re.compile(
    r"""(?i:b?r|rb)("{3}|'{3}|"|').*?\1|("{3}|'{3}|"|')(?:\\.|[^\\])*?\2|//[^\n]*""", re.DOTALL
)
_CALL = re.compile(r"(?:\b(\w+)\s*)?\(|\)")
_LOOPS = {"all", "exists", "exists_one", "filter"}
# Chained, each of these can multiply the size of a value again.
_AMPLIFIERS = {"map", "replace", "join", "format", "optMap", "optFlatMap", "quote"}

_KEY = r"""(?:"([^"\\]*)"|'([^'\\]*)')"""
_READ = re.compile(
    rf"(?:^|[(,?:]|&&|\|\|)\s*{_KEY}\s+in\s+cluster\.(labels|properties)\b(?!\s*[.\[])"
    rf"|\bcluster\.(labels|properties)(?:\[\??{_KEY}\]|\.\??(\w+)\b(?!\s*\())"
    r"|\bcluster\b(?:\.(name|namespace|version|labels|properties)\b)?"
)


class InvalidExpressionError(ValueError):
    """An expression does not compile, or would cost too much."""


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
        _check_cost(source)
        self._source = source
        self._reads = _reads(source)
        self._verdicts: dict[Hashable, Verdict] = {}
        self.facets = frozenset(_facet(*read) for read in self._reads if read[0] not in ("name", "namespace"))
        self.reads_status = any(field in ("properties", "version") for field, _ in self._reads)

    def on(self, cluster: Cluster) -> Verdict:
        values = tuple(_value(cluster, field, key) for field, key in self._reads)
        if values not in self._verdicts:
            if len(self._verdicts) >= _MAX_REMEMBERED:
                self._verdicts.clear()
            self._verdicts[values] = self._evaluate(cluster)
        return self._verdicts[values]

    def over(self, columns: Columns) -> tuple[Mask, Mask]:
        """Where it is true, and where it fails."""

        def build() -> tuple[Mask, Mask]:
            samples, kinds = self._kinds(columns)
            verdicts = [self.on(columns.clusters[at]) for at in samples]
            true = np.array([verdict is True for verdict in verdicts], dtype=bool)
            failed = np.array([isinstance(verdict, str) for verdict in verdicts], dtype=bool)
            return true[kinds], failed[kinds]

        return columns.cached(("cel", self._source), self.facets, build)

    def warm(self, columns: Columns) -> Iterator[None]:
        """Does the work of `over` one evaluation at a time, so that a caller with a clock can pause between."""
        if not columns.knows(("cel", self._source)):
            for at in self._kinds(columns)[0]:
                known = len(self._verdicts)
                self.on(columns.clusters[at])
                if len(self._verdicts) != known:
                    yield

    def _kinds(self, columns: Columns) -> tuple[list[int], Any]:
        """One cluster for each combination of values read, and which of those each cluster is like."""
        kinds, samples = np.zeros(columns.size, dtype=np.intp), np.arange(min(1, columns.size))
        for field, key in self._reads:
            column = _column(columns, field, key)
            combined = kinds * (len(column.values) + 1) + column.codes + 1
            _, samples, kinds = np.unique(combined, return_index=True, return_inverse=True)
        return samples.tolist(), kinds

    def _evaluate(self, cluster: Cluster) -> Verdict:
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


@lru_cache(maxsize=4096)
def compiled(source: str) -> Expression:
    return Expression(source)


def _check_cost(source: str) -> None:
    """Without nested loops, amplifiers and large patterns, the cost of an evaluation is linear."""
    open_loops: list[bool] = []
    pattern_size = 0
    blanked = _LITERAL_OR_COMMENT.sub(lambda token: " " * len(token[0]), source)
    for call in _CALL.finditer(blanked):
        if call[0] == ")":
            del open_loops[-1:]
            continue
        if call[1] in _AMPLIFIERS:
            raise InvalidExpressionError(f"{call[1]}() is not available, as its cost has no bound")
        if call[1] in _LOOPS and any(open_loops):
            raise InvalidExpressionError(f"{call[1]}() inside another loop is too costly; join the tests with && or ||")
        if call[1] == "matches":
            pattern_size += _pattern_size(source, call.end()) * (10 if any(open_loops) else 1)
        open_loops.append(call[1] in _LOOPS)
    if pattern_size > _MAX_PATTERN_SIZE:
        raise InvalidExpressionError("the patterns of matches() are too costly; use fewer, with smaller {n} and no \\p")


def _pattern_size(source: str, start: int) -> int:
    """Roughly, with its repetitions written out. A pattern is compiled again at every call."""
    argument = source[start:].lstrip()
    literal = _LITERAL_OR_COMMENT.match(argument)
    if not literal or literal[0].startswith("//") or not argument[literal.end() :].lstrip().startswith(")"):
        raise InvalidExpressionError('the pattern must be one literal, as in cluster.name.matches("^eu-")')
    pattern = _environment().compile(literal[0]).eval(data={}).value()
    size, factor = len(pattern) + _MAX_PATTERN_SIZE * len(re.findall(r"\\[pP]", pattern)), 1
    for after_group, least, most in re.findall(r"(\)?)\{(\d+)(?:,(\d*))?\}", pattern):
        times = max(1, int(most or least))
        size, factor = (size, factor * times) if after_group else (size + 8 * times, factor)
    return size * factor


def _reads(source: str) -> list[tuple[str, str | None]]:
    """Each field that the expression may read, with the key where it is a plain literal. When in doubt, all of it."""
    reads: set[tuple[str, str | None]] = set()
    has_comment = any(token[0].startswith("//") for token in _LITERAL_OR_COMMENT.finditer(source))
    for read in _READ.finditer(source):
        field = read[3] or read[4] or read[8]
        key = next((key for key in read.group(1, 2, 5, 6, 7) if key is not None), None)
        if field is None or has_comment or "cluster" in (key or "").replace(".", " ").split():
            return [(name, None) for name in _FIELDS]
        reads.add((field, key))
    return sorted(reads, key=repr)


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
    # Hashed, so that a remembered verdict does not keep a copy of every label.
    return hash(frozenset(mapping.items())) if key is None else mapping.get(key)


def _column(columns: Columns, field: str, key: str | None) -> Column[Hashable]:
    return columns.column(("read", field, key), [_facet(field, key)], lambda cluster: _value(cluster, field, key))
