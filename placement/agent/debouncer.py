import asyncio
import math
import time
from contextlib import suppress


class Bell:
    """Wakes one loop. However often it rings, the loop gets its rest between two turns."""

    def __init__(self) -> None:
        self._rung = asyncio.Event()
        self._woke_at = -math.inf

    def ring(self) -> None:
        self._rung.set()

    async def wait(self, seconds: float, *, rest: float) -> None:
        """Until it rings, or for so many seconds."""
        with suppress(TimeoutError):
            async with asyncio.timeout(None if seconds == math.inf else max(0, seconds)):
                await self._rung.wait()
        await asyncio.sleep(max(0, self._woke_at + rest - time.monotonic()))
        self._rung.clear()
        self._woke_at = time.monotonic()
