"""The manual's `placement` commands run, in order, on the sandbox that the README starts."""

import asyncio
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from placement.api.status import status_of
from placement.cli.main import build
from tests.docs.guides import follow
from tests.docs.pages import PAGES, commands
from tests.support.commands import EXAMPLES, ROOT, run
from tests.support.waiting import eventually

NOT_RUN = {
    "sandbox": "runs until it is stopped; one serves the others here",
    "scheduler": "runs until it is stopped; the sandbox has one",
    "ui": "runs until it is stopped",
    "--watch": "runs until it is stopped",
    "--show-completion": "needs a shell; tests/cli/test_habits.py gives it one",
    "join": "needs the reader's own contexts",
    "analytics": "needs Kueue and a job in that namespace",
    "big-training": "needs member clusters",
}
"""By a word of the command. Their flags are still checked."""
COMMANDS = list(commands())


@pytest.mark.parametrize("command", [each for each in COMMANDS if not each.arguments[0].startswith("-")], ids=str)
def test_a_command_has_the_flags_that_are_shown(command):
    name, *rest = command.arguments
    assert typer.main.get_command(build([name])).commands[name].make_context(name, rest).args == []


@pytest.fixture
async def sandbox(tmp_path, monkeypatch):
    """The reader's second terminal."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "sandbox.kubeconfig"))
    Path("examples").symlink_to(EXAMPLES)
    shutil.copy(ROOT / "tests/ocm/hub.yaml", "ocm.yaml")
    start = next(each.arguments for each in COMMANDS if "sandbox" in each.arguments)
    process = await asyncio.create_subprocess_exec(sys.executable, "-m", "placement", *start, stdout=subprocess.PIPE)
    try:
        await process.stdout.readuntil(b"The hub is ready")

        async def all_decided():
            listed = (await asyncio.to_thread(run, "status", "-A", "-o", "json")).json()["items"]
            return all(map(status_of, listed))

        await eventually(all_decided)
        yield
    finally:
        process.terminate()
        await process.communicate()


async def test_the_commands_run_and_print_what_is_shown(sandbox):
    # Those with output come first, since the others leave drained clusters behind.
    failed = [step for page in PAGES for step in await follow(page, "sandbox.kubeconfig")]
    for command in COMMANDS:
        # That guide needs Argo CD, so tests/argocd/test_guide.py follows it.
        if NOT_RUN.keys().isdisjoint(command.arguments) and not command.where.startswith("from-argocd.md"):
            status, out, err = await asyncio.to_thread(run, *command.arguments)
            if command.redirect:
                Path(command.redirect).write_text(out)
            if status and not (status == 1 and "would be unsatisfied" in err):  # which is --strict's answer
                failed.append(f"{command}: {err}")
    assert not failed, "\n".join(failed)
