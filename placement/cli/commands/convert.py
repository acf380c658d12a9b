from typing import Annotated

import typer

from placement.api.base import NamespaceName
from placement.api.names import Ref
from placement.cli import options
from placement.cli.errors import BadInputError
from placement.cli.flags import checked
from placement.cli.options import Format
from placement.cli.output import as_list, dump, table, warn
from placement.convert.ocm.dump import Dump
from placement.convert.ocm.migration import Migration


def convert(
    files: options.Files = None,
    inventory: Annotated[
        str | None,
        typer.Option(
            metavar="NAMESPACE",
            help="The one namespace that holds all ClusterProfiles. Default: each Placement's own.",
        ),
    ] = None,
    allow_moves: Annotated[
        bool, typer.Option("--allow-moves", help="Only warn where a cluster would join or leave a decision.")
    ] = False,
    now: options.Now = None,
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", metavar="NAME", help="For objects that name none.")
    ] = "default",
    output: options.Output = Format.YAML,
) -> None:
    """Reads files, and prints Members, grants, slices and Placements in an order that is safe to apply. A Placement
    that cannot be carried over, or whose clusters would change, is left out, and the exit status is then 2."""
    if not files:
        raise BadInputError("give a dump of OCM's objects with -f")
    if inventory is not None:
        complaint = f": {inventory!r} is no namespace; use lower-case letters, digits and -"
        checked(NamespaceName, inventory, "--inventory", complaint)
    moment, hub = options.moment(now), Dump(files, namespace)
    if not hub.placements:
        raise BadInputError("the input has no OCM Placement; dump placements.cluster.open-cluster-management.io")
    migration = Migration(hub, inventory, moment, allow_moves=allow_moves)
    if output == Format.TABLE:
        table(["KIND", "NAMESPACE", "NAME"], ([obj["kind"], *Ref.of(obj)] for obj in migration.objects))
    else:
        dump(as_list(migration.objects), output)
    for line in migration.warnings:
        warn(line)
    if refusals := migration.refusals:
        raise BadInputError("\n".join(refusals))
