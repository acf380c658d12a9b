"""Tells a handler of every change to the objects of one kind.

It remembers only each object's uid and resourceVersion. Two invariants:

- A deletion is reported only on a DELETED event or after a complete list. No failure looks like one.
- `synced` is true only while a complete list has been delivered and a watch carries on from it. A watch gives
  no sign of having caught up, so whenever one cannot be resumed at once, the way back is another list.
"""

import asyncio
import logging
import random
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from typing import Any, Generic, NamedTuple, NoReturn, TypeVar

from prometheus_client import Counter, Gauge

from placement.kube.backoff import backoff
from placement.kube.client import MOST_A_PAGE, Client
from placement.kube.errors import Gone, KubeError, Unreachable
from placement.kube.resource import Json, KindLike

log = logging.getLogger(__name__)

K = TypeVar("K", bound=KindLike)

_ERRORS = Counter("placement_informer_errors_total", "Failed lists, watches and handlers.", ["resource"])
_SYNCED = Gauge("placement_informer_synced", "1 while the cache follows the API server.", ["resource"])
_running: defaultdict[str, set["Informer[Any]"]] = defaultdict(set)  # informers of one resource share a gauge

# Yielding after every object would let busy workers starve the informer; it yields after this long instead.
_TURN_SECONDS = 0.005
_SHORTEST_SOUND_WATCH = 0.5
_FIRST_RETRY, _LONGEST_RETRY = 0.1, 8.0
# A server ends a watch on time even amid a backlog. One that was quiet before its end had nothing more to say.
_BRIEF_SECONDS, _QUIET_AFTER = 1, 0.75


class Change(NamedTuple, Generic[K]):
    """One object's new state."""

    kind: K
    key: tuple[str, str]
    """Its namespace and name."""
    obj: Json | None
    """None: it was deleted."""
    version: int | None
    """Its resourceVersion. None: a list found the object gone."""


class Informer(Generic[K]):
    """Follows one kind. `on_sync` is called when `synced` changes, and `on_error` when only `error` does."""

    def __init__(
        self,
        client: Client,
        kind: K,
        on_change: Callable[[Change[K]], object],
        *,
        on_sync: Callable[[], None] | None = None,
        on_error: Callable[[], None] | None = None,
        namespace: str = "",
        label_selector: str = "",
        field_selector: str = "",
        page_size: int = MOST_A_PAGE,
        silence_seconds: float = 45,
    ) -> None:
        self.synced = False
        self.error: KubeError | None = None
        self._client = client.direct()
        self.kind = kind
        self._on_change, self._on_sync, self._on_error = on_change, on_sync, on_error
        self.namespace = namespace
        self._labels = label_selector
        self._fields = field_selector
        self._page_size = page_size
        self._silence = silence_seconds
        self._known: dict[tuple[str, str], tuple[str, str]] = {}
        self._api_version = ""
        self._resource_version = ""
        self._failures = 0
        self._turn_ends = 0.0
        self._errors = _ERRORS.labels(kind.plural)
        self._waiters: list[asyncio.Event] = []  # of catch_up
        self._long_watch: asyncio.Timeout | None = None

    @property
    def position(self) -> int:
        """The resourceVersion up to which changes have been delivered."""
        return int(self._resource_version or 0)

    async def catch_up(self) -> None:
        """Returns when the changes made before the call have been delivered, even if the open watch has stalled.

        It takes about a second however many objects there are. It relies on the server's own watch cache
        being less than that behind etcd.
        """
        self._waiters.append(done := asyncio.Event())
        if self._long_watch and not self._long_watch.expired():
            self._long_watch.reschedule(0)
        await done.wait()

    async def run(self) -> NoReturn:
        peers = _running[self.kind.plural]
        peers.add(self)
        _SYNCED.labels(self.kind.plural).set_function(lambda: bool(peers) and all(peer.synced for peer in peers))
        try:
            while True:
                try:
                    waiters = list(self._waiters)
                    await self._list()
                    self._release(waiters)
                    await self._follow()
                except KubeError as error:
                    self._fail(error)
                self._client.forget_version(self.kind)
                await asyncio.sleep(backoff(self._failures, _FIRST_RETRY, _LONGEST_RETRY))
        finally:
            peers.discard(self)

    def _pages(self, size: int) -> AsyncGenerator[Json, None]:
        return self._client.pages(
            self.kind, self.namespace, label_selector=self._labels, field_selector=self._fields, size=size
        )

    async def _list(self) -> None:
        missing = set(self._known)
        async for page in self._pages(self._page_size):
            if page["apiVersion"] != self._api_version:
                # Every object reads differently now, though none has a new resourceVersion.
                self._api_version = page["apiVersion"]
                self._known = {key: (uid, "") for key, (uid, _) in self._known.items()}
            for obj in page["items"]:
                missing.discard(self._update(obj))
                await self._share_loop()
            self._resource_version = page["metadata"]["resourceVersion"]
        for key in sorted(missing):
            self._delete(key, None)
            await self._share_loop()

    async def _follow(self) -> NoReturn:
        """Watch, and resume each watch that ends, until that fails."""
        stillborn = 0
        while stillborn < 2:
            started, position, asked = time.monotonic(), self._resource_version, bool(self._waiters)
            await (self._watch_to_the_present() if asked else self._watch_until_asked())
            if position != self._resource_version or time.monotonic() - started >= _SHORTEST_SOUND_WATCH:
                stillborn = self._failures = 0
            elif asked or not self._waiters:  # and not cut short by catch_up
                stillborn += 1
        raise Unreachable(f"{self._client.server} ends every watch at once: check any proxy in front of it")

    async def _watch_until_asked(self) -> None:
        # A sound server ends the watch well within the silence allowed, even when nothing happens.
        seconds = max(1, int(self._silence * random.uniform(0.5, 0.75)))
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as self._long_watch:
                    await self._watch(seconds, self._silence)
        finally:
            self._long_watch = None

    async def _watch_to_the_present(self) -> None:
        waiters = list(self._waiters)
        async with aclosing(self._pages(size=1)) as pages:
            present = int((await anext(pages))["metadata"]["resourceVersion"])
        started = last_event = time.monotonic()

        def on_event() -> None:
            nonlocal last_event
            last_event = time.monotonic()
            if self.position >= present:
                self._release(waiters)

        on_event()
        ended = await self._watch(_BRIEF_SECONDS, 3 * _BRIEF_SECONDS, on_event)
        if ended and last_event < started + _QUIET_AFTER < time.monotonic():
            self._release(waiters)

    def _release(self, waiters: list[asyncio.Event]) -> None:
        for waiter in waiters:
            waiter.set()
        self._waiters = [waiter for waiter in self._waiters if not waiter.is_set()]

    async def _watch(self, seconds: int, silence: float, on_event: Callable[[], None] | None = None) -> bool:
        """Returns whether the server ended it, as opposed to the connection breaking."""
        if await self._client.api_version(self.kind) != self._api_version:
            raise Gone(410, "Expired", "the served version has changed")
        async with self._client.watch(
            self.kind,
            self.namespace,
            self._resource_version,
            seconds=seconds,
            silence=silence,
            label_selector=self._labels,
            field_selector=self._fields,
        ) as events:
            self._set_synced(None)
            try:
                async for event in events:
                    self._dispatch(event["type"], event["object"])
                    if on_event:
                        on_event()
                    await self._share_loop()
            except TimeoutError:
                raise Unreachable(f"the watch was silent for {silence:g} s: check the network") from None
            except Unreachable as error:
                self._errors.inc()
                log.info("resuming the watch of %s: %s", self.kind.plural, error)
                return False
        return True

    def _dispatch(self, type_: str, obj: Json) -> None:
        self._resource_version = obj["metadata"]["resourceVersion"]
        self._failures = 0
        if type_ == "DELETED":
            self._delete(_key(obj), self.position)
        elif type_ != "BOOKMARK":
            self._update(obj)

    def _update(self, obj: Json) -> tuple[str, str]:
        key = _key(obj)
        state = obj["metadata"].get("uid", ""), obj["metadata"]["resourceVersion"]
        before = self._known.get(key)
        if before != state:
            if before and before[0] != state[0]:
                self._delete(key, None)
            self._known[key] = state
            self._deliver(key, obj, int(state[1]))
        return key

    def _delete(self, key: tuple[str, str], version: int | None) -> None:
        if self._known.pop(key, None):
            self._deliver(key, None, version)

    def _deliver(self, key: tuple[str, str], obj: Json | None, version: int | None) -> None:
        try:
            self._on_change(Change(self.kind, key, obj, version))
        except Exception:
            self._handler_failed("/".join(key))

    def _fail(self, error: KubeError) -> None:
        self._failures += 1
        self._errors.inc()
        if str(error) != str(self.error):
            level = logging.INFO if isinstance(error, Gone) else logging.WARNING
            log.log(level, "cannot follow %s, and will list them again: %s", self.kind.plural, error)
        self._set_synced(error)

    def _set_synced(self, error: KubeError | None) -> None:
        if self.error and not error:
            log.info("following %s again", self.kind.plural)
        before, self.error = (self.synced, str(self.error)), error
        self.synced = error is None
        handler = self._on_error if self.synced == before[0] else self._on_sync
        try:
            if handler and (self.synced, str(error)) != before:
                handler()
        except Exception:
            self._handler_failed("a change of sync")

    def _handler_failed(self, subject: str) -> None:
        self._errors.inc()
        log.exception("the handler of %s failed on %s", self.kind.plural, subject)

    async def _share_loop(self) -> None:
        if time.monotonic() >= self._turn_ends:
            await asyncio.sleep(0)
            self._turn_ends = time.monotonic() + _TURN_SECONDS


def _key(obj: Json) -> tuple[str, str]:
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]
