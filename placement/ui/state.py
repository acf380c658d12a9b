"""A hub and who is looking at it. Changes are coalesced for each viewer, so a slow one holds up nobody."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, NoReturn

import orjson

from placement.api.names import Json
from placement.kube.turns import Turns
from placement.ui.copy import Copy
from placement.ui.rows import Key, Rows

State = Literal["loading", "live", "lost", "files"]

_SHORTEST_PAUSE = 0.2
_RECHECK_SECONDS = 10  # a capacity report goes stale, or a timer runs out, with no event
_HEARTBEAT_SECONDS = 2  # so that the page can tell a quiet hub from a stalled tunnel


@dataclass(eq=False)
class _Viewer:
    unsent: set[Key]
    news: asyncio.Event = field(default_factory=asyncio.Event)


class PageState:
    def __init__(self, copy: Copy, source: str, flags: str = "") -> None:
        """`flags` are those that a command needs to reach the same hub."""
        self.copy, self.rows, self.turns = copy, Rows(copy), Turns()
        self.state: State = "loading" if copy.frozen_at is None else "files"
        self.problem = ""
        self._fixed = {"source": source, "flags": flags, "tenant": copy.tenant}
        self._revision = 0
        self._known_at: float | None = None  # when the copy ceased to be current
        self._shown: Json = {}
        self._viewers: set[_Viewer] = set()
        self._stale = asyncio.Event()
        self._changed = False

    @property
    def is_current(self) -> bool:
        return self.state in ("live", "files")

    def note_change(self) -> None:
        self._changed = True
        if self._viewers:
            self._stale.set()

    def set_state(self, state: State, problem: str = "", *, since: float | None = None) -> None:
        """`since` is when the hub was last heard from."""
        if (state, problem) != (self.state, self.problem):
            if self.is_current:
                self._known_at = since or self.copy.now()
            self.state, self.problem = state, problem
            self.note_change()

    async def run(self) -> NoReturn:
        while True:
            try:
                async with asyncio.timeout(_RECHECK_SECONDS):
                    await self._stale.wait()
            except TimeoutError:
                self._changed |= self.state == "live"
            self._stale.clear()
            if self._viewers:
                started = time.monotonic()
                await self._refresh()
                await asyncio.sleep(max(_SHORTEST_PAUSE, min(2 * (time.monotonic() - started), 1)))

    async def updates(self) -> AsyncGenerator[bytes, None]:
        """Every row, and from then on those that have changed. Until the first are ready, empty signs of life."""
        self._viewers.add(viewer := _Viewer(self.rows.keys()))
        self._stale.set()
        try:
            while not await _soon(viewer.news):  # rows are not kept up while nobody looks
                yield b"{}"
            while True:
                viewer.news.clear()
                keys, viewer.unsent = viewer.unsent, set()
                yield orjson.dumps(self._shown | {"now": self.copy.now()} | self.rows.encode(keys))
                await _soon(viewer.news)
        finally:
            self._viewers.discard(viewer)

    async def _refresh(self) -> None:
        # An answer can change though no row does, as when a grant is narrowed. So every change counts.
        self._revision, self._changed = self._revision + self._changed, False
        # Half a first list would look like a smaller fleet. A later one deletes nothing until it is complete.
        known, changed, viewers = self.is_current or self._known_at is not None, set[Key](), set(self._viewers)
        shown = {"state": self.state, "problem": self.problem, "revision": self._revision, "known": known}
        shown["knownAt"] = None if self.is_current else self._known_at
        if known:
            await self.turns.run(self.rows.refresh(self.copy.now(), changed))
        self._shown = shown | self._fixed
        for viewer in self._viewers:
            viewer.unsent |= changed
        for viewer in viewers:
            viewer.news.set()
        if self.is_current and not self.copy.tenant:
            await self.turns.run(self.copy.warm())


async def _soon(event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(_HEARTBEAT_SECONDS):
            await event.wait()
    return event.is_set()
