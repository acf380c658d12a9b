"""Schedulers that split the Placements take turns to promise capacity, under one Lease for the whole hub.

A turn begins when the caches hold all that the last one wrote, and ends when its own writes have been answered.
"""

import asyncio
import socket
import time
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from placement.api.names import Ref
from placement.kube.client import Client
from placement.kube.errors import Conflict, Forbidden, Invalid, NotFound, NotLeader
from placement.kube.lease import Lease

CAPACITY_LEASE = Ref("kube-system", "placement-capacity")
"""Its place is fixed, as each scheduler may keep its own Lease in another namespace."""

_LONGEST_TURN = 2.0
_IDLE_SECONDS = 0.2
_LOOK_SECONDS = 1.0


class CapacityTurn:
    """`wake` is given the Placements that wait, when the turn is ours or something keeps it from us."""

    def __init__(
        self,
        client: Client,
        name: str,
        seconds: float,
        *,
        catch_up: Callable[[], Awaitable[None]],
        wake: Callable[[Collection[Ref]], None],
    ) -> None:
        self.is_ours = False
        self.obstacle = ""
        """Why the turn does not come, once we have waited for longer than one takes."""
        self._client, self._seconds, self._catch_up, self._wake = client, seconds, catch_up, wake
        self._identity = f"{name} on {socket.gethostname()}"
        self._lease: Lease | None = None
        self._vacancy: str | None = None
        self._waiting: set[Ref] = set()
        self._wanted, self._news = asyncio.Event(), asyncio.Event()
        self._writing, self._lost, self._has_caught_up = 0, False, False
        self._in_doubt_until = 0.0  # a write that got no answer may land until the server gives up on it

    def wait(self, ref: Ref) -> None:
        self._waiting.add(ref)
        self._wanted.set()

    def fence(self) -> float:
        if self._lease is None or self._lost:
            raise NotLeader("it is another scheduler's turn to promise capacity")
        return self._lease.fence()

    @contextmanager
    def writing(self) -> Iterator[None]:
        self._writing += 1
        try:
            yield
        except (Conflict, Forbidden, Invalid, NotFound, NotLeader):
            raise
        except BaseException:
            self._in_doubt_until = time.monotonic() + self._seconds
            raise
        finally:
            self._writing -= 1
            self._news.set()

    async def run(self) -> NoReturn:
        while True:
            await self._wanted.wait()
            lease = Lease(
                self._client,
                *CAPACITY_LEASE,
                identity=self._identity,
                duration=self._seconds,
                on_change=self._on_lease,
                vacancy=self._vacancy,
                leader=False,
            )
            async with asyncio.TaskGroup() as group:
                campaign = group.create_task(lease.run())
                await self._take(lease)
                await self._use()
                saw_all = self._has_caught_up and not self._lost
                # A turn that was lost amid a write must run out, or the next could begin before that has landed.
                vacancy = await lease.release() if time.monotonic() >= self._in_doubt_until else None
                campaign.cancel()
            self._lease, self._vacancy = None, vacancy if saw_all else None
            if self._waiting:
                await asyncio.sleep(_IDLE_SECONDS)  # a rival's watch tells it first

    async def finish(self) -> None:
        """On stopping, once no write is in flight."""
        if self._lease and time.monotonic() >= self._in_doubt_until:
            await self._lease.release()

    async def _take(self, lease: Lease) -> None:
        self._lease, patience = lease, time.monotonic() + _LONGEST_TURN + 2 * _LOOK_SECONDS
        while not lease.leading:
            await self._until_news(_LOOK_SECONDS)
            if time.monotonic() > patience and (obstacle := _obstacle(lease)) not in ("", self.obstacle):
                self.obstacle = obstacle
                self._wake(list(self._waiting))
        self.obstacle, self._lost, self._has_caught_up = "", False, lease.uncontested
        with suppress(TimeoutError):
            async with asyncio.timeout(self._seconds):
                if not self._has_caught_up:
                    await self._catch_up()
                self._has_caught_up = True

    async def _use(self) -> None:
        while self._has_caught_up and not self._lost:
            waiting, self._waiting, self.is_ours = self._waiting, set(), True
            self._wanted.clear()
            self._wake(waiting)
            with suppress(TimeoutError):
                async with asyncio.timeout(_LONGEST_TURN):
                    while self.is_ours and (await self._until_news(_IDLE_SECONDS) or self._writing):
                        pass
            self.is_ours = False
            while self._writing:
                await self._until_news(_LOOK_SECONDS)
            if time.monotonic() >= self._in_doubt_until:
                return

    async def _until_news(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._news.wait()
        heard = self._news.is_set()
        self._news.clear()
        return heard

    def _on_lease(self, leading: bool) -> None:
        if not leading:
            self.is_ours, self._lost = False, True
        self._news.set()


def _obstacle(lease: Lease) -> str:
    if isinstance(lease.error, Forbidden):
        return f"its scheduler may not use the Lease {CAPACITY_LEASE}, which it needs to promise capacity"
    return lease.rival and f"waits for {lease.rival}, which holds the Lease {CAPACITY_LEASE} to promise capacity"
