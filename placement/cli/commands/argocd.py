from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from placement.api import names
from placement.bridges.argocd.applications import APPLICATION
from placement.bridges.argocd.appsets import APPLICATION_SET
from placement.bridges.argocd.bridge import Bridge, Settings
from placement.bridges.argocd.cache import KINDS
from placement.bridges.argocd.certificate import Certificate
from placement.bridges.argocd.parameters import DEFAULT_NAME_FORMAT, check_name_format
from placement.bridges.argocd.tokens import Tokens
from placement.cli import options, serving
from placement.cli.errors import BadInputError
from placement.cli.serving import READ, Need
from placement.cli.session import on_hub
from placement.kube.client import Client
from placement.kube.connection import connect


def argocd(
    token_dir: Annotated[
        Path,
        typer.Option(
            metavar="DIR", help="Each file holds the token of the namespace it is named after; _all opens all."
        ),
    ],
    cluster_name_format: Annotated[
        str, typer.Option(metavar="FORMAT", help="Makes clusterName from a profile's {name} and {namespace}.")
    ] = DEFAULT_NAME_FORMAT,
    access_provider: Annotated[
        str | None, typer.Option(metavar="NAME", help="Takes server from the profiles' access provider of this name.")
    ] = None,
    refresh: Annotated[
        bool, typer.Option("--refresh/--no-refresh", help="Refresh ApplicationSets when decisions change.")
    ] = True,
    applicationset_namespace: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Follow only this namespace's ApplicationSets. Repeatable."),
    ] = None,
    report: Annotated[
        bool,
        typer.Option(
            "--report",
            help="Write WorkloadReports from the Applications, and keep those that a decision never knew of.",
        ),
    ] = False,
    argocd_kubeconfig: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Where the ApplicationSets and Applications are. Default: on the hub."),
    ] = None,
    tls_cert_file: Annotated[Path | None, typer.Option(metavar="FILE", help="Serve HTTPS with this chain.")] = None,
    tls_key_file: Annotated[Path | None, typer.Option(metavar="FILE", help="The key of that certificate.")] = None,
    listen: serving.Listen = "127.0.0.1:8080",
    log_format: serving.Format = serving.LogFormat.TEXT,
    log_level: serving.Level = serving.LogLevel.INFO,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """The plugin is served at --listen. Tokens and the certificate are reloaded when their files change."""
    try:
        check_name_format(cluster_name_format)
    except ValueError as error:
        raise BadInputError(f"--cluster-name-format: {error}") from None
    if applicationset_namespace and not refresh:
        raise BadInputError("--applicationset-namespace has no effect with --no-refresh: drop one")
    if (report or argocd_kubeconfig) and not refresh:
        raise BadInputError("--report and --argocd-kubeconfig need refreshes: drop them or --no-refresh")
    try:
        tokens = Tokens(token_dir)
    except ValueError as error:
        raise BadInputError(f"--token-dir: {error}") from None
    certificate = _certificate(tls_cert_file, tls_key_file)
    namespaces = sorted(set(applicationset_namespace or ()))
    settings = Settings(tokens, certificate, cluster_name_format, refresh, namespaces, report, access_provider)
    serving.set_up(log_format, log_level)

    async def run(client: Client) -> None:
        async with connect(argocd_kubeconfig) if argocd_kubeconfig else nullcontext(client) as argo:
            await serving.check_permissions(argo, _needs_of_argocd(settings))
            bridge, needs, crds = Bridge(client, settings, argo), _needs(settings), {serving.INSTALL: names.HUB_KINDS}
            tls = certificate.context if certificate else None
            await serving.run(
                client, bridge.run, bridge.cache.problem, listen, needs, crds, routes=bridge.routes, ssl_context=tls
            )

    on_hub(kubeconfig, context, run)


def _certificate(chain: Path | None, key: Path | None) -> Certificate | None:
    if not chain and not key:
        return None
    if not (chain and key):
        raise BadInputError("give both --tls-cert-file and --tls-key-file, or neither")
    try:
        return Certificate(chain, key)
    except OSError as error:
        raise BadInputError(f"{chain} and {key} are not a PEM certificate and its key: {error.strerror}") from None


def _needs(settings: Settings) -> Iterator[Need]:
    yield from (Need(READ, kind) for kind in KINDS)
    if settings.report:
        yield Need((*READ, "create", "patch", "delete"), names.REPORT)


def _needs_of_argocd(settings: Settings) -> Iterator[Need]:
    kinds = [APPLICATION_SET] * settings.refresh + [APPLICATION] * settings.report
    return (Need((*READ, "patch"), kind, namespace) for kind in kinds for namespace in settings.namespaces or [""])
