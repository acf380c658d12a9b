"""Runs `placement` in this process, which is much quicker than starting another."""

import asyncio
import contextlib
import io
import json
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml

from placement.cli.main import main

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def placements(self):
        return {each["metadata"]["name"]: each for each in self.json()["items"] if each["kind"] == "Placement"}

    def decisions(self):
        found = self.placements().items()
        return {name: [entry["clusterName"] for entry in each["status"]["decisions"]] for name, each in found}

    def rows(self):
        """Each line, with its columns one space apart."""
        return [" ".join(line.split()) for line in self.out.splitlines()]


def run(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err), pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    return Result(ended.value.code or 0, out.getvalue(), err.getvalue())


async def run_on(kubeconfig, *arguments):
    return await asyncio.to_thread(run, *arguments, "--kubeconfig", kubeconfig)


async def run_in_a_process(kubeconfig, *arguments):
    """Returns the exit status. For a command that overlaps another, as those in this process share their output."""
    command = [sys.executable, "-m", "placement", *arguments, "--kubeconfig", kubeconfig]
    process = await asyncio.create_subprocess_exec(*command, cwd=ROOT, stdin=asyncio.subprocess.DEVNULL)
    try:
        return await process.wait()
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()


def write(path, *objects):
    path.write_text(yaml.safe_dump_all(objects))
    return path
