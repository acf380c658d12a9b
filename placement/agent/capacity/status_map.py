"""Cluster Autoscaler's status ConfigMap: YAML from 1.30, and text before."""

import re
from collections.abc import Iterator

import yaml

from placement.agent.capacity.groups import Group
from placement.agent.capacity.lenient import at, count_at, objects_at
from placement.api.names import Json
from placement.api.times import parse_time

_BLOCKED = ("Backoff", "Unhealthy")
_UPDATED_ANNOTATION = "cluster-autoscaler.kubernetes.io/last-updated"
_GO_TIME = re.compile(r"([\d-]{10}) ([\d:]{8})(?:\.\d+)? ([+-]\d\d)(\d\d)")

# The autoscaler uses the cloud's name for a group. These find in it the name that the nodes carry.
_CLOUD_NAMES = (
    re.compile(r"eks-(.+)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    re.compile(r"eksctl-.+?-nodegroup-(.+)-NodeGroup-\w+"),
    re.compile(r".*/instanceGroups/(.+?)(?:-grp)?"),
    re.compile(r"([^./]+)\.[^/]+"),  # kOps appends the cluster's domain
)


def read_status(text: str) -> tuple[Group, ...]:
    """The node groups. Text that is neither format has none."""
    parts = re.split(r"^NodeGroups:\s*$", text, maxsplit=1, flags=re.MULTILINE)
    return tuple(sorted(_from_text(*parts) if len(parts) > 1 else _from_yaml(text), key=lambda it: it.name))


def written_at(config_map: Json) -> float | None:
    """By the autoscaler's own word."""
    line = re.search(r"^time:[ \t]*(.*)", at(config_map, "data", "status") or "", re.MULTILINE)
    text = at(config_map, "metadata", "annotations", _UPDATED_ANNOTATION) or (line[1].strip("'\" ") if line else "")
    go = _GO_TIME.match(text)
    return parse_time("{}T{}{}:{}".format(*go.groups()) if go else text)


def _from_yaml(text: str) -> Iterator[Group]:
    try:
        status = yaml.load(text, yaml.CBaseLoader)  # reads only strings, so a group may be called "on" or "007"
    except yaml.YAMLError:
        return
    overall = at(status, "clusterWide", "health", "status")  # with too many unready nodes, no group is scaled
    for entry in objects_at(status, "nodeGroups"):
        health, registered = at(entry, "health"), at(entry, "health", "nodeCounts", "registered")
        if isinstance(name := entry.get("name"), str):
            yield _group(
                name,
                limit=max(count_at(health, "maxSize"), count_at(health, "cloudProviderTarget")),
                started=count_at(registered, "ready") + count_at(registered, "unready", "total"),
                states=(overall, at(health, "status"), at(entry, "scaleUp", "status")),
            )


def _from_text(cluster_wide: str, text: str) -> Iterator[Group]:
    overall = re.findall(r"^\s*Health:[ \t]*(\w+)", cluster_wide, re.MULTILINE)
    for block in re.split(r"^\s*Name:[ \t]*", text, flags=re.MULTILINE)[1:]:
        name, _, rest = block.partition("\n")
        lines = dict(re.findall(r"^\s*(Health|ScaleUp):[ \t]*(.*)", rest, re.MULTILINE))
        numbers = dict(re.findall(r"(\w+)=(\d+)", lines.get("Health", "")))
        yield _group(
            name.strip(),
            limit=max(count_at(numbers, "maxSize"), count_at(numbers, "cloudProviderTarget")),
            started=count_at(numbers, "ready") + count_at(numbers, "unready"),
            states=(*overall, *(line.partition(" ")[0].strip() for line in lines.values())),
        )


def _group(name: str, *, limit: int, started: int, states: tuple[object, ...]) -> Group:
    inner = (match[1] for pattern in _CLOUD_NAMES if (match := pattern.fullmatch(name)))
    blocked = any(state in _BLOCKED for state in states)
    return Group(name, frozenset([name, *inner]), limit, started, blocked, growing="InProgress" in states)
