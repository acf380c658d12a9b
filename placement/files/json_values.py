"""Reads JSON, several times faster than as YAML, and also values that simply follow each other, as jq prints them."""

import json
import re
from collections.abc import Iterator
from typing import Any

import orjson

from placement.api.names import Json
from placement.files import limits
from placement.files.errors import error_at
from placement.files.positions import Root, Start, json_as_yaml
from placement.files.sources import Source
from placement.files.yaml_values import yaml_roots

_NOT_SPACE = re.compile(r"[^ \t\n]")


class _RepeatedKey(Exception):
    pass


def _mapping(pairs: list[tuple[str, Any]]) -> Json:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise _RepeatedKey
    return mapping


_CHECKING = json.JSONDecoder(object_pairs_hook=_mapping)


def json_roots(source: Source) -> Iterator[Root]:
    """Raises JSONDecodeError for text that is not JSON, and may yet be YAML."""
    text, start = source.text, Start(1, 0)
    end = 0
    while found := _NOT_SPACE.search(text, end):
        start = Start(start.line + text.count("\n", start.offset, found.start()), found.start())
        value, end = _decode(source, start)
        items = value.get("items") if isinstance(value, dict) else value
        numbered = enumerate(items if isinstance(items, list) else ())
        yield Root(value, start, {id(item): start._replace(item=index) for index, item in numbered})


def _decode(source: Source, start: Start) -> tuple[object, int]:
    try:
        value, end = _CHECKING.raw_decode(source.text, start.offset)
        if _too_deep(value):
            raise RecursionError
        orjson.dumps(value)  # what cannot be written out again is refused here, where the file is known
    except json.JSONDecodeError:
        raise
    except RecursionError:
        raise error_at(source.name, start.line, limits.TOO_DEEP) from None
    except (ValueError, TypeError):
        raise error_at(source.name, start.line, "holds an integer past 64 bits, or half a surrogate pair") from None
    except _RepeatedKey:
        # The YAML builder knows the field and its line.
        next(yaml_roots(Source(source.name, "\n" * (start.line - 1) + json_as_yaml(source.text[start.offset :]))))
        raise error_at(source.name, start.line, "a key is given twice") from None
    return value, end


def _too_deep(value: object) -> bool:
    level: list[Any] = [[value]]
    for _ in range(limits.MAX_DEPTH + 1):
        level = [
            child
            for each in level
            for child in (each.values() if type(each) is dict else each)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True
