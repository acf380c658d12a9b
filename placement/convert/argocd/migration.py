"""The whole conversion: each ApplicationSet, what its Placements need, then the proof."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import orjson

from placement.api import names
from placement.api.applicationset import APPLICATION_SET, dig
from placement.api.errors import Problem
from placement.api.names import LAST_APPLIED_ANNOTATION, Json, Ref, shorten
from placement.api.text import counted, some
from placement.convert.argocd import templates
from placement.convert.argocd.fleet import Fleet, described
from placement.convert.argocd.generators import Generator, deciding
from placement.convert.notes import Notes, refusals_of
from placement.convert.objects import manifest
from placement.engine.result import Decided
from placement.files import checks
from placement.files.errors import InputError
from placement.files.reader import Document
from placement.hub.offline import hub_of, settle

DEFAULT_INVENTORY = "fleet"
DEFAULT_BRIDGE_URL = "http://placement-argocd.placement-system.svc:8080"

_SET_BY_SERVER = ("uid", "resourceVersion", "generation", "creationTimestamp")
_PASSING_ANNOTATIONS = (LAST_APPLIED_ANNOTATION, "argocd.argoproj.io/application-set-refresh")


@dataclass
class _Candidate:
    notes: Notes
    app_set: Json
    generators: dict[Ref, Generator]
    """By the Placement that each becomes."""


class Migration:
    def __init__(
        self,
        documents: Sequence[Document],
        namespace: str | None,
        inventory: str,
        bridge_url: str,
        now: float,
        *,
        allow_moves: bool,
    ) -> None:
        self._bridge_url, self._now, self._allow_moves = bridge_url, now, allow_moves
        self._existing = [each.obj for each in checks.native(documents, namespace or "default")]
        self._fleet = Fleet(documents, self._existing, inventory)
        self._home = self._fleet.namespace or namespace or "argocd"
        self._taken = {Ref.of(it) for it in self._existing if names.kind_of(it) == names.PLACEMENT}
        self._plugins = [dig(it.obj, "metadata", "name") for it in documents if it.obj.get("kind") == "ConfigMap"]
        kinds = {APPLICATION_SET.kind: None}
        found = checks.foreign(documents, APPLICATION_SET.group, kinds, namespace or self._home, ())
        self._candidates = [self._candidate(each) for each in sorted(found, key=lambda it: Ref.of(it.obj))]
        self._prove()

    @property
    def objects(self) -> list[Json]:
        """Any order is safe, since the bridge answers with an error until all are there. This one is the quickest."""
        usable = self._usable()
        config_maps = (self._config_map(it) for it in self._namespaces() if _config_map_name(it) not in self._plugins)
        return [*config_maps, *self._grants(), *self._placements(), *(each.app_set for each in usable)]

    @property
    def warnings(self) -> list[str]:
        lines = [line for each in self._candidates if not each.notes.refusals for line in each.notes.warnings]
        if self._usable() and self._fleet.supposed:
            lines.append(
                f"the input has no ClusterProfile in {self._fleet.inventory}; those that placement inventory makes are "
                "taken to be there, healthy and not cordoned"
            )
        return lines

    @property
    def refusals(self) -> list[str]:
        return refusals_of(APPLICATION_SET.kind, [each.notes for each in self._candidates])

    def _usable(self) -> list[_Candidate]:
        return [each for each in self._candidates if each.generators and not each.notes.refusals]

    def _namespaces(self) -> list[str]:
        return sorted({Ref.of(each.app_set).namespace for each in self._usable()})

    def _candidate(self, document: Document) -> _Candidate:
        # A copy through JSON shares no part, where YAML's aliases may.
        notes, app_set = Notes(document), orjson.loads(orjson.dumps(_as_manifest(document.obj)))
        if app_set["metadata"].get("deletionTimestamp"):
            notes.warn("metadata.deletionTimestamp", "skipped: it is being deleted")
            return _Candidate(notes, app_set, {})
        (namespace, name), found = Ref.of(app_set), deciding(app_set.get("spec"), notes)
        if not found:
            notes.warn("spec.generators", "skipped: no clusters generator decides where its Applications go")
        elif len(found) > 1:
            notes.warn(
                "spec.generators",
                f"becomes {counted(len(found), 'Placement')}; for a move to wait for health, have each generator's "
                f"template set the annotation {names.OWNER_ANNOTATION} to its Placement's NAMESPACE/NAME",
            )
        generators = {}
        for number, generator in enumerate(found, 1):
            ref = Ref(namespace, shorten(f"{name}-{number}" if len(found) > 1 else name))
            if ref in self._taken:
                notes.refuse("metadata.name", f"its Placement would overwrite {ref}")
            self._taken.add(ref)
            templates.check(document.obj["spec"], self._fleet.generated(generator.selector), notes)
            generator.replace(ref, _config_map_name(namespace))
            generators[ref] = generator
        return _Candidate(notes, app_set, generators)

    def _placements(self) -> list[Json]:
        inventory = self._fleet.inventory
        return [it.placement(ref, inventory) for each in self._usable() for ref, it in each.generators.items()]

    def _grants(self) -> Iterator[Json]:
        """A grant that is there already is not widened."""
        inventory = self._fleet.inventory
        grants = {Ref.of(it): it for it in self._existing if names.kind_of(it) == names.GRANT}
        admitted = {
            namespace
            for ref, grant in grants.items()
            if ref.namespace == inventory
            for namespace in (grant.get("spec") or {}).get("namespaces") or ()
        }
        for namespace in self._namespaces():
            ref = Ref(inventory, f"applicationsets-{namespace}")
            if namespace not in {inventory, *admitted} and ref not in grants:
                yield manifest(names.GRANT, ref, {"namespaces": [namespace]})

    def _config_map(self, namespace: str) -> Json:
        return {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": _config_map_name(namespace), "namespace": self._home},
            "data": {"baseUrl": self._bridge_url, "token": f"$placement-tokens:{namespace}", "requestTimeout": "10"},
        }

    def _decisions(self, *objects: Json) -> dict[Ref, Collection[Ref]]:
        steps = settle(hub_of([*self._fleet.supposed, *self._existing, *objects]), self._now)
        return {ref: it.result.decision.clusters if isinstance(it.result, Decided) else () for ref, it in steps.items()}

    def _prove(self) -> None:
        before, after = self._decisions(), self._decisions(*self._grants(), *self._placements())
        if moved := sorted(ref for ref in before if before[ref] != after[ref] and not self._allow_moves):
            raise InputError(f"the new grant would change the clusters of {some(moved)}; accept it with --allow-moves")
        for each in self._usable():
            for ref, generator in each.generators.items():
                self._compare(generator, after[ref], each.notes)

    def _compare(self, generator: Generator, decided: Collection[Ref], notes: Notes) -> None:
        fleet, generated = self._fleet, self._fleet.generated(generator.selector)
        known = {record.secret: (ref, record) for ref, record in fleet.records.items()}
        faults = [f"{ref} would be selected, and is none of Argo CD's" for ref in decided if ref not in fleet.records]
        leaving = []
        for secret, each in generated.items():
            cluster = each.secret.cluster
            if secret not in known:
                faults.append(f"{described(secret, cluster)} has no ClusterProfile: {fleet.why_no_profile(secret)}")
            elif not cluster or known[secret][1].parameters() != cluster.parameters():
                faults.append(f"the ClusterProfile {known[secret][0]} differs from its Secret; dump both again")
            elif known[secret][0] not in decided:
                leaving.append(described(secret, cluster))
        notes.refuse_for(*(Problem(generator.path, fault) for fault in sorted(faults)[: checks.MAX_PROBLEMS_SHOWN]))
        joining = [
            described(it, record) for it, (ref, record) in known.items() if ref in decided and it not in generated
        ]
        for clusters, change in (
            (leaving, "would not be selected: unhealthy, tainted, not granted, or relabelled by a Member"),
            (joining, "would get an Application: relabelled, or its Secret is not in the input"),
        ):
            if clusters and self._allow_moves:
                notes.warn_for(Problem(generator.path, f"{some(sorted(clusters), 10)} {change}"))
            elif clusters:
                message = f"{some(sorted(clusters), 10)} {change}; mend that, or accept it with --allow-moves"
                notes.refuse_for(Problem(generator.path, message))
        if not decided and not notes.refusals:
            message = "selects no cluster, which would freeze the whole set; convert it once a cluster matches"
            notes.refuse_for(Problem(generator.path, message))


def _config_map_name(namespace: str) -> str:
    return f"placement-{namespace}"


def _as_manifest(obj: Json) -> Json:
    metadata = {key: value for key, value in obj["metadata"].items() if key not in (*_SET_BY_SERVER, "annotations")}
    annotations = {k: v for k, v in (obj["metadata"].get("annotations") or {}).items() if k not in _PASSING_ANNOTATIONS}
    metadata |= {"annotations": annotations} if annotations else {}
    return {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}
