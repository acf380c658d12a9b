"""Plays the kubelet and the node controller for fake nodes: they become Ready, bound pods run, deleted ones go."""

import asyncio
import logging
import time
from collections.abc import Awaitable
from contextlib import suppress
from typing import NoReturn

from placement.api.names import Json, Ref
from placement.api.times import format_time
from placement.kube.client import Client
from placement.kube.errors import Conflict, KubeError, NotFound
from placement.kube.informer import Change, Informer
from placement.kube.resource import NODE, POD, BuiltIn
from placement.sandbox.fake_nodes import NOT_READY_TAINT, is_fake, readiness, taints_of

log = logging.getLogger(__name__)

_PASS_SECONDS = 0.1


class FakeKubelet:
    def __init__(self, client: Client) -> None:
        self.starts_nodes = True
        """While false, new nodes stay unready."""
        self._client = client
        self._nodes: dict[str, Json] = {}
        self._pods: dict[Ref, Json] = {}
        self._gone: set[str] = set()
        """Fake nodes that were deleted and may have left pods."""

    async def run(self) -> NoReturn:
        nodes = Informer(self._client, NODE, self._on_node)
        pods = Informer(self._client, POD, self._on_pod, field_selector="spec.nodeName!=")
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(nodes.run())
            tasks.create_task(pods.run())
            while True:
                await asyncio.gather(*map(_attempt, self._chores()))
                await asyncio.sleep(_PASS_SECONDS)
        raise AssertionError("the loop never ends")

    def _on_node(self, change: Change[BuiltIn]) -> None:
        (_, name), node = change.key, change.obj
        if self._nodes.pop(name, None) and not node:
            self._gone.add(name)
        if node:
            self._gone.discard(name)
            if is_fake(node):
                self._nodes[name] = node

    def _on_pod(self, change: Change[BuiltIn]) -> None:
        if change.obj:
            self._pods[Ref(*change.key)] = change.obj
        else:
            del self._pods[Ref(*change.key)]

    def _chores(self) -> list[Awaitable[object]]:
        """Every write names the version that it was worked out from, so a stale cache does no harm."""
        chores: list[Awaitable[object]] = []
        for name, node in self._nodes.items():
            kept = [taint for taint in taints_of(node) if taint["key"] != NOT_READY_TAINT]
            if readiness(node) is None and self.starts_nodes:
                patch = _at_version(node, status={"conditions": [_true("Ready", reason="FakeKubeletReady")]})
                chores.append(self._client.patch(NODE, "", name, patch, subresource="status"))
            elif readiness(node) == "True" and kept != taints_of(node):
                chores.append(self._client.patch(NODE, "", name, _at_version(node, spec={"taints": kept})))
        for ref, pod in self._pods.items():
            host, metadata = pod["spec"]["nodeName"], pod["metadata"]
            if host in self._gone or (host in self._nodes and "deletionTimestamp" in metadata):
                if metadata.get("deletionGracePeriodSeconds") != 0:  # or it only waits for a finalizer
                    chores.append(self._client.delete(POD, *ref, uid=metadata["uid"], grace_seconds=0))
            elif pod["status"].get("phase") == "Pending" and readiness(self._nodes.get(host, {})) == "True":
                conditions = [_true(each) for each in ("PodScheduled", "Initialized", "ContainersReady", "Ready")]
                patch = _at_version(pod, status={"phase": "Running", "conditions": conditions})
                chores.append(self._client.patch(POD, *ref, patch, subresource="status"))
        return chores


async def _attempt(chore: Awaitable[object]) -> None:
    try:
        with suppress(Conflict, NotFound):
            await chore
    except KubeError as error:
        log.debug("the fake kubelet will try again: %s", error)


def _at_version(obj: Json, **patch: Json) -> Json:
    return {"metadata": {"resourceVersion": obj["metadata"]["resourceVersion"]}, **patch}


def _true(condition: str, **more: str) -> Json:
    return {"type": condition, "status": "True", "lastTransitionTime": format_time(int(time.time())), **more}
