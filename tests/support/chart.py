"""The chart, installed by the real helm."""

import asyncio
import contextlib
import json
import subprocess

import yaml

from placement.api.names import Kind
from placement.sandbox.programs import find
from tests.support.cluster import token_for
from tests.support.commands import ROOT

CHART = ROOT / "deploy" / "placement"
DEPLOYMENT = Kind("apps", "Deployment", "deployments", ("v1",))
EVERY_COMPONENT = {
    "argocd": {"enabled": True},
    "multikueue": {"enabled": True},
    "inventory": {"enabled": True},
    "agent": {"enabled": True, "cluster": "fleet/a"},
}


def helm(*arguments, values=None):
    command = [find("helm")["helm"], *arguments, *(["--values", "-"] if values else [])]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, check=False)


def rendered(values=None, *flags):
    result = helm("template", "placement", CHART, *flags, values=values)
    assert result.returncode == 0, result.stderr
    return [each for each in yaml.load_all(result.stdout, yaml.CSafeLoader) if each]


class Release:
    def __init__(self, plane, client, namespace):
        self._plane, self._client, self.namespace = plane, client, namespace

    async def helm(self, *arguments, values=None):
        where = ["--kubeconfig", self._plane.kubeconfig, "--namespace", self.namespace]
        result = await asyncio.to_thread(helm, *arguments, *where, values=values)
        assert result.returncode == 0, result.stderr
        return result

    async def pod(self, component):
        return (await self._client.get(DEPLOYMENT, self.namespace, f"placement-{component}"))["spec"]["template"]

    async def arguments(self, component):
        """As its container gets them, less the command and the address."""
        (container,) = (await self.pod(component))["spec"]["containers"]
        return [each for each in container["args"][1:] if not each.startswith("--listen")]

    async def kubeconfig(self, component):
        """With that service account's token, and nothing more."""
        token = await token_for(self._client, self.namespace, f"placement-{component}")
        path = self._plane.directory / f"{self.namespace}-{component}.kubeconfig"
        return self._plane.write_kubeconfig(path, token=token, namespace=self.namespace)


@contextlib.asynccontextmanager
async def installed(plane, client, namespace, values=None):
    release = Release(plane, client, namespace)
    await release.helm("install", "placement", CHART, values=values)
    try:
        yield release
    finally:
        await release.helm("uninstall", "placement")
