"""`placement status quota`: what each namespace may be promised under each grant, and what it is."""

from collections.abc import Iterator, Sequence

from placement.api import names
from placement.api.names import Kind, Ref
from placement.api.quantity import format_milli
from placement.cli.errors import FailedError
from placement.cli.options import Format
from placement.cli.output import dump, table, warn
from placement.cli.snapshot import Snapshot, take_snapshot
from placement.decisions.slices import Slice
from placement.hub.offline import hub_of
from placement.hub.quotas import QuotaUse, grants_with_quota, quotas_in
from placement.hub.state import HubState
from placement.kube.client import Client


async def show_quotas(client: Client, namespace: str | None, output: Format) -> None:
    """Those that limit the namespace, and those that it sets as an inventory. With None, all."""
    snapshot = await take_snapshot(client, [namespace or client.namespace])
    hub = hub_of(snapshot.objects)
    hub.catch_up_at_once()
    quotas = [it for it in quotas_in(hub) if namespace in (None, it.namespace, it.grant.namespace)]
    if why := next(_doubts(snapshot, hub, namespace, quotas), None):
        raise FailedError(f"cannot tell, because {why}")
    if names.GRANT in snapshot.partial:
        warn("you may not list every inventory's grants, so cannot tell whether others set a quota too")
    if output != Format.TABLE:
        dump({"quotas": [each.as_json() for each in quotas]}, output)
    elif quotas:
        rows = [
            [each.namespace, each.grant, name, *map(format_milli, (it.used, it.hard, it.left))]
            for each in quotas
            for name, it in each.resources.items()
        ]
        table(["NAMESPACE", "GRANT", "RESOURCE", "USED", "HARD", "LEFT"], rows)
    else:
        warn(f"no quota applies to namespace {namespace}; -A looks in all" if namespace else "no quota applies")


def _doubts(snapshot: Snapshot, hub: HubState, namespace: str | None, quotas: Sequence[QuotaUse]) -> Iterator[str]:
    """Why a row could be false or missing."""
    for ref, grant in grants_with_quota(hub):
        unseen = namespace in (None, ref.namespace) or not snapshot.has(names.NAMESPACE, namespace or "")
        if grant.namespace_selector and names.NAMESPACE in snapshot.partial and unseen:
            yield f"the grant {ref} goes by the labels of namespaces that you may not read"
    for kind, where in _read_for(snapshot, quotas):
        if not snapshot.has(kind, where):
            yield f"you may not list {kind.plural} in {where}"
    if names.GRANT in snapshot.partial and not (namespace and quotas):
        yield f"you may not list {names.GRANT.plural} in every namespace; a Placement's Ready names a quota that binds"


def _read_for(snapshot: Snapshot, quotas: Sequence[QuotaUse]) -> Iterator[tuple[Kind, str]]:
    yield from (key for key in snapshot.refused if key[0] == names.GRANT)
    for each in quotas:
        yield from ((kind, each.namespace) for kind in (names.PLACEMENT, names.DECISION))
        yield from ((kind, each.grant.namespace) for kind in (names.PROFILE, names.MEMBER))
    # A cluster whose profile cannot be read looks deleted, and would count under grants that do not cover it.
    tenants = {each.namespace for each in quotas}
    for obj in snapshot.objects if names.PROFILE in snapshot.partial else ():
        if names.kind_of(obj) == names.DECISION and Ref.of(obj).namespace in tenants:
            yield from ((names.PROFILE, cluster.namespace) for cluster in Slice.read(obj).clusters)
