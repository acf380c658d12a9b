"""Wires the cache, the plugin, the refresher and the reporter together."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from placement.bridges.argocd.argo import Argo
from placement.bridges.argocd.cache import Cache
from placement.bridges.argocd.certificate import Certificate
from placement.bridges.argocd.destinations import Destinations
from placement.bridges.argocd.keeper import Keeper
from placement.bridges.argocd.parameters import DEFAULT_NAME_FORMAT
from placement.bridges.argocd.plugin import Plugin
from placement.bridges.argocd.refresher import Refresher
from placement.bridges.argocd.reporter import Reporter
from placement.bridges.argocd.tokens import Tokens
from placement.kube.client import Client

_RELOAD_SECONDS = 0.5


@dataclass(frozen=True)
class Settings:
    tokens: Tokens
    certificate: Certificate | None = None
    name_format: str = DEFAULT_NAME_FORMAT
    refresh: bool = True
    namespaces: Sequence[str] = ()
    """Of the ApplicationSets and Applications. Empty: all."""
    report: bool = False
    """Needs `refresh`."""
    access_provider: str | None = None


class Bridge:
    def __init__(self, client: Client, settings: Settings, argocd: Client | None = None) -> None:
        """`argocd` is for the cluster that has Argo CD's objects, if that is not the hub."""
        self._settings, argocd = settings, argocd or client
        self.cache = Cache(client, settings.access_provider)
        self._argo = Argo(argocd, settings.namespaces, with_applications=settings.report)
        self._refresher = Refresher(argocd, self.cache, self._argo) if settings.refresh else None
        self._reporter, keeper = None, None
        if settings.report:
            destinations = Destinations(self.cache.clusters, settings.name_format)
            self._reporter = Reporter(client, self.cache, self._argo, destinations, settings.tokens)
            keeper = Keeper(argocd, self._argo, self.cache.decisions, destinations)
        self.routes = [Plugin(self.cache, settings.tokens, settings.name_format, keeper).route]

    async def run(self, stop: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as group:
            tasks: list[asyncio.Task[None]] = [
                group.create_task(self.cache.run()),
                group.create_task(self._reload_secrets()),
            ]
            if self._refresher:
                tasks += [group.create_task(self._argo.informers.run()), group.create_task(self._refresher.run())]
            if self._reporter:
                tasks.append(group.create_task(self._reporter.run()))
            await stop.wait()
            for task in tasks:
                task.cancel()

    async def _reload_secrets(self) -> NoReturn:
        while True:
            await asyncio.sleep(_RELOAD_SECONDS)
            if self._settings.tokens.reload():
                for each in (self._refresher, self._reporter):
                    if each:
                        each.look_at_all()
            if self._settings.certificate:
                self._settings.certificate.reload()
