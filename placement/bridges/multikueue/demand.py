"""Turns the pods that Kueue reserved quota for into a Placement's demand."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from pydantic import ValidationError

from placement.api.kueue import held_pod_sets
from placement.api.names import Json
from placement.api.quantity import format_milli
from placement.api.taints import NodeToleration
from placement.engine.fleet.resources import amounts

_MAX_TOLERATIONS = 32
_DEFAULTED = ("cpu", "memory", "ephemeral-storage")
_BULK = 1_000_000  # in thousandths; above it a fraction of a unit, such as a byte, is only noise


class PodSet(NamedTuple):
    pods: int
    """Those that have yet to finish."""
    usage: dict[str, int]
    """What they take of nodes together, in thousandths."""
    tolerations: list[Json]
    quota: Mapping[str, int] = {}
    """The same as Kueue counts it, after its exclusions and transformations."""
    node_selector: Mapping[str, str] = {}


def read_pod_sets(workload: Json) -> tuple[PodSet, ...]:
    specs = {each.get("name"): each for each in (workload.get("spec") or {}).get("podSets") or ()}
    pod_sets = []
    for assigned, pods, quota in held_pod_sets(workload):
        pod = (specs.get(assigned.get("name"), {}).get("template") or {}).get("spec") or {}
        if usage := _on_nodes({name: amount * pods for name, amount in _requests(pod).items()}, quota):
            pod_sets.append(PodSet(pods, usage, pod.get("tolerations") or [], quota, pod.get("nodeSelector") or {}))
    return tuple(pod_sets)


def _on_nodes(asked: dict[str, int], quota: dict[str, int]) -> dict[str, int]:
    """The admission has defaults and overhead worked in, but Kueue may have dropped resources or made some up."""
    usage = asked | {name: max(amount, asked.get(name, 0)) for name, amount in quota.items() if name in _DEFAULTED}
    return {name: amount for name, amount in (usage if asked else quota).items() if amount and name != "pods"}


def _requests(pod: Json) -> Counter[str]:
    """Of a pod template, where a limit still stands in for a request."""

    def of(holder: Json) -> Counter[str]:
        resources = holder.get("resources") or {}
        return Counter(amounts((resources.get("limits") or {}) | (resources.get("requests") or {})))

    sidecars, peak = Counter[str](), Counter[str]()
    for container in pod.get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            sidecars += of(container)
        else:
            peak |= sidecars + of(container)
    return sum(map(of, pod.get("containers") or ()), sidecars) | peak | of(pod)


def demand_of(asked: Json | None, pod_sets: Sequence[PodSet], added: Iterable[Json] = ()) -> Json | None:
    """`asked` is the template's demand, and `added` the flavors' tolerations. None if there is nothing to count."""
    if asked is None:
        return None
    if asked.get("requests"):
        return _tolerating(asked, added)
    total: Counter[str] = Counter()
    for each in pod_sets:
        total.update(each.usage)
    if not total:
        return None
    replicas = _replicas(total, pod_sets)
    requests = {name: format_milli(_share(amount, replicas)) for name, amount in sorted(total.items())}
    own = (each for pod_set in pod_sets for each in pod_set.tolerations)
    return _tolerating(asked | {"replicas": replicas, "requests": requests}, [*own, *added])


def _tolerating(demand: Json, more: Iterable[Json]) -> Json:
    tolerations = list(demand.get("tolerations", ()))
    for toleration in _known(more):
        if toleration not in tolerations and len(tolerations) < _MAX_TOLERATIONS:
            tolerations.append(toleration)
    return demand | ({"tolerations": tolerations} if tolerations else {})


def _replicas(total: Counter[str], pod_sets: Sequence[PodSet]) -> int:
    """A demand has one shape of replica, and each must fit a node: so the fewest that are no larger than a pod.

    Devices go first, as they do not come in fractions. A launcher's CPU is then spread over its workers.
    """
    leading = [name for name in total if "/" in name] or list(total)
    return max(
        min(-(-total[name] * each.pods // each.usage[name]) for each in pod_sets if name in each.usage)
        for name in leading
    )


def _share(amount: int, replicas: int) -> int:
    """Rounded down, so that a job which fills a cluster exactly still fits."""
    share = max(1, amount // replicas)
    return share - share % 1000 if share > _BULK else share


def _known(tolerations: Iterable[Json]) -> Iterator[Json]:
    for toleration in tolerations:
        fields = {key: toleration[key] for key in NodeToleration.model_fields if toleration.get(key)}
        with suppress(ValidationError):  # an operator that the ledger does not know opens no node
            NodeToleration.model_validate(fields)
            yield fields
