import asyncio
import stat
import tempfile

import pytest

from placement.kube.connection import connect
from placement.kube.errors import Unauthorized
from placement.kube.informer import Informer
from placement.kube.resource import CONFIG_MAP
from placement.sandbox.control_plane import ControlPlane
from placement.sandbox.errors import SandboxError
from tests.support.waiting import eventually, running


def test_only_this_user_can_reach_the_secrets_and_etcd(control_plane):
    assert stat.S_IMODE(control_plane.directory.stat().st_mode) == 0o700
    assert stat.S_IMODE(control_plane.kubeconfig.stat().st_mode) == 0o600
    assert sum(path.is_socket() for path in control_plane.directory.iterdir()) == 2


async def test_a_second_plane_has_its_own_token_and_survives_a_restart(control_plane, tmp_path):
    with ControlPlane() as plane:
        async with connect(str(plane.write_kubeconfig(tmp_path / "config", token=control_plane.token))) as stranger:
            with pytest.raises(Unauthorized):
                await stranger.list(CONFIG_MAP)

        async with connect(str(plane.kubeconfig)) as client:
            calls = []
            informer = Informer(
                client,
                CONFIG_MAP,
                lambda change: calls.append(change.key[1] if change.obj else "deleted"),
                namespace="default",
            )
            await client.create(CONFIG_MAP, {"metadata": {"name": "before"}})
            async with running(informer.run()):
                await eventually(lambda: informer.synced)
                await asyncio.to_thread(plane.restart_api_server)
                await client.create(CONFIG_MAP, {"metadata": {"name": "after"}})
                await eventually(lambda: informer.synced and calls == ["before", "after"])
    assert not plane.directory.exists()


def test_a_failed_start_says_why_and_leaves_nothing(monkeypatch, tmp_path):
    for name, script in {"etcd": "exec sleep 300", "kube-apiserver": "echo 'Error: unknown flag'; exit 1"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o700)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with pytest.raises(SandboxError, match=r"^kube-apiserver ended with status 1: Error: unknown flag$"):
        ControlPlane().__enter__()
    assert list(scratch.iterdir()) == []
