"""Reads a compiled CEL expression's syntax tree: what it reads of a cluster, and whether its cost has a bound."""

import re
from collections.abc import Iterator
from typing import Any

_MAX_PATTERN_SIZE = 2000
_AMPLIFIERS = {"replace", "join", "format", "strings.quote"}
"""Chained, each of these functions can multiply the size of a value again. So can the macros that map."""
_KEY_ARGUMENT = {"_[_]": 1, "_[?_]": 1, "_?._": 1, "@in": 0}
"""For each operator that looks up one key of a map, which argument is the key."""


class InvalidExpressionError(ValueError):
    """An expression does not compile, or would cost too much."""


def analyse(serialized: bytes) -> list[tuple[str, str | None]]:
    """Each field that the expression reads, with the key where that is a literal. Refuses a cost beyond linear."""
    from cel.expr.checked_pb2 import CheckedExpr
    from google.protobuf.any_pb2 import Any as Packed
    from google.protobuf.message import DecodeError

    try:
        nodes = list(_walk(CheckedExpr.FromString(Packed.FromString(serialized).value).expr, in_loop=False))
    except DecodeError:
        raise InvalidExpressionError("is nested too deeply") from None
    if sum(_cost(node, in_loop=in_loop) for node, in_loop in nodes) > _MAX_PATTERN_SIZE:
        raise InvalidExpressionError("the patterns of matches() are too costly; use fewer, with smaller {n} and no \\p")
    keys = {node.select_expr.operand.id: node.select_expr.field for node, _ in nodes if node.HasField("select_expr")}
    for call in (node.call_expr for node, _ in nodes):
        if (at := _KEY_ARGUMENT.get(call.function)) is not None and (key := _literal(call.args[at])) is not None:
            keys[call.args[1 - at].id] = key
    names = {node.id: node.ident_expr.name.partition("cluster.")[2] for node, _ in nodes}
    return sorted({(field, keys.get(at)) for at, field in names.items() if field}, key=repr)


def _walk(message: Any, *, in_loop: bool) -> Iterator[tuple[Any, bool]]:
    """Every expression, and whether it is in the body of a loop."""
    if message.DESCRIPTOR.name == "Expr":
        yield message, in_loop
    for field, value in message.ListFields():
        for child in (value if field.is_repeated else [value]) if field.message_type else ():
            yield from _walk(child, in_loop=in_loop or field.name == "loop_step")


def _cost(node: Any, *, in_loop: bool) -> int:
    """The size of the node's pattern, if it has one. A pattern is compiled again at every call."""
    call, loop = node.call_expr, node.comprehension_expr
    if call.function in _AMPLIFIERS or (loop.iter_var and _maps(loop)):
        name = call.function or ("optMap" if loop.iter_var == "#unused" else "map")
        raise InvalidExpressionError(f"{name}() is not available, as its cost has no bound")
    if loop.iter_var and in_loop:
        raise InvalidExpressionError("a loop inside another loop is too costly; join the tests with && or ||")
    if call.function != "matches":
        return 0
    if (pattern := _literal(call.args[0])) is None or len(call.args) > 1:
        raise InvalidExpressionError('the pattern must be one literal, as in cluster.name.matches("^eu-")')
    size, factor = len(pattern) + _MAX_PATTERN_SIZE * len(re.findall(r"\\[pP]", pattern)), 10 if in_loop else 1
    for after_group, least, most in re.findall(r"(\)?)\{(\d+)(?:,(\d*))?\}", pattern):
        times = max(1, int(most or least))
        size, factor = (size, factor * times) if after_group else (size + 8 * times, factor)
    return size * factor


def _maps(loop: Any) -> bool:
    """Macros arrive expanded. `filter` also builds a list, but only of the elements as they are."""
    if loop.iter_var == "#unused" or not loop.accu_init.HasField("list_expr"):
        return bool(loop.iter_var == "#unused")
    step = loop.loop_step.call_expr
    appended = (step.args[1].call_expr if step.function == "_?_:_" else step).args[1].list_expr.elements
    return [each.ident_expr.name for each in appended] != [loop.iter_var]


def _literal(node: Any) -> str | None:
    return node.const_expr.string_value if node.const_expr.HasField("string_value") else None
