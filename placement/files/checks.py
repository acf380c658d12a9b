"""Picks the hub's kinds out of files, and refuses what the API server would refuse."""

import difflib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from pydantic import BaseModel, ValidationError

from placement.api import kinds, names
from placement.api.errors import FieldPath, Problem, problems, unknown_field
from placement.api.names import Json, Kind, Ref
from placement.api.pruned import nulls
from placement.api.text import counted
from placement.files import shapes
from placement.files.errors import InputError
from placement.files.folders import read_tree
from placement.files.namespaces import refuse_ambiguous, united
from placement.files.reader import Document

MAX_PROBLEMS_SHOWN = 20

_MODELS: dict[Kind, type[BaseModel]] = {
    names.PLACEMENT: kinds.Placement,
    names.MEMBER: kinds.Member,
    names.GRANT: kinds.InventoryGrant,
    names.TEMPLATE: kinds.PlacementTemplate,
    names.REPORT: kinds.WorkloadReport,
    names.PROFILE: shapes.Profile,
    names.DECISION: shapes.DecisionSlice,
}
_TOP_LEVEL = ("apiVersion", "kind", "metadata", "spec", "status")


def load(
    paths: Sequence[str],
    namespace: str = "default",
    warn: Callable[[str], None] = lambda _: None,
    *,
    may_be_empty: bool = False,
) -> list[Document]:
    """The objects of the hub's kinds, each once, as the API server would store them. Other kinds are passed over."""
    return native(read_tree(paths, warn, may_be_empty=may_be_empty), namespace)


def native(documents: Iterable[Document], namespace: str) -> list[Document]:
    intake = _Intake()
    for document in documents:
        api_version, kind_name = _type_of(document)
        if mistake := _mistyped(api_version, kind_name):
            intake.refuse(document, [mistake])
        elif (api_version, kind_name) == (names.API_VERSION, names.TEMPLATE.kind):
            intake.refuse(document, _problems(document, _as_stored(document, namespace), names.TEMPLATE))
            intake.refuse(document, _unquoted(document))
        elif kind := names.kind_of(document.obj):
            stored = _as_stored(document, None if kind == names.NAMESPACE else namespace)
            intake.admit(stored, _problems(document, stored, kind))
    admitted = intake.finish()
    refuse_ambiguous(admitted, (each.obj for each in admitted))
    return admitted


def foreign(
    documents: Iterable[Document],
    group: str,
    models: Mapping[str, type[BaseModel] | None],
    namespace: str,
    cluster_scoped: Collection[str],
) -> list[Document]:
    """As `native`, for another project's kinds. Of a kind with no model, only the metadata is checked."""
    intake = _Intake()
    for document in documents:
        api_version, kind_name = _type_of(document)
        stated = api_version.rpartition("/")[0]
        if stated == group and kind_name in models:
            stored = _as_stored(document, None if kind_name in cluster_scoped else namespace)
            wrong = validate(shapes.Metadata, stored.obj["metadata"], ("metadata",))
            intake.admit(stored, wrong + validate(model, stored.obj) if (model := models[kind_name]) else wrong)
        elif stated == group and (close := _closest(kind_name, list(models))):
            intake.refuse(document, [Problem(("kind",), f"unknown kind; did you mean {close}?")])
        elif kind_name in models and (not stated or _closest(stated, [group])):
            intake.refuse(document, [Problem(("apiVersion",), f"must be of the group {group}")])
    return intake.finish()


class _Intake:
    """Takes each object once, and reports all problems together."""

    def __init__(self) -> None:
        self._admitted: dict[tuple[str, Ref], Document] = {}
        self._found: list[tuple[Document, Problem]] = []

    def refuse(self, document: Document, wrong: Iterable[Problem]) -> None:
        self._found += [(document, problem) for problem in wrong]

    def admit(self, document: Document, unless: Iterable[Problem]) -> None:
        obj = document.obj
        if wrong := [*_unquoted(document), *unless]:
            self.refuse(document, wrong)
        elif (first := self._admitted.setdefault(key := (obj["kind"], Ref.of(obj)), document)).obj == obj:
            return
        elif names.kind_of(obj) == names.NAMESPACE:
            self._admitted[key] = united(first, document)
        else:
            message = f"is also at {first.source}:{first.line}, with other content; keep one, or rename one"
            self.refuse(document, [Problem((), message)])

    def finish(self) -> list[Document]:
        if self._found:
            shown = [str(document.error(*problem)) for document, problem in self._found[:MAX_PROBLEMS_SHOWN]]
            more = len(self._found) - len(shown)
            raise InputError(*shown, *([f"and {counted(more, 'more problem')}"] if more else []))
        return list(self._admitted.values())


def _unquoted(document: Document) -> list[Problem]:
    message = "kubectl reads this key as a number, true, false or null, and so changes it; put it in quotes"
    return [Problem(path, message) for path in document.ambiguous_keys]


def _problems(written: Document, stored: Document, kind: Kind) -> list[Problem]:
    """A null in a spec that selects is named first, unless a field that lost its indent may have caused it."""
    selects = kind in (names.PLACEMENT, names.GRANT, names.TEMPLATE)
    misplaced = stored.obj.keys() - set(_TOP_LEVEL)
    empty = list(nulls(written.obj.get("spec", {}), ("spec",))) if selects and not misplaced else []
    return empty or list(_check(stored.obj, kind))


def _type_of(document: Document) -> tuple[str, str]:
    return str(document.obj.get("apiVersion") or ""), str(document.obj.get("kind") or "")


@lru_cache(maxsize=256)
def _mistyped(api_version: str, kind_name: str) -> Problem | None:
    """An object that was meant for us must not be passed over as somebody else's."""
    group, _, version = api_version.rpartition("/")
    by_name = {kind.kind: kind for kind in _MODELS}
    if kind := by_name.get(kind_name):
        if group == kind.group and (version in kind.versions or group != names.GROUP):
            return None
        if not group or _closest(group, [names.GROUP, names.STANDARD_GROUP]):
            return Problem(("apiVersion",), f"must be {kind.group}/{kind.versions[0]}")
    elif group in (names.GROUP, names.STANDARD_GROUP) or _closest(group, [names.GROUP]):
        if not kind_name:
            return Problem(("kind",), "is required")
        if close := _closest(kind_name, list(by_name)):
            return Problem(("kind",), f"unknown kind; did you mean {close}?")
        if group == names.GROUP:
            ours = ", ".join(kind.kind for kind in _MODELS if kind.group == group)
            return Problem(("kind",), f"unknown kind; use one of {ours}")
    return None


def _closest(word: str, known: list[str]) -> str | None:
    spellings = {each.lower(): each for each in known}
    close = difflib.get_close_matches(word.lower(), spellings, n=1, cutoff=0.82)
    return spellings[close[0]] if close else None


def _as_stored(document: Document, namespace: str | None) -> Document:
    """With a namespace if its kind has one, and without managedFields or the nulls of dumps and empty keys."""
    stored = {key: _without_nulls(value) for key, value in document.obj.items() if value is not None}
    if isinstance(metadata := stored.setdefault("metadata", {}), dict):
        metadata.pop("managedFields", None)
        if namespace is None:
            metadata.pop("namespace", None)
        elif metadata.get("namespace", "") == "":
            metadata["namespace"] = namespace
    return replace(document, obj=stored, written=document.obj)


def _without_nulls(value: object) -> object:
    return {key: each for key, each in value.items() if each is not None} if isinstance(value, dict) else value


def _check(obj: Json, kind: Kind) -> Iterator[Problem]:
    if kind.group == names.GROUP:
        yield from (Problem((key,), _misplaced(key, kind)) for key in obj if key not in _TOP_LEVEL)
    yield from validate(shapes.Metadata, obj["metadata"], ("metadata",))
    if kind in _MODELS:
        yield from validate(_MODELS[kind], obj)


def _misplaced(key: str, kind: Kind) -> str:
    for parent, model in (("spec", _MODELS[kind].model_fields["spec"].annotation), ("metadata", shapes.Metadata)):
        if model and any(field.alias == key for field in model.model_fields.values()):
            return f"unknown field; indent it under {parent}"
    return unknown_field(key, _TOP_LEVEL)


def validate(model: type[BaseModel], value: object, under: FieldPath = ()) -> list[Problem]:
    try:
        model.model_validate(value)
    except ValidationError as error:
        return problems(error, model, under)
    return []
