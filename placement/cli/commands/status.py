import asyncio
from typing import Annotated

import typer

from placement.api import names
from placement.api.names import Json, Kind, Ref
from placement.cli import options
from placement.cli.errors import BadInputError
from placement.cli.ledger import show_ledger
from placement.cli.options import Format
from placement.cli.output import GrowingTable, as_list, dump, say, warn
from placement.cli.quotas import show_quotas
from placement.cli.session import on_hub, stop_on_signals
from placement.cli.summary import HEADER, show_details, show_summary, summary_row
from placement.cli.words import read_words
from placement.kube.client import Client
from placement.kube.informer import Change, Informer
from placement.kube.resource import without_managed_fields


def status(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="NAME", help="One Placement, with each of its clusters; `clusters`, for the ledger; or `quota`."
        ),
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Go on, and print each change.")] = False,
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    output: options.Output = Format.TABLE,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    if watch and name in ("clusters", "quota"):
        raise BadInputError(f"`status {name}` cannot be watched; for a Placement of that name, write NAMESPACE/{name}")
    if name == "quota":
        on_hub(
            kubeconfig,
            context,
            lambda it: show_quotas(it, None if all_namespaces else namespace or it.namespace, output),
        )
        return
    if name == "clusters":
        on_hub(kubeconfig, context, lambda client: show_ledger(client, namespace, output))
        return
    if name and "/" in name:
        namespace, name = Ref.parse(name)
    if name and all_namespaces:
        raise BadInputError("a name cannot be used with -A; give its namespace with -n")

    async def show(client: Client) -> None:
        where = "" if all_namespaces else namespace or client.namespace
        found = [await client.get(names.PLACEMENT, where, name)] if name else await client.list(names.PLACEMENT, where)
        placements = sorted(map(without_managed_fields, found), key=Ref.of)
        if watch:
            await _follow(client, where, name, placements, output)
        elif output != Format.TABLE:
            dump(placements[0] if name else as_list(placements), output)
        elif name:
            show_details(placements[0], await read_words(client, placements[0]))
        elif placements:
            show_summary(placements)
        else:
            warn(f"there is no Placement in namespace {where}; -A looks in all" if where else "there is no Placement")

    on_hub(kubeconfig, context, show)


async def _follow(client: Client, namespace: str, name: str | None, first: list[Json], output: Format) -> None:
    rows = GrowingTable(HEADER, map(summary_row, first))
    printed: dict[Ref, object] = {}

    def show(placement: Json) -> None:
        ref, row = Ref.of(placement), summary_row(placement)
        if printed.get(ref) == (state := row if output == Format.TABLE else placement["metadata"]["resourceVersion"]):
            return
        printed[ref] = state
        if output == Format.TABLE:
            rows.add(row)
            return
        if output == Format.YAML:
            say("---")
        dump(without_managed_fields(placement), output)

    def on_change(change: Change[Kind]) -> None:
        if change.obj:
            show(change.obj)
        elif printed.pop(Ref(*change.key), None) and output == Format.TABLE:
            rows.add((*change.key, "-", "-", "deleted"))

    if output == Format.TABLE:
        rows.add_header()
    for placement in first:
        show(placement)
    only = f"metadata.name={name}" if name else ""
    informer = Informer(client, names.PLACEMENT, on_change, namespace=namespace, field_selector=only)
    following = asyncio.create_task(informer.run())
    await stop_on_signals().wait()
    following.cancel()
