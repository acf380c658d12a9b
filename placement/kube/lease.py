"""Leader election in which a former leader has stopped writing before the next one starts.

No two clocks are compared. The leader may write for 70% of the lease time, counted from before it sent its
last successful renewal. A standby waits 90%, counted from after it saw that renewal. The gap is for writes
under way and for clocks that run at different rates; the last 10% is for the takeover itself.
The watch only says when to look: every decision rests on a fresh read, and every write is conditional.
"""

import asyncio
import contextlib
import logging
import math
import secrets
import socket
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NoReturn

from prometheus_client import Gauge

from placement.kube.client import Client
from placement.kube.errors import Conflict, Invalid, KubeError, NotFound, NotLeader
from placement.kube.informer import Change, Informer
from placement.kube.resource import LEASE, BuiltIn, Json

log = logging.getLogger(__name__)

_LEADER = Gauge("placement_leader", "1 while this process holds its lease.")

# Shares of the lease time.
_WRITE_FOR = 0.7
_TAKE_AFTER = 0.9
_RENEW_EVERY = 0.15
_ATTEMPT_LIMIT = 0.25
_RETRY_AFTER = 0.03

_LONGEST_POLL = 1.0  # a standby's, so that it notices a release even if its watch has stalled
_RELEASE_SECONDS = 3.0
_SURVEY_SECONDS = 1.0


class Lease:
    def __init__(
        self,
        client: Client,
        namespace: str,
        name: str,
        *,
        identity: str | None = None,
        duration: float = 15.0,
        on_change: Callable[[bool], None],
        vacancy: str | None = None,
        leader: bool = True,
    ) -> None:
        """`vacancy` is what `release` gave. Only the `leader`'s Lease is logged and shown as a metric."""
        self._is_leaders = leader
        self.identity = identity or f"{socket.gethostname()}_{secrets.token_hex(4)}"
        self.error: KubeError | None = None  # why the last attempt failed
        self.uncontested = False  # nobody held the lease between `survey` and our taking it
        self._vacancy = vacancy
        self._client = client.direct()
        self._namespace = namespace
        self._name = name
        self._duration = duration
        self._on_change = on_change
        self._record: Json | None = None  # our last write, while it is believed to be current
        self._rival: Json = {}  # the spec last seen in other hands
        self._rival_until = 0.0
        self._acquired_at = ""
        self._write_until = 0.0
        self._announced = False
        self._released = False
        self._look = asyncio.Event()

    @property
    def leading(self) -> bool:
        return _now() < self._write_until

    @property
    def rival(self) -> str:
        """Who was last seen to hold it, while we do not."""
        return str(self._rival.get("holderIdentity") or "")

    def fence(self) -> float:
        """The seconds that a write may take. For `Client.fence`."""
        remaining = self._write_until - _now()
        if remaining <= 0:
            raise NotLeader(f"this process does not hold the lease {self._namespace}/{self._name}")
        return remaining

    async def survey(self) -> None:
        """Notes whether the lease is free. What is read after this is newer than any write of an earlier holder."""
        with contextlib.suppress(KubeError, TimeoutError):
            async with asyncio.timeout(_SURVEY_SECONDS):
                self._vacancy = _vacancy(await self._read())

    async def run(self) -> NoReturn:
        ours = f"metadata.name={self._name}"
        informer = Informer(self._client, LEASE, self._notice, namespace=self._namespace, field_selector=ours)
        watching = asyncio.create_task(informer.run(), name="watch the lease")
        try:
            while True:
                self._look.clear()
                pause = await self._campaign()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(None if self._released else self._while_leading(pause)):
                        await self._look.wait()
        finally:
            watching.cancel()
            self._step_down()
            await asyncio.wait([watching])

    async def release(self) -> str | None:
        """Stop leading for good, and let a standby start at once. Writes in flight should have ended.

        Returns a name for the vacancy, if this has begun one.
        """
        self._released = True
        self._step_down()
        if not self._acquired_at:
            return None
        try:
            async with asyncio.timeout(_RELEASE_SECONDS):
                while (record := await self._read()) and self._is_ours(record):
                    with contextlib.suppress(Conflict):
                        vacant = record | {"spec": record["spec"] | {"holderIdentity": ""}}
                        return _vacancy(await self._client.replace(LEASE, vacant))
        except (KubeError, TimeoutError) as error:
            log.warning("the lease was not released and will run out: %s", str(error) or "no answer in time")
        return None

    def _notice(self, change: Change[BuiltIn]) -> None:
        if not (change.obj and self._is_ours(change.obj)):
            self._look.set()

    async def _campaign(self) -> float:
        """Make one attempt to take or keep the lease. Returns the seconds until the next."""
        self._announce()
        pause = self._duration * _RETRY_AFTER
        # A standby has nothing to lose by waiting for a slow server.
        limit = self._while_leading(self._duration * _ATTEMPT_LIMIT) if self.leading else self._duration * _WRITE_FOR
        try:
            if not self._released:
                async with asyncio.timeout(limit):
                    pause = await self._attempt()
            self.error = None
        except (KubeError, TimeoutError) as error:
            self._failed(error if isinstance(error, KubeError) else KubeError("the server did not answer in time"))
        self._announce()
        return pause

    async def _attempt(self) -> float:
        record, self._record = self._record, None
        if record is None:
            record = await self._read()
            self.uncontested = self._vacancy is not None and self._vacancy == _vacancy(record)
            self._vacancy = None
            if (wait := self._wait_for_rival(record)) > 0:
                self._step_down()
                return min(wait, _LONGEST_POLL)
        if self._released:
            return 0
        started = _now()
        try:
            # An update also creates a Lease, and unlike a create it can be granted for one name alone.
            self._record = await self._client.replace(LEASE, self._claim(record))
        except Invalid:
            if record or not await self._read():
                raise
            return 0  # a rival has just created it
        self._rival = {}
        if not self._released:
            self._write_until = started + self._duration * _WRITE_FOR
        return self._duration * _RENEW_EVERY

    def _wait_for_rival(self, record: Json | None) -> float:
        spec = (record or {}).get("spec") or {}
        if record and (self._is_ours(record) or not spec.get("holderIdentity")):
            self._rival, self._rival_until = {}, 0.0
        elif spec != self._rival:
            # Deleting the Lease does not stop its holder, so that counts as a last renewal.
            seconds = (spec or self._rival).get("leaseDurationSeconds") or self._duration
            self._rival, self._rival_until = spec, _now() + seconds * _TAKE_AFTER
        return self._rival_until - _now()

    def _claim(self, record: Json | None) -> Json:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = dict((record or {}).get("spec") or {})
        if not (record and self._is_ours(record)):
            self._acquired_at = now
            spec["leaseTransitions"] = spec.get("leaseTransitions", 0) + 1 if record else 0
        spec |= {
            "holderIdentity": self.identity,
            "leaseDurationSeconds": math.ceil(self._duration),
            "acquireTime": self._acquired_at,
            "renewTime": now,
        }
        return (record or {"metadata": {"namespace": self._namespace, "name": self._name}}) | {"spec": spec}

    def _is_ours(self, record: Json) -> bool:
        """The time tells apart two processes that were given the same identity."""
        spec = record.get("spec") or {}
        return (spec.get("holderIdentity"), spec.get("acquireTime")) == (self.identity, self._acquired_at)

    async def _read(self) -> Json | None:
        try:
            return await self._client.get(LEASE, self._namespace, self._name)
        except NotFound:
            return None

    def _while_leading(self, seconds: float) -> float:
        """Cut a wait short, so that the end of our time is announced when it comes."""
        return min(seconds, max(0.0, self._write_until - _now())) if self._announced else seconds

    def _failed(self, error: KubeError) -> None:
        if isinstance(error, Conflict):
            self._look.set()
            return
        if str(error) != str(self.error):
            log.warning("cannot take or renew the lease %s/%s: %s", self._namespace, self._name, error)
        self.error = error

    def _step_down(self) -> None:
        self._write_until = 0.0
        self._announce()

    def _announce(self) -> None:
        if (leading := self.leading) != self._announced:
            self._announced = leading
            self.uncontested &= leading
            if self._is_leaders:
                _LEADER.set(leading)
                state = "holding" if leading else "no longer holding"
                log.info("%s the lease %s/%s", state, self._namespace, self._name)
            self._on_change(leading)


def _vacancy(record: Json | None) -> str | None:
    """Names one stretch of time without a holder. None if there is one."""
    if record is None:
        return ""
    return None if (record.get("spec") or {}).get("holderIdentity") else str(record["metadata"]["resourceVersion"])


def _now() -> float:
    """Monotonic, and on Linux also running while the machine is suspended."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))
