"""The flags that commands share, as kubectl spells them."""

import time
from enum import StrEnum
from typing import Annotated

import typer

from placement.api.times import parse_time
from placement.cli.errors import BadInputError


class Format(StrEnum):
    TABLE = "table"
    YAML = "yaml"
    JSON = "json"


Kubeconfig = Annotated[
    str | None,
    typer.Option("--kubeconfig", metavar="FILE", help="Default: $KUBECONFIG, ~/.kube/config, or the pod's account."),
]
Context = Annotated[str | None, typer.Option("--context", metavar="NAME", help="The kubeconfig's context to use.")]
Namespace = Annotated[str | None, typer.Option("--namespace", "-n", metavar="NAME", help="Default: the context's.")]
AllNamespaces = Annotated[bool, typer.Option("--all-namespaces", "-A", help="Look in every namespace.")]
Output = Annotated[Format, typer.Option("--output", "-o", help="How to print.")]
Files = Annotated[
    list[str] | None,
    typer.Option("--filename", "-f", metavar="FILE", help="A file, a directory, or - for standard input. Repeatable."),
]
Now = Annotated[
    str | None, typer.Option("--now", metavar="TIME", help="Decide as at this time, such as 2026-01-31T12:00:00Z.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would happen, and change nothing.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="On a terminal, do not ask before workloads are removed.")]
Reason = Annotated[str, typer.Option("--reason", metavar="TEXT", help="Why. The Placements' owners can read it.")]
ClusterName = Annotated[str, typer.Argument(metavar="CLUSTER", help="A ClusterProfile, as NAME or NAMESPACE/NAME.")]
PlacementNames = Annotated[list[str] | None, typer.Argument(metavar="NAME", help="Placements.")]
Every = Annotated[bool, typer.Option("--all", help="Every Placement of the namespace.")]


def moment(text: str | None) -> float:
    now = round(time.time(), 3) if text is None else parse_time(text)
    if now is None or not 0 <= now < 2**37:
        raise BadInputError(f"--now: {text!r} is no time; write one such as 2026-01-31T12:00:00Z")
    return now
