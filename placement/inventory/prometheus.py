"""Properties from Prometheus. A lost property can move a workload, so a value outlives the query that gave it."""

import asyncio
import ssl
import time
from collections import Counter
from collections.abc import Mapping, Sequence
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


class _Sample(NamedTuple):
    value: str
    seen: float


class _Failed(Exception):
    pass


class Prometheus:
    def __init__(self, queries: Queries) -> None:
        self.queries = queries
        self.asked = False
        """Whether every query has been tried."""
        self.problems: dict[str, str] = {}
        """Of the last round, by property."""
        self._samples: dict[str, dict[str, _Sample]] = {name: {} for name in queries.properties}
        self._started = self._last_round = time.monotonic()
        try:
            self._context = ssl.create_default_context(cafile=queries.ca_file or None)
        except OSError as error:
            raise InputError(f"{queries.ca_file}: caFile cannot be read as PEM: {error.strerror}") from None

    def values(self, known_as: Sequence[str], stored: Mapping[str, str]) -> dict[str, str]:
        """One cluster's. A value that an earlier process stored counts as seen when this one started."""
        young = self._last_round - self._started < self.queries.keep_seconds
        values = {name: stored[name] for name in self._samples if young and name in stored}
        for name, samples in self._samples.items():
            if sample := next(filter(None, map(samples.get, known_as)), None):
                values[name] = sample.value
        return values

    async def ask(self) -> None:
        """One round of queries."""
        timeout = aiohttp.ClientTimeout(total=_TIMEOUT_SECONDS)
        async with aiohttp.ClientSession(timeout=timeout) as session:
            answers = await asyncio.gather(*(self._answer(session, it) for it in self.queries.properties.values()))
        now, problems = time.monotonic(), {}
        for name, (values, problem) in zip(self.queries.properties, answers, strict=True):
            kept = {key: it for key, it in self._samples[name].items() if now - it.seen < self.queries.keep_seconds}
            self._samples[name] = kept | {cluster: _Sample(value, now) for cluster, value in values.items()}
            if problem:
                problems[name] = problem
        self.problems, self._last_round, self.asked = problems, now, True

    async def _answer(self, session: aiohttp.ClientSession, query: str) -> tuple[dict[str, str], str]:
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


def _read(status: int, body: bytes, label: str) -> tuple[dict[str, str], str]:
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
    values = {cluster: text for cluster, text in texts.items() if parse_quantity(text) is not None}
    if repeated := sorted(cluster for cluster, count in counts.items() if count > 1):
        return values, f"gave several series for {some(repeated)}: aggregate it by {label}"
    return values, "" if values else f"gave no number with the label {label}"
