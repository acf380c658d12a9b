from placement.api import names
from placement.cli import options
from placement.cli.output import say
from placement.cli.session import on_hub
from placement.cli.tainting import amend, asked_now, cordoned, find_cluster
from placement.kube.client import Client


def cordon(
    cluster: options.ClusterName,
    reason: options.Reason = "",
    dry_run: options.DryRun = False,
    namespace: options.Namespace = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Puts a NoSchedule taint on its Member, until `uncordon`. Placements that have the cluster keep it."""

    async def run(client: Client) -> None:
        ref = await find_cluster(client, cluster, namespace)
        asked = await asked_now(client, reason)
        changed = await amend(client, ref, lambda it: cordoned(it, names.CORDON_TAINT, asked), dry_run=dry_run)
        say(f"{ref} {'cordoned' if changed else 'is already cordoned'}" + (" (dry run)" if dry_run else ""))

    on_hub(kubeconfig, context, run)
