"""Several informers that fill one cache."""

import asyncio
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from placement.kube.client import Client
from placement.kube.errors import KubeError
from placement.kube.informer import Change, Informer
from placement.kube.resource import KindLike

K = TypeVar("K", bound=KindLike)


class InformerGroup(Generic[K]):
    """Informers that run together and share a handler. `on_state` gets each whose `synced` or `error` changes."""

    def __init__(
        self,
        client: Client,
        on_change: Callable[[Change[K]], None],
        on_state: Callable[[Informer[K]], None] | None = None,
    ) -> None:
        self.loaded = asyncio.Event()
        """Set once all have been synced at the same time."""
        self._client, self._on_change, self._on_state = client, on_change, on_state
        self._informers: list[Informer[K]] = []

    def add(self, kind: K, **options: Any) -> Informer[K]:
        """Call it before `run`. The options are those of an Informer."""

        def on_state() -> None:
            if self.synced:
                self.loaded.set()
            if self._on_state:
                self._on_state(informer)

        informer = Informer(self._client, kind, self._on_change, on_sync=on_state, on_error=on_state, **options)
        self._informers.append(informer)
        return informer

    @property
    def synced(self) -> bool:
        return all(informer.synced for informer in self._informers)

    @property
    def errors(self) -> list[KubeError]:
        return [informer.error for informer in self._informers if informer.error]

    def problem(self) -> str | None:
        """Why the cache cannot be believed."""
        return None if self.synced else str(next(iter(self.errors), "the caches are filling"))

    async def catch_up(self) -> None:
        await asyncio.gather(*(informer.catch_up() for informer in self._informers))

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for informer in self._informers:
                tasks.create_task(informer.run(), name=f"{informer.kind.plural} informer")
