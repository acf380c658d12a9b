"""What a generator asks for."""

import re
from enum import StrEnum
from http import HTTPStatus
from typing import NamedTuple

import orjson

from placement.api.applicationset import AS_CLUSTERS, AS_INPUT
from placement.api.errors import unknown_field
from placement.api.names import shorten
from placement.api.text import clip
from placement.bridges.argocd.errors import Refusal


class By(StrEnum):
    PLACEMENT = "placement"
    PLACEMENT_KEY = "placementKey"
    DECISION_KEY = "decisionKey"


_PARAMETERS = ("namespace", *map(str, By), "group", AS_INPUT)


class Subject(NamedTuple):
    """One way to name a decision."""

    namespace: str
    by: By
    key: str

    @classmethod
    def of(cls, namespace: str, by: By, key: str) -> "Subject":
        return cls(namespace, by, shorten(key) if by in (By.PLACEMENT_KEY, By.DECISION_KEY) else key)

    @property
    def short(self) -> str:
        return f"{self.namespace}/{self.by}/{self.key}"

    def __str__(self) -> str:
        return clip(f"{self.by} {self.key} in namespace {self.namespace}", 400)


class Query(NamedTuple):
    subject: Subject
    group: str | None
    app_set: str = ""
    """The name of the ApplicationSet that asks."""
    as_clusters: bool = False


def parse_query(body: bytes) -> Query:
    try:
        request = orjson.loads(body)
        parameters = request["input"]["parameters"]
    except (ValueError, TypeError, KeyError):
        parameters = None
    if not isinstance(parameters, dict):
        raise _bad("is required, as a map in a JSON body")
    if type(parameters.get("group")) is int:
        parameters["group"] = str(parameters["group"])
    for name, value in parameters.items():
        # Passed over, a mistyped `group` would deploy everywhere at once.
        if name not in _PARAMETERS:
            raise _bad(f"{clip(name, 100)}: {unknown_field(name, _PARAMETERS)}")
        if not (isinstance(value, str) and value):
            raise _bad(f"{name}: must be a string that is not empty")
    given = [by for by in By if by in parameters]
    if "namespace" not in parameters or len(given) != 1:
        raise _bad("give namespace, and exactly one of placement, placementKey and decisionKey")
    if parameters.get(AS_INPUT, AS_CLUSTERS) != AS_CLUSTERS:
        raise _bad(f"{AS_INPUT}: must be {AS_CLUSTERS}, or absent")
    app_set = request.get("applicationSetName", "")
    if not (isinstance(app_set, str) and re.fullmatch(r"[-a-z0-9.]{0,253}", app_set)):
        raise Refusal(HTTPStatus.BAD_REQUEST, "applicationSetName: must be an object's name")
    subject = Subject.of(parameters["namespace"], given[0], parameters[given[0]])
    return Query(subject, parameters.get("group"), app_set, AS_INPUT in parameters)


def _bad(problem: str) -> Refusal:
    return Refusal(HTTPStatus.BAD_REQUEST, f"input.parameters: {problem}")
