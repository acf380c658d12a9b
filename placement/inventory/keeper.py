"""One pass over an inventory: works out its profiles from the source, and writes those that differ."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress

from placement.api import names
from placement.api.names import Json
from placement.api.text import clip
from placement.inventory import changes
from placement.inventory.probes import Prober
from placement.inventory.profiles import Found
from placement.inventory.prometheus import Prometheus
from placement.inventory.sources import ArgoCD, Source
from placement.kube.client import Client
from placement.kube.errors import NotFound
from placement.kube.resource import without_managed_fields

log = logging.getLogger(__name__)


class Keeper:
    def __init__(
        self, client: Client, source: Source, namespace: str, prober: Prober | None, prometheus: Prometheus | None
    ) -> None:
        self.source, self.namespace, self.prober, self.prometheus = source, namespace, prober, prometheus
        self.stored: dict[str, Json] = {}
        """Every profile in the namespace, whoever manages it."""
        self._client = client
        self._last_found: dict[str, Json] = {}
        self._deleted_uids: set[str] = set()  # since the writes in flight began

    def take(self, name: str, profile: Json | None, version: int | None = None) -> None:
        """The answer to a write arrives before the events that led up to it, which are dropped."""
        known = self.stored.get(name)
        if known and version is not None and version < _version(known):
            return
        if profile:
            self.stored[name] = without_managed_fields(profile)
        elif known:
            self._deleted_uids.add(self.stored.pop(name)["metadata"]["uid"])

    def find(self, given_up: Collection[str] = ()) -> Found:
        """A profile that someone has deleted returns under its name, even if its cluster has been renamed since."""
        deleted = {name: it for name, it in self._last_found.items() if name not in self.stored}
        found = self.source.find(self.namespace, [*self.stored.values(), *deleted.values()], given_up)
        if deleted.keys() - found.profiles.keys():
            returning = [it for name, it in deleted.items() if name in found.profiles]
            found = self.source.find(self.namespace, [*self.stored.values(), *returning], given_up)
        self._last_found = found.profiles
        return found

    def aim_probes(self, found: Found) -> None:
        if self.prober and isinstance(self.source, ArgoCD):
            self.prober.follow({name: self.source.target(it) for name, it in found.profiles.items()}, self.stored)

    def wanted(self, found: Found, *, sole_writer: bool) -> dict[str, Json]:
        """With health and queried properties. Profiles that the source does not give now are observed all the same.

        Only the `sole_writer` removes what a probe or a query that it does not run has left.
        """
        own = {name: it for name, it in self.stored.items() if self.source.manages(it)} | found.profiles
        display_names = Counter(it["spec"].get("displayName") for it in own.values())
        wanted = {}
        for name, profile in own.items():
            stored = self.stored.get(name, profile)
            health = changes.health_of(profile)
            if self.prober:
                health = self.prober.condition(name, changes.health_of(stored))
            elif isinstance(self.source, ArgoCD):
                health = None if sole_writer else changes.health_of(stored)
            values = changes.properties_of(stored)
            if self.prometheus:
                shown = profile["spec"].get("displayName")
                known_as = [shown] * (display_names[shown] == 1) + [name] * (name not in display_names)
                queried, values = list(self.prometheus.queries.properties), self.prometheus.values(known_as, values)
            else:
                queried = [] if sole_writer else changes.queried_properties(stored)
                values = {key: values[key] for key in queried if key in values}
            wanted[name] = changes.with_observations(profile, health, values, queried)
        return wanted

    async def write(self, wanted: Mapping[str, Json], doomed: Collection[str] = ()) -> dict[str, str]:
        """Returns what became of each profile that was written. One that fails stops no other."""
        self._deleted_uids.clear()
        # The cache moves on while writes wait their turn, and each must name the version that it was decided from.
        work = {name: self._update(self.stored.get(name), it) for name, it in wanted.items() if name not in doomed}
        work |= {name: self._delete(self.stored[name]) for name in doomed}
        outcomes = {}
        for name, outcome in zip(work, await asyncio.gather(*work.values(), return_exceptions=True), strict=True):
            if isinstance(outcome, BaseException):
                raise outcome
            if outcome:
                outcomes[name] = outcome
        return outcomes

    async def _update(self, stored: Json | None, wanted: Json) -> str:
        name, outcome = wanted["metadata"]["name"], ""
        if stored is None:
            stored = self._keep(
                await self._client.create(names.PROFILE, {key: wanted[key] for key in ("metadata", "spec")})
            )
            log.info("created the ClusterProfile %s for %s", name, clip(wanted["spec"]["displayName"], 300))
            outcome = "created"
        # The status goes first, since an annotation says which of its properties are ours to remove.
        if status := changes.status_patch(stored, wanted, time.time()):
            before = changes.health_of(stored)
            stored, outcome = await self._patch(stored, {"status": status}, "status"), outcome or "updated"
            if (health := changes.health_of(stored)) and health["status"] != (before or {}).get("status", "True"):
                log.info("%s has %s=%s. %s", name, health["type"], health["status"], health["message"])
        if patch := changes.body_patch(stored, wanted, self.source.copied_labels(stored)):
            await self._patch(stored, patch)
            log.info("updated the ClusterProfile %s", name)
            outcome = outcome or "updated"
        return outcome

    async def _patch(self, stored: Json, patch: Json, subresource: str = "") -> Json:
        metadata = stored["metadata"]
        patch = patch | {"metadata": patch.get("metadata", {}) | {"resourceVersion": metadata["resourceVersion"]}}
        answer = await self._client.patch(
            names.PROFILE, self.namespace, metadata["name"], patch, subresource=subresource
        )
        return self._keep(answer)

    async def _delete(self, stored: Json) -> str:
        metadata = stored["metadata"]
        if metadata.get("deletionTimestamp"):
            return ""
        with suppress(NotFound):
            expected = {"uid": metadata["uid"], "resource_version": metadata["resourceVersion"]}
            await self._client.delete(names.PROFILE, self.namespace, metadata["name"], **expected)
            log.info("deleted the ClusterProfile %s", metadata["name"])
        return "deleted"

    def _keep(self, answer: Json) -> Json:
        if answer["metadata"]["uid"] not in self._deleted_uids:
            self.take(answer["metadata"]["name"], answer, _version(answer))
        return answer


def _version(obj: Json) -> int:
    return int(obj["metadata"]["resourceVersion"])
