"""The lifecycle of a controller. It writes only while it leads, has taken over, and follows the API server."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from typing import Any, Generic, NamedTuple, NoReturn, Protocol, TypeVar

from placement.kube.client import Client
from placement.kube.events import Recorder
from placement.kube.informer_group import InformerGroup
from placement.kube.lease import Lease
from placement.kube.queue import WorkQueue

log = logging.getLogger(__name__)

K = TypeVar("K", bound=Hashable)

_STOP_SECONDS = 10


class Election(NamedTuple):
    """The Lease that replicas compete for, as its namespace and name, and how long a holder keeps it."""

    lease: tuple[str, str]
    seconds: float = 15


class Controller(Protocol):
    """What a Manager drives. Each burst of changes causes one call of one method, and calls never overlap."""

    async def stand_by(self) -> None:
        """Another process leads. The caches may be incomplete."""

    async def take_over(self) -> None:
        """This process has begun to lead, and its caches hold the last leader's writes. Every key needs a look."""

    async def enqueue_affected(self) -> None:
        """Queues the keys that the changes since the last call concern."""


class Manager(Generic[K]):
    """Owns a controller's lease, queue and events, and starts and stops them with its informers."""

    def __init__(
        self, client: Client, name: str, informers: InformerGroup[Any], queue: WorkQueue[K], election: Election | None
    ) -> None:
        self.queue, self.recorder, self._informers = queue, Recorder(client, name), informers
        self.leading = election is None
        self._lease: Lease | None = None
        if election:
            self._lease = Lease(client, *election.lease, duration=election.seconds, on_change=self._lead)
            client.fence = self._lease.fence
        self._news = asyncio.Event()
        self._steering = False
        self._term, self._term_taken_over = 0, -1  # each gain and loss of the lease begins a term
        queue.pause()

    def problem(self) -> str | None:
        """Why it is not ready. A warm standby is ready."""
        return self._informers.problem() or (str(self._lease.error) if self._lease and self._lease.error else None)

    @property
    def at_rest(self) -> bool:
        """Nothing is left to do but for timers and retries."""
        busy = self._term_taken_over != self._term or self._steering or self._news.is_set()
        return self._informers.synced and not busy and self.queue.idle

    def note_change(self) -> None:
        """The controller calls it whenever an object or the state of an informer has changed."""
        self._news.set()
        if not self._informers.synced:
            self.queue.pause()

    async def run(
        self,
        stop: asyncio.Event,
        controller: Controller,
        reconcile: Callable[[K], Awaitable[None]],
        workers: int,
        *services: Callable[[], Coroutine[Any, Any, None]],
    ) -> None:
        """On `stop`, finishes the writes in flight and hands the lease over."""
        if self._lease:
            await self._lease.survey()
        async with asyncio.TaskGroup() as group:
            own = self._informers.run(), self.recorder.run(), self._steer(controller), self._campaign()
            tasks = [group.create_task(service) for service in (*own, *(start() for start in services))]
            group.create_task(self.queue.run(reconcile, workers))
            await stop.wait()
            log.info("stopping, after the writes in flight")
            await self.queue.stop(_STOP_SECONDS)
            await self.recorder.flush(0.5)
            if self._lease:
                await self._lease.release()
            for task in tasks:
                task.cancel()

    async def _campaign(self) -> None:
        """Only with full caches: a process that cannot work must not keep one that can from leading."""
        if self._lease:
            await self._informers.loaded.wait()
            await self._lease.run()

    async def _steer(self, controller: Controller) -> NoReturn:
        while True:
            self._steering = False
            await self._news.wait()
            self._news.clear()
            self._steering = True
            if not self.leading:
                await controller.stand_by()
            elif self._informers.synced and self._term_taken_over != self._term:
                await self._take_over(controller)
            elif self._informers.synced:
                self.queue.resume()
                await controller.enqueue_affected()

    async def _take_over(self, controller: Controller) -> None:
        term = self._term
        if self._lease and not self._lease.uncontested:
            # A precondition guards one object, but not what is decided from the last leader's writes to others.
            await self._informers.catch_up()
        await controller.take_over()
        self._term_taken_over = term
        self._news.set()

    def _lead(self, leading: bool) -> None:
        self.leading = leading
        self._term += 1
        self.queue.pause()
        self._news.set()
