"""Types a guide's shell blocks into bash, as its reader does."""

import os
import shlex
import subprocess
import sys

from placement.sandbox.programs import find
from tests.docs.pages import blocks
from tests.support.commands import ROOT

_PRELUDE = """
set -exo pipefail
trap 'kill $(jobs -p); wait' EXIT
soon() { for _ in $(seq 300); do eval "$1" && return; sleep 0.2; done; echo "never: $1"; exit 1; }
"""


def steps_of(page):
    return [each.text for each in blocks("sh", pages=[ROOT / "docs" / page])]


def left_running(sandbox):
    return f"{sandbox.partition('#')[0].strip()} > sandbox.log &\nsoon 'grep -q \"fleet page is at\" sandbox.log'"


def type_in(directory, steps, filled_in, programs=("kubectl", "helm")):
    """Returns what they print. `filled_in` is what the reader replaces. Each must succeed."""
    script = "\n".join([_PRELUDE, *steps])
    for shown, typed in filled_in.items():
        script = script.replace(shown, str(typed))
    for folder in ("examples", "deploy"):
        (directory / folder).symlink_to(ROOT / folder)
    (program := directory / "placement").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m placement "$@"')
    program.chmod(0o755)
    path = os.pathsep.join(
        map(str, [directory, *(each.parent for each in find(*programs).values()), os.environ["PATH"]])
    )
    # Never the kubeconfig of whoever runs the tests.
    env = {"PATH": path, "PYTHONPATH": str(ROOT), "KUBECONFIG": str(directory / "sandbox.kubeconfig")}
    env["KUBECACHEDIR"] = str(directory / "cache")
    done = subprocess.run(["bash", "-c", script], cwd=directory, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout
