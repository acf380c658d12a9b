from placement.api import names
from placement.cli import options
from placement.cli.output import say
from placement.cli.session import on_hub
from placement.cli.tainting import find_cluster, retaint
from placement.kube.client import Client


def uncordon(
    cluster: options.ClusterName,
    dry_run: options.DryRun = False,
    namespace: options.Namespace = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Other taints stay. Placements that have moved away come back only on a rebalance."""

    async def run(client: Client) -> None:
        ref = await find_cluster(client, cluster, namespace)
        changed = await retaint(client, ref, remove=[names.CORDON_TAINT, names.DRAIN_TAINT], dry_run=dry_run)
        say(f"{ref} {'uncordoned' if changed else 'is not cordoned'}" + (" (dry run)" if dry_run else ""))

    on_hub(kubeconfig, context, run)
