from collections.abc import Iterator
from typing import Annotated

import typer

from placement.api import names
from placement.api.names import Json, Ref
from placement.api.selectors import parse_selector
from placement.api.text import counted, some
from placement.cli import options
from placement.cli.errors import BadInputError, FailedError
from placement.cli.inputs import Inputs, from_files, from_hub
from placement.cli.moves import show_moves
from placement.cli.options import Format
from placement.cli.output import as_list, dump, say, warn
from placement.cli.summary import show_summary
from placement.decisions.layout import manifests
from placement.hub.moves import is_unsatisfied, moves_of
from placement.hub.offline import hub_of, joined, settle
from placement.hub.state import HubState
from placement.hub.step import Step
from placement.hub.what_if import suppose_gone


def plan(
    files: options.Files = None,
    live: Annotated[bool, typer.Option("--live", help="Lay the files over the hub's state.")] = False,
    without: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CLUSTERS",
            help="Suppose that these are gone: NAME, NAMESPACE/NAME, or a selector of labels and properties.",
        ),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 1 if any Placement would be unsatisfied, or its edit suspect.")
    ] = False,
    now: options.Now = None,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace",
            "-n",
            metavar="NAME",
            help="For objects that name none. With --live, other namespaces' Placements are left out.",
        ),
    ] = None,
    all_namespaces: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="With --live, also list the Placements that are untouched.")
    ] = False,
    output: options.Output = Format.TABLE,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Slices and statuses in the input are the previous decision. `-o yaml` and `-o json` print a List of each
    Placement with its status, and its slices."""
    if not files and not live:
        raise BadInputError("give files with -f, or read the hub with --live")
    moment = options.moment(now)
    inputs = from_hub(files or [], namespace, kubeconfig, context) if live else from_files(files or [], namespace)
    hub = hub_of(inputs.objects.values())
    steps = settle(hub, moment)
    if without:
        steps = _suppose_gone(hub, without, steps, moment)
    in_files = {Ref.of(each.obj) for each in inputs.documents if names.kind_of(each.obj) == names.PLACEMENT}
    if live and namespace and not all_namespaces:
        steps = {ref: step for ref, step in steps.items() if ref in in_files or ref.namespace == namespace}
    shown = [step for ref, step in steps.items() if all_namespaces or ref in in_files or _is_news(step)]

    if not steps:
        warn("there is no Placement in the input" + ("; for OCM's, run `placement convert` first" if files else ""))
    if output != Format.TABLE:
        dump(as_list(obj for step in shown for obj in _objects(step, inputs)), output)
    elif steps:
        _show(shown, inputs, compare=live or bool(without))
    if mistakes := list(inputs.mistakes()):
        raise BadInputError("\n".join(mistakes))
    if strict and (unsatisfied := [ref for ref, step in steps.items() if is_unsatisfied(step)]):
        raise FailedError(f"{counted(len(unsatisfied), 'Placement')} would be unsatisfied: {some(unsatisfied, 10)}")


def _suppose_gone(hub: HubState, selectors: list[str], steps: dict[Ref, Step], now: float) -> dict[Ref, Step]:
    clusters = hub.inventory.clusters.values()
    gone: set[Ref] = set()
    for text in selectors:
        if named := [each.ref for each in clusters if text in (each.ref.name, str(each.ref))]:
            gone.update(named)
            continue
        try:
            selector = parse_selector(text)
        except ValueError as error:
            raise BadInputError(f"--without: {error}") from None
        matching = [each.ref for each in clusters if selector.matches({**each.properties, **each.labels})]
        if not matching:
            raise BadInputError(f"--without: no cluster matches {text}")
        gone.update(matching)
    after = suppose_gone(hub, gone, now)
    # A Placement that was never decided is compared with what it gets from the whole fleet.
    return {
        ref: joined(step, after.get(ref, step)) if step.before.clusters else after.get(ref) or hub.preview(ref, now)
        for ref, step in steps.items()
    }


def _show(steps: list[Step], inputs: Inputs, *, compare: bool) -> None:
    compare = compare or any(step.before.clusters for step in steps)
    if steps:
        show_summary(_placement(step, inputs) for step in steps)
    if steps and compare:
        say()
    if compare:
        show_moves(steps)


def _is_news(step: Step) -> bool:
    return is_unsatisfied(step) or any(moves_of(step))


def _placement(step: Step, inputs: Inputs) -> Json:
    return inputs.objects[names.PLACEMENT, step.record.ref] | {"status": step.status}


def _objects(step: Step, inputs: Inputs) -> Iterator[Json]:
    yield _placement(step, inputs)
    if step.layout:
        yield from manifests(step.owner, step.layout)
