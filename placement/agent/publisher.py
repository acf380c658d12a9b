"""Writes the Member's status: soon after a change, never in a burst, and often enough that it does not go stale."""

import asyncio
import logging
import math
import random
import time
from collections.abc import Awaitable, Callable
from typing import NoReturn

from prometheus_client import Counter

from placement.agent.debouncer import Debouncer
from placement.api import names
from placement.api.names import Json, Ref
from placement.api.times import format_time
from placement.kube.backoff import backoff
from placement.kube.client import Client
from placement.kube.errors import KubeError, NotFound, Unreachable

log = logging.getLogger(__name__)

_REPORTS = Counter("placement_agent_reports_total", "Writes of the Member's status.")
_BEATS = 5  # in validSeconds
_FIRST_RETRY = 0.2
_BOOKING_HASTE = 5  # somebody waits for a booking's outcome, so it is looked for this much more often


class Publisher:
    """`bookings` gives None while the agent has nothing that it can vouch for."""

    def __init__(
        self,
        hub: Client,
        cluster: Ref,
        *,
        capacity: Callable[[], Json],
        bookings: Callable[[], list[Json] | None],
        after_beat: Callable[[], Awaitable[None]],
        valid_seconds: int,
        debounce_seconds: float,
    ) -> None:
        self.debouncer = Debouncer()
        self.error: KubeError | None = None
        self._hub, self._cluster = hub, cluster
        self._capacity, self._bookings, self._after_beat = capacity, bookings, after_beat
        self._valid_seconds, self._debounce = valid_seconds, min(debounce_seconds, valid_seconds / _BEATS)
        self._written: Json = {}
        self._next_look = self._next_beat = 0.0

    @property
    def cut_off(self) -> bool:
        return isinstance(self.error, Unreachable)

    def start_afresh(self) -> None:
        self._written, self._next_beat = {}, 0.0

    async def run(self) -> NoReturn:
        failures, due = 0, math.inf
        while True:
            await self.debouncer.wait(due - time.monotonic(), rest=self._debounce / _BOOKING_HASTE)
            try:
                due, failures, self.error = await self._publish(), 0, None
            except KubeError as error:
                if str(error) != str(self.error):
                    log.warning("cannot report to the hub: %s", error)
                failures, self.error = failures + 1, error
                await asyncio.sleep(backoff(failures, _FIRST_RETRY, min(15, self._valid_seconds / _BEATS)))
                self.start_afresh()
                due = 0

    async def _publish(self) -> float:
        """Returns when to come again."""
        now, bookings = time.monotonic(), self._bookings()
        if bookings is None:
            return math.inf
        beat = now >= self._next_beat
        if not beat and now < self._next_look and bookings == self._written.get("bookings"):
            return min(self._next_look, self._next_beat)
        self._next_look = now + self._debounce
        status = self._capacity() | {"bookings": bookings, "validSeconds": self._valid_seconds}
        if beat or status != self._written:
            await self._write(status)
        if beat:
            await self._after_beat()
            self._next_beat = now + self._valid_seconds / _BEATS * random.uniform(0.8, 1)
        return self._next_beat

    async def _write(self, status: Json) -> None:
        patch = {"status": status | {"reportedAt": format_time(round(time.time(), 3))}}
        try:
            await self._hub.patch(names.MEMBER, *self._cluster, patch, subresource="status")
        except NotFound:
            raise KubeError(f"there is no Member {self._cluster}: run `placement join {self._cluster}`") from None
        self._written = status
        _REPORTS.inc()
