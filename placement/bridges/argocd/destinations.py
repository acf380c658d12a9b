"""From an Application's destination back to its ClusterProfile, without reading Argo CD's cluster Secrets."""

import re
from collections.abc import Collection

from placement.api.argocd_cluster import normalized
from placement.api.names import Ref
from placement.bridges.argocd.applications import Application
from placement.bridges.argocd.appsets import AppSet, valid_ref
from placement.bridges.argocd.clusters import Clusters
from placement.bridges.argocd.templates import name_from_labels


class Destinations:
    def __init__(self, clusters: Clusters, name_format: str) -> None:
        self._clusters, self._name_format = clusters, name_format
        self._indexes: dict[str, dict[str, set[Ref]]] = {}
        self._indexed_at = clusters.changes

    def decided(self, app: Application, app_set: AppSet | None, among: Collection[Ref]) -> Ref | None:
        """Which of these clusters it goes to."""
        return _only([ref for ref in self._candidates(app, app_set) if ref in among])

    def offered(self, app: Application, app_set: AppSet | None, namespace: str) -> Ref | None:
        """Which cluster it goes to, as far as the Application or the namespace's grants tell."""
        if named := app.cluster or self._spelt_out(app):
            return named
        return _only([ref for ref in self._candidates(app, app_set) if not self._clusters.withheld(namespace, [ref])])

    def takes_over(self, app: Application, app_set: AppSet, answer: Collection[Ref]) -> bool:
        """Whether the set would give the Application's name to another cluster of this answer."""
        if self.decided(app, app_set, answer):
            return False
        if app_set.has_fixed_names:
            return bool(answer)
        clusters = filter(None, map(self._clusters.get, answer if "labels" in app_set.name_template else ()))
        # Only where it is known to go elsewhere: a label may as well be unique.
        return bool(self._candidates(app, app_set)) and any(
            name_from_labels(app_set.name_template, each.labels) == app.ref.name for each in clusters
        )

    def _candidates(self, app: Application, app_set: AppSet | None) -> Collection[Ref]:
        if app.cluster:
            return [app.cluster]
        if self._indexed_at != self._clusters.changes:
            self._indexes, self._indexed_at = {}, self._clusters.changes
        template = app_set.destination if app_set else ""
        if template not in self._indexes:
            self._indexes[template] = self._index(template)
        return self._indexes[template].get(app.destination, ())

    def _index(self, template: str) -> dict[str, set[Ref]]:
        """Clusters by each value that the template may have made a destination of."""
        index: dict[str, set[Ref]] = {}
        reads_facts = "labels" in template or "properties" in template
        for ref, cluster in self._clusters.items():
            values = [self._name_format.format_map(ref._asdict()), ref.name, self._clusters.server(ref)]
            for facts in (cluster.labels, cluster.properties) if reads_facts else ():
                values += [value for key, value in facts.items() if key in template]
            if record := self._clusters.record(ref):  # another cluster's profile may be named as this one is
                values = [record.name, record.server, *values[3:], *(values[:2] if "profileName" in template else ())]
                values += [normalized(record.name)] if "nameNormalized" in template else []
                values += [value for key, value in record.annotations.items() if key in template]
            for value in filter(None, values):
                index.setdefault(value.rstrip("/"), set()).add(ref)
        return index

    def _spelt_out(self, app: Application) -> Ref | None:
        """A format that parts the namespace from the name with a character that neither holds needs no profile."""
        if parts := re.fullmatch(r"\{namespace\}([/:_]+)\{name\}", self._name_format):
            return valid_ref(app.destination.replace(parts[1], "/"))
        return None


def _only(refs: list[Ref]) -> Ref | None:
    return refs[0] if len(refs) == 1 else None
