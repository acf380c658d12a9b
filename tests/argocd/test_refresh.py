"""The test plays Argo CD's part."""

from placement.api import names
from placement.bridges.argocd.appsets import APPLICATION_SET, REFRESH_ANNOTATION
from tests.argocd.rig import bridging
from tests.argocd.written import ours, plugin, theirs
from tests.support.proxy import Answer
from tests.support.waiting import eventually


class Follower:
    def __init__(self, live, name):
        self._live, self._name, self._seen = live, name, None

    async def create(self, generator, **spec):
        metadata = {"namespace": self._live.namespace, "name": self._name}
        await self._live.client.create(
            APPLICATION_SET, {"metadata": metadata, "spec": {"generators": [generator]} | spec}
        )
        return self

    async def is_refreshed(self):
        """With another value than the last time."""
        obj = await self._live.get(APPLICATION_SET, self._name)
        before, self._seen = self._seen, obj["metadata"].get("annotations", {}).get(REFRESH_ANNOTATION)
        return before != self._seen


async def rested(caller):
    await eventually(lambda: caller.bridge._refresher._queue.idle)


async def decide(live, *clusters):
    await live.join("a", "b")
    await live.place("web")
    await ours(live, "web", *clusters)


async def test_a_change_refreshes_the_sets_that_use_it_and_no_others(live, caller):
    await decide(live, "a")
    nested = {"matrix": {"generators": [{"list": {}}, {"merge": {"generators": [plugin(live, placementKey="web")]}}]}}
    others = [plugin(live, placement="db"), plugin(live, repo="web"), {"matrix": {"generators": [7, {"plugin": []}]}}]
    users = [plugin(live, placement="web"), nested, plugin(live, placement="{{.app}}")]
    others = [await Follower(live, f"other-{at}").create(each) for at, each in enumerate(others)]
    users = [await Follower(live, f"user-{at}").create(each) for at, each in enumerate(users)]
    for clusters in (["a", "b"], ["b"], None):
        for follower in users:
            await eventually(follower.is_refreshed)
        if clusters:
            await ours(live, "web", *clusters)
    await rested(caller)
    assert [await follower.is_refreshed() for follower in others] == [False] * 3


async def test_labels_refresh_every_set_and_properties_those_that_read_them(live, caller):
    await decide(live, "a")
    await caller.serves(["a"], placement="web")
    plain = await Follower(live, "plain").create(plugin(live, placement="web"))
    reader = await Follower(live, "reader").create(plugin(live, placement="web"), template={"x": "{{.properties.n}}"})
    for follower in (plain, reader):
        await eventually(follower.is_refreshed)
    await live.patch(
        names.PROFILE, "a", {"status": {"properties": [{"name": "n", "value": "1"}]}}, subresource="status"
    )
    await eventually(reader.is_refreshed)
    await rested(caller)
    assert not await plain.is_refreshed()
    await live.relabel("a", env="prod")
    await eventually(plain.is_refreshed)


async def test_a_refresh_is_repeated_after_a_refusal_and_while_argo_cd_reports_an_error(
    live, proxy, proxied, token_dir
):
    await live.join("a")
    await theirs(live, "job-x", "a")
    follower = await Follower(live, "job").create(plugin(live, decisionKey="job"))
    proxy.add(Answer(403), method="PATCH", times=1)
    async with bridging(proxied, live.namespace, token_dir):
        await eventually(follower.is_refreshed)
        error = {"type": "ErrorOccurred", "status": "True", "reason": "ApplicationGenerationFromParamsError"}
        await live.patch(APPLICATION_SET, "job", {"status": {"conditions": [error]}}, subresource="status")
        await eventually(follower.is_refreshed)
