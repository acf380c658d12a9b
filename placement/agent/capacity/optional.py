"""Follows a kind that a cluster may not have, or may not let us read."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import aclosing
from typing import Generic, NoReturn, TypeVar

from placement.api.names import Json
from placement.kube.client import Client
from placement.kube.errors import Forbidden, KubeError, NotFound, NotInstalled
from placement.kube.informer import Change, Informer
from placement.kube.resource import KindLike

log = logging.getLogger(__name__)

T = TypeVar("T")

LOOK_AGAIN_SECONDS = 30.0
_CHECK_SECONDS = 1.0
_TRUSTED_WITHOUT_WATCH_SECONDS = 60
_ABSENT = (NotInstalled, NotFound, Forbidden)


class OptionalWatch(Generic[T]):
    """Holds what `read` makes of each object. While the kind cannot be read it holds nothing.

    `without` says for the log what is then lost, if it is not capacity.
    """

    def __init__(
        self,
        client: Client,
        kind: KindLike,
        read: Callable[[Json], T | None],
        on_change: Callable[[], None],
        *,
        namespace: str = "",
        field_selector: str = "",
        without: str = "",
    ) -> None:
        self.answered = asyncio.Event()
        """Set once the objects are known, or known to be out of reach."""
        self._without = without or f"nothing is counted from {kind.plural}"
        self._client, self._kind, self._read, self._on_change = client, kind, read, on_change
        self._namespace, self._fields = namespace, field_selector
        self._held: dict[tuple[str, str], T] = {}

    def values(self) -> list[T]:
        return list(self._held.values())

    async def run(self) -> NoReturn:
        logged = ""
        while True:
            try:
                await self._probe()
                logged = ""
                await self._follow()
            except KubeError as error:
                if str(error) != logged:
                    level = logging.DEBUG if isinstance(error, NotInstalled) else logging.INFO
                    log.log(level, "%s: %s", self._without, logged := str(error))
            for key in list(self._held):
                self._set(key, None)
            self.answered.set()
            await asyncio.sleep(LOOK_AGAIN_SECONDS)

    async def _probe(self) -> None:
        """An informer would count an absent kind as a fault, and retry it without end."""
        pages = self._client.pages(self._kind, self._namespace, field_selector=self._fields, size=1)
        async with aclosing(pages):
            await anext(pages)

    async def _follow(self) -> NoReturn:
        informer = Informer(
            self._client,
            self._kind,
            self._take,
            on_sync=self.answered.set,
            namespace=self._namespace,
            field_selector=self._fields,
        )
        following, synced_at = asyncio.create_task(informer.run()), time.monotonic()
        try:
            while True:
                await asyncio.wait([following], timeout=_CHECK_SECONDS)
                if following.done():
                    following.result()
                if not informer.error:
                    synced_at = time.monotonic()
                elif isinstance(informer.error, _ABSENT) or (
                    time.monotonic() - synced_at > _TRUSTED_WITHOUT_WATCH_SECONDS
                ):
                    raise informer.error
        finally:
            following.cancel()
            await asyncio.wait([following])

    def _take(self, change: Change[KindLike]) -> None:
        self._set(change.key, self._read(change.obj) if change.obj else None)

    def _set(self, key: tuple[str, str], value: T | None) -> None:
        before = self._held.pop(key, None)
        if value is not None:
            self._held[key] = value
        if value != before:
            self._on_change()
