import shlex
from contextlib import AbstractAsyncContextManager
from typing import Annotated
from urllib.parse import urlencode

import typer
import uvloop

from placement.api import names
from placement.cli import options, serving
from placement.cli.errors import BadInputError, FailedError
from placement.cli.inputs import from_files
from placement.cli.output import say, warn
from placement.cli.session import on_hub, stop_on_signals
from placement.kube.client import Client
from placement.ui.copy import Copy
from placement.ui.follow import TENANT_KINDS
from placement.ui.guard import loopback_address
from placement.ui.server import live_page, page_of
from placement.ui.state import PageState


def ui(
    files: options.Files = None,
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="A loopback address. Port 0 takes any that is free.")
    ] = "127.0.0.1:0",
    now: options.Now = None,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace",
            "-n",
            metavar="NAME",
            help="Show this namespace, which a tenant may. With -f, for objects that name none.",
        ),
    ] = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Follows the hub with your own permissions, or with -f shows what `plan` decides. It writes nothing."""
    loopback_address(listen)
    if now and not files:
        raise BadInputError("--now needs -f")

    async def show_hub(client: Client) -> None:
        for kind in names.HUB_KINDS:
            await client.api_version(kind)
        tenant = None if await _may_read_all(client, or_only=namespace) else namespace
        given = {"--kubeconfig": kubeconfig, "--context": context}
        flags = shlex.join(word for pair in given.items() if pair[1] for word in map(str, pair))
        view = "#" + urlencode({"placements": f"{namespace}/"}, safe="/") if namespace and not tenant else ""
        await _show(live_page(client, listen, tenant=tenant, flags=flags), view)

    if files:
        uvloop.run(_show(page_of(_state_of(files, namespace, options.moment(now)), listen)))
    else:
        on_hub(kubeconfig, context, show_hub)


async def _may_read_all(client: Client, or_only: str | None) -> bool:
    """If not, a tenant's rights in the namespace must do."""
    try:
        await serving.check_permissions(client, [serving.Need(serving.READ, kind) for kind in names.HUB_KINDS])
    except FailedError as error:
        if not or_only:
            raise FailedError(f"{error}; or show one namespace, with -n") from None
        await serving.check_permissions(client, [serving.Need(serving.READ, kind, or_only) for kind in TENANT_KINDS])
        return False
    return True


def _state_of(files: list[str], namespace: str | None, now: float) -> PageState:
    inputs = from_files(files, namespace)
    for mistake in inputs.mistakes():
        warn(mistake)
    return PageState(Copy.decided(inputs.objects, now), ", ".join(files))


async def _show(page: AbstractAsyncContextManager[str], view: str = "") -> None:
    stop = stop_on_signals()
    serving.set_up(serving.LogFormat.TEXT, serving.LogLevel.WARNING)
    async with page as url:
        say(f"The fleet page is at {url}{view} until Ctrl-C.")
        await stop.wait()
