"""The admission policy that keeps a rollback from taking fields out of the project's CRDs.

The API server would drop them from every stored object, and a term that loses its only field selects every cluster.
Helm restores an old release's CRDs as they were, so only something that outlasts the release can refuse.
"""

from placement.api import names
from placement.api.policy import SPEC_DEPTH, Policy, denying


def downgrade_policy() -> Policy:
    before, after = (f"{version}.schema.openAPIV3Schema.properties.spec" for version in ("before", "after"))
    keeps_fields = (
        "oldObject.spec.versions.all(before, object.spec.versions.all(after, before.name != after.name || "
        f"{_keeps(before, after, SPEC_DEPTH)}))"
    )
    message = (
        "this older CRD would drop fields from stored objects, and so could widen what they select. "
        "Keep the present CRDs: install the older chart with `helm upgrade --set crds.own=false`"
    )
    spec = {
        "matchConditions": [{"name": "ours", "expression": f"object.spec.group == '{names.GROUP}'"}],
        "validations": [{"expression": keeps_fields, "message": message}],
    }
    return denying("crds", "apiextensions.k8s.io", ["customresourcedefinitions"], ["UPDATE"], spec)


def _keeps(before: str, after: str, depth: int) -> str:
    """Whether one schema has every field of the other. A list stands for its items; `[x].all` gives x a name."""
    old, new, field = f"old{depth}", f"new{depth}", f"field{depth}"
    nested = f" && {_keeps(f'{old}[{field}]', f'{new}[{field}]', depth - 1)}" if depth > 1 else ""
    fields = "[{0}.?items.orValue({0}).?properties.orValue({{}})]".format
    return f"{fields(before)}.all({old}, {fields(after)}.all({new}, {old}.all({field}, {field} in {new}{nested})))"
