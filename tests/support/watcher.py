"""Looks at a Placement's slices after every single write, as the most nervous consumer would."""

import contextlib

from placement.api import names
from placement.kube.errors import Gone, KubeError
from tests.support.live import clusters_in
from tests.support.waiting import eventually, running


class Watcher:
    """`staying` may be changed while it runs. `gaps` counts the times that the server had lost its history."""

    def __init__(self, live, placement, staying):
        self.staying, self.faults, self.events, self.gaps = set(staying), [], 0, 0
        self._live, self._placement = live, placement
        self._slices, self._version = {}, ""

    async def load(self):
        selector = f"{names.DECISION_KEY_LABEL}={self._placement}"
        async for page in self._live.client.pages(names.DECISION, self._live.namespace, label_selector=selector):
            self._slices = {each["metadata"]["name"]: each for each in page["items"]}
            self._version = page["metadata"]["resourceVersion"]
        self._check()
        return True

    async def follow(self):
        while True:
            await eventually(self._watch, timeout=120)

    async def caught_up(self):
        return {each["metadata"]["name"]: each for each in await self._live.slices(self._placement)} == self._slices

    async def _watch(self):
        client, selector = self._live.client.direct(), f"{names.DECISION_KEY_LABEL}={self._placement}"
        where = names.DECISION, self._live.namespace, self._version
        with contextlib.suppress(KubeError):
            try:
                async with client.watch(*where, seconds=60, silence=90, label_selector=selector) as events:
                    async for event in events:
                        self._take(event["type"], event["object"])
            except Gone:
                self.gaps += 1
                await self.load()
            return True
        return False

    def _take(self, type_, obj):
        self._version = obj["metadata"]["resourceVersion"]
        if type_ == "BOOKMARK":
            return
        self.events += 1
        self._slices[obj["metadata"]["name"]] = obj
        if type_ == "DELETED":
            del self._slices[obj["metadata"]["name"]]
        self._check()

    def _check(self):
        slices = sorted(self._slices.values(), key=lambda each: int(_label(each, names.DECISION_INDEX_LABEL)))
        if absent := self.staying.difference(*map(clusters_in, slices)):
            self.faults.append(f"at {self._version}, {sorted(absent)} were in no slice")
        # While a rewrite is under way, order holds only among the slices of one revision, spill slices aside.
        revisions = {}
        for each in filter(_is_within_the_decision, slices):
            revisions.setdefault(_label(each, names.DECISION_REVISION_LABEL), []).extend(clusters_in(each))
        for revision, clusters in revisions.items():
            if clusters != sorted(set(clusters)):
                self.faults.append(f"at {self._version}, revision {revision} was not sorted")


@contextlib.asynccontextmanager
async def watching(live, placement, staying):
    """Fails if a staying cluster was ever absent or the slices out of order. For one inventory and no waves."""
    watcher = Watcher(live, placement, staying)
    await watcher.load()
    async with running(watcher.follow()):
        yield watcher
        await eventually(watcher.caught_up)
    assert watcher.faults == [], watcher.faults


def _is_within_the_decision(obj):
    return int(_label(obj, names.DECISION_INDEX_LABEL)) < int(
        obj["metadata"]["annotations"][names.SLICE_COUNT_ANNOTATION]
    )


def _label(obj, key):
    return obj["metadata"]["labels"][key]
