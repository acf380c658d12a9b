from collections.abc import Iterator
from enum import StrEnum
from typing import Annotated

import typer

from placement.api import names
from placement.api.names import Json
from placement.cli import options
from placement.cli.errors import BadInputError, FailedError
from placement.cli.inputs import Inputs, from_files, from_hub, from_trees
from placement.cli.markdown import as_markdown
from placement.cli.moves import list_moves
from placement.cli.options import Format
from placement.cli.output import as_list, dump, say, table
from placement.cli.preview import Suppositions, preview
from placement.cli.review import DELETION_HEADER, TRIAL_HEADER, Deletion, Review
from placement.cli.summary import show_summary
from placement.decisions.layout import manifests
from placement.hub.applying import key_of
from placement.hub.moves import is_unsatisfied
from placement.hub.step import Step


class PlanFormat(StrEnum):
    TABLE = "table"
    YAML = "yaml"
    JSON = "json"
    MARKDOWN = "markdown"


def plan(
    files: options.Files = None,
    base: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="The files before the change. What only they have is deleted. Repeatable."),
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Preview `kubectl apply` of the files to the hub.")] = False,
    without: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CLUSTERS",
            help="Suppose that these are gone: NAME, NAMESPACE/NAME, or a selector of labels and properties.",
        ),
    ] = None,
    unhealthy: Annotated[
        list[str] | None,
        typer.Option(metavar="CLUSTERS", help="Suppose that these have been unhealthy for long enough to fail over."),
    ] = None,
    without_each: Annotated[
        str | None, typer.Option(metavar="KEY", help="Try the loss of each value of this label or property in turn.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 1 if any Placement would be unsatisfied, or its edit suspect.")
    ] = False,
    max_removals: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Exit 1 on more losses than this, held ones included.")
    ] = None,
    now: options.Now = None,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace",
            "-n",
            metavar="NAME",
            help="For objects that name none. With --live, others' Placements are left out unless the files harm them.",
        ),
    ] = None,
    all_namespaces: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="With --live, also list the Placements that are untouched.")
    ] = False,
    output: Annotated[PlanFormat, typer.Option("--output", "-o", help="How to print.")] = PlanFormat.TABLE,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Slices and statuses in the input are the previous decision. `-o yaml` and `-o json` print a List of each
    Placement with its status, and its slices; with --base, --live or anything supposed, the List also has a
    `diff`. `-o markdown` is a comment for a pull request."""
    files, base, moment = files or [], base or [], options.moment(now)
    if base and not files:
        raise BadInputError("--base needs the changed files too; give them with -f")
    if not files and not live:
        raise BadInputError("give files with -f, or read the hub with --live")
    if "-" in base and "-" in files:
        raise BadInputError("standard input can be only one of --base and -f")
    if live:
        inputs = from_hub(namespace, kubeconfig, context, moment, files, base)
    else:
        inputs = from_trees(base, files, namespace, moment) if base else from_files(files, namespace)
    suppose = Suppositions(without or [], unhealthy or [], without_each)
    review = preview(inputs, suppose, moment, namespace if live and not all_namespaces else None)

    compares = bool(live or base or without or unhealthy) or any(it.before.clusters for it in review.steps.values())
    if max_removals is not None and not (compares or without_each):
        raise BadInputError("--max-removals has nothing to compare the files with; add --base or --live")
    if live and files and not base and (strict or max_removals is not None or output == PlanFormat.MARKDOWN):
        inputs.warn("without --base, a deleted file or object is not seen")
    if not review.diffs:
        inputs.warn("there is no Placement in the input" + "; for OCM's, run `placement convert` first" * bool(files))
    if live and any(diff.moves for diff in review.diffs.values()):
        review.applications = _applications(inputs, review, kubeconfig, context)

    mistakes, failures = list(inputs.mistakes()), list(review.failures(strict=strict, max_removals=max_removals))
    shown = list(review.steps.values()) if all_namespaces else _news(inputs, review, in_files=not base)
    if output == PlanFormat.MARKDOWN:
        print(as_markdown(review, [*mistakes, *failures], inputs.warnings), flush=True)
    elif output != PlanFormat.TABLE:
        has_diff = live or base or any(suppose)
        diff = {"diff": review.as_json() | {"warnings": inputs.warnings}} if has_diff else {}
        dump(as_list(obj for step in shown for obj in _objects(step, inputs)) | diff, Format(output))
    elif review.diffs:
        _show(shown, inputs, review, compares=compares)
    if mistakes:
        raise BadInputError("\n".join(mistakes))
    if failures:
        raise FailedError("\n".join(failures))


def _applications(inputs: Inputs, review: Review, kubeconfig: str | None, context: str | None) -> list[Deletion] | None:
    # Here, so that working from files alone never loads the Kubernetes client.
    from placement.cli.applications import doomed_applications
    from placement.cli.session import on_hub

    return on_hub(kubeconfig, context, lambda client: doomed_applications(client, inputs, review))


def _news(inputs: Inputs, review: Review, *, in_files: bool) -> list[Step]:
    """Two trees hold every Placement, so there only those that differ count as asked for."""
    asked = {key_of(each.obj) for each in inputs.documents} if in_files else review.objects
    return [
        step
        for ref, step in review.steps.items()
        if (names.PLACEMENT, ref) in asked or is_unsatisfied(step) or review.diffs[ref].moves
    ]


def _show(steps: list[Step], inputs: Inputs, review: Review, *, compares: bool) -> None:
    if steps:
        show_summary(_placement(step, inputs) for step in steps)
    if steps and compares:
        say()
    if compares:
        list_moves(review.moves)
    for header, entries in ((DELETION_HEADER, review.applications), (TRIAL_HEADER, review.trials)):
        if entries:
            say()
            table(header, [each.row for each in entries])


def _placement(step: Step, inputs: Inputs) -> Json:
    return inputs.objects[names.PLACEMENT, step.record.ref] | {"status": step.status}


def _objects(step: Step, inputs: Inputs) -> Iterator[Json]:
    yield _placement(step, inputs)
    if step.layout:
        yield from manifests(step.owner, step.layout)
