"""Keeps the Applications that a decision never knew of.

An ApplicationSet's annotation records which Placements its Applications have been checked against. While the same ones
answer, every Application came from them, and one that they leave out has passed their gates. When others answer, as
after a restore, each Application that they do not know of is first taken out of the set. Argo CD deletes only what a
set owns, and takes back an Application that it generates again. So nothing is lost, frozen or made up.
"""

import asyncio
import logging
from collections.abc import Collection
from contextlib import suppress
from http import HTTPStatus

import orjson
from prometheus_client import Gauge

from placement.api import names
from placement.api.names import Json, Ref
from placement.api.text import clip
from placement.bridges.argocd.applications import APPLICATION, KEPT_FROM_ANNOTATION, KEPT_LABEL, Application, digest
from placement.bridges.argocd.appsets import APPLICATION_SET, CHECKED_ANNOTATION, AppSet
from placement.bridges.argocd.argo import Argo
from placement.bridges.argocd.decisions import Decisions, Lineage
from placement.bridges.argocd.destinations import Destinations
from placement.bridges.argocd.errors import Refusal, Unsettled
from placement.bridges.argocd.query import Query
from placement.kube.client import Client
from placement.kube.errors import NotFound

log = logging.getLogger(__name__)

SETTLE_SECONDS = 1.0
"""For Argo CD's cache to learn that the set no longer owns an Application."""

_KEPT = Gauge("placement_argocd_kept_applications", "Applications taken out of their sets, and not yet deleted.")
_WHY_ANNOTATION = f"{names.GROUP}/kept-because"


class Keeper:
    def __init__(self, client: Client, argo: Argo, decisions: Decisions, destinations: Destinations) -> None:
        self._client, self._argo, self._decisions, self._destinations = client, argo, decisions, destinations
        _KEPT.set_function(lambda: sum(app.kept for app in argo.applications.items.values()))

    async def make_safe(self, query: Query, lineage: Lineage, answer: Collection[Ref]) -> None:
        """Returns once the answer can delete only Applications that its decision has let go."""
        key, stamp = f"{query.subject.short} {query.group or ''}".rstrip(), digest(lineage.sources)
        cached = [each for each in self._argo.sets.of(query.app_set) if each.follows(query.subject)]
        for ref, app_set in self._argo.sets.groups.get(query.app_set, {}).items():
            if app_set.follows(query.subject):
                self._check_names([app for app in self._argo.applications.of(ref) if app.kept], app_set, query, answer)
        if not query.app_set or (cached and all(each.checked.get(key) == stamp for each in cached)):
            return
        for obj in await self._sets_named(query.app_set):
            app_set = AppSet.read(obj)
            if app_set.follows(query.subject) and app_set.checked.get(key) != stamp:
                await self._keep_strangers(Ref.of(obj), app_set, query, lineage, answer)
                await self._record(obj, app_set, key, stamp)

    async def _sets_named(self, name: str) -> list[Json]:
        """Argo CD does not say from which namespace it asks, and may ask before our watch shows the set."""
        selector = f"metadata.name={name}"
        reads = (self._client.list(APPLICATION_SET, each, field_selector=selector) for each in self._argo.namespaces)
        return [obj for found in await asyncio.gather(*reads) for obj in found]

    async def _keep_strangers(
        self, ref: Ref, app_set: AppSet, query: Query, lineage: Lineage, answer: Collection[Ref]
    ) -> None:
        known = {*answer, *lineage.let_go}
        if lineage.unfinished:
            raise Unsettled(f"Placement {lineage.unfinished} has no status yet: check that the scheduler runs")
        if problem := self._argo.informers.problem():
            raise Unsettled(f"cannot follow the Applications: {problem}")
        await self._argo.informers.catch_up()
        apps = [app for app in self._argo.applications.of(ref) if not app.deleting]
        strangers = [app for app in apps if not (app.kept or self._destinations.decided(app, app_set, known))]
        if not app_set.subject:  # those of its other Placements are checked when these answer
            strangers = [app for app in strangers if app.placement in (None, *lineage.placements)]
        self._check_names(strangers, app_set, query, answer)
        await asyncio.gather(*(self._keep(app, ref, query) for app in strangers))
        if strangers or any(app.kept for app in apps):
            await asyncio.sleep(SETTLE_SECONDS)

    def _check_names(self, apps: list[Application], app_set: AppSet, query: Query, answer: Collection[Ref]) -> None:
        """Argo CD takes over any Application whose name it generates, owned or not, and points it elsewhere."""
        for app in apps if app_set.subject else ():  # with several decisions, it may be another's
            if not app.deleting and self._destinations.takes_over(app, app_set, answer):
                raise Refusal(
                    HTTPStatus.CONFLICT,
                    f"Application {app.ref.name} would be moved from {clip(app.destination, 200)}, which the decision "
                    f"of {query.subject} never knew of: select that cluster, or delete the Application",
                )

    async def _keep(self, app: Application, app_set: Ref, query: Query) -> None:
        why = (
            f"the decision of {query.subject} never knew of it, so it was taken out of ApplicationSet {app_set.name}. "
            "It returns if its cluster is decided. Delete it if it is not wanted"
        )
        metadata = {
            "uid": app.uid,
            "ownerReferences": app.other_owners or None,
            "labels": {KEPT_LABEL: "true"},
            "annotations": {KEPT_FROM_ANNOTATION: app_set.name, _WHY_ANNOTATION: why},
        }
        with suppress(NotFound):
            await self._client.patch(APPLICATION, *app.ref, {"metadata": metadata})
            log.warning("kept Application %s: %s", app.ref, why)

    async def _record(self, obj: Json, app_set: AppSet, key: str, stamp: str) -> None:
        """What the set no longer follows is forgotten, so that going back to it is checked too."""
        followed = {app_set.subject} if app_set.subject else filter(app_set.follows, self._decisions.subjects())
        current = {subject.short for subject in followed}
        checked = {each: old for each, old in app_set.checked.items() if each.partition(" ")[0] in current}
        annotations = {CHECKED_ANNOTATION: orjson.dumps(checked | {key: stamp}).decode()}
        patch = {"metadata": {"uid": obj["metadata"]["uid"], "annotations": annotations}}
        await self._client.patch(APPLICATION_SET, *Ref.of(obj), patch)
