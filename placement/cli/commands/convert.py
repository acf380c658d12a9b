import re
from collections.abc import Sequence
from typing import Annotated

import typer

from placement.api.applicationset import APPLICATION_SET
from placement.api.base import NamespaceName
from placement.api.names import Ref
from placement.cli import options
from placement.cli.errors import BadInputError
from placement.cli.flags import checked
from placement.cli.options import Format
from placement.cli.output import as_list, dump, table, warn
from placement.convert.argocd import migration as argocd
from placement.convert.ocm import migration as ocm
from placement.convert.ocm.dump import Dump
from placement.files.folders import read_tree
from placement.files.mentions import CONVERTED
from placement.files.reader import Document


def convert(
    files: options.Files = None,
    inventory: Annotated[
        str | None,
        typer.Option(
            metavar="NAMESPACE",
            help="The one namespace that holds all ClusterProfiles. Default: fleet; from OCM, each Placement's own.",
        ),
    ] = None,
    bridge_url: Annotated[
        str, typer.Option(metavar="URL", help="Where Argo CD reaches the bridge.")
    ] = argocd.DEFAULT_BRIDGE_URL,
    allow_moves: Annotated[
        bool, typer.Option("--allow-moves", help="Only warn where a cluster would join or leave a decision.")
    ] = False,
    now: options.Now = None,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace", "-n", metavar="NAME", help="For objects that name none. Default: default, or Argo CD's."
        ),
    ] = None,
    output: options.Output = Format.YAML,
) -> None:
    """Reads ApplicationSets and cluster Secrets, or a dump of OCM, and prints objects in an order that is safe to
    apply. What cannot be carried over, or would change clusters, is left out, and the exit status is then 2."""
    if not files:
        raise BadInputError("give ApplicationSets and cluster Secrets, or a dump of OCM's objects, with -f")
    if inventory is not None:
        complaint = f": {inventory!r} is no namespace; use lower-case letters, digits and -"
        checked(NamespaceName, inventory, "--inventory", complaint)
    if not re.fullmatch(r"https?://[^\s@?#/]+(/[^\s?#]*)?", bridge_url):
        raise BadInputError("--bridge-url: must be an http or https URL with no user, query or fragment")
    moment, documents = options.moment(now), read_tree(files, warn, CONVERTED, "convert")
    hub, app_sets = Dump(documents, namespace or "default"), _of_kind(documents, APPLICATION_SET.kind)
    for rule in _of_kind(documents, "PlacementRule"):
        warn(str(rule.error((), "left out: a PlacementRule is not converted; rewrite it as an OCM Placement first")))
    migration: ocm.Migration | argocd.Migration
    if hub.placements:
        migration = ocm.Migration(hub, inventory, moment, allow_moves=allow_moves)
        if app_sets:
            warn("left out: the ApplicationSets; convert them in a run without OCM's Placements")
    elif app_sets:
        into, url = inventory or argocd.DEFAULT_INVENTORY, bridge_url.rstrip("/")
        migration = argocd.Migration(documents, namespace, into, url, moment, allow_moves=allow_moves)
    else:
        raise BadInputError(
            "the input has no OCM Placement and no ApplicationSet; dump placements.cluster.open-cluster-management.io "
            "or applicationsets.argoproj.io"
        )
    if output == Format.TABLE:
        table(["KIND", "NAMESPACE", "NAME"], ([obj["kind"], *Ref.of(obj)] for obj in migration.objects))
    else:
        dump(as_list(migration.objects), output)
    for line in migration.warnings:
        warn(line)
    if refusals := migration.refusals:
        raise BadInputError("\n".join(refusals))


def _of_kind(documents: Sequence[Document], kind: str) -> list[Document]:
    return [each for each in documents if each.obj.get("kind") == kind]
