"""Finds what the API server drops from a spec in silence: unknown fields, and nulls.

Either widens a spec, as `selct:` or `matchLabels: {env: }` selects the whole fleet.
"""

from collections.abc import Iterator
from typing import Any

import orjson
from pydantic import BaseModel, ValidationError

from placement.api.errors import FieldPath, Problem, problems
from placement.api.names import LAST_APPLIED_ANNOTATION, Json

_TOP_LEVEL = {"apiVersion", "kind", "metadata", "spec", "status"}


def nulls(value: object, path: FieldPath) -> Iterator[Problem]:
    if value is None:
        yield Problem(path, "has no value; give it one, or take it out")
    elif isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from nulls(each, (*path, key))


def pruned_from(obj: Json, model: type[BaseModel]) -> Problem | None:
    """The first thing that was applied and not stored, as far as kubectl's annotation shows it.

    Or a null that was stored, on a hub without the policy that refuses it. The models read one as absent.
    """
    if b"null" in orjson.dumps(obj.get("spec", {})) and (kept := list(nulls(obj["spec"], ("spec",)))):
        return min(kept, key=str)
    if not (text := (obj["metadata"].get("annotations") or {}).get(LAST_APPLIED_ANNOTATION)):
        return None
    stored = obj.get("spec") or {}
    try:
        applied = orjson.loads(text)
        misplaced = [Problem((key,), "unknown field") for key in applied.keys() - _TOP_LEVEL]
    except (AttributeError, orjson.JSONDecodeError):
        return None
    spec = applied.get("spec", {})
    # A null that a later patch has filled in is mended.
    found = [] if spec == stored else [it for it in nulls(spec, ("spec",)) if not _has(obj, it.path)]
    return min([*misplaced, *found, *(_unknown_fields(spec, model) if spec != stored else ())], key=str, default=None)


def _unknown_fields(spec: object, model: type[BaseModel]) -> list[Problem]:
    try:
        model.model_validate(spec)
    except ValidationError as error:
        return [it for it in problems(error, model, ("spec",)) if it.message.startswith("unknown field")]
    return []


def _has(value: Any, path: FieldPath) -> bool:
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        return False
    return bool(value) or value in (0, "")
