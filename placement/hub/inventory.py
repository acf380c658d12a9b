"""Keeps the fleet up to date from ClusterProfiles, Members, grants and namespaces, and notes what changed."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from placement.api.base import STORED
from placement.api.errors import problems
from placement.api.inventory import GrantSpec, MemberSpec
from placement.api.names import Json, Ref, shared_ref
from placement.api.pruned import pruned_from
from placement.engine.fleet import cel
from placement.engine.fleet.cluster import CAPACITY, LIFECYCLE, TAINTS, Cluster, Facets, changed_facets
from placement.engine.fleet.columns import Columns
from placement.engine.fleet.fleet import Departures, Fleet
from placement.engine.fleet.history import MISSING_SECONDS, History, Past
from placement.engine.fleet.match import term_facets
from placement.engine.problems import expression_problems
from placement.hub.members import Member, read_member
from placement.hub.profiles import read_profile, with_history

_OF_TWINS = (LIFECYCLE, TAINTS)

Model = TypeVar("Model", bound=BaseModel)


class Change(NamedTuple):
    """One cluster before and after, with the facets that differ."""

    old: Cluster | None
    new: Cluster | None
    facets: Facets


class Size(NamedTuple):
    """How many objects of each kind an inventory has."""

    profiles: int = 0
    members: int = 0


class Inventory:
    """The clusters of all inventories. `now` is given for a change seen as it happens, and None for a loaded state."""

    def __init__(self) -> None:
        self.clusters: dict[Ref, Cluster] = {}
        self.grants: dict[str, dict[str, GrantSpec | None]] = {}
        self.namespace_labels: dict[str, dict[str, str]] = {}
        self._profiles: dict[Ref, Cluster] = {}
        self._members: dict[Ref, Member] = {}
        self._next_expiry = math.inf
        self._by_member_id: dict[str, set[Ref]] = {}
        self._history = History()
        self._recorded_sizes: dict[str, Size] = {}  # as an earlier process left them
        self._recorded_until = math.inf
        self._last_deletion: dict[str, float] = {}
        self._revoked_at: dict[str, float] = {}
        self._watching_since: float | None = None
        self._columns = Columns(())
        self._not_in_columns: set[Ref] = set()
        self._fleet: Fleet | None = None
        self._unreported: dict[Ref, tuple[Cluster | None, Facets]] = {}

    def start_watching(self, now: float) -> None:
        self._watching_since, self._fleet = now, None
        self._recorded_until = min(self._recorded_until, now + MISSING_SECONDS)

    def recall_size(self, inventory: str, size: Size) -> None:
        """What has gone since the size was recorded counts as deleted when this process began to watch."""
        self._recorded_sizes[inventory], self._fleet = size, None

    def size(self, inventory: str) -> Size:
        """With what was lately deleted."""
        span, departures = self.columns().inventory(inventory), self._departures().get(inventory, Departures())
        return Size(
            span.stop - span.start + departures.deleted, self._members_seen(inventory) + departures.members_unseen
        )

    def shrinks_at(self, inventory: str, now: float) -> float | None:
        """When `size` next falls by time alone."""
        departures, history = self._departures().get(inventory, Departures()), self._history
        pasts = chain(history.deleted.items(), history.without_member.items())
        ends = [past.until + MISSING_SECONDS for ref, past in pasts if ref.namespace == inventory]
        ends += [self._recorded_until] if departures.deleted or departures.members_unseen else []
        return min((end for end in ends if now < end < math.inf), default=None)

    def has_member(self, ref: Ref) -> bool:
        return ref in self._members

    def _members_seen(self, inventory: str) -> int:
        history = self._history
        return len(history.members.get(inventory, ())) + sum(
            ref.namespace == inventory for ref in history.without_member
        )

    def set_profile(self, ref: Ref, obj: Json | None, now: float | None) -> None:
        ref = shared_ref(*ref)
        before = self._profiles.pop(ref, None)
        if obj is not None:
            profile = read_profile(obj)
            self._profiles[ref] = profile if now is None else with_history(profile, before, now)
            self._history.deleted.pop(ref, None)
        elif before and now is not None:
            self._history.deleted[ref] = Past(now, self.clusters[ref])
        going = obj is None or self._profiles[ref].terminating
        if going and before and now is not None and (obj is None or not before.terminating):
            self._last_deletion[ref.namespace] = self._history.terminating_at[ref] = now
        if obj is None:
            self._history.terminating_at.pop(ref, None)
        self._refresh(ref, now)

    def set_member(self, ref: Ref, obj: Json | None, now: float | None = None) -> str | None:
        """Returns what is wrong with it."""
        before, problem = self._members.pop(ref, None), None
        self._history.reported_at.pop(ref, None)
        if obj is not None:
            spec, problem = read_spec(MemberSpec, obj)
            member = self._members[ref] = read_member(spec, obj, before, now)
            self._next_expiry = min(self._next_expiry, member.expires or math.inf)
            self._history.reported_at[ref] = member.reported_at
        members = self._history.members.setdefault(ref.namespace, set())
        if (ref in members) != (obj is not None):
            members ^= {ref}
            self._fleet = None
        returned = self._history.without_member.pop(ref, None) if obj is not None else None
        if obj is None and before and now is not None and ref in self.clusters:
            self._history.without_member[ref], self._last_deletion[ref.namespace] = Past(now, self.clusters[ref]), now
        self._refresh(ref, now, [LIFECYCLE] if returned or ref in self._history.without_member else [])
        return problem

    def set_grant(self, ref: Ref, obj: Json | None, now: float | None = None) -> str | None:
        """Returns what is wrong with it."""
        if obj is None and now is not None:
            self._revoked_at[ref.namespace] = now
        if now is not None:
            self._history.regranted.add(ref.namespace)
        grants = self.grants.pop(ref.namespace, {})
        grants.pop(ref.name, None)
        problem = None
        if obj is not None:
            grant, problem = read_spec(GrantSpec, obj)
            grants[ref.name] = grant
            if grant and (pruned := pruned_from(obj, GrantSpec)):
                grants[ref.name], problem = None, str(pruned)
            elif grant:
                problem = next(map(str, expression_problems(grant.terms)), None)
                for source in {term.cel for term in grant.select if term.cel}:
                    cel.keep_while(grant, source)
        if grants:
            self.grants[ref.namespace] = grants
        self._fleet = None
        return problem

    def set_namespace(self, name: str, obj: Json | None) -> bool:
        """Returns whether that is news."""
        before = self.namespace_labels.pop(name, None)
        if obj is not None:
            self.namespace_labels[name] = {**(obj["metadata"].get("labels") or {}), "kubernetes.io/metadata.name": name}
        if before == self.namespace_labels.get(name):
            return False
        if before and self._watching_since is not None:  # other grants may admit it now
            self._history.regranted.update(self.grants)
        self._fleet = None
        return True

    def fleet(self, now: float) -> Fleet:
        if self._history.expire(now):
            self._fleet = None
        if now >= self._recorded_until and any(map(any, self._recorded_sizes.values())):
            self._recorded_sizes, self._fleet = dict.fromkeys(self._recorded_sizes, Size()), None
        if now >= self._next_expiry:
            self._expire_reports(now)
        if self._fleet is None:
            self._fleet = self.fleet_of(self.columns())
        return self._fleet

    def columns(self) -> Columns:
        if self._not_in_columns:
            self._columns = self._columns.updated({ref: self.clusters.get(ref) for ref in self._not_in_columns})
            self._not_in_columns.clear()
        return self._columns

    def priority_bounds(self, namespace: str, inventories: Sequence[str]) -> dict[str, float]:
        """The inventories on offer, each with the most that a priority counts as there."""
        labels, bounds = self.namespace_labels.get(namespace), dict[str, float]()
        for name in inventories or [namespace, *self.grants]:
            grants = [it for it in self.grants.get(name, {}).values() if it and it.admits(namespace, labels)]
            if grants or name == namespace:
                bounds[name] = math.inf if name == namespace else max(grant.max_priority for grant in grants)
        return bounds

    def is_in_trouble(self, ref: Ref) -> bool:
        """Whether the cluster is gone, unhealthy or being drained."""
        cluster = self.clusters.get(ref)
        return not cluster or bool(cluster.unhealthy_reason) or any(it.effect == "NoExecute" for it in cluster.taints)

    def twins_in_inventory(self, ref: Ref) -> list[Ref]:
        """The other profiles of its inventory that have its member id."""
        cluster = self.clusters.get(ref)
        same = self._by_member_id.get(cluster.member_id or "", ()) if cluster and not cluster.terminating else ()
        return sorted(
            it for it in same if it != ref and it.namespace == ref.namespace and not self.clusters[it].terminating
        )

    def _departures(self) -> Mapping[str, Departures]:
        if self._fleet:
            return self._fleet.departures
        deleted = Counter(ref.namespace for ref in self._history.deleted)
        unseen = {}
        for name, size in self._recorded_sizes.items():
            span = self.columns().inventory(name)
            deleted[name] = max(deleted[name], size.profiles - (span.stop - span.start))
            unseen[name] = max(0, size.members - self._members_seen(name))
        last = self._last_deletion
        return {it: Departures(deleted[it], last.get(it), it in unseen, unseen.get(it, 0)) for it in {*deleted, *last}}

    def _expire_reports(self, now: float) -> None:
        self._next_expiry = math.inf
        for ref, member in list(self._members.items()):
            if member.expires is not None and now < member.expires:
                self._next_expiry = min(self._next_expiry, member.expires)
            elif member.expires is not None:
                self._members[ref] = member.gone_stale()
                self._refresh(ref)

    def fleet_of(self, columns: Columns) -> Fleet:
        """These clusters under the present grants."""
        grants = {name: list(by_name.values()) for name, by_name in self.grants.items()}
        revoked_at, since = dict(self._revoked_at), self._watching_since
        return Fleet(columns, grants, self.namespace_labels, self._departures(), revoked_at, since, self._history)

    @property
    def has_changes(self) -> bool:
        return bool(self._unreported)

    def take_changes(self) -> Iterator[Change]:
        """The changes since the last call. What happens to a profile also happens to its twins."""
        unreported, self._unreported = self._unreported, {}
        read_by_grants = {name: set(self._read_by_grants(name)) for name in {ref.namespace for ref in unreported}}
        for ref, (old, facets) in unreported.items():
            new = self.clusters.get(ref)
            if not facets.isdisjoint(read_by_grants[ref.namespace]):
                facets |= {LIFECYCLE}
            yield Change(old, new, facets)
            ids = {cluster.member_id for cluster in (old, new) if cluster and cluster.member_id}
            twins = {twin for member_id in ids for twin in self._by_member_id.get(member_id, ())} - {ref}
            if twins and (shared := frozenset(it for it in facets if it in _OF_TWINS or it.startswith(CAPACITY))):
                yield from (Change(self.clusters[twin], self.clusters[twin], shared) for twin in twins)

    def _read_by_grants(self, inventory: str) -> Iterator[str]:
        for grant in self.grants.get(inventory, {}).values():
            for term in grant.select if grant else ():
                yield from term_facets(term)

    def _refresh(self, ref: Ref, now: float | None = None, also: Iterable[str] = ()) -> None:
        old, new = self.clusters.get(ref), self._profiles.get(ref)
        if new and ref in self._members:
            new = self._members[ref].laid_over(new)
        facets = changed_facets(old, new)
        if old and new:
            facets = facets.union(also)
        if not facets:
            return
        if old and new and now is not None:
            self._history.relabel(old, new, now)
        if old and old.member_id:
            self._by_member_id[old.member_id].discard(ref)
            if not self._by_member_id[old.member_id]:
                del self._by_member_id[old.member_id]
        if new and new.member_id:
            self._by_member_id.setdefault(new.member_id, set()).add(ref)
        if new:
            self.clusters[ref] = new
        else:
            del self.clusters[ref]
        first, earlier = self._unreported.get(ref, (old, frozenset()))
        self._unreported[ref] = first, facets | earlier
        self._not_in_columns.add(ref)
        self._fleet = None


def read_spec(model: type[Model], obj: Json) -> tuple[Model | None, str | None]:
    """The spec, or what is wrong with it."""
    try:
        return model.model_validate(obj.get("spec") or {}, context=STORED), None
    except ValidationError as error:
        return None, "; ".join(map(str, problems(error, model, ("spec",))[:3]))
