"""Reads from an ApplicationSet which decisions it follows."""

from collections.abc import Iterator
from typing import NamedTuple

import orjson

from placement.api.names import Json, Kind
from placement.bridges.argocd.query import INPUT_KEYS, By, Subject

APPLICATION_SET = Kind("argoproj.io", "ApplicationSet", "applicationsets", ("v1alpha1",))
REFRESH_ANNOTATION = "argocd.argoproj.io/application-set-refresh"
ANY = "*"
"""In a subject, stands for what a template or a label selector decides."""

_GENERATOR_FAILED = "ApplicationGenerationFromParamsError"


class AppSet(NamedTuple):
    patterns: frozenset[Subject]
    reads_properties: bool
    failing: bool
    """Whether a generator gave Argo CD an error the last time."""

    @classmethod
    def read(cls, obj: Json, argocd_namespace: str) -> "AppSet":
        spec, conditions = obj.get("spec") or {}, (obj.get("status") or {}).get("conditions") or ()
        return cls(
            patterns=frozenset(_patterns(spec, argocd_namespace)),
            reads_properties=b"properties" in orjson.dumps(spec),
            failing=any(
                (each.get("type"), each.get("status"), each.get("reason"))
                == ("ErrorOccurred", "True", _GENERATOR_FAILED)
                for each in conditions
            ),
        )


def refresh_patch(nonce: str) -> Json:
    """Argo CD leaves the annotation in place after an error, and overlooks a value that is already there."""
    return {"metadata": {"annotations": {REFRESH_ANNOTATION: f"placement-{nonce}"}}}


def patterns_matching(subject: Subject) -> set[Subject]:
    return {Subject(namespace, subject.by, key) for namespace in (subject.namespace, ANY) for key in (subject.key, ANY)}


def _patterns(parent: object, argocd_namespace: str) -> Iterator[Subject]:
    generators = _dig(parent, "generators")
    for generator in generators if isinstance(generators, list) else ():
        for combination in ("matrix", "merge"):
            yield from _patterns(_dig(generator, combination), argocd_namespace)
        if resource := _dig(generator, "clusterDecisionResource"):
            yield Subject(argocd_namespace, By.STATUS, _literal(_dig(resource, "name")) or ANY)
        given = _dig(generator, "plugin", "input", "parameters")
        for by in INPUT_KEYS:
            if (namespace := _literal(_dig(given, "namespace"))) and (key := _literal(_dig(given, by))):
                yield Subject.of(namespace, by, key)


def _dig(value: object, *path: str) -> object:
    """Nested generators and plugin inputs have no schema, so they may hold anything."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _literal(value: object) -> str | None:
    if not isinstance(value, str):
        return None
    return ANY if "{{" in value else value
