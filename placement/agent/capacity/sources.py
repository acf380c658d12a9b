"""Watches the autoscalers' objects, and adds up their headroom."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from placement.agent.capacity import cluster_api, karpenter
from placement.agent.capacity.census import Census
from placement.agent.capacity.cluster_api import Infrastructure
from placement.agent.capacity.groups import Forecast, Group, Headroom
from placement.agent.capacity.lenient import at
from placement.agent.capacity.optional import OptionalWatch
from placement.agent.capacity.settings import Settings
from placement.agent.capacity.shapes import ShapeStore
from placement.agent.capacity.status_map import read_status, written_at
from placement.agent.capacity.template import Template
from placement.api.names import Json, Ref
from placement.kube.client import Client
from placement.kube.errors import Forbidden, KubeError, NotFound, NotInstalled
from placement.kube.resource import CONFIG_MAP

log = logging.getLogger(__name__)

STATUS_VALID_SECONDS = 900.0
"""A running autoscaler rewrites its status on every loop. One that has crashed leaves it behind."""
_FIRST_ANSWER_SECONDS = 10
_REREAD_SIZES_SECONDS = 60


class Sources:
    def __init__(
        self, member: Client, management: Client, settings: Settings, census: Census, on_change: Callable[[], None]
    ) -> None:
        self.answered = False
        """Each source has been read or found absent, or has had its time."""
        self._management, self._settings, self._census, self._on_change = management, settings, census, on_change
        self._forecast = Forecast(settings.node_groups)
        self._shapes = ShapeStore(member, settings.namespace, on_change)
        self._status_written_at = 0.0
        self._sizes: dict[Infrastructure, Template] = {}
        self._machines_changed = asyncio.Event()
        namespace, name = settings.status_config_map or Ref("", "")
        self._status = OptionalWatch(
            member,
            CONFIG_MAP,
            self._read_status,
            on_change,
            namespace=namespace,
            field_selector=f"metadata.name={name}",
        )
        self._machines = [
            OptionalWatch(
                management, kind, cluster_api.read_scalable, self._on_machines, namespace=settings.cluster_api_namespace
            )
            for kind in cluster_api.scalable_kinds(settings)
        ]
        self._node_pools = OptionalWatch(member, karpenter.NODE_POOL, karpenter.read_node_pool, on_change)
        self._launches = OptionalWatch(member, karpenter.NODE_CLAIM, karpenter.read_launch, on_change)

    @property
    def scaling_up(self) -> bool:
        return any(group.growing for group in self._listed_groups())

    def headroom(self) -> list[Headroom]:
        nodes = self._census.nodes.values()
        groups = [*cluster_api.node_groups(self._our_machines(), nodes, self._sizes), *self._listed_groups()]
        self._forecast.last_seen = {**self._shapes.stored, **self._forecast.last_seen}
        found = self._forecast.headroom(groups, self._census)
        if self.answered:
            self._shapes.save(self._forecast.last_seen)
        return [*found, *karpenter.pool_headroom(self._node_pools.values(), self._launches.values(), nodes)]

    async def run(self, nodes_known: asyncio.Event) -> NoReturn:
        watches: list[OptionalWatch[Any]] = [self._status] if self._settings.status_config_map else []
        if self._settings.cluster_api:
            watches += self._machines
        if self._settings.karpenter:
            watches += [self._node_pools, self._launches]
        async with asyncio.TaskGroup() as tasks:
            if self._settings.namespace:
                watches.append(self._shapes.watch)
                tasks.create_task(self._shapes.run())
            for watch in watches:
                tasks.create_task(watch.run())
            await nodes_known.wait()  # they say which machines are ours
            # So that the first report after a restart does not take the headroom away for a moment.
            with suppress(TimeoutError):
                async with asyncio.timeout(_FIRST_ANSWER_SECONDS):
                    for watch in watches:
                        await watch.answered.wait()
                    await self._read_sizes()
            self.answered = True
            self._on_change()
            await self._keep_sizes()
        raise AssertionError("the watches never end")

    def _listed_groups(self) -> list[Group]:
        return [group for listed in self._status.values() for group in listed] if self._status_is_fresh() else []

    def _status_is_fresh(self) -> bool:
        return time.time() - self._status_written_at < STATUS_VALID_SECONDS

    def _read_status(self, obj: Json) -> tuple[Group, ...]:
        """Its time is kept apart from the groups, as it changes with every loop."""
        was_fresh, now = self._status_is_fresh(), time.time()
        self._status_written_at = min(written_at(obj) or now, now)
        if self._status_is_fresh() != was_fresh:
            self._on_change()
        return read_status(at(obj, "data", "status") or "")

    def _our_machines(self) -> list[cluster_api.Scalable]:
        found = [each for watch in self._machines for each in watch.values()]
        return cluster_api.of_this_cluster(found, self._census.nodes.values(), self._settings.cluster_api_cluster)

    def _on_machines(self) -> None:
        self._machines_changed.set()
        self._on_change()

    async def _keep_sizes(self) -> None:
        """Every provider has kinds of its own, which rarely change, so they are read and not watched."""
        while True:
            try:
                async with asyncio.timeout(_REREAD_SIZES_SECONDS):
                    await self._machines_changed.wait()
            except TimeoutError:
                await self._read_sizes()
            else:
                self._machines_changed.clear()
                if self._templates_in_use() != self._sizes.keys():
                    await self._read_sizes()

    def _templates_in_use(self) -> set[Infrastructure]:
        scaled = (each for each in self._our_machines() if each.max_size and not each.owner)
        return {each.infrastructure for each in scaled if each.infrastructure}

    async def _read_sizes(self) -> None:
        sizes = {template: await self._size_of(template) for template in self._templates_in_use()}
        if sizes != self._sizes:
            self._sizes = sizes
            self._on_change()

    async def _size_of(self, template: Infrastructure) -> Template:
        try:
            return cluster_api.read_machine(await self._management.get(template.kind, *template.ref))
        except KubeError as error:
            if template not in self._sizes:
                log.info("the machine size in %s %s is unknown: %s", template.kind.kind, template.ref, error)
            gone = isinstance(error, NotInstalled | NotFound | Forbidden)
            return cluster_api.UNKNOWN if gone else self._sizes.get(template, cluster_api.UNKNOWN)
