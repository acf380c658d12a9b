"""Tells Argo CD to look again when an ApplicationSet would get another answer.

Every replica does so for itself, with no leader. The last one to learn of a change thus causes a last look, which any
replica answers alike. A refresh also carries the version of the slices, so a replica that lags can tell and wait.
"""

import asyncio
import logging
import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NoReturn

import orjson
from prometheus_client import Counter

from placement.api.names import Ref
from placement.bridges.argocd.appsets import ANY, APPLICATION_SET, AppSet, patterns_matching, refresh_patch
from placement.bridges.argocd.argo import Argo
from placement.bridges.argocd.cache import Cache
from placement.bridges.argocd.errors import Refusal, Unsettled
from placement.bridges.argocd.parameters import DEFAULT_NAME_FORMAT, parameters, refs_of
from placement.bridges.argocd.query import Subject
from placement.kube.client import Client
from placement.kube.errors import NotFound
from placement.kube.queue import WorkQueue

log = logging.getLogger(__name__)

_REFRESHES = Counter("placement_argocd_refreshes_total", "Refreshes of ApplicationSets.", ["cause"])
_WORKERS = 4
_LEAST_GAP = 0.25
_FLEET_GAP = 1.0
_FIRST_RETRY, _LONGEST_RETRY = 1.0, 60.0


@dataclass
class _Follower:
    """An ApplicationSet, and what it was last told."""

    app_set: AppSet
    told: dict[Subject, int] = field(default_factory=dict)
    """A hash of each answer. A subject that has none is left out."""
    clusters: set[Ref] = field(default_factory=set)
    refreshed_at: float = 0.0
    retry_after: float = _FIRST_RETRY


@dataclass
class _Look:
    answers: dict[Subject, int] = field(default_factory=dict)
    clusters: set[Ref] = field(default_factory=set)
    unsettled: bool = False
    again_at: list[float] = field(default_factory=list)


class Refresher:
    def __init__(self, client: Client, cache: Cache, argo: Argo) -> None:
        self._client, self._cache, self._argo = client, cache, argo
        self._followers: dict[Ref, _Follower] = {}
        self._queue: WorkQueue[Ref] = WorkQueue("applicationsets", tenant=lambda ref: ref.namespace)
        self._fleet_changed = asyncio.Event()
        argo.on_set.append(self._on_set)
        cache.on_decision.append(self._on_decision)
        cache.on_sync.append(self.look_at_all)
        cache.on_fleet.append(self._fleet_changed.set)

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._queue.run(self._reconcile, _WORKERS), name="refreshes")
            while True:
                await self._fleet_changed.wait()
                self._fleet_changed.clear()
                self._on_fleet_change()
                await asyncio.sleep(_FLEET_GAP)

    def look_at_all(self) -> None:
        """For when the cause of Argo CD's errors may have passed."""
        for ref, follower in self._followers.items():
            follower.retry_after = _FIRST_RETRY
            self._queue.add(ref)

    def _on_set(self, ref: Ref, old: AppSet | None, new: AppSet | None) -> None:
        if old and (not new or old.patterns != new.patterns):
            self._queue.forget(ref)
            self._followers.pop(ref, None)
        if new and new.patterns:
            self._followers.setdefault(ref, _Follower(new)).app_set = new
            self._queue.add(ref)

    def _on_decision(self, subjects: set[Subject]) -> None:
        for subject in subjects:
            for pattern in patterns_matching(subject):
                for ref in self._argo.sets.groups.get(pattern, ()):
                    self._queue.add(ref)

    def _on_fleet_change(self) -> None:
        news = self._cache.clusters.take_news()
        for ref, follower in self._followers.items():
            by_property = follower.app_set.reads_properties and not follower.clusters.isdisjoint(news.properties)
            if news.grants or by_property or not follower.clusters.isdisjoint(news.clusters):
                self._queue.add(ref, lane=1)

    async def _reconcile(self, ref: Ref) -> None:
        follower = self._followers.get(ref)
        if follower is None or self._cache.problem():
            return
        if not follower.app_set.failing:
            follower.retry_after = _FIRST_RETRY
        look = self._look(follower)
        follower.clusters = look.clusters
        changed = look.answers != follower.told
        # Left alone, Argo CD tries again after three minutes. It may have failed where we could not see it.
        stuck = follower.app_set.failing and bool(look.answers) and not look.unsettled
        if changed or stuck:
            due = follower.refreshed_at + (_LEAST_GAP if changed else follower.retry_after)
            if time.time() >= due:
                await self._refresh(ref, "change" if changed else "error")
                follower.told, follower.refreshed_at = look.answers, time.time()
                follower.retry_after = _FIRST_RETRY if changed else min(2 * follower.retry_after, _LONGEST_RETRY)
                look.again_at += [follower.refreshed_at + follower.retry_after] if stuck else []
            else:
                look.again_at.append(due)
        self._queue.add_at(ref, min(look.again_at, default=None))

    async def _refresh(self, ref: Ref, cause: str) -> None:
        try:
            await self._client.patch(APPLICATION_SET, *ref, refresh_patch(secrets.token_hex(6)))
        except NotFound:
            return
        _REFRESHES.labels(cause).inc()
        log.debug("refreshed ApplicationSet %s (%s)", ref, cause)

    def _look(self, follower: _Follower) -> _Look:
        look = _Look()
        for subject in self._subjects(follower.app_set.patterns):
            try:
                look.answers[subject] = self._hash(subject, follower.app_set, look.clusters)
            except Unsettled as error:
                look.unsettled |= subject in follower.app_set.patterns
                look.again_at += [error.until] if error.until else []
                if subject in follower.told:
                    look.answers[subject] = follower.told[subject]
            except Refusal:
                continue  # a change all the same: the refresh puts the message into the ApplicationSet's conditions
        return look

    def _subjects(self, patterns: frozenset[Subject]) -> Iterable[Subject]:
        exact = {each for each in patterns if ANY not in (each.namespace, each.key)}
        if exact == patterns:
            return exact
        return exact | {each for each in self._cache.decisions.subjects() if patterns & patterns_matching(each)}

    def _hash(self, subject: Subject, app_set: AppSet, clusters: set[Ref]) -> int:
        """Of all that the answer depends on. Adds the clusters that it reads to `clusters`."""
        selected = self._cache.decisions.whole(subject)
        clusters.update(refs := refs_of(selected))
        rows = parameters(selected, self._cache.clusters, DEFAULT_NAME_FORMAT)
        if not app_set.reads_properties:
            rows = [row | {"properties": None} for row in rows]
        withheld = self._cache.clusters.withheld(subject.namespace, refs)
        return hash(orjson.dumps([rows, withheld > 0], option=orjson.OPT_SORT_KEYS))
