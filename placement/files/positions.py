"""Where things stand in a file. Only an object's start is remembered; a field's line is looked up for an error."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import yaml

from placement.api.errors import FieldPath
from placement.files.sources import Source

# More than any object that the API server would store.
_MAX_OBJECT_CHARACTERS = 4 * 2**20


class Start(NamedTuple):
    """Where a value begins."""

    line: int
    offset: int
    item: int | None = None
    """In JSON: the value meant is this item of the list that begins here."""


class Root(NamedTuple):
    """The value of one document."""

    value: object
    start: Start
    items: dict[int, Start]
    """The starts of the objects that it lists, by their id()."""
    ambiguous_keys: Sequence[tuple[int, FieldPath]] = ()
    """Each one's offset, and its path in its object."""


def events(text: str) -> Iterator[Any]:
    return iter(yaml.CSafeLoader(text).get_event, None)


def json_as_yaml(text: str) -> str:
    """With the same positions. YAML has no surrogate pairs, and allows tabs and raw characters in fewer places."""
    return re.sub(r"[\t\x7f-\x9f\u2028\u2029]", " ", re.sub(r"\\u[dD]", r"\\u0", text))


def line_of(source: Source, start: Start, end: int, path: tuple[str | int, ...]) -> int:
    """The line of a field of the object from `start` to `end`; failing that, of the nearest field around it."""
    if start.item is not None:
        start = _item_starts(source, start._replace(item=None), end).get(start.item, start)
    if not path:
        return start.line
    text = source.text[start.offset : min(end, start.offset + _MAX_OBJECT_CHARACTERS)]
    if text.startswith("{"):
        stream = events(json_as_yaml(text))
    else:
        stream = events(" " * (start.offset - source.text.rfind("\n", 0, start.offset) - 1) + text)
    line = 0
    with suppress(yaml.YAMLError, StopIteration):  # the text runs on past the object
        node = next(event for event in stream if isinstance(event, yaml.NodeEvent))
        for step in path:
            line, node = next((at, child) for name, at, child in _children(node, stream) if name == step)
    return start.line + line


@lru_cache(maxsize=16)
def _item_starts(source: Source, start: Start, end: int) -> dict[str | int, Start]:
    """Of a JSON array or List. One pass serves all the errors in it."""
    starts, stream = {}, events(json_as_yaml(source.text[start.offset : end]))
    with suppress(yaml.YAMLError, StopIteration):
        node = next(event for event in stream if isinstance(event, yaml.NodeEvent))
        if isinstance(node, yaml.MappingStartEvent):
            node = next(child for name, _, child in _children(node, stream) if name == "items")
        for index, line, child in _children(node, stream):
            starts[index] = Start(start.line + line, start.offset + child.start_mark.index)
    return starts


def _children(node: Any, stream: Iterator[Any]) -> Iterator[tuple[str | int, int, Any]]:
    """Each child's key or index, its line, and its first event. Going on to the next skips the rest of it."""
    if not isinstance(node, yaml.CollectionStartEvent):
        return
    for index, event in enumerate(stream):
        if isinstance(event, yaml.CollectionEndEvent):
            return
        keyed = isinstance(node, yaml.MappingStartEvent)
        child = next(stream, None) if keyed else event
        yield getattr(event, "value", "") if keyed else index, event.start_mark.line, child
        depth = int(isinstance(child, yaml.CollectionStartEvent))
        while depth and (inner := next(stream, None)):
            depth += isinstance(inner, yaml.CollectionStartEvent) - isinstance(inner, yaml.CollectionEndEvent)
