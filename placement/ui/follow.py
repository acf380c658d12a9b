"""Keeps the page's hub like a live one. It only lists and watches."""

import asyncio
from functools import partial

from placement.api import names
from placement.api.names import Json, Kind, Ref
from placement.kube.client import Client
from placement.kube.errors import Gone
from placement.kube.informer import Informer
from placement.ui.state import PageState

_POLL_SECONDS = 0.1  # an informer whose first list fails calls no handler


async def follow(client: Client, page: PageState) -> None:
    def on_update(kind: Kind, obj: Json) -> None:
        page.hub.take(kind, Ref.of(obj), obj)
        page.note_change()

    def on_delete(kind: Kind, namespace: str, name: str, _: Json | None) -> None:
        page.hub.take(kind, Ref(namespace, name), None)
        page.note_change()

    informers = [
        Informer(client, kind, on_update=partial(on_update, kind), on_delete=partial(on_delete, kind))
        for kind in names.HUB_KINDS
    ]
    async with asyncio.TaskGroup() as tasks:
        for informer in informers:
            tasks.create_task(informer.run())
        while True:
            if all(informer.synced for informer in informers):
                page.set_state("live")
            elif error := next((it.error for it in informers if it.error and not isinstance(it.error, Gone)), None):
                page.set_state("lost", str(error))
            else:
                page.set_state("loading")
            await asyncio.sleep(_POLL_SECONDS)
