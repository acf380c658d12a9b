"""The guides whose shell blocks use kubectl or helm, each typed whole on a sandbox of its own."""

import re
from itertools import groupby

import pytest
import yaml

from placement import __version__
from placement.sandbox.control_plane import ControlPlane
from tests.docs.pages import PAGES, blocks
from tests.docs.shell import left_running, steps_of, type_in
from tests.multikueue import kueue
from tests.support.commands import ROOT

SANDBOX = left_running("placement sandbox --kubeconfig sandbox.kubeconfig")
# The sandbox runs no pods, so helm has nothing to wait for.
FILLED_IN = {" --wait": "", "YOUR_IMAGE": "registry.example/placement"}
DECISIONS = "kubectl get -A placementdecisions -o jsonpath='{range .items[*]}{.metadata.uid} {.decisions}{end}'"
TYPED = {"agent", "argocd", "from-argocd", "multikueue", "ocm", "production", "sandbox", "troubleshooting", "upgrade"}
"""tests/argocd/test_guide.py has from-argocd."""


def without(steps, *starts):
    """Less the lines that start so."""
    return [line for step in steps for line in step.splitlines() if not line.startswith(starts)]


def test_no_guide_with_such_a_block_is_left_out():
    def uses_them(page):
        return any(re.search(r"\b(kubectl(?! placement)|helm) ", each.text) for each in blocks("sh", pages=[page]))

    assert {page.stem for page in PAGES if uses_them(page)} == TYPED


@pytest.mark.slow
def test_an_upgrade_a_rollback_and_an_uninstall_move_nothing(tmp_path):
    """On the sandbox's API server, left bare, since the guide takes the CRDs to be the chart's."""
    *upgrade, delete_crds = steps_of("upgrade.md")
    steps = [
        *without(steps_of("production.md"), "docker"),
        "kubectl wait --for=condition=Established crds --all",
        "kubectl apply -f examples/fleet.yaml -f examples/one-per-region.yaml",
        "placement scheduler --listen 127.0.0.1:0 &",
        "kubectl wait -A --all placements --for=condition=Ready",
        f"decided=$({DECISIONS})",
        *without(steps_of("troubleshooting.md"), "kubectl -n placement-system logs"),
        *(f"{step}\nkubectl get -A deployments -o wide" for step in upgrade),
        f'[[ -n $decided && $decided = "$({DECISIONS})" ]]',
        delete_crds,
        "echo left: $(kubectl get crds -o jsonpath='{.items[*].spec.names.plural}')"
        " $(kubectl get validatingadmissionpolicies,validatingadmissionpolicybindings -o name)",
    ]
    with ControlPlane() as hub:
        hub.write_kubeconfig(tmp_path / "sandbox.kubeconfig")
        printed = type_in(tmp_path, steps, FILLED_IN | {"NEW_TAG": "next", "REVISION": 1})
    tags = re.findall(r"registry.example/placement:(\S+)", printed)
    assert [tag for tag, _ in groupby(tags)] == [__version__, "next", __version__]
    assert "left: clusterprofiles placementdecisions\n" in printed
    assert "kind: PlacementDecision" in (tmp_path / "before.yaml").read_text()


@pytest.mark.slow
def test_the_bridge_is_installed_beside_argo_cds_kinds(tmp_path):
    argo_cd = """
        kubectl create -f examples/argocd/sandbox/definitions.yaml
        kubectl wait --for=condition=Established -f examples/argocd/sandbox/definitions.yaml
        kubectl create namespace argocd
        kubectl create -n argocd configmap argocd-cm
    """
    steps = [SANDBOX, argo_cd, *steps_of("argocd.md"), "kubectl get -A deployments,applicationsets -o name"]
    printed = type_in(tmp_path, steps, FILLED_IN).split()
    assert {"deployment.apps/placement-argocd", "applicationset.argoproj.io/catalog"} <= set(printed)


@pytest.mark.slow
def test_the_dispatcher_is_installed_beside_kueues_kinds(tmp_path):
    """No Kueue makes a Workload of the job, so there is none to explain. tests/multikueue/ goes on from there."""
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    (tmp_path / "kueue.yaml").write_text(yaml.safe_dump_all(head | each for each in kueue.definitions()))
    multikueue = """
        kubectl create -f kueue.yaml
        kubectl wait --for=condition=Established -f kueue.yaml
        kubectl create namespace kueue-system
        kubectl create namespace analytics
        kubectl apply -f examples/multikueue/queues.yaml
    """
    guide = without(steps_of("multikueue.md"), "placement explain")
    printed = type_in(tmp_path, [SANDBOX, multikueue, *guide, "kubectl get -A deployments,jobs -o name"], FILLED_IN)
    assert {"deployment.apps/placement-multikueue", "job.batch/report"} <= set(printed.splitlines())


@pytest.mark.slow
def test_what_is_converted_from_ocm_is_applied(tmp_path):
    """The dump is given, as the sandbox has none of OCM's kinds."""
    (tmp_path / "ocm.yaml").write_text(dump := (ROOT / "tests/ocm/hub.yaml").read_text())
    namespaces = sorted(set(re.findall(r"\bnamespace: ([\w-]+)", dump)))
    made = [f"kubectl get namespace {each} || kubectl create namespace {each}" for each in namespaces]
    guide = without([step.replace("\\\n", " ") for step in steps_of("ocm.md")], "kubectl get -A -o yaml > ocm.yaml")
    assert re.search(r"^placement\.\S+ created$", type_in(tmp_path, [SANDBOX, *made, *guide], {}), re.MULTILINE)


@pytest.mark.slow
def test_a_member_books_nodes_and_another_is_joined(tmp_path):
    sandbox, book, *join = steps_of("agent.md")
    steps = [
        left_running(sandbox),
        "member=$(grep -m1 member-1 sandbox.log | grep -o '/[^ ]*')",
        *(f"soon {line!r}" if "explain" in line else line for line in book.splitlines()),
        "soon 'placement explain big-training -n research --cluster member-1 | grep Booked'",
        *(f"KUBECONFIG=$member {line}" for line in without(steps_of("sandbox.md"), "placement sandbox")),
        *join,
        "kubectl --context oslo get -n placement-system deployments,secrets -o name",
    ]
    with ControlPlane() as oslo:
        contexts = {f"--{flag} oslo": f"--kubeconfig {oslo.kubeconfig}" for flag in ("context", "kube-context")}
        names = {
            " --context hub": "",
            "MEMBER_1": "$member",
            "MEMBER": "$member",
            "IMAGE": "registry.example/placement",
        }
        printed = type_in(tmp_path, steps, contexts | names).split()
    assert {"deployment.apps/placement-agent", "secret/placement-hub"} <= set(printed)
