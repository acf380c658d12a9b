"""Lets a placeholder ask Cluster Autoscaler for a node only briefly, so that it does not ask beside its pods.

The autoscaler looks the moment that a pod is unschedulable, often before we can delete the placeholder.
So a placeholder is paused:

- At first, while the autoscaler would pass over it as too new and then sleep. Ending this pause wakes the autoscaler.
- While its node is coming. Pods of higher priority would be given that node, and it would buy another.
"""

import logging
from collections.abc import Callable
from contextlib import suppress

from placement.agent.capacity.lenient import at
from placement.agent.capacity.optional import OptionalWatch
from placement.api.names import Json
from placement.kube.client import Client
from placement.kube.errors import Forbidden, NotFound
from placement.kube.resource import EVENT, POD

log = logging.getLogger(__name__)

DELAY_ANNOTATION = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay"
NEW_SECONDS = 3
AT_FIRST = "8s"  # it runs out by itself if we cannot end it
FOR_EVER = "8760h"


class Pauses:
    def __init__(self, client: Client, namespace: str, on_change: Callable[[], None]) -> None:
        self._client, self._namespace = client, namespace
        self._refused = False
        self.events = OptionalWatch(
            client,
            EVENT,
            _pod_of,
            on_change,
            namespace=namespace,
            field_selector="reason=TriggeredScaleUp",
            without="placeholders may buy nodes again when their pods arrive",
        )

    def served(self, *, scaling_up: bool) -> set[str]:
        """The UIDs of the pods whose nodes are coming. None once the scale-up has ended: it may have failed."""
        return set(self.events.values()) if scaling_up else set()

    async def delay(self, pod: str, value: str | None) -> None:
        try:
            with suppress(NotFound):
                await self._client.patch(
                    POD, self._namespace, pod, {"metadata": {"annotations": {DELAY_ANNOTATION: value}}}
                )
        except Forbidden as error:
            if not self._refused:
                log.warning("placeholders may buy nodes again when their pods arrive: %s", error)
            self._refused = True


def delay_of(pod: Json) -> str | None:
    value: str | None = at(pod, "metadata", "annotations", DELAY_ANNOTATION)
    return value


def _pod_of(event: Json) -> str:
    return str(at(event, "involvedObject", "uid"))
