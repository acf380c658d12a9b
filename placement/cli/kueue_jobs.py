"""The Kueue jobs that a drain cannot move. A nomination outlives the decision that it came from."""

from collections.abc import Iterable

from placement.api import names
from placement.api.kueue import WORKER, WORKLOAD
from placement.api.names import Json, Ref
from placement.bridges.multikueue import kueue
from placement.bridges.multikueue.placed import Placed
from placement.cli.summary import decided_clusters
from placement.kube.client import Client
from placement.kube.errors import ApiError, NotInstalled


async def jobs_on(client: Client, cluster: Ref, objects: Iterable[Json]) -> dict[Ref, str]:
    """By Placement, why its job is or may yet be on the cluster."""
    jobs = {
        Ref.of(obj): (Placed(obj), workload)
        for obj in objects
        if names.kind_of(obj) == names.PLACEMENT
        and (workload := kueue.owning_workload(obj))
        and cluster.namespace in ((obj.get("spec") or {}).get("inventories") or ())
    }
    nominated = await _nominated(client, cluster) if jobs else set()
    found = {}
    for ref, (placed, workload) in sorted(jobs.items()):
        # Without a template, the decision has every worker that is allowed, nominated or not.
        decided = bool(placed.notes.template) and cluster in decided_clusters(placed.obj)
        if placed.notes.worker:
            if placed.notes.profile == cluster.name:
                found[ref] = f"a Kueue job runs there; let Workload {workload} finish, or evict it"
        elif decided or (nominated and Ref(ref.namespace, workload) in nominated):
            found[ref] = f"the worker is still nominated for Workload {workload}, and can admit it; evict it in Kueue"
        elif nominated is None:
            found[ref] = f"the worker may be nominated for Workload {workload}; Kueue's objects cannot be listed"
    return found


async def _nominated(client: Client, cluster: Ref) -> set[Ref] | None:
    """The Workloads that the cluster may admit. None if that cannot be read."""
    try:
        workers, workloads = await client.list(WORKER), await client.list(WORKLOAD)
    except (ApiError, NotInstalled):
        return None
    ours = {each["metadata"]["name"] for each in workers if kueue.read_worker(each).profile == cluster.name}
    return {
        Ref.of(it) for it in workloads if ours.intersection((it.get("status") or {}).get("nominatedClusterNames", ()))
    }
