"""Refuses a folder whose files are not what Kustomize would make of them."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from placement.api.text import some
from placement.files.errors import InputError
from placement.files.reader import Document, read_documents
from placement.files.sources import KUSTOMIZATIONS, decode, read_bytes

_LISTS = ("resources", "bases")
_HARMLESS = {*_LISTS, "apiVersion", "kind", "metadata", "images", "configMapGenerator", "secretGenerator"}


def is_kustomization(path: str) -> bool:
    return Path(path).name in KUSTOMIZATIONS


def refuse_unrendered(documents: Sequence[Document], wanted: re.Pattern[str], command: str) -> None:
    """A kustomization that has nothing to do with the kinds that `command` reads is another app's."""
    kustomizations = [each for each in documents if is_kustomization(each.source)]
    if not kustomizations:
        return
    sources = {each.origin[0] for each in documents if not is_kustomization(each.source)}
    ours = {_real(source.name) for source in sources if wanted.search(source.text)}
    for document in kustomizations:
        folder = Path(document.source).parent
        listed, home = set(_listed(document, set())), _real(folder)
        beside = {file for file in ours if file.is_relative_to(home)}
        unread = sorted(file for file in listed - ours if _holds(file, wanted))
        changes = sorted(key for key, value in document.obj.items() if value and key not in _HARMLESS)
        if changes and (beside or unread or listed & ours or wanted.search(document.origin[0].text)):
            why = f"has {some(changes)}"
        elif unread or beside - listed:
            file = os.path.relpath(unread[0] if unread else min(beside - listed), home)
            why = f"brings in {file}" if unread else f"leaves out {file}"
        else:
            continue
        piped = f"kubectl kustomize {shlex.quote(str(folder))} | placement {command} -f -"
        raise InputError(f"{document.source}: {why}, so the files are not what is applied; render it first: {piped}")


def _listed(document: Document, seen: set[Path]) -> Iterator[Path]:
    """The local files that it lists, also through other kustomizations."""
    lists = (document.obj.get(key) for key in (*_LISTS, "components"))
    for entry in (entry for each in lists if isinstance(each, list) for entry in each):
        if "\0" in str(entry) or (path := _real(Path(document.source).parent / str(entry))) in seen:
            continue
        seen.add(path)
        yield path
        for inner in read_documents([str(path / name) for name in KUSTOMIZATIONS if _is_file(path / name)]):
            yield from _listed(inner, seen)


def _holds(file: Path, wanted: re.Pattern[str]) -> bool:
    return _is_file(file) and bool(wanted.search(decode(str(file), read_bytes(str(file)), "replace").text))


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - Path.is_file raises for a name that is too long


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))
