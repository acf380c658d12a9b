"""The Dockerfile's own steps, without a container engine: its paths are moved under a scratch folder."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.commands import ROOT

pytestmark = pytest.mark.slow

_CAN_MAKE_A_VENV = "import ensurepip, sys; sys.exit(sys.version_info < (3, 11))"


def instructions():
    lines = (ROOT / "Dockerfile").read_text().splitlines()
    return [tuple(line.split(" ", 1)) for line in lines if line and not line.startswith("#")]


@pytest.fixture
def as_user():
    """Arguments for subprocess. Only root can be the image's very user; anybody else is no root already."""
    user, group = map(int, dict(instructions())["USER"].split(":"))
    assert user != 0
    return {"user": user, "group": group, "extra_groups": []} if os.geteuid() == 0 else {}


@pytest.fixture
def python(as_user):
    for candidate in (Path(sys.executable).resolve(), shutil.which("python3", path=os.defpath)):
        try:
            subprocess.run([candidate, "-c", _CAN_MAKE_A_VENV], check=True, capture_output=True, cwd="/", **as_user)
        except (OSError, TypeError, subprocess.CalledProcessError):
            continue
        return candidate
    pytest.skip("there is no Python 3.11 that a user other than root may run")


@pytest.fixture
def image(python):
    """The root of what the build stage makes."""
    with tempfile.TemporaryDirectory() as scratch:
        root, source = Path(scratch), Path(scratch, "src")
        root.chmod(0o755)
        source.mkdir()
        for verb, rest in instructions():
            if verb == "COPY" and not rest.startswith("--from"):
                *origins, target = rest.split()
                for origin in origins:
                    if (ROOT / origin).is_dir():
                        shutil.copytree(ROOT / origin, source / target, ignore=shutil.ignore_patterns("__pycache__"))
                    else:
                        shutil.copy(ROOT / origin, source / target)
            elif verb == "RUN":
                command = re.sub(r"\bpython3\b", shlex.quote(str(python)), rest.replace("/opt/", f"{root}/opt/"))
                done = subprocess.run(command, shell=True, cwd=source, capture_output=True, text=True, umask=0o022)
                assert done.returncode == 0, done.stderr
        shutil.rmtree(source)
        shutil.rmtree(root / "opt" / "builder")
        yield root


def test_the_entry_point_runs_as_the_images_user_in_a_bare_environment(image, as_user):
    settings = dict(instructions())
    env = dict(each.split("=") for each in settings["ENV"].split())
    (entry_point,) = json.loads(settings["ENTRYPOINT"])

    def run(*arguments):
        command = [f"{image}{entry_point}", *arguments]
        return subprocess.run(command, env=env, cwd="/", capture_output=True, text=True, **as_user)

    (examples,) = image.glob("opt/placement/lib/*/site-packages/placement/examples")
    assert "gpu-training" in run("plan", "-f", examples).stdout
    # The default command gets as far as looking for a hub.
    default = run(*json.loads(settings["CMD"]))
    assert (default.returncode, default.stderr.count("\n"), "kubeconfig" in default.stderr) == (2, 1, True)
    assert list(image.glob("opt/placement/lib/*/site-packages/*rattler*")) == []
    subprocess.run([image / "opt/placement/bin/pip", "check"], check=True, capture_output=True)
