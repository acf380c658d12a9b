"""Rewrites CEL over `managedCluster` as CEL over `cluster`, where a ClusterProfile or Member has the same data."""

import re

from placement.engine.fleet import cel

_FIELDS = {
    "metadata.name": "cluster.name",
    "metadata.labels": "cluster.labels",
    "status.version.kubernetes": "cluster.version",
}
_CLAIM_LOOP = re.compile(
    r"managedCluster\s*\.\s*status\s*\.\s*clusterClaims\s*\.\s*(exists_one|exists|all)\(\s*(\w+)\s*,"
)
_TEXT = re.compile(r"""(["'])(?:\\.|(?!\1).)*\1|//.*""")
_PATH = re.compile(r"(?<![\w.])[A-Za-z_]\w*(?:\s*\.\s*[A-Za-z_]\w*)*")
_SEMVER = re.compile(r"(?<![\w.])(?:semver|isSemver)\s*\(")
_OPTIONAL_LABELS = re.compile(r"\bhas\(\s*managedCluster\.metadata\.labels\s*\)")


def translate(source: str) -> str:
    """Raises InvalidExpressionError for what has no counterpart."""
    code = _TEXT.sub(lambda text: "#" * len(text[0]), source)
    if _SEMVER.search(code):
        raise cel.InvalidExpressionError(
            "semver() has no counterpart, though a converted term can test the version with kubernetesVersion"
        )
    pieces: list[str] = []
    claims: set[str] = set()
    end = 0
    while path := _PATH.search(code, end):
        pieces.append(source[end : path.start()])
        if loop := _CLAIM_LOOP.match(code, path.start()):
            # Claims are a list of pairs and properties a map, so the loop's variable becomes the name.
            claims.add(loop[2])
            text, end = f"cluster.properties.{loop[1]}({loop[2]},", loop.end()
        elif guard := _OPTIONAL_LABELS.match(code, path.start()):
            text, end = "true", guard.end()
        else:
            text, end = _rewritten(re.sub(r"\s", "", path[0]), claims), path.end()
        pieces.append(text)
    translated = "".join([*pieces, source[end:]]).strip()
    cel.compiled(translated)
    return translated


def _rewritten(path: str, claims: set[str]) -> str:
    root, _, rest = path.partition(".")
    if root in claims:
        fields = {"name": root, "value": f"cluster.properties[{root}]"}
    elif root == "managedCluster":
        fields = _FIELDS
    else:
        return path
    for old, new in fields.items():
        if f"{rest}.".startswith(f"{old}."):
            return new + rest.removeprefix(old)
    raise cel.InvalidExpressionError(f"{path} has no counterpart; labels, the name, the version and claims do")
