"""Keeps the page's hub like a live one. It only lists and watches."""

from placement.api import names
from placement.api.names import Kind, Ref
from placement.kube.client import Client
from placement.kube.errors import Gone
from placement.kube.informer import Change
from placement.kube.informer_group import InformerGroup
from placement.ui.state import PageState

TENANT_KINDS = (names.REPORT, names.DECISION, names.PLACEMENT)


async def follow(client: Client, page: PageState) -> None:
    def on_change(change: Change[Kind]) -> None:
        page.copy.take(change.kind, Ref(*change.key), change.obj)
        page.note_change()

    def on_state(_: object) -> None:
        if error := next((each for each in informers.errors if not isinstance(each, Gone)), None):
            page.set_state("lost", str(error))
        else:
            page.set_state("live" if informers.synced else "loading")

    informers, tenant = InformerGroup(client, on_change, on_state), page.copy.tenant
    for kind in TENANT_KINDS if tenant else names.HUB_KINDS:
        informers.add(kind, namespace=tenant or "")
    await informers.run()
