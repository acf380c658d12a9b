"""The fleet at one moment: the clusters, who may use them, and which have just gone."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

from placement.api.inventory import GrantSpec
from placement.api.taints import Toleration
from placement.engine.fleet.columns import Columns, Mask
from placement.engine.fleet.history import History
from placement.engine.fleet.match import Match, match_any
from placement.engine.fleet.taints import tolerable, untolerated

T = TypeVar("T")


class Departures(NamedTuple):
    """What one inventory has lost lately."""

    deleted: int = 0
    """Profiles that have not come back."""
    last_at: float | None = None
    """When a profile or a Member was last deleted."""
    counted: bool = False
    """Whether `deleted` includes those deleted before this process started."""
    members_unseen: int = 0
    """How many Members were deleted before this process started. It cannot know which."""


@dataclass(frozen=True)
class Fleet:
    """The clusters and grants of a hub. It never changes; the next state is a new one."""

    columns: Columns
    grants: Mapping[str, Sequence[GrantSpec | None]] = field(default_factory=dict)
    """By inventory. None is a grant that cannot be read: it admits nobody new and turns nobody out."""
    namespace_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    departures: Mapping[str, Departures] = field(default_factory=dict)
    revoked_at: Mapping[str, float] = field(default_factory=dict)
    """When a grant of each inventory was last deleted."""
    watching_since: float | None = None
    """Deletions before this time were not seen. None for a fleet that stands still, as one read from files."""
    history: History = field(default_factory=History)
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    def cached(self, key: Hashable, build: Callable[[], T]) -> T:
        """For what depends on grants too. `Columns.cached` outlives more changes."""
        if key not in self._cache:
            if len(self._cache) > 1024:
                self._cache.clear()
            self._cache[key] = build()
        return cast(T, self._cache[key])

    @cached_property
    def former(self) -> "Fleet":
        """The clusters that were lately deleted or relabelled, or lost their Members, as they were."""
        return replace(self, columns=Columns(self.history.former_clusters(self.columns.get)))

    def inventories_of(self, namespace: str, asked: Sequence[str]) -> list[str]:
        """Those of the inventories asked for (none: all) that a namespace may use."""
        known = dict.fromkeys(asked or [namespace, *sorted(self.grants)])
        return [name for name in known if name == namespace or any(self.grants_to(namespace, name))]

    def grants_to(self, namespace: str, inventory: str) -> Iterator[GrantSpec]:
        labels = self.namespace_labels.get(namespace)
        return (grant for grant in self.grants.get(inventory, ()) if grant and grant.admits(namespace, labels))

    def offered(self, namespace: str, asked: Sequence[str]) -> Match:
        """The clusters that a Placement may choose from. It must learn nothing of the others."""
        return self.cached(("offered", namespace, *asked), lambda: self._offer(namespace, asked))

    def priority_on(self, position: int, namespace: str, priority: int) -> int:
        """What a priority counts as on one cluster: at most the highest maxPriority of the grants that cover it."""
        if self.columns.refs[position].namespace == namespace:
            return priority
        return min(priority, max((grant.max_priority for grant in self.grants_on(position, namespace)), default=0))

    def limiting_grants(self, namespace: str) -> list[tuple[str, GrantSpec]]:
        """The grants to a namespace that set a quota, a longest hold or tolerable taints, each with its inventory."""

        def build() -> list[tuple[str, GrantSpec]]:
            grants = (
                (name, it)
                for name in sorted(self.grants.keys() - {namespace})
                for it in self.grants_to(namespace, name)
            )
            return [
                (name, it)
                for name, it in grants
                if it.quota or (it.max_hold_seconds, it.tolerable_taints) != (None, None)
            ]

        return self.cached(("limiting", namespace), build)

    def covered_by(self, inventory: str, grant: GrantSpec) -> Match:
        within, match = self.columns.mask(self.columns.inventory(inventory)), match_any(grant.select, self.columns)
        return Match(match.surely & within, match.possibly & within)

    def grants_on(self, position: int, namespace: str) -> list[GrantSpec]:
        """Those that cover a cluster. None does in the namespace's own inventory."""
        inventory = self.columns.refs[position].namespace
        grants = self.grants_to(namespace, inventory) if inventory != namespace else ()
        return [grant for grant in grants if match_any(grant.select, self.columns).possibly[position]]

    def hold_limit(self, position: int, namespace: str) -> int | None:
        limits = (grant.max_hold_seconds for grant in self.grants_on(position, namespace))
        return min((limit for limit in limits if limit is not None), default=None)

    def tolerations_on(self, position: int, namespace: str, asked: Sequence[Toleration]) -> Sequence[Toleration]:
        """Those that count on one cluster, under the grant that lets the Placement past the most of its taints."""
        taints = self.columns.clusters[position].taints
        allowed = (tolerable(asked, grant.tolerable_taints) for grant in self.grants_on(position, namespace) if asked)
        return min(allowed, key=lambda it: sum(1 for _ in untolerated(taints, it)), default=asked)

    def sees_all_of(self, namespace: str, inventory: str) -> bool:
        return namespace == inventory or any(not grant.select for grant in self.grants_to(namespace, inventory))

    def may_provision(self, namespace: str) -> Mask:
        allowed = self.columns.mask(self.columns.inventory(namespace))
        for inventory in self.grants:
            span = self.columns.inventory(inventory)
            for grant in self.grants_to(namespace, inventory):
                if grant.allow_provisioning:
                    allowed[span] |= match_any(grant.select, self.columns).surely[span]
        return allowed

    def _offer(self, namespace: str, asked: Sequence[str]) -> Match:
        surely, possibly = self.columns.nobody.copy(), self.columns.nobody.copy()
        for inventory in asked or [namespace, *self.grants]:
            span = self.columns.inventory(inventory)
            if inventory == namespace:
                surely[span] = possibly[span] = True
            if self._in_doubt(namespace, inventory):
                possibly[span] = True
            for grant in self.grants_to(namespace, inventory):
                match = match_any(grant.select, self.columns)
                surely[span] |= match.surely[span]
                possibly[span] |= match.possibly[span]
        return Match(surely, possibly)

    def _in_doubt(self, namespace: str, inventory: str) -> bool:
        unknown = namespace not in self.namespace_labels
        return any(grant is None or (unknown and grant.namespace_selector) for grant in self.grants.get(inventory, ()))
