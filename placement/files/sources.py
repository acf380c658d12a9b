"""From the paths on a command line to text."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from placement.files import limits
from placement.files.errors import InputError, error_at

SUFFIXES = (".yaml", ".yml", ".json")
KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
STDIN = "<stdin>"


class Source(NamedTuple):
    name: str
    text: str
    """With plain line ends, and no byte order mark."""


class Origin(NamedTuple):
    """A file to read."""

    path: str
    found: bool
    """Whether it was only found in a folder, and not named."""


def files_at(paths: Sequence[str], *, may_be_empty: bool = False) -> Iterator[Origin]:
    for path in dict.fromkeys(paths):
        if path in ("", "-") or not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for some paths
            yield Origin(path, found=False)
        elif (files := _files_under(path)) or may_be_empty:
            yield from (Origin(file, found=True) for file in files)
        else:
            raise InputError(f"{path}: holds no .yaml, .yml or .json file")


def read_bytes(path: str) -> bytes:
    try:
        if path == "-":
            return _read(STDIN, sys.stdin.buffer)
        with open(path, "rb") as stream:  # noqa: PTH123 - Path("") would be the working directory
            if os.fstat(stream.fileno()).st_size > limits.MAX_FILE_BYTES:
                raise InputError(f"{path}: {limits.TOO_LARGE}")
            return _read(path, stream)
    except OSError as error:
        raise _unreadable(error, path) from None


def decode(path: str, data: bytes, errors: str = "strict") -> Source:
    name = STDIN if path == "-" else path
    try:
        text = data.decode(json.detect_encoding(data), errors)  # YAML tells its encodings apart as JSON does
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise error_at(name, line, "is not text in UTF-8 or UTF-16; save it as UTF-8") from None
    # Files joined with `cat` keep their marks.
    return Source(name, text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n"))


def _files_under(directory: str) -> list[str]:
    """Hidden entries are passed over: they hold a repository's own files, or a mounted volume's second copy."""

    def fail(error: OSError) -> None:
        raise _unreadable(error, directory)

    found: list[Path] = []
    for parent, directories, files in os.walk(directory, onerror=fail):
        directories[:] = [name for name in directories if not name.startswith(".")]
        wanted = (name for name in files if name.lower().endswith(SUFFIXES) or name in KUSTOMIZATIONS)
        found += [Path(parent, name) for name in wanted if not name.startswith(".")]
    return [str(file) for file in sorted(found)]


def _read(name: str, stream: BinaryIO) -> bytes:
    data = stream.read(limits.MAX_FILE_BYTES + 1)
    if len(data) > limits.MAX_FILE_BYTES:
        raise InputError(f"{name}: {limits.TOO_LARGE}")
    return data


def _unreadable(error: OSError, path: str) -> InputError:
    return InputError(f"{error.filename or path}: cannot be read: {error.strerror or error}")
