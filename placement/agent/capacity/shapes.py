"""What the nodes of a group are like while it has none: as declared, or as last seen. A ConfigMap keeps the latter."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from typing import NoReturn

import orjson
from pydantic import Field, TypeAdapter, ValidationError

from placement.agent.capacity import amounts
from placement.agent.capacity.lenient import at
from placement.agent.capacity.nodes import DEFAULT_PODS, read_taints
from placement.agent.capacity.optional import LOOK_AGAIN_SECONDS, OptionalWatch
from placement.agent.capacity.template import Template
from placement.api.base import LabelKey, LabelValue, Resources, Strict
from placement.api.names import Json, Ref
from placement.api.taints import Effect
from placement.engine.fleet.resources import PODS
from placement.kube.client import Client
from placement.kube.errors import KubeError
from placement.kube.resource import CONFIG_MAP

log = logging.getLogger(__name__)

CONFIG_MAP_NAME = "placement-node-groups"
_KEY = "groups"


class _Taint(Strict):
    key: LabelKey
    value: LabelValue = ""
    effect: Effect


class NodeShape(Strict):
    """A new node of one group."""

    name: str = Field(min_length=1)
    allocatable: Resources = Field(min_length=1)
    labels: dict[LabelKey, LabelValue] = Field({})
    taints: list[_Taint] = Field([])

    @property
    def template(self) -> Template:
        taints = read_taints([each.model_dump() for each in self.taints])
        return Template(self.labels, taints, {PODS: DEFAULT_PODS, **amounts.read(self.allocatable)})


_SHAPES = TypeAdapter(list[NodeShape])


class ShapeStore:
    """It is watched, so that a standby knows what the leader has seen."""

    def __init__(self, client: Client, namespace: str, on_change: Callable[[], None]) -> None:
        self._client, self._ref = client, Ref(namespace, CONFIG_MAP_NAME)
        self._unsaved: asyncio.Queue[Mapping[str, Template]] = asyncio.Queue(1)
        self.watch = OptionalWatch(
            client,
            CONFIG_MAP,
            _read,
            on_change,
            namespace=namespace,
            field_selector=f"metadata.name={CONFIG_MAP_NAME}",
            without="a restart forgets the shapes of node groups at zero",
        )

    @property
    def stored(self) -> Mapping[str, Template]:
        return next(iter(self.watch.values()), {})

    def save(self, shapes: Mapping[str, Template]) -> None:
        if self._unsaved.full():
            self._unsaved.get_nowait()
        if shapes != self.stored:
            self._unsaved.put_nowait(shapes)

    async def run(self) -> NoReturn:
        """A write that fails is made up for after a later report."""
        logged = ""
        while True:
            shapes = await self._unsaved.get()
            text = orjson.dumps([_written(name, shapes[name]) for name in sorted(shapes)]).decode()
            try:
                obj = {"metadata": self._ref._asdict(), "data": {_KEY: text}}
                await self._client.apply(CONFIG_MAP, obj, field_manager="placement-agent")
            except KubeError as error:
                if str(error) != logged:
                    log.warning("cannot store the shapes of node groups: %s", logged := str(error))
                await asyncio.sleep(LOOK_AGAIN_SECONDS)


def _written(name: str, template: Template) -> Json:
    taints = [{"key": key, "value": value, "effect": effect} for key, value, effect in template.taints]
    return {"name": name, "allocatable": amounts.written(template.free), "labels": template.labels, "taints": taints}


def _read(obj: Json) -> dict[str, Template]:
    try:
        return {each.name: each.template for each in _SHAPES.validate_json(at(obj, "data", _KEY) or "[]")}
    except ValidationError:
        log.warning("the ConfigMap %s cannot be read, and will be written afresh", Ref.of(obj))
        return {}
