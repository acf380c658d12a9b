"""One pass over all bookings: gathers the facts, asks the rules, and carries out their answer."""

import logging
import math
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from prometheus_client import Counter
from pydantic import ValidationError

from placement.agent.bookings.holds import CapacityRequests
from placement.agent.bookings.lookalikes import Lookalikes, lookalikes_of
from placement.agent.bookings.manifests import Style, as_admitted
from placement.agent.bookings.phases import Phase
from placement.agent.bookings.probe import tolerates_requested
from placement.agent.bookings.rules import (
    HOLDING,
    BookingStep,
    CapacityRequest,
    Facts,
    Policy,
    Progress,
    advance,
    fail,
    resumed,
)
from placement.agent.bookings.shares import Budget, Seats, landed_of, waiting_of
from placement.agent.bookings.wants import Want, Wants
from placement.agent.capacity import Capacity
from placement.api.names import PLACEMENT_KEY_LABEL, Json, Ref, shorten
from placement.api.report import MAX_BOOKINGS, Booking
from placement.api.text import clip, counted
from placement.api.times import format_time, parse_time
from placement.engine.fleet.resources import UsageKey
from placement.kube.client import Client
from placement.kube.errors import Forbidden, Invalid, KubeError

log = logging.getLogger(__name__)

_OUTCOMES = Counter("placement_agent_bookings_total", "Bookings that reached a state.", ["state"])
_PROBE_AGAIN_SECONDS = 3600
_RETRY_SECONDS = 2
_REPORTED_FIRST = ("Failed", "Pending", "Booked", "Expired", "Landed")


class Method(StrEnum):
    AUTO = "auto"
    REQUESTS = "requests"
    PLACEHOLDERS = "placeholders"


@dataclass(frozen=True)
class Settings:
    method: Method = Method.AUTO
    style: Style = field(default_factory=Style)
    policy: Policy = field(default_factory=Policy)
    caps: Mapping[str, int | str] = field(default_factory=lambda: {"pods": 1000})
    linger_seconds: float = 5


class Booker:
    def __init__(
        self, member: Client, cluster: Ref, capacity: Capacity, settings: Settings, *, on_change: Callable[[], None]
    ) -> None:
        self.wants = Wants(settings.linger_seconds)
        self.holds = CapacityRequests(member, cluster, settings.style, on_change=on_change)
        self.awaited: set[UsageKey] = set()
        """The keys whose next pod must be answered before the autoscaler's next loop."""
        self._member, self._capacity, self._settings = member, capacity, settings
        self._policy = (
            settings.policy if settings.method is Method.AUTO else replace(settings.policy, answer_seconds=None)
        )
        self._progress: dict[Ref, Progress] = {}
        self._began: dict[Ref, float] = {}
        """From when unlabelled pods may be a booking's own. Never, once its workload has shown a labelled one."""
        self._budget = Budget(settings.caps)
        self._unanswered: set[str] = set()
        self._answered_at = 0.0
        self._ignored_until = 0.0
        self._probed_at = -math.inf

    async def resume(self, status: Json) -> None:
        """Takes over from whichever agent wrote this status."""
        self.holds.mark_stale()
        self.wants.interrupt()
        await self._probe(time.time())
        holds, reported = await self.holds.read(), dict(filter(None, map(_read, status.get("bookings") or ())))
        found = {ref: resumed(reported.get(ref), holds.get(ref, ())) for ref in reported.keys() | holds.keys()}
        self._progress = {ref: progress for ref, progress in found.items() if progress}
        self._began = {ref: _began(it) for ref, it in self._progress.items()}
        self._budget = Budget(self._settings.caps)

    def report(self) -> list[Json]:
        """Where there are too many, those that the scheduler acts on are kept."""
        urgent = sorted(self._progress, key=lambda ref: (_REPORTED_FIRST.index(self._progress[ref].state), ref))
        return [_written(ref, self._progress[ref]) for ref in sorted(urgent[:MAX_BOOKINGS])]

    async def reconcile(self, now: float, may_act: Callable[[], bool]) -> float:
        """Returns when to look again, if nothing changes before."""
        holds = await self.holds.read()
        self._note_answers([hold for each in holds.values() for hold in each], now)
        wants, lingering = self.wants.current(self._progress.keys() | holds.keys(), now)
        steps = self._plan(wants, holds, now)
        self.awaited = {
            key
            for want, step in steps
            if step.order or any(hold.may_buy for hold in holds.get(want.placement, ()))
            for key in ((want.placement.namespace, want.key), ("", want.placement.namespace), ("", want.key))
        }
        wakes = list(lingering.values())
        for ref in sorted((self._progress.keys() | holds.keys()) - wants.keys() - lingering.keys()):
            if may_act():
                await self._close(ref, holds.get(ref, ()))
        for want, step in steps:
            if may_act():
                wakes.append(await self._carry_out(want, step, holds.get(want.placement, ()), now))
        if may_act():
            await self.holds.sweep()
            wakes.append(await self.holds.pause(now, scaling_up=self._capacity.scaling_up))
        if now >= self._probed_at + _PROBE_AGAIN_SECONDS:
            await self._probe(now)
        return min(wakes, default=math.inf)

    async def _probe(self, now: float) -> None:
        tolerates = await tolerates_requested(self._member, self._settings.style)
        if tolerates is not None:
            self._capacity.tolerates_requested = tolerates
        self._probed_at = now

    def _plan(
        self, wants: Mapping[Ref, Want], holds: Mapping[Ref, list[CapacityRequest]], now: float
    ) -> list[tuple[Want, BookingStep]]:
        """Without a pause, so that landed pods and free room are of the same moment."""
        landed, seats = landed_of(wants.values(), self._capacity.landed), Seats(self._capacity.report)
        waiting = waiting_of(wants.values(), landed, self._capacity.waiting)
        alike = self._lookalikes(wants, now)
        for ref, pods in alike.items():
            landed[ref], waiting[ref] = pods
        for ref, want in wants.items():
            self._budget.enter(want, sum(hold.count for hold in holds.get(ref, ())))
        steps = []
        for ref in sorted(wants, key=self._seniority):
            want, before = wants[ref], self._progress.get(ref)
            if before and _is_guessed(before) and self._began[ref] == math.inf:
                # Those were strangers. Much later, it is likelier that the running workload has been given the label.
                before = None if now < before.since + self._policy.longest_hold else replace(before, message="")
            missing = want.replicas - landed[ref]
            at_rest = before and before.state in ("Landed", "Expired") and want.replicas <= before.replicas
            room = self._capacity.room_for(want.replica) - seats.taken_from(want) if missing and not at_rest else 0
            refused = any(hold.refused for hold in holds.get(ref, ()))
            groups = self._capacity.headroom_for(want.replica) if refused else []
            scattered = max(groups, default=0) < missing - room <= sum(groups)
            facts = Facts(landed[ref], room, *self._budget.allowance(want), self._answered_at, waiting[ref], scattered)
            step = advance(want, before, holds.get(ref, ()), facts, self._policy, now)
            if ref in alike and step.progress.state == "Landed":
                message = f"the pods that came for it lack the label {PLACEMENT_KEY_LABEL}={want.key}"
                step = step._replace(progress=replace(step.progress, message=message))
            self._budget.enter(want, missing - waiting[ref] if step.progress.state in HOLDING else 0)
            if step.progress.state == "Booked":
                seats.seat(want, missing)
            steps.append((want, step))
        return steps

    def _lookalikes(self, wants: Mapping[Ref, Want], now: float) -> dict[Ref, Lookalikes]:
        """A workload that has shown one labelled pod is taken to label them all."""
        for ref, want in wants.items():
            self._began[ref] = (
                math.inf if self._capacity.has_pods(ref.namespace, want.key) else self._began.get(ref, now)
            )
        unseen = [want for ref, want in wants.items() if self._began[ref] < math.inf]
        return lookalikes_of(unseen, self._began, self._capacity.keyless)

    def _seniority(self, ref: Ref) -> tuple[bool, float, Ref]:
        progress = self._progress.get(ref)
        return (progress.state != "Booked", progress.since, ref) if progress else (True, math.inf, ref)

    async def _carry_out(self, want: Want, step: BookingStep, holds: Sequence[CapacityRequest], now: float) -> float:
        """One booking's trouble does not hold up the others."""
        self._record(want.placement, step.progress)
        if step.ignored:
            log.warning("no autoscaler answers the request for %s: using placeholder pods", want.placement)
            self._ignored_until = now + _PROBE_AGAIN_SECONDS
        try:
            for hold in step.release:
                await self.holds.release(hold)
            for hold, number in step.trim:
                await self.holds.trim(hold, number)
            for count in step.order:
                if refusal := await self._order(want, step.progress, count, now):
                    self._record(want.placement, fail(step.progress, holds, refusal, self._policy, now).progress)
                    return now  # the next pass releases what was made
            if step.order:
                self._progress[want.placement] = replace(step.progress, owed=False)
        except KubeError as error:
            log.warning("will retry the booking of %s: %s", want.placement, error)
            return now + _RETRY_SECONDS
        return step.wake_at or math.inf

    async def _order(self, want: Want, progress: Progress, count: int, now: float) -> str | None:
        """Returns why the member refuses it, if it does."""
        method = self._settings.method
        if method is Method.REQUESTS and not self.holds.requests_served:
            return "the cluster does not serve ProvisioningRequests"
        unsupported = not self.holds.requests_served or now < self._ignored_until
        stem = shorten("-".join(want.placement).replace(".", "-"), 45)
        hold = CapacityRequest(
            name=f"{stem}-{secrets.token_hex(4)}",
            placement=want.placement,
            shape=want.shape,
            share=want.replicas,
            asked_at=progress.asked_at,
            renewals=progress.renewals,
            made_at=now,
            placeholders=method is Method.PLACEHOLDERS or unsupported,
            count=count,
        )
        replica = as_admitted(want.replica) if self._capacity.tolerates_requested else want.replica
        try:
            await self.holds.make(hold, replica, replica.provision_timeout_seconds + self._policy.longest_hold)
        except (Invalid, Forbidden) as error:
            return f"the cluster refused it: {error.message}"
        means = "placeholder pods" if hold.placeholders else "a ProvisioningRequest"
        log.info("asked for %s of %s with %s, %s", counted(hold.count, "replica"), want.placement, means, hold.name)
        return None

    async def _close(self, ref: Ref, holds: Sequence[CapacityRequest]) -> None:
        for hold in holds:
            await self.holds.release(hold)
        self._progress.pop(ref, None)
        self._began.pop(ref, None)
        self._budget.forget(ref)
        log.info("%s no longer asks this cluster to provision", ref)

    def _record(self, ref: Ref, progress: Progress) -> None:
        before, self._progress[ref] = self._progress.get(ref), progress
        if before is None or (before.state, before.since) != (progress.state, progress.since):
            _OUTCOMES.labels(progress.state).inc()
            log.info("the booking of %s is %s%s", ref, progress.state, progress.message and f": {progress.message}")

    def _note_answers(self, holds: list[CapacityRequest], now: float) -> None:
        if any(hold.name in self._unanswered and hold.phase not in (Phase.UNANSWERED, Phase.LAPSED) for hold in holds):
            self._answered_at = now
        self._unanswered = {hold.name for hold in holds if hold.phase is Phase.UNANSWERED}


def _is_guessed(progress: Progress) -> bool:
    return progress.state == "Landed" and bool(progress.message)


def _began(resumed: Progress) -> float:
    if resumed.state != "Landed":
        return resumed.asked_at
    return 0 if _is_guessed(resumed) else math.inf


def _read(entry: Json) -> tuple[Ref, Progress] | None:
    try:
        booking = Booking.model_validate(entry)
    except ValidationError:
        return None
    since, failures = parse_time(booking.since) or 0, int(booking.state == "Failed")
    progress = Progress(booking.state, booking.replicas, since, booking.message, failures=failures)
    return Ref(booking.namespace, booking.placement), progress


def _written(ref: Ref, progress: Progress) -> Json:
    return {
        "namespace": ref.namespace,
        "placement": ref.name,
        "replicas": progress.replicas,
        "state": progress.state,
        "since": format_time(progress.since),
        "message": clip(progress.message, 400),
    }
