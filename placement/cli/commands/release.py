from typing import Annotated

import typer

from placement.api import names
from placement.cli import options
from placement.cli.requests import check_scope, request
from placement.cli.session import on_hub
from placement.kube.client import Client


def release(
    placements: options.PlacementNames = None,
    clusters: Annotated[
        list[str] | None,
        typer.Option("--cluster", metavar="NAME", help="Only what is held on it: NAME or NAMESPACE/NAME. Repeatable."),
    ] = None,
    every: options.Every = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Overrides every gate, once, for the clusters and the shares of replicas that are held now."""
    check_scope(placements, every=every or all_namespaces)

    async def run(client: Client) -> None:
        where = "" if all_namespaces else namespace or client.namespace
        await request(
            client, names.RELEASE_ANNOTATION, where, placements or [], clusters or [], dry_run=dry_run, yes=yes
        )

    on_hub(kubeconfig, context, run)
