"""OCM's selectors as terms. Claims are the properties of a ClusterProfile."""

from collections.abc import Iterator

from placement.api import names
from placement.api.names import Json
from placement.api.terms import LabelSelector
from placement.convert.notes import Notes
from placement.convert.objects import filled
from placement.convert.ocm import models
from placement.convert.ocm.expressions import translate
from placement.engine.fleet.cel import InvalidExpressionError

HAS_MEMBER = {f"{names.GROUP}/from-ocm": "true"}
"""On each Member. A cluster that joins OCM later has no labels here, so it would pass every negative test."""


def select(predicates: list[models.Predicate], limits: list[LabelSelector], notes: Notes) -> list[Json]:
    """Both are ORed, and a cluster needs one of each: hence a term for every pair."""
    terms = []
    for at, predicate in enumerate(predicates or [models.Predicate()]):
        selector = predicate.required_cluster_selector
        field = f"spec.predicates[{at}].requiredClusterSelector.celSelector.celExpressions"
        parts = list(_expressions(selector.cel_selector.cel_expressions, field, notes))
        joined = parts[0] if len(parts) == 1 else " && ".join(map(_bracketed, parts))
        terms += [guarded(term(selector, limit) | filled({"cel": joined})) for limit in limits]
    return terms if all(terms) else []


def guarded(plain: Json) -> Json:
    """The term, which also asks for a Member if the lack of a label could satisfy it."""
    labels = plain.get("labelSelector", {})
    is_negative = any(each["operator"] in ("NotIn", "DoesNotExist") for each in labels.get("matchExpressions", ()))
    if not (is_negative or "cluster.labels" in plain.get("cel", "")):
        return plain
    return plain | {"labelSelector": labels | {"matchLabels": labels.get("matchLabels", {}) | HAS_MEMBER}}


def term(selector: models.GroupSelector, limit: LabelSelector | None = None) -> Json:
    exact = dict(sorted(selector.label_selector.match_labels.items()))
    tests = [*selector.label_selector.match_expressions, *(limit.requirements if limit else ())]
    labels = {"matchLabels": exact, "matchExpressions": [filled(each.model_dump()) for each in tests]}
    claims = [
        filled({"name": each.key, "operator": each.operator, "values": each.values})
        for each in selector.claim_selector.match_expressions
    ]
    return filled({"labelSelector": filled(labels), "properties": claims})


def _expressions(sources: list[str], field: str, notes: Notes) -> Iterator[str]:
    for at, source in enumerate(sources):
        try:
            yield translate(source)
        except InvalidExpressionError as error:
            notes.refuse(f"{field}[{at}]", f"{error}; rewrite it in the input, over a label or a claim")
    if sources:
        notes.warn(field, "where an expression fails, as on a missing label, a selected cluster now stays")


def _bracketed(source: str) -> str:
    return f"({source}\n)" if "//" in source else f"({source})"  # a comment runs to the end of its line
