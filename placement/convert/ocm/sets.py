"""Cluster sets and their bindings: which clusters a namespace may use, and where their ClusterProfiles are."""

from collections.abc import Iterator

from placement.api import names
from placement.api.names import Json, Ref
from placement.api.status import condition_of
from placement.api.terms import LabelSelector
from placement.convert.notes import Notes
from placement.convert.objects import manifest
from placement.convert.ocm import models
from placement.convert.ocm.dump import Dump, Read
from placement.convert.ocm.terms import guarded


class Sets:
    def __init__(self, dump: Dump, inventory: str | None) -> None:
        """With no `inventory`, each namespace has profiles of its own, for just the sets that are bound there."""
        self._clusters, self._inventory = dump.clusters, inventory
        self._selectors = {each.ref.name: it for each in dump.sets if (it := _selector(each)) is not None}
        self._bound: dict[str, set[str]] = {}
        for binding in dump.bindings:
            name = binding.value.spec.cluster_set
            state = condition_of(binding.document.obj.get("status") or {}, "Bound")
            if name in self._selectors and state.get("status") != "False":
                self._bound.setdefault(binding.ref.namespace, set()).add(name)

    def inventory_of(self, namespace: str) -> str:
        return self._inventory or namespace

    def clusters_in(self, inventory: str) -> list[Read[models.ManagedCluster]]:
        """Those for which OCM publishes a profile there."""
        if self._inventory:
            return self._clusters
        selectors = [self._selectors[name] for name in self._bound.get(inventory, ())]
        return [each for each in self._clusters if any(it.matches(each.labels) for it in selectors)]

    def limits(self, namespace: str, asked: list[str], notes: Notes) -> list[LabelSelector]:
        """A candidate matches one of these."""
        bound = self._bound.get(namespace, set())
        usable = bound.intersection(asked) if asked else bound
        if not usable:
            notes.refuse(
                "spec.clusterSets",
                f"the input binds no usable set to namespace {namespace}, so OCM selects nothing; "
                "dump the ManagedClusterSets and ManagedClusterSetBindings too",
            )
        for at, name in enumerate(asked):
            if usable and name not in usable:
                notes.warn(f"spec.clusterSets[{at}]", f"left out: the input binds no usable set {name} here")
        # No grant stands between a Placement and the profiles of its own namespace.
        if not asked and namespace != self._inventory:
            return [LabelSelector()]
        selectors = [self._selectors[name] for name in sorted(usable)]
        if any(not each.requirements for each in selectors):
            return [LabelSelector()]
        exclusive = [each.match_labels[models.SET_LABEL] for each in selectors if _is_exclusive(each)]
        if len(exclusive) < 2:
            return selectors
        among = {"matchExpressions": [{"key": models.SET_LABEL, "operator": "In", "values": exclusive}]}
        return [LabelSelector.model_validate(among), *(each for each in selectors if not _is_exclusive(each))]

    def grants(self) -> Iterator[Json]:
        """One for each set that is bound outside the inventory."""
        if not self._inventory:
            return
        for name, selector in self._selectors.items():
            namespaces = sorted(it for it, bound in self._bound.items() if name in bound and it != self._inventory)
            if namespaces:
                labels = selector.model_dump(by_alias=True, exclude_defaults=True)
                ref = Ref(self._inventory, names.shorten(f"ocm-{name}", names.MAX_NAME_LENGTH))
                select = [guarded({"labelSelector": labels})] if labels else []
                yield manifest(names.GRANT, ref, {"namespaces": namespaces, "select": select})


def _selector(cluster_set: Read[models.ManagedClusterSet]) -> LabelSelector | None:
    """None for a set that can have no member."""
    chosen = cluster_set.value.spec.cluster_selector
    if chosen.selector_type == "LabelSelector":
        return chosen.label_selector
    if len(cluster_set.ref.name) > names.MAX_LABEL_LENGTH:
        return None
    return LabelSelector.model_validate({"matchLabels": {models.SET_LABEL: cluster_set.ref.name}})


def _is_exclusive(selector: LabelSelector) -> bool:
    return list(selector.match_labels) == [models.SET_LABEL] and not selector.match_expressions
