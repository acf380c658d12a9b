"""Wires capacity, bookings and the report together.

Nothing is changed in the member, and nothing reported, unless this process leads and follows both clusters.
"""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NoReturn

from placement.agent import capacity
from placement.agent.bookings import booker
from placement.agent.debouncer import Debouncer
from placement.agent.publisher import Publisher
from placement.agent.queues import Queues
from placement.agent.registration import keep_profile
from placement.agent.renewal import Renewal, Storage
from placement.api import names
from placement.api.names import Json, Kind, Ref
from placement.decisions.excerpts import excerpt_name
from placement.engine.fleet.resources import UsageKey
from placement.kube.backoff import backoff
from placement.kube.client import Client
from placement.kube.errors import KubeError, NotFound
from placement.kube.informer import Change, Informer
from placement.kube.lease import Lease

log = logging.getLogger(__name__)

_PASSES_A_REPORT = 10
_LONGEST_WAIT = 30.0  # so that a step of the wall clock is noticed
_HELD_UP_WAIT = 1.0


@dataclass(frozen=True)
class Settings:
    cluster: Ref
    room: capacity.Settings = field(default_factory=capacity.Settings)
    bookings: booker.Settings = field(default_factory=booker.Settings)
    register: bool = False
    valid_seconds: int = 300
    debounce_seconds: float = 5
    lease_seconds: float | None = None
    """None: no election."""
    token: Storage | None = None
    """None: the hub token is not renewed."""


class Agent:
    def __init__(self, hub: Client, member: Client, management: Client | None, settings: Settings) -> None:
        self._hub, self._member, self._settings = hub, member, settings
        self._debouncer, self._loaded = Debouncer(), asyncio.Event()
        self._capacity = capacity.Capacity(
            member,
            management,
            replace(settings.room, namespace=settings.bookings.style.namespace),
            on_change=self._note_change,
            on_arrival=self._note_arrival,
        )
        self._booker = booker.Booker(
            member, settings.cluster, self._capacity, settings.bookings, on_change=self._debouncer.trigger
        )
        own = f"metadata.name={excerpt_name(settings.cluster)}"
        self._decisions = Informer(
            hub, names.DECISION, self._take_excerpt, on_sync=self._hub_came_or_went, field_selector=own
        )
        self._queues = Queues(member, self._debouncer.trigger)
        self._publisher = Publisher(
            hub,
            settings.cluster,
            capacity=lambda: self._capacity.report() | self._queues.report(),
            bookings=self._vouched_bookings,
            after_beat=self._keep_profile,
            valid_seconds=settings.valid_seconds,
            debounce_seconds=settings.debounce_seconds,
        )
        self._lease: Lease | None = None
        if settings.lease_seconds:
            namespace = settings.bookings.style.namespace
            name = names.shorten(f"placement-agent.{settings.cluster.namespace}.{settings.cluster.name}", 253)
            self._lease = Lease(member, namespace, name, duration=settings.lease_seconds, on_change=self._lead)
            hub.fence = member.fence = self._lease.fence
        self._leading = self._lease is None
        self._term = 0  # counts every gain and loss of the lease
        self._resumed_in: int | None = None
        self._error: KubeError | None = None

    def problem(self) -> str | None:
        """Why it is not ready. A warm standby is ready."""
        if not self._synced():
            return str(self._decisions.error or self._capacity.error or "the caches are filling")
        errors = [self._lease and self._lease.error, *((self._publisher.error, self._error) if self._leading else ())]
        return next((str(error) for error in errors if error), None)

    async def run(self, stop: asyncio.Event) -> None:
        """On `stop` it leaves its bookings in place, for the next agent to adopt."""
        async with asyncio.TaskGroup() as group:
            services = [self._book(), self._publisher.run(), self._capacity.run(), self._decisions.run()]
            tasks = [group.create_task(service) for service in (*services, self._booker.holds.run())]
            tasks.append(group.create_task(self._queues.run()))
            if storage := self._settings.token:
                renewal = Renewal(self._hub, self._member, self._settings.cluster, storage)
                tasks.append(group.create_task(renewal.run()))
            campaign = group.create_task(self._campaign(self._lease)) if self._lease else None
            await stop.wait()
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            if self._lease and campaign:
                await self._lease.release()
                campaign.cancel()

    async def _campaign(self, lease: Lease) -> NoReturn:
        """Only with full caches: an agent that cannot work must not keep one that can from leading."""
        await self._loaded.wait()
        await lease.run()

    def _synced(self) -> bool:
        return self._capacity.synced and self._decisions.synced

    def _in_touch(self) -> bool:
        return self._leading and self._synced()

    def _may_act(self) -> bool:
        return self._in_touch() and self._resumed_in == self._term and not self._publisher.cut_off

    def _vouched_bookings(self) -> list[Json] | None:
        return self._booker.report() if self._in_touch() and self._resumed_in == self._term else None

    async def _book(self) -> NoReturn:
        failures, wait = 0, 0.0
        while True:
            await self._debouncer.wait(wait, rest=self._settings.debounce_seconds / _PASSES_A_REPORT)
            try:
                wait, failures, self._error = await self._pass(), 0, None
            except KubeError as error:
                if str(error) != str(self._error):
                    log.warning("cannot look after the bookings, and will try again: %s", error)
                failures, self._error = failures + 1, error
                wait = backoff(failures, 0.2, _LONGEST_WAIT)
            self._publisher.debouncer.trigger()

    async def _pass(self) -> float:
        """Returns the seconds until the next."""
        if self._in_touch() and self._resumed_in != self._term:
            term = self._term
            status: Json = {}
            with suppress(NotFound):
                status = (await self._hub.get(names.MEMBER, *self._settings.cluster)).get("status") or {}
            await self._booker.resume(status)
            self._publisher.start_afresh()
            self._resumed_in = term
        if not self._may_act():
            self._booker.wants.interrupt()
            return _HELD_UP_WAIT
        again = await self._booker.reconcile(round(time.time(), 3), self._may_act)
        return min(again - time.time(), _LONGEST_WAIT if self._may_act() else _HELD_UP_WAIT)

    async def _keep_profile(self) -> None:
        if self._settings.register:
            await keep_profile(self._hub, self._member, self._settings.cluster, time.time())

    def _take_excerpt(self, change: Change[Kind]) -> None:
        if change.obj:
            self._booker.wants.take(change.obj)
        else:
            self._booker.wants.drop(Ref(*change.key).namespace)
        self._debouncer.trigger()

    def _hub_came_or_went(self) -> None:
        self._booker.wants.interrupt()
        self._note_change()

    def _note_change(self) -> None:
        if self._synced():
            self._loaded.set()
        self._debouncer.trigger()

    def _note_arrival(self, key: UsageKey) -> None:
        if key in self._booker.awaited:
            self._debouncer.hurry()

    def _lead(self, leading: bool) -> None:
        self._leading = leading
        self._term += 1
        self._debouncer.trigger()
