"""Follows a cluster's labels and annotations through Go templates: by variables, `with`, pipes and parentheses.

A plugin's maps are untyped, so an absent key gives nil where the `clusters` generator's give an empty string.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

_STRING = r'"(?:\\.|[^"\\])*"|`[^`]*`'
_ACTION = re.compile(rf"\{{\{{(?:-\s)?(?:/\*.*?\*/|((?:{_STRING}|(?!\s-\}}\}}|\{{\{{|\}}\}}).)*))", re.S)
_TOKEN = re.compile(rf'{_STRING}|\)[.\w]*|:=|[(|,=]|[^\s()|,=:"`]+', re.S)
_BLOCKS = ("if", "with", "range", "define", "block")
PARTS = ("labels", "annotations")

Path: TypeAlias = tuple[str | None, ...]
"""From the root of the parameters. None is a key that the template computes."""


class _Value(NamedTuple):
    paths: frozenset[Path] = frozenset()
    """What it may be, of the parameters that are followed."""
    text: str | None = None
    """A string that is spelled out."""
    function: str = ""


@dataclass
class Reads:
    keys: set[Path] = field(default_factory=set)
    """Each label and annotation that is looked up."""
    whole: set[Path] = field(default_factory=set)
    """The maps that are used as a whole."""
    tested: set[Path] = field(default_factory=set)
    """What a branch depends on being empty or not."""
    bare: set[Path] = field(default_factory=set)
    """The lookups that are used where nil and an empty string differ."""


def reads_of(texts: Iterable[str], *, fields_too: bool) -> Reads:
    """With `fields_too`, as under missingkey=zero, `.labels.key` differs as `index` does."""
    reads = Reads()
    for text in texts:
        template = _Template(reads, fields_too)
        for action in _ACTION.findall(text):
            template.take(_TOKEN.findall(action))
    return reads


class _Template:
    def __init__(self, reads: Reads, fields_too: bool) -> None:
        self._reads, self._fields_too = reads, fields_too
        root = _Value(frozenset([()]))
        self._dots, self._variables = [root], {"$": root}

    def take(self, words: list[str]) -> None:
        keyword = words.pop(0) if words and words[0] in (*_BLOCKS, "else", "end", "template") else ""
        if keyword in ("else", "end"):
            del self._dots[max(len(self._dots) - 1, 1) :]
            if keyword == "end":
                return
            keyword = words.pop(0) if words else "if"
        at = next((at + 1 for at, word in enumerate(words[:4]) if word in (":=", "=")), 0)
        assigned, value = words[: at - 1 : 2] if at else [], self._pipeline(words[at:], keyword)
        self._reads.tested |= value.paths if keyword in ("if", "with") else set()
        if keyword == "range" or not (keyword or assigned):
            self._use(value)
            value = _Value()
        elif keyword == "with":  # its body runs only for a key that has a value
            value = _Value(frozenset(path for path in value.paths if not _is_key(path)))
        for name in assigned:
            self._variables[name] = _Value(value.paths | self._variables.get(name, value).paths)
        if keyword in _BLOCKS:
            self._dots.append({"with": value, "range": value, "if": self._dots[-1]}.get(keyword, self._dots[0]))

    def _pipeline(self, words: Sequence[str], keyword: str) -> _Value:
        if keyword in ("template", "block") and words[1:] in (["."], ["$"]):
            return _Value()  # what is defined is taken to get the root
        # For each open parenthesis: the operands so far, and what was piped in.
        frames: list[tuple[list[_Value], list[_Value]]] = [([], [])]
        for word in words:
            if word == "(":
                frames.append(([], []))
            elif word == "|":
                frames.append(([], [self._call(*frames.pop())]))
            elif word.startswith(")") and len(frames) > 1:
                inner = self._call(*frames.pop())
                frames[-1][0].append(self._fields(inner, word[1:]))
            else:
                frames[-1][0].append(self._operand(word))
        return self._call(*frames[0])

    def _operand(self, word: str) -> _Value:
        if word[0] in '"`':
            return _Value(text=word[1:-1])
        if word[0] not in ".$":
            return _Value(function=word)
        name, _, fields = word.partition(".")
        return self._fields(self._variables.get(name, _Value()) if name else self._dots[-1], fields)

    def _fields(self, value: _Value, fields: str) -> _Value:
        if not (keys := [key for key in fields.split(".") if key]):
            return value
        found = self._below(value, keys)
        return found if self._fields_too else _Value(frozenset(path for path in found.paths if not _is_key(path)))

    def _below(self, value: _Value, keys: Sequence[str | None]) -> _Value:
        paths = {(*path, *keys) for path in value.paths}
        followed = frozenset(it for it in paths if it[:2] in (("metadata",), *(("metadata", part) for part in PARTS)))
        self._reads.keys |= set(filter(_is_key, followed))
        return _Value(followed)

    def _call(self, operands: Sequence[_Value], piped: Sequence[_Value]) -> _Value:
        head, *arguments = [*operands, *piped] or [_Value()]
        if not arguments:
            return head
        match head.function:
            case "index" | "get":
                return self._below(arguments[0], [it.text for it in arguments[1:]])
            case "dig":
                self._below(arguments[-1], [it.text for it in arguments[:-2]])
                return _Value()
            case "not" | "empty":
                self._reads.tested |= arguments[0].paths
                return _Value()
            case "hasKey" | "tpl":
                return _Value()
            case "eq" | "ne" if sum(not it.text for it in arguments) == 1:  # neither nil nor "" equals a word
                return _Value()
            case "and":
                return _Value(frozenset(path for it in arguments for path in it.paths))
            case "default" | "or" | "coalesce":
                fallback = arguments[0 if head.function == "default" else -1]
                maps = {path for it in arguments for path in it.paths if not _is_key(path)}
                return _Value(fallback.paths | maps)
        for each in arguments:
            self._use(each)
        return _Value()

    def _use(self, value: _Value) -> None:
        for path in value.paths:
            (self._reads.bare if _is_key(path) else self._reads.whole).add(path)


def _is_key(path: Path) -> bool:
    return len(path) > 2
