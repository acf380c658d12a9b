"""Follows a guide as its reader does: saves its files, types its commands, and compares what they print."""

import asyncio
import doctest
import re
import shlex
from contextlib import suppress
from pathlib import Path

from tests.docs.pages import blocks, transcript
from tests.support.commands import run
from tests.support.kubectl import run_kubectl
from tests.support.waiting import eventually

_ONLY_LOOK = ("get", "status", "explain", "history")
"""These are repeated until they agree, as the scheduler may not have decided yet."""


async def follow(page, kubeconfig):
    """Returns each step whose output differs from the page's. There, `...` stands for any text."""
    for block in blocks("yaml", pages=[page]):
        if named := re.match(r"# (\S+\.yaml)\n", block.text):
            Path(named[1]).write_text(block.text)
    found = [await _difference(line, shown, kubeconfig) for line, shown in transcript(page)]
    return [f"{page.name}: {each}" for each in found if each]


async def _difference(line, shown, kubeconfig):
    program, *arguments = shlex.split(line)
    printed = ""

    async def agrees():
        nonlocal printed
        if program == "kubectl":
            printed = await run_kubectl(kubeconfig, "kubectl-cache", *arguments)
            printed = re.sub(r"(?<=deleted) from \S+ namespace", "", printed)  # which only newer kubectls say
        else:
            status, out, err = await asyncio.to_thread(run, *arguments)
            printed = f"exit {status}: {out}{err}" if status else out
        return doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)

    if await agrees():
        return None
    if arguments[0] in _ONLY_LOOK:
        with suppress(AssertionError, TimeoutError):
            await eventually(agrees)
            return None
    return f"$ {line}\n{printed}"
