from placement.api import names
from placement.cli import options
from placement.cli.output import say
from placement.cli.session import on_hub
from placement.cli.tainting import find_cluster, retaint
from placement.kube.client import Client


def cordon(
    cluster: options.ClusterName,
    dry_run: options.DryRun = False,
    namespace: options.Namespace = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Puts a NoSchedule taint on its Member. Placements that have the cluster keep it."""

    async def run(client: Client) -> None:
        ref = await find_cluster(client, cluster, namespace)
        changed = await retaint(client, ref, add=[names.CORDON_TAINT], dry_run=dry_run)
        say(f"{ref} {'cordoned' if changed else 'is already cordoned'}" + (" (dry run)" if dry_run else ""))

    on_hub(kubeconfig, context, run)
