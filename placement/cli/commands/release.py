from placement.api import names
from placement.cli import options
from placement.cli.requests import check_scope, request
from placement.cli.session import on_hub
from placement.kube.client import Client


def release(
    placements: options.PlacementNames = None,
    every: options.Every = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Overrides the outage guard, the removal budget and the delay, once."""
    check_scope(placements, every=every or all_namespaces)

    async def run(client: Client) -> None:
        where = "" if all_namespaces else namespace or client.namespace
        await request(client, names.RELEASE_ANNOTATION, where, placements or [], dry_run=dry_run, yes=yes)

    on_hub(kubeconfig, context, run)
