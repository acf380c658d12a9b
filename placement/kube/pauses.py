"""Measures how long the event loop is held, and keeps the garbage collector from holding it long."""

import asyncio
import ctypes
import gc
import time
from typing import NoReturn

from prometheus_client import Gauge

_LONGEST_WAIT = Gauge(
    "placement_loop_longest_wait_seconds", "The longest that a timer has had to wait for the event loop."
)
_PROBE_SECONDS = 0.01
_LONGEST_COLLECTION = 0.025
# glibc keeps the freed buffers of lists and connections, so memory would only ever rise.
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: 0)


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


class _Freezer:
    """Caches are large, long-lived and free of cycles. What has made a full collection slow is left out of later ones.

    Such objects are still freed with their last reference.
    """

    def __init__(self) -> None:
        self._began = 0.0

    def __call__(self, phase: str, info: dict[str, int]) -> None:
        if phase == "start":
            self._began = time.thread_time()
        elif info["generation"] == 2 and time.thread_time() - self._began > _LONGEST_COLLECTION:
            gc.freeze()


_freezer = _Freezer()


def keep_collections_short() -> None:
    """For the rest of the process."""
    gc.freeze()
    gc.set_threshold(5_000, 1, 1)
    gc.callbacks.append(_freezer)


async def collect_regularly(every: float = 5) -> NoReturn:
    """Python collects when objects grow in number. A cache that only replaces them would pile up one long pause."""
    while True:
        await asyncio.sleep(every)
        gc.collect(2 if _freezer in gc.callbacks else 1)
        _malloc_trim(0)
