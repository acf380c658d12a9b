"""Measures how long the event loop is held, and keeps the garbage collector from holding it long."""

import asyncio
import gc
import time
from typing import NoReturn

from prometheus_client import Gauge

_LONGEST_WAIT = Gauge(
    "placement_loop_longest_wait_seconds", "The longest that a timer has had to wait for the event loop."
)
_PROBE_SECONDS = 0.01


class LoopProbe:
    """A timer's own callback, as a task would be woken only a round of the loop later."""

    def __init__(self) -> None:
        self._longest = 0.0
        self._ring(time.monotonic())

    def cancel(self) -> None:
        self._timer.cancel()

    def _ring(self, due: float) -> None:
        now = time.monotonic()
        if now - due > self._longest:
            self._longest = now - due
            _LONGEST_WAIT.set(self._longest)
        self._timer = asyncio.get_running_loop().call_later(_PROBE_SECONDS, self._ring, now + _PROBE_SECONDS)


async def collect_young_objects(every: float = 5) -> NoReturn:
    """Python collects when objects grow in number. A cache that only replaces them would pile up one long pause."""
    while True:
        await asyncio.sleep(every)
        gc.collect(1)
