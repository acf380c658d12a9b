"""A hub and who is looking at it. Changes are coalesced for each viewer, so a slow one holds up nobody."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, NoReturn

import orjson

from placement.kube.turns import Turns
from placement.ui.copy import Copy
from placement.ui.rows import Key, Rows

State = Literal["loading", "live", "lost", "files"]

_SHORTEST_PAUSE = 0.2
_RECHECK_SECONDS = 10  # a capacity report goes stale with no event


@dataclass(eq=False)
class _Viewer:
    unsent: set[Key]
    news: asyncio.Event = field(default_factory=asyncio.Event)


class PageState:
    def __init__(self, copy: Copy, source: str) -> None:
        self.copy, self.rows, self.turns = copy, Rows(copy.hub), Turns()
        self.state: State = "loading" if copy.frozen_at is None else "files"
        self.problem = ""
        self._source = source
        self._shown = self._status("loading")
        self._viewers: set[_Viewer] = set()
        self._stale = asyncio.Event()

    @property
    def is_current(self) -> bool:
        return self.state in ("live", "files")

    def note_change(self) -> None:
        if self._viewers:
            self._stale.set()

    def set_state(self, state: State, problem: str = "") -> None:
        if (state, problem) != (self.state, self.problem):
            self.state, self.problem = state, problem
            self._stale.set()

    async def run(self) -> NoReturn:
        while True:
            self._stale.clear()
            started, status = time.monotonic(), self._status(self.state)
            changed: set[Key] = set()
            # Half a list would look like a smaller fleet, so the last complete rows stay.
            if self.is_current:
                await self.turns.run(self.rows.refresh(self.copy.now(), changed))
            if changed or status != self._shown:
                self._shown = status
                for viewer in self._viewers:
                    viewer.unsent |= changed
                    viewer.news.set()
            await asyncio.sleep(max(_SHORTEST_PAUSE, min(2 * (time.monotonic() - started), 1)))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stale.wait(), _RECHECK_SECONDS if self._viewers else None)

    async def updates(self) -> AsyncGenerator[bytes, None]:
        """Every row, and from then on those that have changed."""
        self._viewers.add(viewer := _Viewer(self.rows.keys()))
        self._stale.set()
        try:
            while True:
                viewer.news.clear()
                keys, viewer.unsent = viewer.unsent, set()
                yield orjson.dumps(self._shown | self.rows.encode(keys))
                await viewer.news.wait()
        finally:
            self._viewers.discard(viewer)

    def _status(self, state: State) -> dict[str, str]:
        return {"state": state, "problem": self.problem, "source": self._source}
