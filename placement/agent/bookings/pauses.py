"""Keeps a placeholder whose node is on its way from buying another.

Cluster Autoscaler gives coming nodes to the pods of highest priority, and looks the moment that a pod is unschedulable.
So when the workload's pods arrive, it would buy for the placeholders again before we could delete them.
"""

from collections.abc import Callable
from contextlib import suppress

from placement.agent.capacity.lenient import at
from placement.agent.capacity.optional import OptionalWatch
from placement.api.names import Json
from placement.kube.client import Client
from placement.kube.errors import NotFound
from placement.kube.resource import EVENT, POD

DELAY_ANNOTATION = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay"
_FOR_EVER = "8760h"


class Pauses:
    def __init__(self, client: Client, namespace: str, on_change: Callable[[], None]) -> None:
        self._client, self._namespace = client, namespace
        self.events = OptionalWatch(
            client,
            EVENT,
            _pod_of,
            on_change,
            namespace=namespace,
            field_selector="reason=TriggeredScaleUp",
            without="placeholders may buy nodes again when their pods arrive",
        )

    def due(self, *, scaling_up: bool) -> set[str]:
        """The UIDs of the pods to pause. None once the scale-up has ended: if it failed, they must ask again."""
        return set(self.events.values()) if scaling_up else set()

    async def mark(self, pod: str, *, paused: bool) -> None:
        patch = {"metadata": {"annotations": {DELAY_ANNOTATION: _FOR_EVER if paused else None}}}
        with suppress(NotFound):
            await self._client.patch(POD, self._namespace, pod, patch)


def is_paused(pod: Json) -> bool:
    return at(pod, "metadata", "annotations", DELAY_ANNOTATION) is not None


def _pod_of(event: Json) -> str:
    return str(at(event, "involvedObject", "uid"))
