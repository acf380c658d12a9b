"""Builds values from the YAML parser's events.

PyYAML's own builder recurses, lets a repeated key win in silence, and sets no bound on aliases. Here an alias shares
its anchor's value and is charged that value's full size and height, so whatever walks the result is bounded too.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml
from yaml import AliasEvent, DocumentStartEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceStartEvent

from placement.api.errors import FieldPath, Problem
from placement.api.names import Json
from placement.files import limits
from placement.files.errors import InputError, error_at
from placement.files.positions import Root, Start, events
from placement.files.scalars import is_ambiguous_key, resolve_plain
from placement.files.sources import Source

_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_MERGE = "<<"
_HINTS = {
    "\t": "indent with spaces, not tabs",
    "\xa0": "replace the no-break space, as from a web page, with a space",
    "```": "remove the Markdown fence",
    "{{": "if this is a template, render it first",
}


class _Anchored(NamedTuple):
    value: object
    size: int
    height: int


@dataclass(slots=True)
class _Open:
    """A mapping or list whose end has not come yet."""

    value: Any
    event: Any
    size_before: int
    height: int = 1
    key: str | None = None
    """The key whose value comes next."""


def yaml_roots(source: Source) -> Iterator[Root]:
    try:
        yield from _Builder(source).roots()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(source, error) from None
    except yaml.reader.ReaderError as error:
        line = source.text.encode().count(b"\n", 0, error.position) + 1
        raise error_at(source.name, line, "is not valid YAML: it holds a control character") from None


class _Builder:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.stack: list[_Open] = []
        self.anchors: dict[str, _Anchored] = {}
        self.items: dict[int, Start] = {}
        self.ambiguous_keys: list[tuple[int, FieldPath]] = []
        self.aliased = 0

    def roots(self) -> Iterator[Root]:
        # One loop with few calls, since a large fleet makes millions of events.
        stack, size = self.stack, 0
        texts: dict[str, str] = {}  # keys and most values repeat, and are then held once
        clear_keys: set[str] = set()
        top: _Open | None = None
        value: Any
        for event in events(self.source.text):
            kind = type(event)
            if kind is ScalarEvent:
                value = texts.setdefault(event.value, event.value)
                weight = 1 + len(value) // limits.ALIASED_TEXT_UNIT
                size += weight
                is_key = top is not None and top.key is None and type(top.value) is dict
                if not is_key and (event.implicit[0] or event.tag in _TYPED_TAGS):
                    value = resolve_plain(value)
                elif is_key and value not in clear_keys and event.implicit[0]:
                    if is_ambiguous_key(value):
                        self.ambiguous_keys.append((_start(event).offset, self._place(value)[1]))
                    else:
                        clear_keys.add(value)
                if event.anchor:
                    self.anchors[event.anchor] = _Anchored(value, weight, 0)
            elif kind is MappingStartEvent or kind is SequenceStartEvent:
                if len(stack) == limits.MAX_DEPTH:
                    raise error_at(self.source.name, _start(event).line, limits.TOO_DEEP)
                value = {} if kind is MappingStartEvent else []
                if top and type(top.value) is list and (len(stack) == 1 or stack[-2].key == "items"):
                    self.items[id(value)] = _start(event)
                stack.append(top := _Open(value, event, size))
                size += 1
                continue
            elif kind is MappingEndEvent or kind is yaml.SequenceEndEvent:
                closed = stack.pop()
                top, event, value = stack[-1] if stack else None, closed.event, closed.value
                if kind is MappingEndEvent and _MERGE in value:
                    self._merge(value, event)
                if event.anchor:
                    self.anchors[event.anchor] = _Anchored(value, size - closed.size_before, closed.height)
                if top and top.height <= closed.height:
                    top.height = closed.height + 1
            elif kind is AliasEvent:
                value, weight, _ = self._follow(event)
                size += weight
            else:
                if kind is DocumentStartEvent:
                    self.items, self.ambiguous_keys = {}, []
                continue

            if top is None:
                yield Root(value, _start(event), self.items, self.ambiguous_keys)
            elif top.key is not None:
                top.value[top.key] = value
                top.key = None
            elif type(top.value) is list:
                top.value.append(value)
            elif type(value) is not str:
                raise self._error(event, f"a key must be text{_hint(self.source, _start(event).line)}")
            elif value in top.value:
                fix = "write <<: [*one, *other]" if value == _MERGE else "keep one, or put --- between two objects"
                raise self._error(event, f"is given twice; {fix}", value)
            else:
                top.key = value

    def _follow(self, alias: Any) -> _Anchored:
        anchored = self.anchors.get(alias.anchor)
        if anchored is None:
            # The name is not shown, as it may be a password that begins with a star.
            raise self._error(alias, "this *alias has no &anchor that ends before it; quote it if it is text")
        self.aliased += anchored.size
        if self.aliased > limits.MAX_ALIASED_VALUES:
            raise error_at(self.source.name, _start(alias).line, limits.TOO_MANY_ALIASED)
        if len(self.stack) + anchored.height > limits.MAX_DEPTH:
            raise error_at(self.source.name, _start(alias).line, limits.TOO_DEEP)
        if self.stack:
            self.stack[-1].height = max(self.stack[-1].height, anchored.height + 1)
        return anchored

    def _merge(self, mapping: dict[str, object], event: Any) -> None:
        merged = mapping.pop(_MERGE)
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise self._error(event, "must be a mapping, or a list of mappings", _MERGE)
            mapping |= {key: value for key, value in other.items() if key not in mapping}

    def _error(self, event: Any, message: str, *field: str) -> InputError:
        obj, path = self._place(*field)
        return error_at(self.source.name, _start(event).line, str(Problem(path, message)), obj)

    def _place(self, *field: str) -> tuple[Json | None, FieldPath]:
        # The object is the innermost item of a List, or else the whole document.
        depth = max((at for at, each in enumerate(self.stack) if id(each.value) in self.items), default=0)
        steps = [len(each.value) if type(each.value) is list else each.key for each in self.stack[depth:]]
        path = (*(step for step in steps if step is not None), *field)
        obj = self.stack[depth].value if self.stack and type(self.stack[depth].value) is dict else None
        return obj, path


def _start(event: Any) -> Start:
    return Start(event.start_mark.line + 1, event.start_mark.index)


def _syntax_error(source: Source, error: yaml.MarkedYAMLError) -> InputError:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    begun = error.context_mark.line + 1 if error.context_mark else line
    context = f" ({error.context} from line {begun})" if begun != line else ""
    return error_at(source.name, line, f"is not valid YAML: {error.problem}{context}{_hint(source, line)}")


def _hint(source: Source, line: int) -> str:
    before, text = ["", "", *source.text.split("\n", line)[:line]][-2:]
    if ":\xa0" in before:  # the parser takes that line for text, and fails on the next
        text = before
    if text.partition(": ")[2].lstrip().startswith((">=", "*", "@", "%", "!=")):
        return "; put the value in quotes"
    return next((f"; {hint}" for sign, hint in _HINTS.items() if sign in text), "")
