"""Headroom of groups of like nodes, which is how Cluster Autoscaler and Cluster API see a cluster.

It is the group's limit less the nodes that have finished starting. The target size plays no part: it rises when
nodes are asked for, minutes before they are room, and a promise would have nothing to stand on in between.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from placement.agent.capacity import amounts
from placement.agent.capacity.census import Census
from placement.agent.capacity.nodes import State
from placement.agent.capacity.template import Template

_CONDITION_TAINTS = "node.kubernetes.io/"
_UNLISTED_REMEMBERED = 64  # an autoscaler lists no groups while it restarts


class Group(NamedTuple):
    name: str
    aliases: frozenset[str]
    """A node with one of these is in the group."""
    limit: int
    """The most nodes that it may have."""
    started: int = 0
    """By the source's own count, which covers nodes that we cannot match."""
    blocked: bool = False
    declared: Template | None = None
    growing: bool = False


class Headroom(NamedTuple):
    group: str
    number: int
    template: Template


class Forecast:
    """Remembers what each group's nodes were like, for when it has shrunk to none."""

    def __init__(self, declared: Mapping[str, Template] | None = None) -> None:
        self.last_seen: dict[str, Template] = {}
        self._declared = declared or {}

    def headroom(self, groups: Sequence[Group], census: Census) -> list[Headroom]:
        """Of groups that are the same, the first gives the size."""
        found, everywhere = [], amounts.least(census.daemons(name) for name, _ in census.ready())
        for group, members in _distinct(groups, census):
            ready = [name for name in members if census.nodes[name].state is State.READY]
            named = (self._declared.get(alias) for alias in (group.name, *sorted(group.aliases)))
            if ready:
                template: Template | None = _common(ready, census)
            elif declared := next(filter(None, named), group.declared):
                template = declared._replace(free=amounts.left(declared.free, everywhere))
            else:
                template = self.last_seen.get(group.name) or _common(members, census)
            if ready and template:
                self.last_seen[group.name] = template
            started = sum(census.nodes[name].state is not State.STARTING for name in members)
            unmatched = max(0, group.started - len(members))
            number = group.limit - started - unmatched
            if template and number > 0 and not group.blocked:
                found.append(Headroom(group.name, number, template))
        listed = {group.name for group in groups}
        for name in [name for name in self.last_seen if groups and name not in listed][:-_UNLISTED_REMEMBERED]:
            del self.last_seen[name]
        return found


def _distinct(groups: Iterable[Group], census: Census) -> Iterable[tuple[Group, set[str]]]:
    """Each group once, with its nodes. Two that share a name or a node are one group seen twice."""
    by_alias: dict[str, set[str]] = {}
    for name, node in census.nodes.items():
        for alias in node.aliases:
            by_alias.setdefault(alias, set()).add(name)
    kept: dict[str, tuple[Group, set[str]]] = {}
    for group in groups:
        members = {name for alias in group.aliases for name in by_alias.get(alias, ())}
        twin = kept.get(group.name) or next((each for each in kept.values() if not members.isdisjoint(each[1])), None)
        first, known = twin or (group, members)
        kept[first.name] = first._replace(blocked=first.blocked or group.blocked), known | members
    return kept.values()


def _common(members: Iterable[str], census: Census) -> Template | None:
    """What all these nodes have, so that it holds for the next one too."""
    nodes = {name: census.nodes[name] for name in members}
    if not nodes:
        return None
    labels = set.intersection(*(set(node.labels.items()) for node in nodes.values()))
    taints = set.intersection(*(set(node.taints) for node in nodes.values()))
    return Template(
        dict(labels),
        tuple(sorted(taint for taint in taints if not taint[0].startswith(_CONDITION_TAINTS))),
        amounts.least(amounts.left(node.allocatable, census.daemons(name)) for name, node in nodes.items()),
    )
