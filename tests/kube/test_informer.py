import contextlib
import secrets

from prometheus_client import REGISTRY

from placement.api.names import Kind
from placement.kube.errors import Forbidden, NotInstalled
from placement.kube.informer import Informer
from placement.kube.resource import CONFIG_MAP, CRD
from tests.support.cluster import apply_crds
from tests.support.proxy import Answer
from tests.support.waiting import eventually, running


class Mirror:
    """What an informer has told its handlers."""

    def __init__(self, client, kind, **options):
        self.objects, self.calls, self.syncs = {}, [], []
        self.informer = Informer(client, kind, self.take, on_sync=self.sync, **options)

    def take(self, change):
        _, name = change.key
        if change.obj is None:
            del self.objects[name]
            self.calls.append(f"delete {name}" if change.version else f"missing {name}")
        elif name == "poison":
            raise ValueError("cannot digest this")
        else:
            self.objects[name] = change.obj
            self.calls.append(f"update {name}")

    def sync(self):
        self.syncs.append(self.informer.synced)


@contextlib.asynccontextmanager
async def mirrored(client, namespace, **options):
    mirror = Mirror(client, CONFIG_MAP, namespace=namespace, **options)
    async with running(mirror.informer.run()):
        await eventually(lambda: mirror.informer.synced)
        yield mirror


async def create(client, namespace, *names, **fields):
    for name in names:
        await client.create(CONFIG_MAP, {"metadata": {"namespace": namespace, "name": name}, **fields})


async def test_lists_in_pages_and_then_follows(client, namespace):
    await create(client, namespace, "a", "b", "c")
    async with mirrored(client, namespace, page_size=2) as mirror:
        assert mirror.calls == ["update a", "update b", "update c"]
        assert REGISTRY.get_sample_value("placement_informer_synced", {"resource": "configmaps"}) == 1
        await client.patch(CONFIG_MAP, namespace, "a", {"data": {"x": "1"}})
        await client.delete(CONFIG_MAP, namespace, "b")
        await eventually(lambda: mirror.calls[3:] == ["update a", "delete b"])


async def test_after_a_410_only_the_changes_are_delivered(client, proxy, proxied, namespace):
    await create(client, namespace, "changed", "gone", "reborn", "same")
    async with mirrored(proxied, namespace) as mirror:
        proxy.stall_watches()
        await client.patch(CONFIG_MAP, namespace, "changed", {"data": {"x": "1"}})
        await client.delete(CONFIG_MAP, namespace, "gone")
        await client.delete(CONFIG_MAP, namespace, "reborn")
        await create(client, namespace, "reborn")
        proxy.expire_watches()
        await eventually(lambda: mirror.syncs == [True, False, True])
        assert mirror.calls[4:] == ["update changed", "missing reborn", "update reborn", "missing gone"]


async def test_an_incomplete_list_deletes_nothing(client, proxy, proxied, namespace):
    await create(client, namespace, "a", "b", "c")
    async with mirrored(proxied, namespace, page_size=2) as mirror:
        rules = [
            proxy.cut_lists(times=1),
            proxy.fail_second_page(times=1),
            proxy.fail_second_page(status=410, times=1),
        ]
        proxy.expire_watches()
        await eventually(lambda: mirror.syncs == [True, False, True])
        assert [rule.hits for rule in rules] == [1, 1, 1]
        assert mirror.calls == ["update a", "update b", "update c"]


async def test_a_broken_watch_resumes_without_a_list(client, proxy, proxied, namespace):
    async with mirrored(proxied, namespace) as mirror:
        proxy.stall_watches()
        await create(client, namespace, "a")
        proxy.break_watches()
        await eventually(lambda: mirror.calls == ["update a"])
        assert mirror.syncs == [True]
        assert sum(seen.is_list for seen in proxy.requests) == 1


async def test_a_watch_that_cannot_resume_is_not_synced(proxy, proxied, namespace):
    async with mirrored(proxied, namespace) as mirror:
        rule = proxy.add(Answer(403), when=lambda seen: seen.is_watch)
        proxy.break_watches()
        await eventually(lambda: rule.hits >= 3)
        assert mirror.syncs == [True, False]
        assert isinstance(mirror.informer.error, Forbidden)
        proxy.clear()
        await eventually(lambda: mirror.informer.synced)
        assert mirror.informer.error is None


async def test_a_silent_watch_is_noticed(client, proxy, proxied, namespace):
    async with mirrored(proxied, namespace, silence_seconds=1.5) as mirror:
        proxy.stall_watches()
        await create(client, namespace, "a")
        await eventually(lambda: "a" in mirror.objects)


async def test_a_line_of_several_megabytes(client, namespace):
    async with mirrored(client, namespace) as mirror:
        await create(client, namespace, "large", data={"x": "<" * 900_000})  # the server writes each as \u003c
        await eventually(lambda: "large" in mirror.objects)
        assert len(mirror.objects["large"]["data"]["x"]) == 900_000
        assert mirror.syncs == [True]
    await client.delete(CONFIG_MAP, namespace, "large")


async def test_a_failing_handler_stops_nothing(client, namespace, caplog):
    await create(client, namespace, "poison", "sound")
    async with mirrored(client, namespace) as mirror:
        assert list(mirror.objects) == ["sound"]
    assert f"failed on {namespace}/poison" in caplog.text
    caplog.clear()


def widget_crd(kind, served):
    schema = {"openAPIV3Schema": {"type": "object"}}
    versions = [{"name": v, "served": v == served, "storage": v == "v1", "schema": schema} for v in kind.versions]
    names = {"kind": kind.kind, "plural": kind.plural}
    return {
        "metadata": {"name": f"{kind.plural}.{kind.group}"},
        "spec": {"group": kind.group, "scope": "Cluster", "names": names, "versions": versions},
    }


async def test_a_crd_comes_late_changes_version_and_goes(client, proxied):
    kind = Kind(f"x{secrets.token_hex(4)}.example.test", "Widget", "widgets", ("v2", "v1"))
    mirror = Mirror(proxied, kind)
    async with running(mirror.informer.run()):
        await eventually(lambda: isinstance(mirror.informer.error, NotInstalled))

        await apply_crds(client, [widget_crd(kind, "v1")])
        await client.create(kind, {"metadata": {"name": "w"}})
        await eventually(lambda: "w" in mirror.objects)

        await apply_crds(client, [widget_crd(kind, "v2")])
        await eventually(lambda: mirror.objects["w"]["apiVersion"].endswith("/v2") and mirror.informer.synced)
        assert (await client.get(kind, "", "w"))["apiVersion"].endswith("/v2")
        assert "missing w" not in mirror.calls

        await client.delete(CRD, "", f"widgets.{kind.group}")
        await eventually(lambda: isinstance(mirror.informer.error, NotInstalled))
        assert not mirror.informer.synced


async def test_catching_up_gets_past_a_stalled_watch_without_listing_again(client, proxy, proxied, namespace):
    await create(client, namespace, "a")
    async with mirrored(proxied, namespace) as mirror:
        proxy.stall_watches()
        await create(client, namespace, "b")
        await client.delete(CONFIG_MAP, namespace, "a")
        await mirror.informer.catch_up()
        assert mirror.calls == ["update a", "update b", "delete a"]
        await create(client, namespace, "c")
        await eventually(lambda: "c" in mirror.objects)
        assert mirror.syncs == [True]


async def test_catching_up_outlasts_failures(client, proxy, proxied, namespace):
    async with mirrored(proxied, namespace) as mirror:
        proxy.stall_watches()
        await create(client, namespace, "a")
        proxy.add(Answer(500), path="configmaps", times=2)
        await mirror.informer.catch_up()
        assert mirror.calls == ["update a"]
