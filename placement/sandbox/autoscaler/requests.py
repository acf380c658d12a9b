"""Answers ProvisioningRequests, and holds the room of those that are booked."""

from collections.abc import Sequence
from contextlib import suppress

from placement.api.names import Json, Ref
from placement.api.status import true_condition
from placement.api.times import format_time, parse_time
from placement.kube.client import Client
from placement.kube.errors import Conflict, Invalid, NotFound, NotInstalled
from placement.kube.resource import POD_TEMPLATE
from placement.sandbox.autoscaler.cloud import Cloud
from placement.sandbox.autoscaler.pace import Pace
from placement.sandbox.autoscaler.seating import Host, Pods, seat, without_seat
from placement.sandbox.kinds import PROVISIONING_REQUEST

ATOMIC = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
CHECK = "check-capacity.autoscaling.x-k8s.io"
_CONSUME_ANNOTATIONS = tuple(
    f"{prefix}/consume-provisioning-request" for prefix in ("autoscaling.x-k8s.io", "cluster-autoscaler.kubernetes.io")
)


def consumed_request(pod: Json) -> Ref | None:
    annotations = pod["metadata"].get("annotations") or {}
    name = next((annotations[key] for key in _CONSUME_ANNOTATIONS if key in annotations), None)
    return Ref(pod["metadata"]["namespace"], name) if name else None


class Requests:
    def __init__(self, client: Client, cloud: Cloud, pace: Pace) -> None:
        self._client, self._cloud, self._pace = client, cloud, pace
        self._retries: dict[str, tuple[float, float]] = {}
        """By uid: when to try again, and how long that wait was."""

    def retry_now(self) -> None:
        self._retries.clear()

    async def next_in_line(self, hosts: list[Host], pods: Sequence[Json], now: float) -> Json | None:
        """Seats what is booked on `hosts`, and returns the oldest request that is due an answer."""
        try:
            live = list(filter(_is_live, await self._client.list(PROVISIONING_REQUEST)))
        except NotInstalled:
            return None
        uids = {request["metadata"]["uid"] for request in live}
        self._retries = {uid: retry for uid, retry in self._retries.items() if uid in uids}
        live.sort(key=lambda it: it["metadata"]["creationTimestamp"])
        due = []
        for request in live:
            if true_condition(request, "Provisioned"):
                with suppress(NotFound, Conflict):  # it was deleted or changed meanwhile
                    await self._hold(request, hosts, pods, now)
            elif self._retries.get(request["metadata"]["uid"], (0, 0))[0] <= now:
                due.append(request)
        return next(iter(due), None)

    async def answer(self, request: Json, hosts: list[Host], now: float) -> None:
        with suppress(NotFound, Conflict):
            await self._answer(request, hosts, now)

    async def _hold(self, request: Json, hosts: list[Host], pods: Sequence[Json], now: float) -> None:
        wanted = await self._pods_of(request)
        bound = sum(consumed_request(pod) == Ref.of(request) for pod in pods if pod["spec"].get("nodeName"))
        if wanted is None:
            await self._set(request, "Failed", "FailedToBookCapacity", now)
        elif bound >= sum(each.number for each in wanted):
            await self._set(request, "BookingExpired", "CapacityBookingConsumed", now)
        elif (
            now - (parse_time(true_condition(request, "Provisioned").get("lastTransitionTime")) or 0)
            >= self._pace.booking
        ):
            await self._set(request, "BookingExpired", "CapacityReservationTimeExpired", now)
        else:
            seat(hosts, wanted)  # in full, even if some of its pods have landed

    async def _answer(self, request: Json, hosts: list[Host], now: float) -> None:
        wanted, spec = await self._pods_of(request), request["spec"]
        if wanted is None:
            await self._set(request, "Failed", "FailedToCreatePods", now)
            return
        if not true_condition(request, "Accepted"):
            request = await self._set(request, "Accepted", "Accepted", now)
        unseated, atomic = without_seat(hosts, wanted), spec["provisioningClassName"] == ATOMIC
        if not unseated or (atomic and await self._cloud.grow(hosts, unseated, now)):
            seat(hosts, wanted)
            await self._set(request, "Provisioned", "CapacityIsProvisioned" if unseated else "CapacityIsFound", now)
        elif not atomic and (spec.get("parameters") or {}).get("noRetry") == "true":
            await self._set(request, "Failed", "CapacityIsNotFound", now)
        else:
            uid, first = request["metadata"]["uid"], self._pace.first_retry
            wait = min(2 * self._retries[uid][1], 10 * first) if uid in self._retries else first
            self._retries[uid] = now + wait, wait
            await self._set(request, "Provisioned", "CapacityIsNotFound", now, status="False")

    async def _pods_of(self, request: Json) -> list[Pods] | None:
        """None if a template is missing."""
        wanted, namespace = [], request["metadata"]["namespace"]
        for pod_set in request["spec"]["podSets"]:
            try:
                template = await self._client.get(POD_TEMPLATE, namespace, pod_set["podTemplateRef"].get("name", ""))
            except (NotFound, Invalid):
                return None
            wanted.append(Pods(template["template"]["spec"], pod_set["count"]))
        return wanted

    async def _set(self, request: Json, type_: str, reason: str, now: float, status: str = "True") -> Json:
        condition = {
            "type": type_,
            "status": status,
            "reason": reason,
            "message": "Set by the sandbox's simulated autoscaler.",
            "observedGeneration": request["metadata"]["generation"],
            "lastTransitionTime": format_time(int(now)),
        }
        before = (request.get("status") or {}).get("conditions") or ()
        conditions = [*(each for each in before if each["type"] != type_), condition]
        updated = {**request, "status": {"conditions": conditions}}
        return await self._client.replace(PROVISIONING_REQUEST, updated, subresource="status")


def _is_live(request: Json) -> bool:
    ended = any(true_condition(request, type_) for type_ in ("Failed", "BookingExpired", "CapacityRevoked"))
    return not ended and request["spec"]["provisioningClassName"] in (ATOMIC, CHECK)
