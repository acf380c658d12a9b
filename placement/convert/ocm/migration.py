"""The whole conversion: each Placement, then the fleet that they need, then the proof."""

from dataclasses import dataclass, field

from placement.api import names
from placement.api.names import Json, Ref
from placement.api.text import some
from placement.convert.notes import Notes, refusals_of
from placement.convert.ocm import models
from placement.convert.ocm.dump import Dump
from placement.convert.ocm.members import Members
from placement.convert.ocm.placements import converted
from placement.convert.ocm.profiles import supposed_profile
from placement.convert.ocm.proof import findings
from placement.convert.ocm.seeds import decision_of, slices_of
from placement.convert.ocm.sets import Sets
from placement.files.checks import validate
from placement.files.errors import InputError

_DIFFERENCES = (
    "Members are a copy: labels, taints and clusters that OCM gets later do not reach them",
    "by default an unhealthy cluster now leaves after 300 s and only for a replacement, and Balance moves no cluster",
)


@dataclass
class _Candidate:
    notes: Notes
    placement: Json = field(default_factory=dict)
    slices: list[Json] = field(default_factory=list)

    @property
    def usable(self) -> bool:
        return bool(self.placement) and not self.notes.refusals


class Migration:
    def __init__(self, dump: Dump, inventory: str | None, now: float, *, allow_moves: bool) -> None:
        self._dump, self._now, self._allow_moves = dump, now, allow_moves
        self._sets, self._profiles = Sets(dump, inventory), dump.of_kind(names.PROFILE)
        self._given = {ref.namespace for ref in self._profiles}
        self._remarks: list[str] = []
        self._other_notes: list[Notes] = []
        self._candidates = {Ref.of(each.obj): self._candidate(Notes(each)) for each in dump.placements}
        if orphans := sorted(dump.decisions.keys() - self._candidates.keys()):
            self._remarks.append(f"left out: the decisions of {some(orphans, 10)}, with no Placement in the input")
        if self._usable() and not dump.clusters:
            raise InputError(
                "the input has no ManagedCluster, so no cluster would get its labels; dump managedclusters too"
            )
        self._fleet = self._build_fleet()
        self._prove()

    @property
    def objects(self) -> list[Json]:
        """In an order that is safe to apply under a running scheduler: a Placement after all that it reads."""
        usable = self._usable().values()
        slices = [obj for each in usable for obj in each.slices]
        return [*self._fleet, *slices, *(each.placement for each in usable)] if usable else []

    @property
    def warnings(self) -> list[str]:
        notes = [*self._other_notes, *(each.notes for each in self._candidates.values() if not each.notes.refusals)]
        lines = dict.fromkeys(line for each in notes for line in each.warnings)
        return [*lines, *self._remarks, *(_DIFFERENCES if self._usable() else ())]

    @property
    def refusals(self) -> list[str]:
        return refusals_of("Placement", [each.notes for each in self._candidates.values()])

    def _usable(self) -> dict[Ref, _Candidate]:
        return {ref: each for ref, each in self._candidates.items() if each.usable}

    def _candidate(self, notes: Notes) -> _Candidate:
        obj = notes.document.obj
        ref, metadata = Ref.of(obj), obj["metadata"]
        if (metadata.get("annotations") or {}).get(models.DISABLE_ANNOTATION, "").lower() == "true":
            notes.warn("metadata.annotations", f"skipped: with {models.DISABLE_ANNOTATION}, another controller decides")
        elif metadata.get("deletionTimestamp"):
            notes.warn("metadata.deletionTimestamp", "skipped: it is being deleted")
        elif (names.PLACEMENT, ref) in self._dump.existing:
            notes.warn("metadata.name", f"skipped: the input has a Placement of {names.GROUP} with this name")
        elif wrong := validate(models.Placement, obj):
            notes.refuse_for(*wrong)
        else:
            source = models.Placement.model_validate(obj)
            placement = converted(source, self._sets, notes)
            if not notes.refusals:
                self._check_inventory(ref, notes)
                return _Candidate(notes, placement, self._seed(source, placement, notes))
        return _Candidate(notes)

    def _check_inventory(self, ref: Ref, notes: Notes) -> None:
        inventory = self._sets.inventory_of(ref.namespace)
        if self._given and inventory not in self._given and self._sets.clusters_in(inventory):
            notes.refuse(
                "metadata.namespace",
                f"its ClusterProfiles are expected in {inventory}, but the input has them in "
                f"{some(sorted(self._given))}; if one namespace holds them all, name it with --inventory",
            )

    def _seed(self, source: models.Placement, placement: Json, notes: Notes) -> list[Json]:
        ref, stated = Ref.of(placement), source.status.number_of_selected_clusters
        parts = self._dump.decisions.get(ref, [])
        if not parts and stated is None:
            notes.warn("status", "OCM has no decision for it in the input, so its clusters are chosen afresh")
            return []
        decision = decision_of(parts, placement)
        if stated not in (None, len(decision.clusters)):
            message = f"is {stated}, but its PlacementDecisions in the input hold {len(decision.clusters)}"
            self._moving(notes, "status.numberOfSelectedClusters", message)
        slices = slices_of(ref, decision)
        for taken in filter(None, (self._dump.existing.get((names.DECISION, Ref.of(each))) for each in slices)):
            name = Ref.of(taken.obj).name
            notes.refuse("metadata.name", f"its slice would overwrite {name} at {taken.source}:{taken.line}")
        return slices

    def _build_fleet(self) -> list[Json]:
        usable = self._usable()
        inventories = sorted({self._sets.inventory_of(ref.namespace) for ref in usable})
        ranked_by = {it.get("property") for each in usable.values() for it in each.placement["spec"].get("prefer", ())}
        members, fleet = Members(self._dump, ranked_by, self._now), []
        self._other_notes += members.notes
        for inventory in inventories:
            for cluster in self._sets.clusters_in(inventory):
                ref, notes = Ref(inventory, cluster.ref.name), Notes(cluster.document)
                profile = self._profiles.get(ref) or supposed_profile(cluster, inventory)
                if not self._given:
                    self._profiles[ref] = profile
                elif ref not in self._profiles:
                    notes.warn(
                        "metadata.name", f"the input has no ClusterProfile {ref}; it cannot be chosen without one"
                    )
                fleet.append(members.of(cluster, profile, notes))
                self._other_notes.append(notes)
        if inventories and not self._given:
            self._remarks.append(
                f"the input has no ClusterProfile; one is taken to exist for each Member, in {some(inventories, 10)}. "
                "Check that before you apply: a cluster without one leaves its decisions"
            )
        if bare := sorted({ref for ref in self._profiles if ref.namespace in inventories} - set(map(Ref.of, fleet))):
            self._remarks.append(
                f"the input has no ManagedCluster of a bound set for the ClusterProfiles {some(bare, 10)}; "
                "they get no labels or taints, so no term that tests a label matches them"
            )
        return [*fleet, *self._sets.grants()]

    def _prove(self) -> None:
        existing = [each.obj for each in self._dump.existing.values()]
        ours = self._dump.of_kind(names.PLACEMENT)
        anyway = findings(existing, self._now) if ours else {}
        for ref, found in findings([*self._profiles.values(), *existing, *self.objects], self._now).items():
            if ref in ours:
                notes = Notes(self._dump.existing[names.PLACEMENT, ref])
                self._other_notes.append(notes)
                for each in found:
                    if each.moves and each not in anyway[ref]:
                        self._moving(notes, "spec", f"with the new Members and grants, {each.message}")
            elif (candidate := self._candidates[ref]).slices:
                for each in found:
                    if each.moves:
                        self._moving(candidate.notes, each.field, each.message)
                    else:
                        candidate.notes.warn(each.field, each.message)
        # All Placements share the fleet, so no part of the output is safe if that is not.
        if fatal := dict.fromkeys(line for notes in self._other_notes for line in notes.refusals):
            raise InputError(*fatal)

    def _moving(self, notes: Notes, field: str, message: str) -> None:
        if self._allow_moves:
            notes.warn(field, message)
        else:
            notes.refuse(field, f"{message}; dump again once OCM is at rest, or accept it with --allow-moves")
