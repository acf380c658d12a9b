"""What the other Placements have: the one input of the engine that its own results feed."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np

from placement.api.decision import Decision
from placement.api.names import Ref
from placement.api.placement import PlacementSpec
from placement.engine.affinity_graph import AffinityGraph
from placement.engine.capacity.account import Claim
from placement.engine.capacity.ledger import Ledger
from placement.engine.causes import Hold
from placement.engine.fleet.columns import Columns, Integers
from placement.engine.reports import Reports
from placement.engine.request import Tenure

_NO_AFFINITIES = AffinityGraph()
_NONE_LEAVING: frozenset[Ref] = frozenset()
_DOUBTS = (Hold.SUSPECT_EDIT, Hold.OUTAGE, Hold.SETTLING, Hold.RETURNING, Hold.ARRIVING)


class Selection(NamedTuple):
    """The clusters of one decision, and which of them wait to leave."""

    clusters: tuple[Ref, ...] = ()
    leaving: frozenset[Ref] = _NONE_LEAVING
    in_doubt: frozenset[Ref] = _NONE_LEAVING
    """The leaving clusters whose loss may be an accident. Followers do not leave those yet."""

    @classmethod
    def of(cls, decision: Decision, leaving: Mapping[Ref, str | None]) -> "Selection":
        """`leaving` has what holds each cluster."""
        clusters = tuple(chain.from_iterable(wave.clusters for wave in decision.waves))
        if not leaving:
            return cls(clusters)
        return cls(clusters, frozenset(leaving), frozenset(ref for ref, hold in leaving.items() if hold in _DOUBTS))

    @property
    def settled(self) -> list[Ref]:
        return [cluster for cluster in self.clusters if cluster not in self.leaving]


class Reservation(NamedTuple):
    """Room on one cluster that a preemptor waits for."""

    claim: Claim
    priority: int
    victims: Mapping[Ref, int]
    """Each with the replicas that it may keep there."""


class PlacementIndex:
    """Every Placement's spec, selection, promises, reservations and reports, found by Placement or by cluster."""

    def __init__(self) -> None:
        self.ledger = Ledger()
        self.reports = Reports()
        self.tenures: dict[Ref, Tenure] = {}
        self.frozen: set[Ref] = set()
        """Placements whose decisions cannot change, such as the invalid and the terminating."""
        self.foreign: set[Ref] = set()
        """Those of other schedulers, which would never hear that they are to make way."""
        self.last_valid: dict[Ref, PlacementSpec] = {}
        """For the invalid, the specs that their decisions are from."""
        self._created: dict[Ref, float] = {}
        self._reserved_by: dict[Ref, Mapping[Ref, Reservation]] = {}
        self._reserved_on: dict[Ref, dict[Ref, Reservation]] = {}
        self._displacing: dict[Ref, Counter[Ref]] = {}  # for each victim, the clusters
        self._specs: dict[str, dict[Ref, PlacementSpec]] = {}
        self._selections: dict[Ref, Selection] = {}
        self._placements_on: dict[Ref, set[Ref]] = {}
        self._affinity_graphs: dict[str, AffinityGraph] = {}
        self._counted = Columns(())
        self._counts: Integers = np.zeros(0, dtype=np.int64)

    def spec(self, placement: Ref) -> PlacementSpec | None:
        return self._specs.get(placement.namespace, {}).get(placement)

    def running_spec(self, placement: Ref) -> PlacementSpec | None:
        """What a preemptor goes by, so that a mistyped edit costs a workload neither its priority nor its replicas."""
        return self.spec(placement) or self.last_valid.get(placement)

    def namespaces(self) -> Iterable[str]:
        return self._specs.keys()

    def in_namespace(self, namespace: str) -> Iterable[Ref]:
        return self._specs.get(namespace, {}).keys()

    def selection(self, placement: Ref) -> Selection:
        return self._selections.get(placement, Selection())

    def placements_on(self, cluster: Ref) -> Collection[Ref]:
        return self._placements_on.get(cluster, ())

    def selected_clusters(self) -> Collection[Ref]:
        return self._placements_on.keys()

    def affinity_graph(self, namespace: str) -> AffinityGraph:
        return self._affinity_graphs.get(namespace, _NO_AFFINITIES)

    def created(self, placement: Ref) -> float:
        return self._created.get(placement, 0.0)

    def reserved_clusters(self) -> Collection[Ref]:
        return self._reserved_on.keys()

    def reserved_by(self, preemptor: Ref) -> Mapping[Ref, Reservation]:
        return self._reserved_by.get(preemptor, {})

    def reservations(self, cluster: Ref) -> Iterable[Reservation]:
        return self._reserved_on.get(cluster, {}).values()

    def displaced_from(self, placement: Ref) -> set[Ref]:
        """The clusters that a preemptor wants it to leave."""
        return set(self._displacing.get(placement, ()))

    def may_keep(self, victim: Ref, cluster: Ref) -> int:
        return min(each.victims[victim] for each in self.reservations(cluster) if victim in each.victims)

    def reserve(self, preemptor: Ref, reservations: Mapping[Ref, Reservation]) -> Mapping[Ref, Reservation]:
        """Returns what it had reserved before."""
        before = self._reserved_by.pop(preemptor, {})
        for cluster, reservation in before.items():
            del self._reserved_on[cluster][preemptor]
            if not self._reserved_on[cluster]:
                del self._reserved_on[cluster]
            if cluster not in reservations or reservations[cluster].claim != reservation.claim:
                self.ledger.note_freed(cluster, reservation.claim.shape)
            for victim in reservation.victims:
                if rest := self._displacing.pop(victim) - Counter([cluster]):
                    self._displacing[victim] = rest
        for cluster, reservation in reservations.items():
            self._reserved_on.setdefault(cluster, {})[preemptor] = reservation
            for victim in reservation.victims:
                self._displacing.setdefault(victim, Counter())[cluster] += 1
        if reservations:
            self._reserved_by[preemptor] = reservations
        return before

    def counts(self, columns: Columns) -> Integers:
        """How many Placements hold each cluster."""
        if columns.refs is not self._counted.refs:
            self._counted = columns
            self._counts = np.array([len(self.placements_on(ref)) for ref in columns.refs], dtype=np.int64)
        return self._counts

    def set_spec(self, placement: Ref, spec: PlacementSpec | None, created: float = 0.0) -> None:
        """None for a Placement that is gone or invalid."""
        self._created.pop(placement, None)
        if spec and spec.demand:
            self._created[placement] = created
        specs = self._specs.setdefault(placement.namespace, {})
        specs.pop(placement, None)
        if spec is not None:
            specs[placement] = spec
        elif not specs:
            del self._specs[placement.namespace]
        graph = self._affinity_graphs.pop(placement.namespace, None) or AffinityGraph()
        graph.set_peers(placement.name, (each.peer for each in spec.affinity) if spec else ())
        if graph:
            self._affinity_graphs[placement.namespace] = graph

    def set_selection(self, placement: Ref, selection: Selection) -> bool:
        """Returns whether that is news."""
        before = self.selection(placement)
        if selection == before:
            return False
        old, new = set(before.clusters), set(selection.clusters)
        lost, gained = old - new, new - old
        for cluster in lost:
            self._placements_on[cluster].discard(placement)
            if not self._placements_on[cluster]:
                del self._placements_on[cluster]
        for cluster in gained:
            self._placements_on.setdefault(cluster, set()).add(placement)
        if self._counts.size:
            self._counts[self._counted.positions(lost)] -= 1
            self._counts[self._counted.positions(gained)] += 1
        if new:
            self._selections[placement] = selection
        else:
            self._selections.pop(placement, None)
        return True
