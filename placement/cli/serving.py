"""What the long-running commands share: flags, logs, and the steps from start to work."""

import asyncio
import logging
import ssl
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from typing import Annotated, NamedTuple

import typer
from aiohttp import web

from placement.cli.errors import FailedError
from placement.cli.session import stop_on_signals
from placement.kube import logs
from placement.kube.client import Client
from placement.kube.errors import NotInstalled, qualified
from placement.kube.pauses import keep_collections_short
from placement.kube.resource import LEASE, KindLike
from placement.kube.serving import serve

log = logging.getLogger("placement")

READ = ("list", "watch")
INSTALL = "with `placement install`"
_CRD_POLL_SECONDS = 0.5


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"


Listen = Annotated[str, typer.Option(metavar="HOST:PORT", help="Serves /healthz, /readyz and /metrics.")]
LeaderElect = Annotated[
    bool,
    typer.Option(
        "--leader-elect/--no-leader-elect", help="Write only while holding a Lease, so that replicas can stand by."
    ),
]
LeaseNamespace = Annotated[str | None, typer.Option(metavar="NAME", help="Default: the context's or the pod's.")]
LeaseSeconds = Annotated[int, typer.Option(min=2, max=600, help="How long a crashed leader keeps the Lease.")]
Format = Annotated[LogFormat, typer.Option("--log-format", help="One line a record, either way.")]
Level = Annotated[LogLevel, typer.Option("--log-level", help="The least that is logged.")]


class Need(NamedTuple):
    verbs: Sequence[str]
    kind: KindLike
    namespace: str = ""
    subresource: str = ""
    name: str = ""


def set_up(log_format: LogFormat, level: LogLevel) -> None:
    logs.configure("json" if log_format == LogFormat.JSON else "text", level)
    keep_collections_short()


def lease_need(namespace: str) -> Need:
    return Need(("get", *READ, "create", "update"), LEASE, namespace)


async def check_permissions(client: Client, needs: Iterable[Need]) -> None:
    asked = [(verb, need) for need in needs for verb in need.verbs]
    answers = await asyncio.gather(
        *(client.allowed(verb, need.kind, need.namespace, need.subresource, need.name) for verb, need in asked),
        return_exceptions=True,
    )
    lacking: dict[str, list[str]] = {}
    for (verb, need), answer in zip(asked, answers, strict=True):
        if isinstance(answer, BaseException):
            raise answer
        if not answer:
            what = qualified(need.kind.plural, need.kind.group) + (f"/{need.subresource}" if need.subresource else "")
            what += f" {need.name}" if need.name else ""
            lacking.setdefault(what + (f" in {need.namespace}" if need.namespace else ""), []).append(verb)
    if lacking:
        listed = "; ".join(f"{', '.join(verbs)} {what}" for what, verbs in lacking.items())
        raise FailedError(f"this identity may not {listed}: grant that, as the chart's roles do")


async def run(
    client: Client,
    work: Callable[[asyncio.Event], Awaitable[None]],
    problem: Callable[[], str | None],
    listen: str,
    needs: Iterable[Need],
    crds: Mapping[str, Sequence[KindLike]],
    *,
    routes: Iterable[web.RouteDef] = (),
    ssl_context: ssl.SSLContext | None = None,
) -> None:
    """Checks permissions, listens, waits for CRDs and works until a signal. `crds` is keyed by how to get them."""
    stop = stop_on_signals()
    awaited: str | None = "starting"
    await check_permissions(client, needs)
    async with serve(listen, lambda: awaited or problem(), routes=routes, ssl_context=ssl_context) as address:
        log.info("listening on %s", address)
        for fix, kinds in crds.items():
            if awaited := await _missing(client, kinds):
                log.warning("%s %s; waiting for it", awaited, fix)
            while awaited:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_CRD_POLL_SECONDS):
                        await stop.wait()
                    return
                awaited = await _missing(client, kinds)
            awaited = "starting"
        awaited = None
        if not stop.is_set():
            await work(stop)


async def _missing(client: Client, kinds: Sequence[KindLike]) -> str | None:
    try:
        for kind in kinds:
            await client.api_version(kind)
    except NotInstalled as error:
        return str(error)
    return None
