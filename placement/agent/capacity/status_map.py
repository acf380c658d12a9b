"""Cluster Autoscaler's status ConfigMap: YAML from 1.30, and text before."""

import re
from collections.abc import Iterator

import yaml

from placement.agent.capacity.groups import Group
from placement.agent.capacity.lenient import at, count_at, objects_at

_BLOCKED = ("Backoff", "Unhealthy")

# The autoscaler uses the cloud's name for a group. These find in it the name that the nodes carry.
_CLOUD_NAMES = (
    re.compile(r"eks-(.+)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    re.compile(r"eksctl-.+?-nodegroup-(.+)-NodeGroup-\w+"),
    re.compile(r".*/instanceGroups/(.+?)(?:-grp)?"),
    re.compile(r"([^./]+)\.[^/]+"),  # kOps appends the cluster's domain
)


def read_status(text: str) -> tuple[Group, ...]:
    """The node groups. Text that is neither format has none."""
    older = re.search(r"^NodeGroups:\s*$", text, re.MULTILINE)
    return tuple(sorted(_from_text(text[older.end() :]) if older else _from_yaml(text), key=lambda it: it.name))


def _from_yaml(text: str) -> Iterator[Group]:
    try:
        status = yaml.load(text, yaml.CBaseLoader)  # reads only strings, so a group may be called "on" or "007"
    except yaml.YAMLError:
        return
    for entry in objects_at(status, "nodeGroups"):
        health, registered = at(entry, "health"), at(entry, "health", "nodeCounts", "registered")
        if isinstance(name := entry.get("name"), str):
            yield _group(
                name,
                limit=max(count_at(health, "maxSize"), count_at(health, "cloudProviderTarget")),
                started=count_at(registered, "ready") + count_at(registered, "unready", "total"),
                states=(at(health, "status"), at(entry, "scaleUp", "status")),
            )


def _from_text(text: str) -> Iterator[Group]:
    for block in re.split(r"^\s*Name:[ \t]*", text, flags=re.MULTILINE)[1:]:
        name, _, rest = block.partition("\n")
        lines = dict(re.findall(r"^\s*(Health|ScaleUp):[ \t]*(.*)", rest, re.MULTILINE))
        numbers = dict(re.findall(r"(\w+)=(\d+)", lines.get("Health", "")))
        yield _group(
            name.strip(),
            limit=max(count_at(numbers, "maxSize"), count_at(numbers, "cloudProviderTarget")),
            started=count_at(numbers, "ready") + count_at(numbers, "unready"),
            states=tuple(line.partition(" ")[0].strip() for line in lines.values()),
        )


def _group(name: str, *, limit: int, started: int, states: tuple[object, ...]) -> Group:
    inner = (match[1] for pattern in _CLOUD_NAMES if (match := pattern.fullmatch(name)))
    return Group(name, frozenset([name, *inner]), limit, started, any(state in _BLOCKED for state in states))
