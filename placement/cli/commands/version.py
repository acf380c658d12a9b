import asyncio
from functools import partial
from typing import Annotated

import typer

from placement import __version__
from placement.api import names
from placement.api.names import Json, Kind, Ref
from placement.cli import options
from placement.cli.options import Format
from placement.cli.output import dump, say, table, warn
from placement.cli.session import on_hub
from placement.kube.client import Client
from placement.kube.errors import BadConfig, Forbidden, KubeError, NotInstalled, Unreachable

_DEPLOYMENT = Kind("apps", "Deployment", "deployments", ("v1",))
_COMPONENT_LABEL = "app.kubernetes.io/component"
_PATIENCE_SECONDS = 10


def version(
    client_only: Annotated[bool, typer.Option("--client", help="Do not ask the hub.")] = False,
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", metavar="NAME", help="The chart's namespace. Default: look in all.")
    ] = "",
    output: options.Output = Format.TABLE,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """A hub that cannot be read gives a warning, or an error if --kubeconfig or --context names it."""
    found: Json = {"client": __version__}
    if output == Format.TABLE:
        say(f"Client: {__version__}")
    try:
        if not client_only:
            found["hub"] = on_hub(kubeconfig, context, partial(_hub, namespace=namespace))
    except (BadConfig, KubeError) as error:
        if kubeconfig or context:
            raise
        warn(f"the hub's versions are unknown: {error}")
    if output != Format.TABLE:
        dump(found, output)
    elif "hub" in found:
        _print(found["hub"])


async def _hub(client: Client, namespace: str) -> Json:
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            kubernetes = await client.server_version()
            return {
                "kubernetes": kubernetes,
                "api": await _api(client),
                "components": await _components(client, namespace),
            }
    except TimeoutError:
        raise Unreachable(f"{client.server} did not answer in {_PATIENCE_SECONDS} s") from None


async def _api(client: Client) -> str | None:
    """Whichever the hub prefers, even one that this program cannot read."""
    try:
        return await client.api_version(names.PLACEMENT._replace(versions=()))
    except NotInstalled:
        return None


async def _components(client: Client, namespace: str) -> list[Json] | None:
    try:
        deployments = await client.list(
            _DEPLOYMENT, namespace, label_selector=f"app.kubernetes.io/name=placement,{_COMPONENT_LABEL}"
        )
    except Forbidden as error:
        warn(f"the hub's components are unknown: {error}" + ("" if namespace else ", or give --namespace"))
        return None
    return [_component(it) for it in sorted(deployments, key=Ref.of)]


def _component(deployment: Json) -> Json:
    name, status = deployment["metadata"]["labels"][_COMPONENT_LABEL], deployment.get("status") or {}
    containers = deployment["spec"]["template"]["spec"]["containers"]
    return Ref.of(deployment)._asdict() | {
        "image": next((it for it in containers if it["name"] == name), containers[0]).get("image", ""),
        "replicas": deployment["spec"].get("replicas", 1),
        "ready": status.get("readyReplicas", 0),
        "upToDate": status.get("updatedReplicas", 0),
    }


def _print(hub: Json) -> None:
    say(f"Hub: Kubernetes {hub['kubernetes']}, with {hub['api'] or 'no CRDs of placement'}")
    if hub["components"]:
        rows = (
            [it["namespace"], it["name"], it["image"], f"{it['ready']}/{it['replicas']}", it["upToDate"]]
            for it in hub["components"]
        )
        table(["NAMESPACE", "NAME", "IMAGE", "READY", "UP-TO-DATE"], rows)
    elif hub["components"] is not None:
        say("No Deployment of the chart was found.")
