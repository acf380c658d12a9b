from collections.abc import Iterator
from enum import StrEnum
from typing import Annotated

import typer

from placement.api import names
from placement.api.base import NamespaceName
from placement.api.names import Json, Ref
from placement.api.text import some
from placement.cli import options, serving
from placement.cli.errors import BadInputError, FailedError
from placement.cli.flags import checked
from placement.cli.options import Format
from placement.cli.output import as_list, dump, table, warn
from placement.cli.serving import READ, Need
from placement.cli.session import on_hub
from placement.inventory.changes import health_of
from placement.inventory.cluster_api import CLUSTER
from placement.inventory.controller import Inventory
from placement.inventory.keeper import Keeper
from placement.inventory.once import as_manifest, survey
from placement.inventory.probes import Prober
from placement.inventory.prometheus import Prometheus
from placement.inventory.queries import read_queries
from placement.inventory.sources import ArgoCD, ClusterAPI, Source
from placement.kube.client import Client
from placement.kube.manager import Election


class From(StrEnum):
    ARGOCD = "argocd"
    CLUSTER_API = "cluster-api"


def inventory(
    from_: Annotated[From, typer.Option("--from", help="Argo CD's cluster Secrets, or Cluster API's Clusters.")],
    into: Annotated[str, typer.Option(metavar="NAMESPACE", help="The inventory that gets the ClusterProfiles.")],
    argocd_namespace: Annotated[str, typer.Option(metavar="NAME", help="Where Argo CD's Secrets are.")] = "argocd",
    probe: Annotated[
        bool | None,
        typer.Option(
            "--probe/--no-probe",
            help="With argocd: ask each API server for its health, with no credentials. Default: yes, unless --once.",
        ),
    ] = None,
    properties: Annotated[
        str | None, typer.Option(metavar="FILE", help="Prometheus queries that give properties.")
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Create and update once, delete nothing, and exit.")] = False,
    output: Annotated[
        Format | None, typer.Option("--output", "-o", help="With --once: print the profiles, and write nothing.")
    ] = None,
    listen: serving.Listen = "127.0.0.1:8080",
    leader_elect: serving.LeaderElect = True,
    lease_namespace: serving.LeaseNamespace = None,
    lease_seconds: serving.LeaseSeconds = 15,
    log_format: serving.Format = serving.LogFormat.TEXT,
    log_level: serving.Level = serving.LogLevel.INFO,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """No credential reaches a profile, and profiles of other cluster managers are left alone."""
    checked(NamespaceName, into, "--into", " must be the name of a namespace")
    checked(NamespaceName, argocd_namespace, "--argocd-namespace", " must be the name of a namespace")
    if output and not once:
        raise BadInputError("--output needs --once")
    if probe and from_ != From.ARGOCD:
        raise BadInputError("--probe is for --from argocd: Cluster API reports health itself")
    if probe is None:  # nothing would renew the health that --once writes
        probe = from_ == From.ARGOCD and not once
    source: Source = ArgoCD(argocd_namespace) if from_ == From.ARGOCD else ClusterAPI()
    prometheus = None if properties is None else Prometheus(read_queries(properties))
    if not once:
        serving.set_up(log_format, log_level)

    async def run(client: Client) -> None:
        keeper = Keeper(client, source, into, Prober() if probe else None, prometheus)
        if once:
            return await _once(client, keeper, output)
        name = f"placement-inventory.{source.name}.{into}"
        lease = Ref(lease_namespace or client.namespace, name) if leader_elect else None
        controller = Inventory(client, keeper, Election(lease, lease_seconds) if lease else None)
        crds = {serving.INSTALL: [names.PROFILE], "with Cluster API": [CLUSTER] if from_ == From.CLUSTER_API else []}
        return await serving.run(
            client, controller.run, controller.manager.problem, listen, _needs(keeper, lease), crds
        )

    on_hub(kubeconfig, context, run)


async def _once(client: Client, keeper: Keeper, output: Format | None) -> None:
    found, profiles = await survey(client, keeper)
    if keeper.source.empty:
        warn(f"there are no {keeper.source.things}")
    for skipped in found.skipped:
        warn(f"skipping {skipped.source}: {skipped.reason}")
    if gone := sorted(found.missing | found.ended):
        warn(f"the source no longer has {some(gone, 10)}; --once deletes no profile")
    if output in (Format.YAML, Format.JSON):
        dump(as_list(map(as_manifest, profiles.values())), output)
    else:
        outcomes = {} if output else await keeper.write(profiles)
        rows = (
            [*_row(it), "not written" if output else outcomes.get(name, "unchanged")] for name, it in profiles.items()
        )
        table(["NAME", "CLUSTER", "HEALTHY", "PROFILE"], rows)
    if keeper.prometheus and keeper.prometheus.problems:
        raise FailedError("\n".join(f"the query of {name} {it}" for name, it in keeper.prometheus.problems.items()))


def _row(profile: Json) -> list[str]:
    return [profile["metadata"]["name"], profile["spec"]["displayName"], (health_of(profile) or {}).get("status", "-")]


def _needs(keeper: Keeper, lease: Ref | None) -> Iterator[Need]:
    # A review cannot name argocd-cm, the one ConfigMap that is granted. /readyz tells if it may not be read.
    yield from (Need(READ, it.kind, it.namespace) for it in keeper.source.watches if not it.field_selector)
    yield Need((*READ, "create", "patch", "delete"), names.PROFILE, keeper.namespace)
    yield Need(("patch",), names.PROFILE, keeper.namespace, "status")
    if lease:
        yield serving.lease_need(lease.namespace)
