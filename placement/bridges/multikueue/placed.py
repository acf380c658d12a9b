"""A Placement that the dispatcher made, and what it remembers there.

The Placement lies in a tenant's namespace. An edit that is merely undone would leave its mark, since a selected
cluster stays where a new one could not get in. So a Placement counts only while it is as the dispatcher left it.
Its name is drawn by the API server: nobody can take it first, and it never adopts an earlier attempt's slices.
"""

import hashlib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import orjson
from pydantic import ValidationError

from placement.api import names
from placement.api.base import Lenient
from placement.api.job import Past
from placement.api.names import Json, Ref, shorten
from placement.api.status import READY, UNDECIDED, condition_of, held_losses
from placement.bridges.multikueue.workload import Workload
from placement.decisions.reader import Incomplete, Selected, assemble

NAME_PREFIX = "kueue-"
_STEM_LENGTH = 50  # with the prefix and the server's suffix, the name fits a label


class Notes(Lenient):
    """Stored in an annotation, so that a restart loses nothing."""

    template: str = ""
    attempt: str = ""
    round: int = 0
    since: float = 0
    """When the round's workers were nominated."""
    inherited: tuple[str, ...] = ()
    """The profiles of workers that were nominated already. Kueue keeps a list that is written during an eviction."""
    past: Past = "NoJobs"
    queued: tuple[str, ...] = ()
    """The profiles of nominated workers that have no room for it."""
    lapsed: tuple[str, ...] = ()
    full: tuple[str, ...] = ()
    """See `JobTerms` for these and `past`."""
    demand: Json | None = None
    """The template's. A job that runs no longer follows its template."""
    key: str | None = None
    worker: str | None = None
    profile: str | None = None
    """Of the cluster that admitted the job."""
    generation: int = 0
    digest: str = ""
    """Of the spec that was written."""

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


@dataclass(frozen=True)
class Placed:
    obj: Json
    slices: Collection[Json] = ()
    trusted: bool = False

    @property
    def ref(self) -> Ref:
        return Ref.of(self.obj)

    @property
    def status(self) -> Json:
        return self.obj.get("status") or {}

    @cached_property
    def notes(self) -> Notes:
        with suppress(ValidationError):
            return Notes.model_validate_json(_annotation(self.obj))
        return Notes()

    @property
    def looks_untouched(self) -> bool:
        """All that can be told of a Placement that an earlier process wrote."""
        written = self.notes.generation, self.notes.digest
        return written == (self.obj["metadata"]["generation"], _digest(self.obj.get("spec") or {}))

    @property
    def verdict(self) -> str:
        """The scheduler's own words."""
        return str(condition_of(self.status, READY).get("message", "")) if self._observed else ""

    @cached_property
    def decision(self) -> list[Selected] | None:
        """None unless the slices answer the present spec. Only the status, which is written after them, says so."""
        if not self._observed or condition_of(self.status, READY).get("reason") in UNDECIDED:
            return None
        try:
            selected = assemble(self.slices)
        except Incomplete:
            return None
        stated = {(each["clusterNamespace"], each["clusterName"]) for each in self.status.get("decisions") or ()}
        return selected if stated == {(each.namespace, each.name) for each in selected} else None

    @property
    def leaving(self) -> set[Ref]:
        return {Ref.parse(name) for timer in self.status.get("leaving") or () for name in timer["clusters"]}

    @property
    def held(self) -> set[Ref]:
        """Those that leave, and those that a gate keeps in their place or at their share."""
        return {Ref.parse(name) for entry in held_losses(self.status) for name in entry["clusters"]}

    @property
    def staying(self) -> set[Ref]:
        """In the last status, which may answer an earlier spec."""
        entries = self.status.get("decisions") or ()
        return {Ref(each["clusterNamespace"], each["clusterName"]) for each in entries} - self.leaving

    @property
    def _observed(self) -> bool:
        return bool(self.status.get("observedGeneration") == self.obj["metadata"]["generation"])

    def has(self, spec: Json) -> bool:
        """By the notes, since an admission webhook may add to a spec."""
        return self.trusted and self.notes.digest == _digest(spec)


def seal(obj: Json) -> tuple[int, str]:
    """Changes when anybody edits the spec or the notes."""
    return obj["metadata"]["generation"], _annotation(obj)


def render(old: Placed | None, owner: Workload, spec: Json, notes: Notes) -> Json | None:
    """The object to create, or to replace `old` with. None if there is nothing to change."""
    metadata: Json
    if old is None:
        stem = shorten(owner.ref.name, _STEM_LENGTH)
        metadata, generation = {"namespace": owner.ref.namespace, "generateName": f"{NAME_PREFIX}{stem}-"}, 1
    else:
        metadata = old.obj["metadata"]
        spec_changes = not old.has(spec) and spec != old.obj.get("spec")
        generation = old.obj["metadata"]["generation"] + spec_changes
    stored = notes.but(generation=generation, digest=_digest(spec))
    ours: Json = {
        "labels": {names.WORKLOAD_LABEL: owner.job.name},
        "annotations": {names.DISPATCH_ANNOTATION: stored.model_dump_json(exclude_defaults=True)},
    }
    updated: Json = metadata | {field: dict(metadata.get(field) or {}) | it for field, it in ours.items()}
    updated["ownerReferences"] = [owner.reference | {"controller": True}]
    return None if old and old.has(spec) and updated == metadata else {"metadata": updated, "spec": spec}


def _annotation(obj: Json) -> str:
    return str((obj["metadata"].get("annotations") or {}).get(names.DISPATCH_ANNOTATION, ""))


def _digest(spec: Json) -> str:
    return hashlib.sha256(orjson.dumps(spec, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]
