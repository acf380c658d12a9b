"""The guide from the clusters generator, as a reader types it on the sandbox."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from placement.sandbox.control_plane import free_port
from placement.sandbox.programs import find
from tests.docs.pages import blocks
from tests.support.commands import EXAMPLES, ROOT

PRELUDE = """
set -eo pipefail
trap 'kill $(jobs -p); wait' EXIT
soon() { for _ in $(seq 300); do eval "$1" && return; sleep 0.2; done; echo "never: $1"; exit 1; }
apps() { kubectl -n argocd get applications -o jsonpath='{.items[*].metadata.uid}'; }
"""


@pytest.mark.slow
def test_the_guide_leads_to_a_failover_and_back(tmp_path):
    steps = [each.text for each in blocks("sh", pages=[ROOT / "docs/from-argocd.md"])]
    token, _helm, status, convert, apply, narrow, look, back, sandbox, argocd, by_hand, outage = steps
    script = [
        PRELUDE,
        f"{sandbox.strip()} > sandbox.log &",
        "soon 'grep -q \"The hub is ready\" sandbox.log'",
        *(argocd, "soon '[ $(apps | wc -w) = 2 ]'", token, by_hand, status),
        *(convert, apply, narrow, "soon '[ $(apps | wc -w) = 1 ]'; first=$(apps)", outage),
        "soon '[[ $(apps) != *$first* && -n $(apps) ]]'; second=$(apps)",
        *(look, back, "soon '[[ $(apps | wc -w) = 2 && $(apps) = *$second* ]]'"),
    ]
    ports = {f"1808{digit}": str(free_port()) for digit in range(5)}
    (tmp_path / "examples").symlink_to(EXAMPLES)
    (program := tmp_path / "placement").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m placement "$@"')
    program.chmod(0o755)
    path = [tmp_path, *(each.parent for each in find("kubectl", "argocd").values()), os.environ["PATH"]]
    done = subprocess.run(
        ["bash", "-c", re.sub(r"1808\d", lambda port: ports[port[0]], "\n".join(script))],
        cwd=tmp_path,
        env=os.environ | {"PATH": os.pathsep.join(map(str, path)), "PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "in place of fleet/" in done.stdout
