"""What people expect of any command: completion, a version, colour only on a terminal, and a kubectl plugin."""

import os
import pty
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from placement import __version__
from placement.cli.main import COMMANDS
from placement.sandbox.programs import find
from tests.support.commands import EXAMPLES, ROOT, run

SCRIPTS = Path(sys.executable).parent
PLAN = ["placement", "plan", "-f", EXAMPLES]
SHELLS = {
    "bash": (["--norc", "-i"], "set -o emacs"),
    "zsh": (["-f", "-i"], "bindkey -e; autoload -U compinit; compinit -u -D"),
}
COMPLETIONS = {
    "placement conv": "placement convert",
    "placement -n shop plan --unh": "placement -n shop plan --unhealthy",
    "placement plan -o j": "placement plan -o json",
    "placement plan -f examples/fle": "placement plan -f examples/fleet.yaml",
}


@pytest.fixture
def env(tmp_path):
    path = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"
    return {"PATH": path, "HOME": str(tmp_path), "TERM": "xterm", "KUBECONFIG": os.devnull, "PYTHONPATH": str(ROOT)}


@contextmanager
def terminal(command, env):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(command, env=env, cwd=ROOT, start_new_session=True, **streams) as process:
        os.close(theirs)
        try:
            yield ours
        finally:
            process.kill()
            os.close(ours)


def read(screen, until=None):
    """Up to this text, or else until the program ends."""
    seen = b""
    with suppress(OSError):
        while not (until and until.encode() in seen) and (more := os.read(screen, 4096)):
            seen += more
    return seen.decode()


def test_the_version_is_printed():
    assert run("--version") == (0, f"placement {__version__}\n", "")


@pytest.mark.parametrize(("settings", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)])
def test_a_terminal_gets_colour_unless_it_declines(env, settings, coloured):
    with terminal(PLAN, env | settings) as screen:
        shown = read(screen)
    assert ("orders-db" in shown, "\x1b[" in shown) == (True, coloured)


def test_a_pipe_gets_no_colour():
    printed = run(*PLAN[1:]).out
    assert ("orders-db" in printed, "\x1b" in printed) == (True, False)


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_flags_choices_and_files(env, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not on PATH")
    flags, setup = SHELLS[shell]
    with terminal([shell, *flags], env | {"TERM": "dumb"}) as screen:
        os.write(screen, f"{setup}; source <(placement --show-completion); echo re''ady\n".encode())
        read(screen, "ready")
        for typed, completed in COMPLETIONS.items():
            # Ctrl-A and Ctrl-E put an echo around whatever Tab has made of the line.
            os.write(screen, f"{typed}\t\x01echo be''gin \x05 e''nd\n".encode())
            assert f"begin {completed} end" in read(screen, " end")


def test_kubectl_runs_and_completes_the_plugin(env):
    def kubectl(*arguments):
        return subprocess.run([find("kubectl")["kubectl"], *arguments], env=env, capture_output=True, text=True)

    assert kubectl(*PLAN).stdout == run(*PLAN[1:]).out
    wrong = kubectl("placement", "plan", "--nonsense")
    assert (wrong.returncode, "kubectl placement plan" in wrong.stderr) == (2, True)
    assert kubectl("__complete", "placement", "plan", "--unh").stdout.split() == ["--unhealthy", ":0"]


@pytest.mark.parametrize("command", ["", *(name for panel in COMMANDS.values() for name in panel)])
def test_help_shows_no_python_type_and_cuts_no_flag_short(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    shown = run(*command.split(), "--help").out
    assert re.search(r"Usage: placement [a-z ]*\[OPTIONS]( [A-Z]+| \[[A-Z]+](\.\.\.)?)* *\n", shown)
    assert re.findall(r"<[a-z].*>|…", shown) == []
