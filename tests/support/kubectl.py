"""The real kubectl, for what only it does: the last-applied annotation, and the nulls that it sends."""

import asyncio
import subprocess

from placement.sandbox.programs import find


async def kubectl_apply(hub, cache, text, *flags):
    await kubectl(hub, cache, "apply", text, *flags)


async def kubectl(hub, cache, verb, text, *flags):
    command = [find("kubectl")["kubectl"], "--kubeconfig", hub.kubeconfig, "--cache-dir", cache, verb, "-f", "-"]
    done = await asyncio.to_thread(subprocess.run, [*command, *flags], input=text, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
