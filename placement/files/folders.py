"""Reads a repository's folders, which also hold other programs' files."""

import re
from collections.abc import Callable, Sequence

from placement.api.text import counted, some
from placement.files.kustomize import is_kustomization, refuse_unrendered
from placement.files.mentions import OURS, declares_namespace
from placement.files.reader import Document, read_documents
from placement.files.sources import Source


def read_tree(
    paths: Sequence[str],
    warn: Callable[[str], None],
    wanted: re.Pattern[str] = OURS,
    command: str = "plan",
    *,
    may_be_empty: bool = False,
) -> list[Document]:
    """A file whose text has `wanted` may hold something that `command` reads, and so must be readable as it is."""
    unreadable: list[str] = []

    def excuse(source: Source) -> bool:
        unreadable.append(source.name)
        return not (wanted.search(source.text) or declares_namespace(source) or is_kustomization(source.name))

    documents = read_documents(paths, excuse, may_be_empty=may_be_empty)
    refuse_unrendered(documents, wanted, command)
    if unreadable:
        warn(f"passed over {counted(len(unreadable), 'unreadable file')} with none of our kinds: {some(unreadable)}")
    return documents
