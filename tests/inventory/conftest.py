import pytest

from placement.inventory import controller
from tests.inventory.rig import Rig


@pytest.fixture
async def rig(client, proxy, new_namespace):
    made = Rig(client, proxy, await new_namespace(), await new_namespace())
    await made.in_cluster(False)
    return made


@pytest.fixture
def no_grace(monkeypatch):
    monkeypatch.setattr(controller, "GRACE_SECONDS", 0)
