"""Apps that share a Namespace each declare it. Which is applied last matters only where a grant reads its labels."""

from collections.abc import Iterable
from dataclasses import replace

from pydantic import ValidationError

from placement.api import names
from placement.api.inventory import GrantSpec
from placement.api.names import Json, Ref
from placement.files.reader import Document


def united(first: Document, other: Document) -> Document:
    obj = first.obj | {"metadata": first.obj["metadata"] | {"labels": _labels(first) | _labels(other)}}
    return replace(first, obj=obj, written=None, namesakes=(*(first.namesakes or [first]), other))


def refuse_ambiguous(documents: Iterable[Document], objects: Iterable[Json]) -> None:
    """Raises if a grant among `objects` admits a Namespace as declared in one place, and not as in another."""
    shared = [each for each in documents if each.namesakes]
    for obj in objects if shared else ():
        try:
            grant = GrantSpec.model_validate(obj.get("spec")) if names.kind_of(obj) == names.GRANT else None
        except ValidationError:
            continue  # it admits nobody new
        for document in shared if grant else ():
            name, (first, *others) = Ref.of(document.obj).name, document.namesakes
            admitted = [
                grant and grant.admits(name, _labels(each) | {"kubernetes.io/metadata.name": name})
                for each in (first, *others, document)
            ]
            if len(set(admitted)) > 1:
                other = others[min(admitted.index(not admitted[0]), len(others)) - 1]
                why = f"with other labels, which decide whether InventoryGrant {Ref.of(obj)} admits it"
                raise other.error((), f"is also at {first.source}:{first.line}, {why}; give both the same labels")


def _labels(document: Document) -> dict[str, str]:
    return document.obj["metadata"].get("labels") or {}
