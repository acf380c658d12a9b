import os
import signal
import sys

import pytest
import yaml

from placement.api import names
from placement.kube.connection import connect
from tests.support.commands import EXAMPLES, ROOT
from tests.support.live import Live
from tests.support.waiting import eventually


@pytest.mark.slow
async def test_the_example_is_booked_on_a_member_of_the_sandbox(control_plane, tmp_path):
    kubeconfig = tmp_path / "kubeconfig"
    command = [sys.executable, "-m", "placement", "sandbox", "--members=1", f"--kubeconfig={kubeconfig}"]
    child = control_plane.keeper.spawn("sandbox-with-agent", command, env={**os.environ, "PYTHONPATH": str(ROOT)})
    try:
        await eventually(lambda: "member-1: kubectl" in child.log.read_text(), timeout=120)
        async with connect(str(kubeconfig)) as hub:
            for obj in yaml.safe_load_all((EXAMPLES / "provisioning" / "training.yaml").read_text()):
                await hub.create(names.kind_of(obj), obj)
            await Live(hub, "research").decided("big-training", ["member-1"])
            await eventually(lambda: "research/big-training is Booked" in child.log.read_text())
    finally:
        child.process.send_signal(signal.SIGINT)
        await eventually(lambda: child.process.poll() is not None)
    assert child.process.returncode == 0
