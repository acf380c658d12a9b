"""Events for `kubectl describe`. They are a courtesy: one that cannot be sent is dropped."""

import asyncio
import contextlib
import logging
import secrets
import time
from collections import OrderedDict
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NoReturn

from prometheus_client import Counter

from placement.kube.client import Client
from placement.kube.errors import Conflict, KubeError, NotFound, NotLeader
from placement.kube.resource import EVENT, Json

log = logging.getLogger(__name__)

_DROPPED = Counter("placement_events_dropped_total", "Events that were not sent.")

BACKLOG = 1000
BURST = 10  # writes of one event, after which it earns one in each _REFILL_SECONDS
_REFILL_SECONDS = 300
_REMEMBERED = 20_000
_REMIND_AFTER_SECONDS = 1800  # the server keeps an event for an hour
_LONGEST_MESSAGE = 1024
_REFERENCE_FIELDS = ("apiVersion", "kind", "namespace", "name", "uid")


@dataclass(slots=True)
class _Series:
    """The occurrences of one event on one object, which share an Event."""

    name: str
    first: float
    last: float
    count: int = 0
    allowance: float = BURST
    queued: bool = False
    stored: bool = False
    failed: bool = False


class Recorder:
    def __init__(self, client: Client, component: str) -> None:
        self._client = client
        self._component = component
        self._backlog: asyncio.Queue[tuple[_Series, Json]] = asyncio.Queue(BACKLOG)
        self._series: OrderedDict[int, _Series] = OrderedDict()
        self._failing = False

    def record(self, obj_ref: Json, type_: str, reason: str, message: str, *, standing: bool = False) -> None:
        """Never blocks. A repeat raises the Event's count.

        A `standing` event tells of a state that lasts, so it counts again only when its Event needs keeping alive.
        """
        reference = {field: str(obj_ref.get(field) or "") for field in _REFERENCE_FIELDS}
        now = time.time()
        series = self._series_of(hash((*reference.values(), type_, reason, message)), reference["name"], now)
        passed = max(0.0, now - series.last)
        if not (standing and series.count and passed < _REMIND_AFTER_SECONDS):
            series.count, series.last = series.count + 1, now
            series.allowance = min(BURST, series.allowance + passed / _REFILL_SECONDS)
        elif not series.failed:
            return
        if series.queued or series.allowance < 1:
            return  # the next write carries the count
        series.failed = self._backlog.full()
        if series.failed:
            _DROPPED.inc()
            return
        series.queued = True
        self._backlog.put_nowait((series, self._event(series.name, reference, type_, reason, message)))

    async def run(self) -> NoReturn:
        while True:
            series, event = await self._backlog.get()
            series.queued = False
            try:
                await self._write(series, event)
                series.stored, self._failing = True, False
                series.allowance -= 1
            except KubeError as error:
                _DROPPED.inc()
                series.failed = True
                if not self._failing and not isinstance(error, NotLeader):
                    self._failing = True
                    log.warning("dropping events: %s", error)
            finally:
                self._backlog.task_done()

    async def flush(self, timeout: float) -> None:
        """Wait, for at most so long, until `run` has emptied the backlog."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._backlog.join()

    def _series_of(self, fingerprint: int, subject: str, now: float) -> _Series:
        if fingerprint not in self._series:
            name = f"{subject[:200].rstrip('-.')}.{time.time_ns():x}{secrets.token_hex(2)}"
            self._series[fingerprint] = _Series(name, now, now)
        self._series.move_to_end(fingerprint)
        if len(self._series) > _REMEMBERED:
            self._series.popitem(last=False)
        return self._series[fingerprint]

    async def _write(self, series: _Series, event: Json) -> None:
        tally = {"count": series.count, "lastTimestamp": _timestamp(series.last)}
        address = event["metadata"]["namespace"], series.name
        if series.stored:
            with contextlib.suppress(NotFound):  # it has expired
                await self._client.patch(EVENT, *address, tally)
                return
        try:
            await self._client.create(EVENT, event | tally | {"firstTimestamp": _timestamp(series.first)})
        except Conflict:  # an earlier create got through, and its answer did not
            await self._client.patch(EVENT, *address, tally)

    def _event(self, name: str, reference: dict[str, str], type_: str, reason: str, message: str) -> Json:
        return {
            "metadata": {"namespace": reference["namespace"] or "default", "name": name},
            "involvedObject": reference,
            "type": type_,
            "reason": reason,
            "message": message.encode(errors="replace")[:_LONGEST_MESSAGE].decode(errors="ignore"),
            "source": {"component": self._component},
            "reportingComponent": self._component,
        }


def _timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
