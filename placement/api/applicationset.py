"""What the bridge and the converter both know of Argo CD's ApplicationSets."""

from placement.api.names import Kind

APPLICATION_SET = Kind("argoproj.io", "ApplicationSet", "applicationsets", ("v1alpha1",))
AS_INPUT, AS_CLUSTERS = "as", "clusters"
"""The plugin's input that asks for the parameters of the `clusters` generator, and no others."""


def dig(value: object, *path: str) -> object:
    """Nested generators and plugin inputs have no schema, so they may hold anything."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def children(parent: object) -> list[object]:
    """The generators of a spec, a matrix or a merge."""
    return generators if isinstance(generators := dig(parent, "generators"), list) else []
