"""Files as people have them, turned into objects that remember where they came from."""

import gc
import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from placement.api.errors import FieldPath, Problem
from placement.api.names import Json
from placement.files.errors import InputError, error_at
from placement.files.json_values import json_roots
from placement.files.positions import Root, Start, line_of
from placement.files.sources import Source, decode, files_at, read_bytes
from placement.files.yaml_values import yaml_roots


@dataclass(frozen=True)
class Document:
    """One object. YAML aliases let objects share parts, so copy before changing any."""

    obj: Json
    source: str
    origin: tuple[Source, Start, int] = field(repr=False, compare=False)
    ambiguous_keys: Sequence[FieldPath] = ()
    """Those that kubectl would read as other text."""
    written: Json | None = field(default=None, repr=False, compare=False)
    """The object with its nulls, where `obj` is as the API server would store it."""
    namesakes: Sequence["Document"] = field(default=(), repr=False, compare=False)
    """The differing declarations of a Namespace, where `obj` unites them."""

    @property
    def line(self) -> int:
        return line_of(*self.origin, ())

    def error(self, path: FieldPath, message: str) -> InputError:
        """An error that names the file, the line of the field at `path`, the object and the field."""
        return error_at(self.source, line_of(*self.origin, path), str(Problem(path, message)), self.obj)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Reading makes millions of containers and no cycles, so the collector would only walk them over and over."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def read_documents(
    paths: Sequence[str], excuse: Callable[[Source], bool] = lambda _: False, *, may_be_empty: bool = False
) -> list[Document]:
    """Every object in these files and directories, in order, with Lists unpacked. "-" is standard input.

    `excuse` says whether to pass over a file that was only found in a folder, and holds no Kubernetes objects.
    """
    documents: list[Document] = []
    for path, found in files_at(paths, may_be_empty=may_be_empty):
        data = read_bytes(path)
        try:
            read = list(_documents(decode(path, data)))
        except InputError:
            if found and excuse(decode(path, data, "replace")):
                continue
            raise
        documents += [it for it in read if not found or it.obj.get("kind") != "Namespace" or "apiVersion" in it.obj]
    return documents


def _documents(source: Source) -> Iterator[Document]:
    roots = _roots(source)
    found = [each for root in roots for each in _unpack(source, root)]
    # An object ends before the next begins, which keeps the search for a field's line short.
    ends = [*sorted(start.offset for _, start in found), len(source.text)]
    keys: dict[int, list[FieldPath]] = {}
    for offset, path in (each for root in roots for each in root.ambiguous_keys):
        keys.setdefault(bisect_right(ends, offset), []).append(path)
    for obj, start in found:
        end = bisect_right(ends, start.offset)
        yield Document(obj, source.name, (source, start, ends[end]), keys.get(end, ()))


def _roots(source: Source) -> list[Root]:
    if re.match(r"\s*[\[{]", source.text):
        try:
            return list(json_roots(source))
        except json.JSONDecodeError as error:
            if source.name.lower().endswith(".json"):
                raise error_at(source.name, error.lineno, f"is not valid JSON: {error.msg}") from None
    return list(yaml_roots(source))


def _unpack(source: Source, root: Root) -> Iterator[tuple[Json, Start]]:
    pending: list[tuple[object, Start, Json]] = [(root.value, root.start, {})]
    while pending:
        value, start, implied = pending.pop()
        if isinstance(value, list):
            pending += [(item, root.items.get(id(item), start), implied) for item in reversed(value)]
        elif isinstance(value, dict):
            kind = value.get("kind")
            if not (isinstance(kind, str) and kind.endswith("List") and "items" in value):
                yield implied | value if implied else value, start
            elif isinstance(value["items"], list | None):
                # The API server leaves the kind out of the items of a typed list.
                typed = {"apiVersion": value.get("apiVersion"), "kind": kind.removesuffix("List")}
                pending.append((value["items"], start, typed if typed["kind"] else {}))
            else:
                line = line_of(source, start, len(source.text), ("items",))
                raise error_at(source.name, line, "items: must be a list", value)
        elif value is not None:
            line = line_of(source, start, len(source.text), ())
            raise error_at(source.name, line, "is not a Kubernetes object, with apiVersion, kind and metadata")
