"""Finds a Workload's template. One that is named and cannot be had is never passed over for the next."""

from collections.abc import Mapping
from typing import NamedTuple

from placement.api.names import TEMPLATE_KEY, Json, Ref
from placement.api.pruned import pruned_from
from placement.api.template import TemplateSpec
from placement.api.text import some
from placement.bridges.multikueue.kueue import Queue
from placement.bridges.multikueue.waits import Reason, Wait
from placement.bridges.multikueue.workload import Workload
from placement.engine.problems import expression_problems
from placement.hub.inventory import read_spec


class Template(NamedTuple):
    ref: Ref
    spec: TemplateSpec
    written: Json
    """The spec without defaults."""


def read_template(obj: Json) -> Template | Wait:
    spec, problem = read_spec(TemplateSpec, obj)
    flaw = next(expression_problems(spec.terms), None) if spec else problem
    flaw = flaw or pruned_from(obj, TemplateSpec)
    if spec is None or flaw:
        return Wait(Reason.INVALID_TEMPLATE, f"PlacementTemplate {Ref.of(obj)} cannot be used: {flaw}")
    return Template(Ref.of(obj), spec, obj.get("spec") or {})


def find_template(
    workload: Workload, templates: Mapping[Ref, Template | Wait], queues: Mapping[Ref, Queue], default: Ref | None
) -> Template | Wait | None:
    """`queues` has the ClusterQueues under the empty namespace. None if nobody names a template."""

    def named(ref: Ref, by: str) -> Template | Wait:
        missing = Wait(Reason.NO_TEMPLATE, f"there is no PlacementTemplate {ref}, which {by} names")
        return templates.get(ref, missing)

    def local(name: str, by: str) -> Template | Wait:
        if "/" in name:
            message = f"{TEMPLATE_KEY} on {by} must be a bare name, of a template in {namespace}, not {name!r}"
            return Wait(Reason.NO_TEMPLATE, message)
        return named(Ref(namespace, name), by)

    def unknown(queue: str) -> Wait:
        return Wait(Reason.NO_QUEUE, f"there is no {queue}, so the template that it may name is unknown")

    namespace = workload.ref.namespace
    if len(workload.templates) > 1:
        return Wait(Reason.INVALID_TEMPLATE, f"the pod templates differ in {TEMPLATE_KEY}: {some(workload.templates)}")
    if workload.templates:
        return local(workload.templates[0], "the Workload")

    queue, title = queues.get(Ref(namespace, workload.local_queue)), f"LocalQueue {workload.local_queue}"
    if queue is None:
        return unknown(title)
    if queue.template is not None:
        return local(queue.template, title)

    queue, title = queues.get(Ref("", workload.cluster_queue)), f"ClusterQueue {workload.cluster_queue}"
    if queue is None:
        return unknown(title)
    if queue.template is None:
        return named(default, "--default-template") if default else None
    if "/" not in queue.template:
        form = "namespace/name (in a label, namespace.name)"
        return Wait(Reason.NO_TEMPLATE, f"{TEMPLATE_KEY} on {title} must be {form}, not {queue.template!r}")
    return named(Ref.parse(queue.template), title)
