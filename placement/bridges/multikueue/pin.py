"""Holds an admitted job's Placement on the cluster that runs it."""

from placement.api.demand import Demand
from placement.api.names import Json, Ref
from placement.bridges.multikueue import specs
from placement.bridges.multikueue.actions import DispatchStep, lasting, undecided
from placement.bridges.multikueue.cache import Cache
from placement.bridges.multikueue.demand import demand_of
from placement.bridges.multikueue.job import Job
from placement.bridges.multikueue.placed import Notes, Placed, render
from placement.bridges.multikueue.templates import Template
from placement.bridges.multikueue.waits import Reason, Wait


def pin(
    job: Job,
    worker: str,
    placements: list[Placed],
    template: Template | Wait | None,
    cache: Cache,
    inventory: str,
    *,
    ours: bool,
) -> DispatchStep:
    """Narrows the decision to the cluster that runs the job, and then freezes it. `ours`: MultiKueue sent it."""
    # An edited Placement is mended and not replaced: its cluster might not get in a second time.
    placed = max(placements, key=lambda each: each.trusted, default=None)
    if placed and placed.trusted:
        notes = placed.notes
    elif isinstance(template, Template):
        notes = Notes(**lasting(template))
    elif ours and Ref(inventory, _profile(worker, cache)) in cache.profiles:
        notes = Notes()  # so that a drain sees it
    else:
        return DispatchStep()
    cluster = Ref(inventory, notes.profile if notes.worker == worker and notes.profile else _profile(worker, cache))
    notes = Notes(template=notes.template, demand=notes.demand, key=notes.key, worker=worker, profile=cluster.name)
    demand = demand_of(notes.demand, job.pod_sets, cache.rooms(cluster).tolerations(job))

    def spec(*, there: bool, promised: bool) -> Json:
        return specs.pinned(job, cluster, notes, demand, there=there, promised=promised)

    decision = placed.decision if placed else None
    states = [(False, False), (True, False), (True, True)]
    there, promised = next((it for it in states if placed and placed.has(spec(there=it[0], promised=it[1]))), states[0])
    if placed and decision is not None:
        there = [Ref(each.namespace, each.name) for each in decision] == [cluster]
        promised = there and _promises(placed, decision[0].replicas, demand)
    write = render(placed, job.lead, spec(there=there, promised=promised), notes)
    if write or promised or placed is None:
        return DispatchStep(keep=placed, write=write)
    if decision is None:
        return DispatchStep(keep=placed, wait=undecided(placed))
    message = f"it runs on {worker}, but Placement {placed.ref.name} cannot hold its place there yet: {placed.verdict}"
    return DispatchStep(keep=placed, wait=Wait(Reason.UNCOUNTED, message))


def unchosen(
    worker: str, placements: list[Placed], template: Template | Wait | None, cache: Cache, inventory: str
) -> str | None:
    """Only the scheduler can judge a cluster, so this goes by the last decision before the job is pinned."""
    if template is None or any(each.notes.worker == worker for each in placements):
        return None
    searches = [each for each in placements if each.trusted]
    if isinstance(template, Wait):
        return None if searches else f"it runs on {worker}, which no template has chosen: {template.message}"
    cluster = Ref(inventory, _profile(worker, cache))
    allowed = inventory in (template.spec.inventories or [inventory]) and specs.limit(template, [cluster.name])
    if allowed and any(each.notes.template == str(template.ref) and cluster in each.staying for each in searches):
        return None
    return (
        f"it runs on {worker}, which is not in a decision of PlacementTemplate {template.ref}, and may be a worker "
        "that the template forbids; a nomination is never withdrawn, so evict the Workload to place it afresh"
    )


def _profile(worker: str, cache: Cache) -> str:
    return cache.workers[worker].profile if worker in cache.workers else worker


def _promises(placed: Placed, replicas: int | None, demand: Json | None) -> bool:
    if demand is None:
        return replicas is None
    wanted = Demand.model_validate(demand)
    return (placed.status.get("demand"), replicas) == (wanted.per_replica, wanted.replicas)
