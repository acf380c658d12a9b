"""The health checks, run by the real argocd."""

import json
import subprocess

import pytest

from placement.api import names
from placement.sandbox.programs import find
from tests.support.commands import ROOT

GENERATION = 2


def condition(type_, status, reason, generation=GENERATION):
    return {"type": type_, "status": str(status), "reason": reason, "message": "why", "observedGeneration": generation}


def decided(ready, reason, generation=GENERATION):
    conditions = [condition("RemovalsHeld", False, "None", generation), condition("Ready", ready, reason, generation)]
    return {"observedGeneration": generation, "conditions": conditions}


def invalid(generation=GENERATION):
    return {"conditions": [condition("Valid", False, "InvalidSpec", generation)]}


CASES = {
    "a new Placement": (names.PLACEMENT, {"observedGeneration": -1}, "Progressing", "Waiting"),
    "an undecided edit": (names.PLACEMENT, decided(True, "Satisfied", 1), "Progressing", "Waiting"),
    "satisfied": (names.PLACEMENT, decided(True, "Satisfied"), "Healthy", "Satisfied: why"),
    "suspended": (names.PLACEMENT, decided(True, "Suspended"), "Healthy", "Suspended: why"),
    "provisioning": (names.PLACEMENT, decided(False, "Provisioning"), "Progressing", "Provisioning: why"),
    "too few clusters": (names.PLACEMENT, decided(False, "NotEnoughClusters"), "Degraded", "NotEnoughClusters: why"),
    "an invalid spec": (names.PLACEMENT, decided(False, "InvalidSpec"), "Degraded", "InvalidSpec: why"),
    "a Member without a status": (names.MEMBER, None, "Healthy", ""),
    "an invalid Member": (names.MEMBER, invalid(), "Degraded", "why"),
    "an invalid Member that was edited": (names.MEMBER, invalid(1), "Progressing", "Waiting"),
    "a mended grant": (names.GRANT, {"conditions": [condition("Valid", True, "Valid")]}, "Healthy", ""),
    "an invalid grant": (names.GRANT, invalid(), "Degraded", "why"),
}


@pytest.mark.parametrize(("kind", "status", "health", "message"), CASES.values(), ids=CASES)
def test_argo_cd_judges_an_object_by_its_current_conditions(kind, status, health, message, tmp_path):
    obj = {"apiVersion": names.API_VERSION, "kind": kind.kind, "metadata": {"name": "a", "generation": GENERATION}}
    (path := tmp_path / "object.json").write_text(json.dumps(obj | ({"status": status} if status else {})))
    command = [find("argocd")["argocd"], "admin", "settings", "resource-overrides", "health", path]
    command += ["--argocd-cm-path", ROOT / "deploy/argocd-health.yaml"]
    # argocd exits with 0 also when it finds no script, so only its text counts.
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert f"STATUS: {health}\nMESSAGE: {message}" in printed
