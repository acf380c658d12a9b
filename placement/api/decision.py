"""A decision, as the engine makes it and before it is cut into slices."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from placement.api.names import Ref


class Wave(NamedTuple):
    """Clusters that roll out together, sorted. The name is empty for clusters in no named group."""

    name: str
    clusters: tuple[Ref, ...]


@dataclass(frozen=True)
class Decision:
    """The clusters of one Placement. No cluster is in two waves."""

    waves: tuple[Wave, ...] = ()
    """A wave's position is its group index. An empty wave holds an index and has no slice; the last is never empty."""
    grouped: bool = False
    """Whether the Placement asks for waves. Without, there is at most one."""
    demand: str | None = None
    """What one replica needs, as a JSON object."""
    replicas: Mapping[Ref, int] = field(default_factory=dict)
    """Each cluster's share. Empty without demand."""

    @cached_property
    def clusters(self) -> frozenset[Ref]:
        return frozenset[Ref]().union(*(wave.clusters for wave in self.waves))

    @cached_property
    def inventories(self) -> frozenset[str]:
        return frozenset(map(attrgetter("namespace"), chain.from_iterable(wave.clusters for wave in self.waves)))
