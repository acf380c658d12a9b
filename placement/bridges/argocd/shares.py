"""Finds where a template puts a cluster's share of the replicas, to read it back from an Application."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import orjson

from placement.api.demand import MAX_REPLICAS

# The parameter itself, and no field of that name in another, such as .values.replicas.
_MENTION = re.compile(r"""\{\{(\s*replicas\s*\}\}|[^{}]*((?<![\w)])\.replicas\b|\s(\.|\$)\s+\\*["`]replicas\\*["`]))""")
_PLAIN = re.compile(r"\{\{\s*\.?replicas\s*\}\}")
_LONGEST_LINE = 1000


class Slot(NamedTuple):
    """A line of a template's source that holds the share and nothing else that varies."""

    path: tuple[str | int, ...]
    before: str
    after: str

    def read(self, spec: bytes) -> int | None:
        value = orjson.loads(spec)
        try:
            for step in self.path:
                value = value[step]
        except (LookupError, TypeError):
            return None
        found = set(re.findall(rf"(?m)^{re.escape(self.before)}([0-9]{{1,10}}){re.escape(self.after)}\r?$", str(value)))
        return share if len(found) == 1 and (share := int(found.pop())) <= MAX_REPLICAS else None


def mentions_share(text: str) -> bool:
    return bool(_MENTION.search(text))


def slots(value: object, path: tuple[str | int, ...]) -> Iterator[Slot]:
    if isinstance(value, dict | list):
        for step, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from slots(each, (*path, step))
    elif isinstance(value, str):
        for line in value.splitlines():
            if len(line) <= _LONGEST_LINE and line.count("{{") == 1 and (found := _PLAIN.search(line)):
                yield Slot(path, line[: found.start()], line[found.end() :])
