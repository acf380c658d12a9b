import asyncio
import math
import time
from contextlib import suppress


class Debouncer:
    """Wakes one loop. However often it is merely triggered, the loop gets its rest between two turns."""

    def __init__(self) -> None:
        self._triggered = asyncio.Event()
        self._hurried = asyncio.Event()
        self._woke_at = -math.inf

    def trigger(self) -> None:
        self._triggered.set()

    def hurry(self) -> None:
        """Triggers it, and cuts its rest short."""
        self._triggered.set()
        self._hurried.set()

    async def wait(self, seconds: float, *, rest: float) -> None:
        """Until it is triggered, or for so many seconds."""
        with suppress(TimeoutError):
            async with asyncio.timeout(None if seconds == math.inf else max(0, seconds)):
                await self._triggered.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(max(0, self._woke_at + rest - time.monotonic())):
                await self._hurried.wait()
        self._hurried.clear()
        self._triggered.clear()
        self._woke_at = time.monotonic()
