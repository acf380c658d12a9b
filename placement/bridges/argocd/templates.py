"""What can be told of an ApplicationSet's Applications without rendering its template."""

import re
from collections.abc import Iterator, Mapping

import orjson

from placement.api.applicationset import children, dig

_OF_A_CLUSTER = re.compile(
    r"\{\{[^{}]*\b(cluster(Name|Namespace)|profileName|name(Normalized)?|server|project|metadata|labels|properties"
    r"|values|group(Name)?)\b"
)
_READS_LABEL = re.compile(
    r"""\{\{\s*(?:\.?(?:metadata\.)?labels\.([-\w./]+)|index\s+(?:\.metadata)?\.labels\s+"([^"]+)")\s*\}\}"""
)
_PATCHES_NAME = re.compile(r"""(?m)^\s{0,4}name:|metadata["']?:\s*\{[^}]*\bname\b""")


def has_fixed_names(spec: object) -> bool:
    """Whether every cluster would get the same Application, which Argo CD then points from one to the next."""
    generators = list(_all_generators(spec))
    overrides = (dig(body, "template", "metadata", "name") for each in generators for body in each.values())
    names = " ".join(str(it) for it in (dig(spec, "template", "metadata", "name"), *overrides) if it)
    if not names or _OF_A_CLUSTER.search(names) or _PATCHES_NAME.search(str(dig(spec, "templatePatch") or "")):
        return False
    return "{{" not in names or not any("merge" in each or _looks_up_clusters(each) for each in generators)


def name_from_labels(template: str, labels: Mapping[str, str]) -> str | None:
    """The Application's name, if it is made of a cluster's labels alone. Several clusters may have those."""
    name, read = _READS_LABEL.subn(lambda found: labels.get(found[1] or found[2], "{{"), template)
    return name if read and "{{" not in name else None


def covers_decision(parent: object) -> bool:
    """Whether every cluster of the decision gets an Application, if any does."""
    return any(map(_covers, children(parent)))


def _covers(generator: object) -> bool:
    if dig(generator, "selector"):
        return False
    if pair := children(dig(generator, "matrix")):
        others = [each for each in pair if not _covers(each)]
        return len(others) == 1 and not _looks_up_clusters(others[0])
    if merged := children(dig(generator, "merge")):
        return _covers(merged[0])
    given = dig(generator, "plugin", "input", "parameters")
    return isinstance(given, dict) and "namespace" in given and "group" not in given


def _looks_up_clusters(generator: object) -> bool:
    """In a matrix, it may give each cluster other rows, or none."""
    return dig(generator, "clusters") is not None or b"{{" in orjson.dumps(generator)


def _all_generators(parent: object) -> Iterator[dict[str, object]]:
    for each in children(parent):
        if isinstance(each, dict):
            yield each
            for combination in ("matrix", "merge"):
                yield from _all_generators(each.get(combination))
