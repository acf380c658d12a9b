"""Setting up a real API server for tests."""

import os
import secrets
from pathlib import Path

import yaml

from placement.api import crds, names
from placement.api.nulls import null_policy
from placement.kube.connection import connect
from placement.kube.errors import NotInstalled, NotServed
from placement.kube.resource import CRD, BuiltIn
from tests.support.waiting import eventually

SERVICE_ACCOUNT = BuiltIn("", "ServiceAccount", "serviceaccounts")
ROLE = BuiltIn("rbac.authorization.k8s.io", "Role", "roles")
ROLE_BINDING = BuiltIn("rbac.authorization.k8s.io", "RoleBinding", "rolebindings")


def hub_crds():
    """Ours and the standard ones. PLACEMENT_UPSTREAM_CRDS names a folder that has upstream's copies of the latter."""
    folder = os.environ.get("PLACEMENT_UPSTREAM_CRDS")
    if not folder:
        return crds.own_crds() + crds.standard_crds()
    files = [Path(folder, f"{kind.group}_{kind.plural}.yaml") for kind in (names.PROFILE, names.DECISION)]
    return crds.own_crds() + [yaml.safe_load(file.read_text()) for file in files]


async def apply_crds(client, definitions):
    """Apply CRDs and wait until each of their versions is served."""
    for crd in definitions:
        await client.apply(CRD, crd, field_manager="tests")
    for crd in definitions:
        spec = crd["spec"]
        for version in spec["versions"]:
            if version["served"]:
                kind = names.Kind(spec["group"], spec["names"]["kind"], spec["names"]["plural"], (version["name"],))
                await eventually(lambda kind=kind: _is_served(client, kind))


async def _is_served(client, kind):
    try:
        await client.list(kind)
    except (NotInstalled, NotServed):  # discovery can name a version a moment before it is served
        return False
    return True


async def prepare_hub(plane):
    async with connect(str(plane.kubeconfig)) as client:
        for kind, obj in null_policy():
            await client.apply(kind, obj, field_manager=names.SCHEDULER_NAME)
        await apply_crds(client, hub_crds())


async def create_namespace(client, labels=None):
    name = f"test-{secrets.token_hex(4)}"
    await client.create(names.NAMESPACE, {"metadata": {"name": name, "labels": labels or {}}})
    return name


async def empty_namespace(client, namespace):
    """Nothing collects garbage here, and a later test's scheduler would see what is left."""
    for kind in (names.PLACEMENT, names.DECISION, names.PROFILE, names.MEMBER, names.GRANT):
        await client.delete_all(kind, namespace)
        for held in await client.list(kind, namespace):
            await client.patch(kind, namespace, held["metadata"]["name"], {"metadata": {"finalizers": None}})


async def token_for(client, namespace, account):
    """A token of a service account that exists."""
    request = {
        "apiVersion": "authentication.k8s.io/v1",
        "kind": "TokenRequest",
        "metadata": {"namespace": namespace, "name": account},
        "spec": {},
    }
    return (await client.create(SERVICE_ACCOUNT, request, subresource="token"))["status"]["token"]


async def new_account(client, namespace, rules=()):
    """The token of a new service account that has these RBAC rules in the namespace, and no others."""
    metadata = {"namespace": namespace, "name": f"account-{secrets.token_hex(4)}"}
    await client.create(SERVICE_ACCOUNT, {"metadata": metadata})
    await client.create(ROLE, {"metadata": metadata, "rules": list(rules)})
    binding = {
        "metadata": metadata,
        "roleRef": {"apiGroup": ROLE.group, "kind": "Role", "name": metadata["name"]},
        "subjects": [{"kind": "ServiceAccount", **metadata}],
    }
    await client.create(ROLE_BINDING, binding)
    return await token_for(client, namespace, metadata["name"])
