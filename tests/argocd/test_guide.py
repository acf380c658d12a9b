"""The guide from the clusters generator, as a reader types it on the sandbox."""

import pytest

from placement.sandbox.control_plane import free_port
from tests.docs.shell import left_running, steps_of, type_in

APPS = "apps() { kubectl -n argocd get applications -o jsonpath='{.items[*].metadata.uid}'; }"


@pytest.mark.slow
def test_the_guide_leads_to_a_failover_and_back(tmp_path):
    steps = steps_of("from-argocd.md")
    token, _helm, status, convert, apply, narrow, look, back, sandbox, argocd, by_hand, outage = steps
    script = [
        APPS,
        left_running(sandbox),
        *(argocd, "soon '[ $(apps | wc -w) = 2 ]'", token, by_hand, status),
        *(convert, apply, narrow, "soon '[ $(apps | wc -w) = 1 ]'; first=$(apps)", outage),
        "soon '[[ $(apps) != *$first* && -n $(apps) ]]'; second=$(apps)",
        *(look, back, "soon '[[ $(apps | wc -w) = 2 && $(apps) = *$second* ]]'"),
    ]
    ports = {f":1808{digit}": f":{free_port()}" for digit in range(5)}
    assert "in place of fleet/" in type_in(tmp_path, script, ports, ("kubectl", "argocd"))
