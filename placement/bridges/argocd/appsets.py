"""Reads from an ApplicationSet which decisions it follows."""

from collections.abc import Iterator
from typing import NamedTuple

import orjson
from pydantic import TypeAdapter, ValidationError

from placement.api import names
from placement.api.applicationset import APPLICATION_SET as APPLICATION_SET
from placement.api.applicationset import children, dig
from placement.api.base import NamespaceName, ObjectName
from placement.api.names import Json, Ref
from placement.bridges.argocd.query import By, Subject
from placement.bridges.argocd.shares import Slot, mentions_share, slots
from placement.bridges.argocd.templates import covers_decision, has_fixed_names

REFRESH_ANNOTATION = "argocd.argoproj.io/application-set-refresh"
CHECKED_ANNOTATION = f"{names.GROUP}/checked"
ANY = "*"
"""In a subject, stands for what a template decides."""

_GENERATOR_FAILED = "ApplicationGenerationFromParamsError"
_REF = TypeAdapter(tuple[NamespaceName, ObjectName])
_CHECKED = TypeAdapter(dict[str, str])


class AppSet(NamedTuple):
    patterns: frozenset[Subject]
    reads_properties: bool
    failing: bool
    """Whether a generator gave Argo CD an error the last time."""
    subject: Subject | None
    """The decision that it follows, if that is always the same one."""
    has_one_source: bool
    """Whether all its Applications must come from one Placement."""
    covers_decision: bool
    """Whether each cluster of its one decision is to have an Application of it."""
    has_fixed_names: bool
    """Whether its Applications go from cluster to cluster of its one decision, so that no two can overlap."""
    name_template: str
    destination: str
    """The template's name or server."""
    mentions_share: bool
    share_slot: Slot | None
    checked: dict[str, str]
    """The keeper's record."""

    @classmethod
    def read(cls, obj: Json) -> "AppSet":
        spec, conditions = obj.get("spec") or {}, (obj.get("status") or {}).get("conditions") or ()
        by_generator = [set(_patterns(each)) for each in children(spec)]
        patterns, template = frozenset[Subject]().union(*by_generator), dig(spec, "template", "spec")
        subject = next((it for it in patterns if len(patterns) == 1 and ANY not in (it.namespace, it.key)), None)
        found = (slot for key in ("sources", "source") for slot in slots(dig(template, key), (key,)))
        return cls(
            patterns=patterns,
            subject=subject,
            has_one_source=bool(subject and subject.by != By.PLACEMENT_KEY and all(by_generator)),
            covers_decision=bool(subject) and covers_decision(spec),
            has_fixed_names=bool(subject) and all(by_generator) and has_fixed_names(spec),
            name_template=str(dig(spec, "template", "metadata", "name") or ""),
            destination=str(dig(template, "destination", "name") or dig(template, "destination", "server") or ""),
            mentions_share=mentions_share(
                orjson.dumps([template, spec.get("templatePatch"), spec.get("generators")]).decode()
            ),
            share_slot=next(found, None),
            checked=_checked(dig(obj, "metadata", "annotations", CHECKED_ANNOTATION)),
            reads_properties=b"properties" in orjson.dumps(spec),
            failing=any(
                (each.get("type"), each.get("status"), each.get("reason"))
                == ("ErrorOccurred", "True", _GENERATOR_FAILED)
                for each in conditions
            ),
        )

    def follows(self, subject: Subject) -> bool:
        return not self.patterns.isdisjoint(patterns_matching(subject))


def valid_ref(text: str | None) -> Ref | None:
    try:
        return Ref(*_REF.validate_python(tuple(Ref.parse(text)))) if text else None
    except ValidationError:
        return None


def refresh_patch(nonce: str) -> Json:
    """Argo CD leaves the annotation in place after an error, and overlooks a value that is already there."""
    return {"metadata": {"annotations": {REFRESH_ANNOTATION: f"placement-{nonce}"}}}


def patterns_matching(subject: Subject) -> set[Subject]:
    return {Subject(namespace, subject.by, key) for namespace in (subject.namespace, ANY) for key in (subject.key, ANY)}


def _checked(text: object) -> dict[str, str]:
    try:
        return _CHECKED.validate_json(str(text or "{}"))
    except ValidationError:
        return {}


def _patterns(generator: object) -> Iterator[Subject]:
    for combination in ("matrix", "merge"):
        for child in children(dig(generator, combination)):
            yield from _patterns(child)
    given = dig(generator, "plugin", "input", "parameters")
    for by in By:
        if (namespace := _literal(dig(given, "namespace"))) and (key := _literal(dig(given, by))):
            yield Subject.of(namespace, by, key)


def _literal(value: object) -> str | None:
    if not isinstance(value, str):
        return None
    return ANY if "{{" in value else value
