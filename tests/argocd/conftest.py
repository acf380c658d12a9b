import pytest

from placement.bridges.argocd import decisions, plugin, refresher
from tests.argocd.rig import Site, bridging, install_argocd_crds
from tests.support.live import Live


@pytest.fixture
def token_dir(tmp_path, namespace):
    (directory := tmp_path / "tokens").mkdir()
    (directory / namespace).write_text("mine\n")
    (directory / "_all").write_text("everything")
    return directory


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(plugin, "HOLD_SECONDS", 0.05)
    monkeypatch.setattr(decisions, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(refresher, "_FLEET_GAP", 0)
    monkeypatch.setattr(refresher, "_LEAST_GAP", 0)  # so that an idle queue has put off no refresh


@pytest.fixture
async def live(client, namespace):
    await install_argocd_crds(client)
    return Live(client, namespace)


@pytest.fixture
async def caller(live, token_dir, impatient):
    async with bridging(live.client, live.namespace, token_dir) as started:
        yield started


@pytest.fixture
async def site(hub, client, new_namespace):
    async with Site(hub, client, *[await new_namespace() for _ in range(3)]).running() as started:
        yield started
