"""ValidatingAdmissionPolicies, for the rules that neither a schema nor RBAC can state."""

from typing import TypeAlias

from placement.api import names
from placement.api.names import Json, Kind

_GROUP = "admissionregistration.k8s.io"
POLICY = Kind(_GROUP, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", ("v1",))
POLICY_BINDING = Kind(_GROUP, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", ("v1",))

_LABEL = f"{names.GROUP}/policy"
"""An uninstall finds the policies by this, as the chart gives them other names."""

SPEC_DEPTH = 6
"""How many keys lead to the deepest field of a spec, or value of a map. CEL has no recursion."""

Policy: TypeAlias = list[tuple[Kind, Json]]


def denying(name: str, group: str, resources: list[str], operations: list[str], spec: Json) -> Policy:
    """The policy with its binding."""
    rule = {"apiGroups": [group], "apiVersions": ["*"], "resources": resources, "operations": operations}
    spec = {"failurePolicy": "Fail", "matchConstraints": {"resourceRules": [rule]}} | spec
    metadata = {"name": (full := f"{name}.{names.GROUP}"), "labels": {_LABEL: name}}
    return [
        (POLICY, {"metadata": metadata, "spec": spec}),
        (POLICY_BINDING, {"metadata": metadata, "spec": {"policyName": full, "validationActions": ["Deny"]}}),
    ]
