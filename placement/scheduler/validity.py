"""Puts conditions on a Member or a grant while it is invalid. An Event soon goes, and GitOps tools do not read it."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from placement.api import names
from placement.api.names import Json, Kind, Ref
from placement.api.status import STALLED, VALID
from placement.api.times import format_time
from placement.kube.client import Client
from placement.kube.errors import Conflict, KubeError, NotFound

log = logging.getLogger(__name__)

_RETRY_SECONDS = 15


class Validity:
    """The status patches that are due, and a task that sends them."""

    def __init__(self, client: Client, *, leading: Callable[[], bool]) -> None:
        self._client, self._leading = client, leading
        self._due: dict[tuple[Kind, Ref], Json] = {}
        self._news = asyncio.Event()

    def take(self, kind: Kind, ref: Ref, obj: Json | None, problem: str | None) -> None:
        if kind not in (names.MEMBER, names.GRANT):
            return
        self._due.pop((kind, ref), None)
        if obj is None:
            return
        # All conditions are ours. An agent could otherwise add one that holds up a GitOps tool.
        ours = {each["type"]: each for each in (obj.get("status") or {}).get("conditions") or ()}
        since = ours[VALID]["lastTransitionTime"] if VALID in ours else format_time(int(time.time()))
        said = {
            "reason": "InvalidSpec",
            "message": problem,
            "observedGeneration": obj["metadata"].get("generation"),
            "lastTransitionTime": since,
        }
        wanted = {
            name: said | {"type": name, "status": state}
            for name, state in ((VALID, "False"), (STALLED, "True"))
            if problem
        }
        if wanted != ours:
            version = {"resourceVersion": obj["metadata"]["resourceVersion"]}
            self._due[kind, ref] = {"metadata": version, "status": {"conditions": list(wanted.values()) or None}}
            self.look()

    def look(self) -> None:
        self._news.set()

    async def run(self) -> NoReturn:
        while True:
            await self._news.wait()
            self._news.clear()
            for key in list(self._due) if self._leading() else ():
                if patch := self._due.pop(key, None):
                    await self._send(*key, patch)

    async def _send(self, kind: Kind, ref: Ref, patch: Json) -> None:
        try:
            with suppress(Conflict, NotFound):  # the watch brings what has changed
                await self._client.patch(kind, *ref, patch, subresource="status")
        except KubeError as error:
            log.warning("cannot write the conditions of %s %s: %s", kind.kind, ref, error)
            self._due.setdefault((kind, ref), patch)
            await asyncio.sleep(_RETRY_SECONDS)
            self.look()
