import difflib
from typing import Annotated

import typer

from placement.api import names
from placement.api.names import Ref
from placement.bridges.multikueue.kueue import owning_workload
from placement.cli import options
from placement.cli.blind_spots import blind_spot
from placement.cli.errors import FailedError
from placement.cli.inputs import Inputs, from_files, from_hub
from placement.cli.options import Format
from placement.cli.output import dump, say, table
from placement.cli.summary import show_summary
from placement.engine.explain import preference_name
from placement.hub.explanation import Explanation, explanation_of
from placement.hub.offline import hub_of, settle
from placement.hub.state import HubState


def explain(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME", help="A Placement or the Kueue Workload that owns it, as NAME or NAMESPACE/NAME."
        ),
    ],
    cluster: Annotated[
        str | None, typer.Option(metavar="NAME", help="Answer for one cluster: NAME or NAMESPACE/NAME.")
    ] = None,
    files: options.Files = None,
    now: options.Now = None,
    namespace: options.Namespace = None,
    output: options.Output = Format.TABLE,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Runs the scheduler's own engine on the hub's state, or with -f on files."""
    moment, asked = options.moment(now), Ref.parse(name)
    namespace = asked.namespace or namespace
    inputs = from_files(files, namespace) if files else from_hub(namespace, kubeconfig, context, moment)
    hub = hub_of(inputs.objects.values())
    ref = _find(hub, inputs, Ref(inputs.namespace, asked.name), anywhere=bool(files) and not namespace)
    step = settle(hub, moment).get(ref) if files else None
    step = step or hub.preview(ref, moment)
    explanation = explanation_of(step, Ref.parse(cluster) if cluster else None)
    is_unknown = bool(cluster and explanation.decided and not explanation.verdicts)
    if inputs.snapshot and (why := blind_spot(inputs.snapshot, hub, step, as_stored=not is_unknown)):
        if output == Format.TABLE:
            show_summary([inputs.objects[names.PLACEMENT, ref]])
        raise FailedError(f"cannot tell why {ref} has these clusters, because {why}")
    inputs.warn_of_partial_view()
    if is_unknown:
        raise FailedError(f"no cluster {cluster} is on offer to {ref}: check the name, spec.inventories and the grants")
    if output == Format.TABLE:
        show_explanation(explanation)
    else:
        dump(explanation.as_json(), output)


def show_explanation(explanation: Explanation) -> None:
    ready, verdicts = explanation.ready, explanation.verdicts
    say(f"{explanation.placement}: Ready={ready['status']}, {ready['message']}")
    if not verdicts:
        return
    ranks = ["TIER"] if explanation.tiered else []
    ranks += ["SCORE", *map(preference_name, explanation.preferences)] if explanation.preferences else []
    has_shares, rows = any(each.replicas is not None for each in verdicts), []
    has_words = any(each.workload for each in verdicts)
    for each in verdicts:
        values: list[object] = [each.tier] if explanation.tiered else []
        values += [f"{points:.1f}" for points in (sum(each.parts), *each.parts)] if each.parts else []
        values = values if each.parts is not None else ["-"] * len(ranks)
        shares = ["-" if each.replicas is None else each.replicas] if has_shares else []
        health = [each.workload.health if each.workload else "-"] if has_words else []
        rows.append([each.cluster, each.outcome, each.cause or "-", *shares, *health, *values, each.detail])
    say()
    table(["CLUSTER", "VERDICT", "RULE", *["REPLICAS"] * has_shares, *["WORKLOAD"] * has_words, *ranks, "WHY"], rows)


def _find(hub: HubState, inputs: Inputs, ref: Ref, *, anywhere: bool) -> Ref:
    if ref in hub.placements:
        return ref
    namesakes = sorted(each for each in hub.placements if each.name == ref.name)
    if anywhere and len(namesakes) == 1:
        return namesakes[0]
    owned = [it for it in sorted(hub.placements) if owning_workload(inputs.objects[names.PLACEMENT, it]) == ref.name]
    if found := [each for each in owned if each.namespace == ref.namespace or (anywhere and len(owned) == 1)]:
        return found[0]
    close = difflib.get_close_matches(ref.name, [each.name for each in hub.placements], n=1)
    likely = next(iter(owned or [each for each in sorted(hub.placements) if [each.name] == close]), None)
    raise FailedError(f"there is no Placement {ref}" + (f"; did you mean {likely}?" if likely else ""))
