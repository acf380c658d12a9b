"""Properties from Prometheus. A lost property can move a workload, so a query that fails takes none away."""

import asyncio
import ssl
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

import aiohttp
import orjson
from yarl import URL

from placement.api.quantity import parse_quantity
from placement.api.text import clip, some
from placement.files.errors import InputError
from placement.inventory.queries import Queries

_TIMEOUT_SECONDS = 20
_MAX_ANSWER_BYTES = 16 * 2**20


Values = dict[str, str | None]
"""By cluster. None for one with several series, which keeps the value that it has."""


class _Sample(NamedTuple):
    value: str | None
    seen: float


@dataclass
class _Property:
    keep_seconds: int
    samples: dict[str, _Sample] = field(default_factory=dict)
    keeps_stored: bool = True
    """A value that an earlier process stored counts as seen when this one started."""
    clock: float = 0
    """Runs only from one answer to the next, so the time of a failure counts against no value."""
    answered_at: float | None = None

    def take(self, values: Values, now: float) -> None:
        if not values:
            self.answered_at = None
            return
        self.clock += 0 if self.answered_at is None else now - self.answered_at
        self.answered_at, self.keeps_stored = now, self.clock < self.keep_seconds
        kept = {cluster: it for cluster, it in self.samples.items() if self.clock - it.seen < self.keep_seconds}
        self.samples = kept | {cluster: _Sample(value, self.clock) for cluster, value in values.items()}

    def value(self, known_as: Sequence[str], stored: str | None) -> str | None:
        if sample := next(filter(None, map(self.samples.get, known_as)), None):
            return sample.value or stored
        return stored if self.keeps_stored else None


class _Failed(Exception):
    pass


class Prometheus:
    def __init__(self, queries: Queries) -> None:
        self.queries = queries
        self.asked = False
        """Whether every query has been tried."""
        self.problems: dict[str, str] = {}
        """Of the last round, by property."""
        self._properties = {name: _Property(queries.keep_seconds) for name in queries.properties}
        try:
            self._context = ssl.create_default_context(cafile=queries.ca_file or None)
        except OSError as error:
            raise InputError(f"{queries.ca_file}: caFile cannot be read as PEM: {error.strerror}") from None

    def values(self, known_as: Sequence[str], stored: Mapping[str, str]) -> dict[str, str]:
        """One cluster's."""
        values = {name: it.value(known_as, stored.get(name)) for name, it in self._properties.items()}
        return {name: value for name, value in values.items() if value is not None}

    async def ask(self) -> None:
        """One round of queries."""
        timeout = aiohttp.ClientTimeout(total=_TIMEOUT_SECONDS)
        async with aiohttp.ClientSession(timeout=timeout) as session:
            answers = await asyncio.gather(*(self._answer(session, it) for it in self.queries.properties.values()))
        now, problems = time.monotonic(), {}
        for name, (values, problem) in zip(self.queries.properties, answers, strict=True):
            self._properties[name].take(values, now)
            if problem:
                problems[name] = problem
        self.problems, self.asked = problems, True

    async def _answer(self, session: aiohttp.ClientSession, query: str) -> tuple[Values, str]:
        """The values by cluster, and what is wrong."""
        try:
            return _read(*await self._post(session, query), self.queries.cluster_label)
        except _Failed as error:
            return {}, str(error)
        except TimeoutError:
            return {}, f"got no answer in {_TIMEOUT_SECONDS} s"
        except aiohttp.ClientConnectorError as error:
            return {}, f"failed: {error}"
        except (aiohttp.ClientError, OSError, ValueError) as error:  # their texts may quote the request's headers
            return {}, f"failed with {type(error).__name__}"

    async def _post(self, session: aiohttp.ClientSession, query: str) -> tuple[int, bytes]:
        url, headers, body = URL(self.queries.prometheus) / "api/v1/query", self._headers(), bytearray()
        async with session.post(
            url, data={"query": query}, headers=headers, ssl=self._context, allow_redirects=False
        ) as answer:
            async for chunk in answer.content.iter_any():
                body += chunk
                if len(body) > _MAX_ANSWER_BYTES:
                    raise _Failed(
                        f"gave over {_MAX_ANSWER_BYTES >> 20} MiB: aggregate it by {self.queries.cluster_label}"
                    )
            return answer.status, bytes(body)

    def _headers(self) -> dict[str, str]:
        """The token is read each time, as a pod's is rotated."""
        if not (file := self.queries.bearer_token_file):
            return {}
        try:
            return {"Authorization": f"Bearer {Path(file).read_text(encoding='utf-8-sig').strip()}"}
        except OSError as error:
            raise _Failed(f"cannot read {file}: {error.strerror}") from None


def _read(status: int, body: bytes, label: str) -> tuple[Values, str]:
    try:
        answer = orjson.loads(body)
        if status != HTTPStatus.OK:
            raise _Failed(f"was refused: {clip(answer['error'], 300)}")
        if answer["data"]["resultType"] != "vector":
            raise _Failed(f"must give an instant vector with the label {label}")
        series = [
            (it["metric"][label], float(it["value"][1])) for it in answer["data"]["result"] if label in it["metric"]
        ]
        counts = Counter(cluster for cluster, _ in series)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise _Failed(f"got HTTP {status}, and no answer of Prometheus") from None
    # Twelve digits leave out the noise of summing in another order, which would cause writes.
    texts = {cluster: f"{number:.12g}" for cluster, number in series if counts[cluster] == 1}
    values: Values = {cluster: text for cluster, text in texts.items() if parse_quantity(text) is not None}
    if repeated := sorted(cluster for cluster, count in counts.items() if count > 1):
        return values | dict.fromkeys(repeated), f"gave several series for {some(repeated)}: aggregate it by {label}"
    return values, "" if values else f"gave no number with the label {label}"
