"""Finds the `clusters` generators that decide where Applications go, and words each as a Placement and a plugin."""

# ruff: noqa: RUF012  # pydantic copies defaults

from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson
from pydantic import Field

from placement.api import names
from placement.api.applicationset import AS_CLUSTERS, AS_INPUT, children, dig
from placement.api.argocd_cluster import MANAGER
from placement.api.base import Strict
from placement.api.errors import FieldPath, Problem
from placement.api.names import Json, Ref
from placement.api.terms import LabelSelector
from placement.convert.notes import Notes
from placement.convert.objects import filled, manifest
from placement.files.checks import validate
from placement.inventory.profiles import is_copied
from placement.inventory.secrets import TYPE_LABEL


class _Clusters(Strict):
    selector: LabelSelector = Field(default_factory=LabelSelector)
    values: dict[str, str] = {}
    template: dict[str, Any] = {}
    flat_list: bool = False


class Generator(NamedTuple):
    path: FieldPath
    entry: Json
    """The item of a list of generators that holds it."""
    selector: LabelSelector

    def placement(self, ref: Ref, inventory: str) -> Json:
        """Any selector leaves out the cluster that has no Secret, and no generator lists another manager's."""
        limit = {TYPE_LABEL: "cluster"} if self.selector.requirements else {names.MANAGER_LABEL: MANAGER}
        tests = [filled(each.model_dump()) for each in self.selector.match_expressions]
        term = filled({"matchLabels": limit | self.selector.match_labels, "matchExpressions": tests})
        return manifest(names.PLACEMENT, ref, {"inventories": [inventory], "select": [term]})

    def replace(self, placement: Ref, config_map: str) -> None:
        """Argo CD itself applies `values` and `template`, alike for both generators."""
        old = self.entry.pop("clusters")
        given = {"namespace": placement.namespace, "placement": placement.name, AS_INPUT: AS_CLUSTERS}
        kept = {key: old[key] for key in ("values", "template") if old.get(key)}
        self.entry["plugin"] = {"configMapRef": {"name": config_map}, "input": {"parameters": given}} | kept


def deciding(spec: object, notes: Notes) -> list[Generator]:
    """Not to be used if the notes then hold a refusal."""
    found = []
    for path, entry in _deciding(spec, ("spec",), notes, is_flat=not dig(spec, "goTemplate")):
        body = {key: value for key, value in entry["clusters"].items() if value is not None}
        if "{{" in orjson.dumps(body.get("selector"), default=str).decode():
            message = "is a template, and a Placement has one selector; write a generator for each value"
            notes.refuse_for(Problem((*path, "selector"), message))
        elif wrong := validate(_Clusters, body, path):
            notes.refuse_for(*wrong)
        elif (read := _Clusters.model_validate(body)).flat_list:
            notes.refuse_for(Problem((*path, "flatList"), "puts all clusters in one Application, which is not placed"))
        elif lost := [each.key for each in read.selector.requirements if not is_copied(each.key)]:
            message = f"no ClusterProfile gets the label {lost[0]}; select by another"
            notes.refuse_for(Problem((*path, "selector"), message))
        else:
            found.append(Generator(path, entry, read.selector))
    return found


def _deciding(parent: object, under: FieldPath, notes: Notes, is_flat: bool) -> Iterator[tuple[FieldPath, Json]]:
    """A merge has the rows of its first generator. The others only add parameters, which a drain must not take away.

    Likewise, a second `clusters` generator in a matrix looks something up for the first.
    """
    for at, entry in enumerate(children(parent)[: 1 if under[-1] == "merge" else None]):
        if not isinstance(entry, dict):
            continue
        path = (*under, "generators", at)
        found = [((*path, "clusters"), entry)] if isinstance(entry.get("clusters"), dict) else []
        if found and "plugin" in entry:
            notes.refuse_for(Problem(path, "holds two generators; give each an item of its own"))
        for combination in ("matrix", "merge"):
            found += _deciding(entry.get(combination), (*path, combination), notes, is_flat)
        yield from found
        if found and under[-1] == "matrix":
            if is_flat and _has_plugin(parent):
                message = "without goTemplate, the parameters of two plugins clash in a matrix; set goTemplate"
                notes.refuse_for(Problem(under, message))
            return


def _has_plugin(parent: object) -> bool:
    return any(
        dig(each, "plugin") or _has_plugin(dig(each, "matrix")) or _has_plugin(dig(each, "merge"))
        for each in children(parent)
    )
