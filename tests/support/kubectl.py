"""The real kubectl, for what only it does: the last-applied annotation, and the nulls that it sends."""

import asyncio
import subprocess

from placement.sandbox.programs import find


async def kubectl_apply(hub, cache, text, *flags):
    await kubectl(hub, cache, "apply", text, *flags)


async def kubectl(hub, cache, verb, text, *flags):
    await run_kubectl(hub.kubeconfig, cache, verb, "-f", "-", *flags, text=text)


async def run_kubectl(kubeconfig, cache, *arguments, text=None):
    command = [find("kubectl")["kubectl"], "--kubeconfig", kubeconfig, "--cache-dir", cache, *arguments]
    done = await asyncio.to_thread(subprocess.run, command, input=text, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
