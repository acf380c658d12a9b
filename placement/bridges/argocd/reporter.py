"""Writes the WorkloadReports.

Replicas need no leader. The one that wrote a report last goes on at once. Any other first catches up with the hub, by
when there is mostly nothing left to write. So a replica that lags never undoes the word of one that does not.
"""

import asyncio
import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NoReturn

from prometheus_client import Counter

from placement.api import names
from placement.api.names import Json, Kind, Ref
from placement.api.text import clip, some
from placement.bridges.argocd.applications import CLUSTER_ANNOTATION, Application
from placement.bridges.argocd.appsets import AppSet
from placement.bridges.argocd.argo import Argo
from placement.bridges.argocd.attribution import Attribution, Survey
from placement.bridges.argocd.cache import Cache
from placement.bridges.argocd.destinations import Destinations
from placement.bridges.argocd.query import Subject
from placement.bridges.argocd.report import SOURCE_LABEL, Target, Words, next_words, read_words, render
from placement.bridges.argocd.takeovers import with_takeovers
from placement.bridges.argocd.tokens import Tokens
from placement.kube.client import Client
from placement.kube.errors import Conflict, NotFound
from placement.kube.index import Index
from placement.kube.informer import Change
from placement.kube.informer_group import InformerGroup
from placement.kube.queue import WorkQueue

log = logging.getLogger(__name__)

_WRITES = Counter("placement_argocd_report_writes_total", "Writes of WorkloadReports.")
_WORKERS = 4
_LEAST_GAP = 0.5
"""Between two writes of one report, so that a rollout over many clusters is not a write for each."""
_RESTORE_GAP = 60.0


@dataclass
class _Report:
    words: Words = field(default_factory=dict)
    """As last stored. They outlast a deletion by somebody else, for the report that takes its place."""
    version: int = 0
    exists: bool = False
    foreign_since: float | None = None
    """When this replica learnt of a write that was not its own."""
    written_at: float = 0.0
    restored_at: float = 0.0


class Reporter:
    def __init__(self, client: Client, cache: Cache, argo: Argo, destinations: Destinations, tokens: Tokens) -> None:
        self._client, self._cache, self._argo, self._tokens = client, cache, argo, tokens
        self._attribution = Attribution(argo, cache.decisions, destinations)
        self._reports: Index[Target, Ref | str, _Report] = Index()  # by their own Ref, and by their marks
        self._sources: set[str] = set()
        self._astray: dict[Target, list[Ref]] = {}
        self._doubted: set[Target] = set()
        self._has_doubts, self._fleet_changed = asyncio.Event(), asyncio.Event()
        self._caught_up_to = 0.0
        self._queue: WorkQueue[Target] = WorkQueue("workloadreports", tenant=lambda it: it.placement.namespace)
        self._informers = InformerGroup(client, self._take, lambda _: self.look_at_all())
        selector = SOURCE_LABEL if "" in argo.namespaces else f"{SOURCE_LABEL} in ({','.join(argo.namespaces)})"
        self._informers.add(names.REPORT, label_selector=selector)
        cache.on_decision.append(self._on_decision)
        cache.on_sync.append(self.look_at_all)
        cache.on_fleet.append(self._fleet_changed.set)
        cache.also_named = lambda: {cluster for each in self._reports.items.values() for cluster in each.words}
        argo.on_set.append(self._on_set)
        argo.on_application, argo.on_sync = self._on_application, self.look_at_all

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._informers.run())
            group.create_task(self._queue.run(self._reconcile, _WORKERS), name="reports")
            group.create_task(self._catch_up())
            while True:
                await self._fleet_changed.wait()
                self._fleet_changed.clear()
                self._add(self._astray)
                await asyncio.sleep(_LEAST_GAP / 5)

    def look_at_all(self) -> None:
        if self._is_in_sync():
            self._add(self._reports.items)
            for ref, app_set in self._argo.sets.items.items():
                self._on_set(ref, None, app_set)

    def _is_in_sync(self) -> bool:
        return self._informers.synced and self._argo.informers.synced and not self._cache.problem()

    def _add(self, targets: Iterable[Target]) -> None:
        for target in targets:
            self._queue.add(target)

    def _add_subjects(self, sources: Iterable[str], subjects: Iterable[Subject]) -> None:
        placements = {ref for subject in subjects for ref in self._attribution.placements(subject)}
        self._add(Target(source, placement) for source in sources for placement in placements)

    def _on_decision(self, subjects: set[Subject]) -> None:
        self._add_subjects(self._sources, subjects)

    def _on_set(self, ref: Ref, old: AppSet | None, new: AppSet | None) -> None:
        self._sources.add(ref.namespace)
        self._add_subjects([ref.namespace], (each.subject for each in (old, new) if each and each.subject))
        for app in self._argo.applications.of(ref):
            self._add_named_by(app)

    def _on_application(self, old: Application | None, new: Application | None) -> None:
        if old and new and time.time() < old.stale_at <= new.stale_at and old._replace(stale_at=new.stale_at) == new:
            return  # Argo CD has only looked again
        for app in filter(None, (old, new)):
            self._add_named_by(app)
            if app.app_set and (app_set := self._argo.sets.items.get(app.app_set)) and app_set.subject:
                self._add_subjects([app.ref.namespace], [app_set.subject])

    def _add_named_by(self, app: Application) -> None:
        self._add(self._reports.groups.get(app.mark, ()))
        if app.placement:
            self._queue.add(Target(app.ref.namespace, app.placement))

    def _take(self, change: Change[Kind]) -> None:
        ref, targets = Ref(*change.key), list(self._reports.groups.get(Ref(*change.key), ()))
        if obj := change.obj:
            named = Target(obj["metadata"]["labels"][SOURCE_LABEL], Ref(ref.namespace, obj["spec"]["placement"]))
            targets = [named] if named.ref == ref else targets
        for target in targets:
            self._sources.add(target.source)
            if change.version is None or change.version > self._report(target).version:
                self._store(target, change.obj, is_own=False)
                self._report(target).version = change.version or 0
                self._queue.add(target)

    def _report(self, target: Target) -> _Report:
        return self._reports.items.get(target) or _Report()

    def _store(self, target: Target, obj: Json | None, is_own: bool) -> None:
        report = self._report(target)
        if obj and int(obj["metadata"]["resourceVersion"]) < report.version:
            return
        report.exists, report.foreign_since = obj is not None, None if is_own else time.time()
        if obj:
            report.version = int(obj["metadata"]["resourceVersion"])
            report.words = read_words(obj)
        marks = [mark for word in report.words.values() for mark in word.marks]
        self._reports.put(target, report, [target.ref, *marks])

    async def _catch_up(self) -> NoReturn:
        while True:
            await self._has_doubts.wait()
            await asyncio.sleep(_LEAST_GAP)
            self._has_doubts.clear()
            doubted, self._doubted, started = self._doubted, set(), time.time()
            if doubted:
                await asyncio.gather(self._argo.informers.catch_up(), self._cache.catch_up_with_all())
                self._caught_up_to = started
                self._add(doubted)

    async def _reconcile(self, target: Target) -> None:
        self._doubted.discard(target)
        if not self._is_in_sync():
            return
        report, now = self._report(target), time.time()
        # No replacement can come up beside an Application with a fixed name, so a move must not wait for one.
        survey = self._attribution.survey(target, report.words, with_fixed_names=False)
        self._note_astray(target, survey)
        words = next_words(survey.deployed, survey.shares, report.words, now, survey.incomplete)
        words = with_takeovers(words, survey, self._cache.clusters, now)
        is_wanted = bool(survey.is_followed or words or survey.astray)
        ends = (app.stale_at for found in survey.deployed.values() for app, _ in found)
        self._queue.add_at(target, min((end for end in ends if end > now), default=None))
        if not (is_wanted or report.exists):
            self._reports.drop(target)
        elif report.exists and is_wanted and words == report.words:
            return
        elif report.exists or self._may_report_in(target.placement.namespace):
            await self._write_when_due(target, report, words if is_wanted else None, now)

    def _may_report_in(self, namespace: str) -> bool:
        return self._tokens.any_opens(namespace) and self._cache.clusters.has_namespace(namespace)

    async def _write_when_due(self, target: Target, report: _Report, words: Words | None, now: float) -> None:
        if not report.exists and now > report.restored_at + _RESTORE_GAP:
            report.restored_at = now  # a Placement that is being restored may be decided at any moment
        elif report.foreign_since and report.foreign_since >= self._caught_up_to:
            self._doubted.add(target)
            self._has_doubts.set()
            return
        elif now < report.written_at + _LEAST_GAP:
            self._queue.add_at(target, report.written_at + _LEAST_GAP)
            return
        try:
            self._store(target, await self._write(target, report, words), is_own=True)
        except (Conflict, NotFound):
            found = await self._client.list(
                names.REPORT, target.ref.namespace, field_selector=f"metadata.name={target.ref.name}"
            )
            if not (found or report.exists):
                raise
            self._store(target, found[0] if found else None, is_own=False)
            self._queue.add(target)
        else:
            self._report(target).written_at = now
            _WRITES.inc()

    async def _write(self, target: Target, report: _Report, words: Words | None) -> Json | None:
        if words is None:
            await self._client.delete(names.REPORT, *target.ref, resource_version=str(report.version))
            return None
        obj = render(target, words)
        if not report.exists:
            return await self._client.create(names.REPORT, obj)
        obj["metadata"]["resourceVersion"] = str(report.version)
        return await self._client.patch(names.REPORT, *target.ref, obj)

    def _note_astray(self, target: Target, survey: Survey) -> None:
        """These are looked at again whenever the fleet changes."""
        astray = sorted(app.ref for app in survey.astray)
        if astray and survey.shares is not None and astray != self._astray.get(target):
            log.warning(
                "no word for Placement %s from %s: no ClusterProfile on offer is known as %s; "
                "if one is meant, have the template set the annotation %s",
                target.placement,
                some(astray),
                clip(repr(survey.astray[0].destination), 200),
                CLUSTER_ANNOTATION,
            )
        awaits_namespace = survey.is_followed and not self._cache.clusters.has_namespace(target.placement.namespace)
        if astray or awaits_namespace:
            self._astray[target] = astray if survey.shares is not None else []
        else:
            self._astray.pop(target, None)
