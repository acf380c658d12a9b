"""Keeps a registered member from writing an address into its ClusterProfile.

Argo CD's bridge and Kueue send workloads to that address. RBAC grants a status whole, so a policy must narrow it.
"""

from placement.api import names
from placement.api.policy import Policy, denying

_OWN_FIELDS = ["conditions", "properties", "version"]
_ONLY_OWN_FIELDS_CHANGE = (
    f"variables.after.all(field, field in {_OWN_FIELDS} || "
    "(field in variables.before && variables.before[field] == variables.after[field])) && "
    f"variables.before.all(field, field in {_OWN_FIELDS} || field in variables.after)"
)


def profile_policy(account_prefix: str) -> Policy:
    """One for the whole hub. It applies to the service accounts with this prefix in a profile's namespace."""
    is_agent = (
        f"request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':{account_prefix}')"
    )
    message = f"an agent may change only these fields of its ClusterProfile's status: {', '.join(_OWN_FIELDS)}"
    spec = {
        "matchConditions": [{"name": "agent", "expression": is_agent}],
        "variables": [
            {"name": name, "expression": f"has({obj}.status) ? {obj}.status : {{}}"}
            for name, obj in (("before", "oldObject"), ("after", "object"))
        ],
        "validations": [{"expression": _ONLY_OWN_FIELDS_CHANGE, "message": message, "reason": "Forbidden"}],
    }
    return denying("agents", names.PROFILE.group, [f"{names.PROFILE.plural}/status"], ["UPDATE"], spec)
