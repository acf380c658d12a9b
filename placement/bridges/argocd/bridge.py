"""Wires the cache, the plugin and the refresher together."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from placement.bridges.argocd.cache import Cache
from placement.bridges.argocd.certificate import Certificate
from placement.bridges.argocd.parameters import DEFAULT_NAME_FORMAT
from placement.bridges.argocd.plugin import Plugin
from placement.bridges.argocd.refresher import Refresher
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
    """Of the ApplicationSets to refresh. Empty: all."""
    argocd_namespace: str = "argocd"


class Bridge:
    def __init__(self, client: Client, settings: Settings) -> None:
        self._settings = settings
        self.cache = Cache(client)
        self._refresher = None
        if settings.refresh:
            self._refresher = Refresher(client, self.cache, settings.namespaces, settings.argocd_namespace)
        self.routes = [Plugin(self.cache, settings.tokens, settings.name_format).route]

    async def run(self, stop: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self.cache.run()), group.create_task(self._reload_secrets())]
            if self._refresher:
                tasks.append(group.create_task(self._refresher.run()))
            await stop.wait()
            for task in tasks:
                task.cancel()

    async def _reload_secrets(self) -> NoReturn:
        while True:
            await asyncio.sleep(_RELOAD_SECONDS)
            if self._settings.tokens.reload() and self._refresher:
                self._refresher.look_at_all()
            if self._settings.certificate:
                self._settings.certificate.reload()
