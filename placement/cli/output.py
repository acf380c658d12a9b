"""Printing. Text from a cluster or a file never reaches the terminal with its control characters."""

import json
import sys
from collections.abc import Collection, Iterable, Sequence
from functools import cache

import typer
import yaml
from rich.cells import cell_len

from placement.api.names import Json, Ref
from placement.api.text import printable, some
from placement.cli.options import Format
from placement.files.scalars import resolve_plain

_COLOURS = {
    **dict.fromkeys(("True", "Selected", "join", "moves", "Healthy"), "green"),
    **dict.fromkeys(("Leaving", "held", "stays", "Unknown", "Progressing"), "yellow"),
    **dict.fromkeys(("False", "Removed", "leave", "shrinks", "Degraded"), "red"),
}
_SHOWN_CLUSTERS = 6


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # PyYAML would leave y, n and 1e3 bare, which kubectl does not read as text.
        style = None if isinstance(resolve_plain(data), str) else "'"
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def say(text: str = "", *, bold: bool = False) -> None:
    print(_styled(printable(text), bold=bold), flush=True)


def warn(text: str) -> None:
    print(f"warning: {printable(text)}", file=sys.stderr, flush=True)


class GrowingTable:
    """As kubectl prints: one line a row, never wrapped, so that grep works."""

    def __init__(self, header: Sequence[str], expected: Iterable[Sequence[object]]) -> None:
        self._header = header
        columns = zip(header, *map(_cells, expected), strict=True)
        self._widths = [max(map(cell_len, column)) for column in columns]

    def add_header(self) -> None:
        self.add(self._header)

    def add(self, row: Sequence[object]) -> None:
        cells = (
            _styled(cell, _COLOURS.get(cell), bold=row is self._header) + " " * (width - cell_len(cell))
            for cell, width in zip(_cells(row), self._widths, strict=True)
        )
        print("  ".join(cells).rstrip(), flush=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    rows = list(rows)
    growing = GrowingTable(header, rows)
    for row in (header, *rows):
        growing.add(row)


def dump(value: object, output: Format) -> None:
    if output == Format.JSON:
        print(json.dumps(value, indent=2), flush=True)
    else:
        print(yaml.dump(value, Dumper=_Dumper, sort_keys=False, width=120), end="", flush=True)


def as_list(objects: Iterable[Json]) -> Json:
    return {"apiVersion": "v1", "kind": "List", "items": list(objects)}


def cluster_list(clusters: Collection[Ref]) -> str:
    """With namespaces only where there are several."""
    qualify = len({ref.namespace for ref in clusters}) > 1
    return some([str(ref) if qualify else ref.name for ref in clusters], _SHOWN_CLUSTERS) or "-"


def _cells(row: Sequence[object]) -> list[str]:
    return [printable("" if cell is None else str(cell)) for cell in row]


def _styled(text: str, colour: str | None = None, *, bold: bool = False) -> str:
    wanted = (colour or bold) and sys.stdout.isatty() and _terminal_takes_colour()
    return typer.style(text, fg=colour, bold=bold or None) if wanted else text


@cache
def _terminal_takes_colour() -> bool:
    from rich.console import Console  # here, so that output to a pipe does not wait for the import

    console = Console()
    return console.color_system is not None and not console.no_color
