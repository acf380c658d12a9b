from placement import __version__
from placement.api import names
from tests.support.chart import installed
from tests.support.cluster import new_account
from tests.support.commands import run, run_on


async def test_it_names_the_hubs_api_and_the_image_of_each_component(hub, client, namespace):
    async with installed(hub, client, namespace, {"image": {"tag": "9.9"}}):
        printed = await run_on(hub.kubeconfig, "version", "-n", namespace)
        everywhere = (await run_on(hub.kubeconfig, "version", "-o", "json")).json()
    assert printed.rows() == [
        f"Client: {__version__}",
        f"Hub: Kubernetes {await client.server_version()}, with {names.API_VERSION}",
        "NAMESPACE NAME IMAGE READY UP-TO-DATE",
        f"{namespace} placement-scheduler placement:9.9 0/2 0",
    ]
    assert [it["image"] for it in everywhere["hub"]["components"] if it["namespace"] == namespace] == ["placement:9.9"]


async def test_a_tenant_gets_what_it_may_read(hub, client, namespace, tmp_path):
    printed = await run_on(
        hub.write_kubeconfig(tmp_path / "own", token=await new_account(client, namespace)), "version"
    )
    assert (printed.status, len(printed.rows())) == (0, 2)
    assert "may not list deployments" in printed.err


def test_without_a_hub_it_prints_its_own_version_and_fails_only_if_one_was_named(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    own = f"Client: {__version__}\n"
    assert run("version", "--client") == (0, own, "")
    unnamed = run("version")
    assert (unnamed.status, unnamed.out, "the hub's versions are unknown" in unnamed.err) == (0, own, True)
    assert run("version", "--kubeconfig", tmp_path / "absent")[:2] == (2, own)
