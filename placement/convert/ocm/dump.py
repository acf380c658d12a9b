"""The objects of an OCM hub, as files hold them, checked and sorted by kind."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import BaseModel

from placement.api import names
from placement.api.names import Json, Kind, Ref
from placement.convert.ocm import models
from placement.files import checks
from placement.files.reader import Document

Model = TypeVar("Model", bound=BaseModel)

_MODELS: dict[str, type[BaseModel] | None] = {
    "ManagedCluster": models.ManagedCluster,
    "ManagedClusterSet": models.ManagedClusterSet,
    "ManagedClusterSetBinding": models.ManagedClusterSetBinding,
    "PlacementDecision": models.PlacementDecision,
    "AddOnPlacementScore": models.AddOnPlacementScore,
    "Placement": None,  # checked as it is converted, so that a fault refuses only that one
}
_CLUSTER_SCOPED = ("ManagedCluster", "ManagedClusterSet")


@dataclass(frozen=True)
class Read(Generic[Model]):
    document: Document
    value: Model

    @property
    def ref(self) -> Ref:
        return Ref.of(self.document.obj)

    @property
    def labels(self) -> dict[str, str]:
        return self.document.obj["metadata"].get("labels") or {}


class Dump:
    def __init__(self, documents: Sequence[Document], namespace: str) -> None:
        self._ocm = checks.foreign(documents, models.GROUP, _MODELS, namespace, _CLUSTER_SCOPED)
        self._ocm.sort(key=lambda each: Ref.of(each.obj))
        self.existing: dict[tuple[Kind | None, Ref], Document] = {
            (names.kind_of(each.obj), Ref.of(each.obj)): each for each in checks.native(documents, namespace)
        }
        """Objects of our kinds and the standard ones, which are on the hub already."""
        self.placements = [each for each in self._ocm if each.obj["kind"] == "Placement"]
        self.clusters = self._read(models.ManagedCluster)
        self.sets = self._read(models.ManagedClusterSet)
        self.bindings = self._read(models.ManagedClusterSetBinding)
        self.scores = self._read(models.AddOnPlacementScore)
        self.decisions: dict[Ref, list[Read[models.PlacementDecision]]] = {}
        for each in self._read(models.PlacementDecision):
            self.decisions.setdefault(_placement_of(each), []).append(each)

    def of_kind(self, kind: Kind) -> dict[Ref, Json]:
        return {ref: each.obj for (found, ref), each in self.existing.items() if found == kind}

    def _read(self, model: type[Model]) -> list[Read[Model]]:
        return [Read(each, model.model_validate(each.obj)) for each in self._ocm if each.obj["kind"] == model.__name__]


def _placement_of(decision: Read[models.PlacementDecision]) -> Ref:
    namespace, name = decision.ref
    return Ref(namespace, decision.labels.get(models.PLACEMENT_LABEL) or name.rpartition("-decision-")[0])
