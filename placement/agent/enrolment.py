"""What a cluster needs on the hub: a Member, an identity for its agent, and perhaps a ClusterProfile."""

import asyncio
import base64
import time
from contextlib import suppress
from typing import NamedTuple

from placement.agent.admission import profile_policy
from placement.agent.bookings.manifests import AGENT_LABEL, agent_id
from placement.agent.registration import with_health
from placement.api import names
from placement.api.names import Json, Kind, Ref
from placement.api.times import parse_time
from placement.decisions.excerpts import excerpt_name
from placement.kube.client import Client
from placement.kube.errors import KubeError, NotFound

_RBAC = "rbac.authorization.k8s.io"
ACCOUNT = Kind("", "ServiceAccount", "serviceaccounts", ("v1",))
SECRET = Kind("", "Secret", "secrets", ("v1",))
ROLE = Kind(_RBAC, "Role", "roles", ("v1",))
ROLE_BINDING = Kind(_RBAC, "RoleBinding", "rolebindings", ("v1",))
CLUSTER_ROLE = Kind(_RBAC, "ClusterRole", "clusterroles", ("v1",))
CLUSTER_ROLE_BINDING = Kind(_RBAC, "ClusterRoleBinding", "clusterrolebindings", ("v1",))

FIELD_MANAGER = "placement-join"
SECRET_KEY = "kubeconfig"
_ACCOUNT_PREFIX = "placement-agent-"
_TOKEN_WAIT_SECONDS = 10


class Token(NamedTuple):
    text: str
    expires: float | None


def identity(cluster: Ref, *, register: bool) -> list[tuple[Kind, Json]]:
    """It may create no object, as RBAC cannot limit that to a name, and may write no label or spec."""
    own = _metadata(cluster)
    rules = _own_status(names.MEMBER, cluster) + (_own_status(names.PROFILE, cluster) if register else [])
    tokens = {"apiGroups": [ACCOUNT.group], "resources": [f"{ACCOUNT.plural}/token"], "verbs": ["create"]}
    rules.append(tokens | {"resourceNames": [own["name"]]})
    subjects = [{"kind": ACCOUNT.kind, "namespace": cluster.namespace, "name": own["name"]}]
    reads = {
        "apiGroups": [names.DECISION.group],
        "resources": [names.DECISION.plural],
        "resourceNames": [excerpt_name(cluster)],
        "verbs": ["list", "watch"],
    }
    everywhere = {"name": _global_name("member", cluster), "labels": own["labels"]}

    def binding(metadata: Json, role: Kind, name: str) -> Json:
        reference = {"apiGroup": _RBAC, "kind": role.kind, "name": name}
        return {"metadata": metadata, "roleRef": reference, "subjects": subjects}

    return [
        *(profile_policy(_ACCOUNT_PREFIX) if register else ()),
        (ACCOUNT, {"metadata": own, "automountServiceAccountToken": False}),
        (ROLE, {"metadata": own, "rules": rules}),
        (ROLE_BINDING, binding(own, ROLE, own["name"])),
        (CLUSTER_ROLE, {"metadata": everywhere, "rules": [reads]}),
        (CLUSTER_ROLE_BINDING, binding(everywhere, CLUSTER_ROLE, everywhere["name"])),
    ]


async def revoke_wide_read(hub: Client, cluster: Ref) -> str | None:
    """Deletes the binding that lets a member read every decision, if a hub has one stored. Returns its name."""
    name = _global_name("agent", cluster)
    with suppress(NotFound):
        await hub.delete(CLUSTER_ROLE_BINDING, "", name)
        return name
    return None


def account_of(cluster: Ref) -> Ref:
    return Ref(cluster.namespace, names.shorten(_ACCOUNT_PREFIX + cluster.name, names.MAX_NAME_LENGTH))


def default_member_id(cluster: Ref) -> str:
    """Unique on the hub, as two clusters with one id would count as one."""
    return names.shorten(f"{cluster.namespace}.{cluster.name}")


async def create_profile(hub: Client, cluster: Ref, member_id: str) -> None:
    """Unknown until its agent reports."""
    labels = {names.MANAGER_LABEL: names.AGENT_MANAGER, names.MEMBER_ID_LABEL: member_id}
    metadata = cluster._asdict() | {"labels": labels}
    spec = {"displayName": cluster.name, "clusterManager": {"name": names.AGENT_MANAGER}}
    await hub.create(names.PROFILE, {"metadata": metadata, "spec": spec})
    conditions = with_health([], "Unknown", "AgentAwaited", "Its agent has not reported yet.", time.time())
    await hub.patch(names.PROFILE, *cluster, {"status": {"conditions": conditions}}, subresource="status")


async def issue_token(hub: Client, cluster: Ref, seconds: int) -> Token:
    """The hub may grant less time. With 0 seconds, a Secret's token, which never expires."""
    own = _metadata(cluster)
    if seconds:
        request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "metadata": own}
        answer = await hub.create(ACCOUNT, request | {"spec": {"expirationSeconds": seconds}}, subresource="token")
        return Token(answer["status"]["token"], parse_time(answer["status"]["expirationTimestamp"]))
    metadata = own | {"annotations": {"kubernetes.io/service-account.name": own["name"]}}
    secret = {"metadata": metadata, "type": "kubernetes.io/service-account-token"}
    stored = await hub.apply(SECRET, secret, field_manager=FIELD_MANAGER)
    try:
        async with asyncio.timeout(_TOKEN_WAIT_SECONDS):
            while not (token := (stored.get("data") or {}).get("token")):
                await asyncio.sleep(0.1)
                stored = await hub.get(SECRET, *Ref.of(stored))
    except TimeoutError:
        raise KubeError(f"the hub put no token into the Secret {Ref.of(stored)}: give --token-days") from None
    return Token(base64.b64decode(token).decode(), None)


def _global_name(role: str, cluster: Ref) -> str:
    return f"placement:{role}:{cluster.namespace}:{names.shorten(cluster.name)}"


def _metadata(cluster: Ref) -> Json:
    return account_of(cluster)._asdict() | {"labels": {AGENT_LABEL: agent_id(cluster)}}


def _own_status(kind: Kind, cluster: Ref) -> list[Json]:
    own = {"apiGroups": [kind.group], "resourceNames": [cluster.name]}
    return [
        own | {"resources": [kind.plural], "verbs": ["get"]},
        own | {"resources": [f"{kind.plural}/status"], "verbs": ["patch"]},
    ]
