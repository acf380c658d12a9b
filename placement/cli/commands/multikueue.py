from collections.abc import Iterator
from typing import Annotated

import typer

from placement.api import names
from placement.api.base import NamespaceName, ObjectName
from placement.api.kueue import WORKLOAD
from placement.api.names import Ref
from placement.api.template import MAX_NOMINATED
from placement.bridges.multikueue import kueue
from placement.bridges.multikueue.cache import INVENTORY_KINDS, KINDS
from placement.bridges.multikueue.dispatcher import Dispatcher
from placement.bridges.multikueue.step import Policy
from placement.cli import options, serving
from placement.cli.flags import checked
from placement.cli.serving import READ, Need
from placement.cli.session import on_hub
from placement.kube.client import Client
from placement.kube.manager import Election
from placement.kube.resource import EVENT


def multikueue(
    kueue_namespace: Annotated[
        str, typer.Option(metavar="NAME", help="Where Kueue runs, and so where the workers' ClusterProfiles are.")
    ] = Policy.kueue_namespace,
    default_template: Annotated[
        str | None, typer.Option(metavar="NAMESPACE/NAME", help="For Workloads whose labels and queues name none.")
    ] = None,
    round_size: Annotated[
        int, typer.Option(min=1, max=MAX_NOMINATED, help="Without a template: how many workers a round adds.")
    ] = Policy.round_size,
    round_seconds: Annotated[
        int, typer.Option(min=1, max=86400, help="Without a template: how long a round lasts.")
    ] = Policy.round_seconds,
    listen: serving.Listen = "127.0.0.1:8080",
    leader_elect: serving.LeaderElect = True,
    lease_namespace: serving.LeaseNamespace = None,
    lease_seconds: serving.LeaseSeconds = 15,
    log_format: serving.Format = serving.LogFormat.TEXT,
    log_level: serving.Level = serving.LogLevel.INFO,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Kueue's multiKueue.dispatcherName must name an external dispatcher, or Kueue overwrites the nominations."""
    template = None if default_template is None else Ref.parse(default_template)
    checked(NamespaceName, kueue_namespace, "--kueue-namespace", " must be the name of a namespace")
    checked(tuple[NamespaceName, ObjectName] | None, template, "--default-template", " must be NAMESPACE/NAME")
    policy = Policy(kueue_namespace, template, round_size, round_seconds)
    serving.set_up(log_format, log_level)

    async def run(client: Client) -> None:
        lease = Ref(lease_namespace or client.namespace, "placement-multikueue") if leader_elect else None
        dispatcher = Dispatcher(client, policy, Election(lease, lease_seconds) if lease else None)
        own_kinds = [kind for kind in KINDS if kind not in kueue.KINDS]
        crds = {serving.INSTALL: own_kinds, "with Kueue 0.15 or later": kueue.KINDS}
        await serving.run(
            client, dispatcher.run, dispatcher.manager.problem, listen, _needs(lease, kueue_namespace), crds
        )

    on_hub(kubeconfig, context, run)


def _needs(lease: Ref | None, inventory: str) -> Iterator[Need]:
    yield from (Need(READ, kind, inventory if kind in INVENTORY_KINDS else "") for kind in KINDS)
    yield Need(("get", "create", "update", "delete"), names.PLACEMENT)
    yield Need(("patch",), WORKLOAD, subresource="status")
    yield Need(("create", "patch"), EVENT)
    if lease:
        yield serving.lease_need(lease.namespace)
