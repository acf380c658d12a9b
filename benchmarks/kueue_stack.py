"""A manager and its workers on loopback, each a real API server with a real Kueue. No pod is ever made."""

import base64
import os
import shutil
import sys
from pathlib import Path

import yaml

from placement.api import kueue, names
from placement.api.names import Kind
from placement.kube.errors import KubeError
from placement.kube.resource import NODE, BuiltIn
from placement.sandbox.control_plane import HOST, free_port
from placement.sandbox.programs import find
from tests.multikueue import kueue as objects
from tests.support.cluster import apply_crds
from tests.support.commands import ROOT
from tests.support.demands import GPU
from tests.support.waiting import eventually

SYSTEM, TEAM = "kueue-system", "team"
PRIORITIES = {"low": 10, "normal": 100, "urgent": 1000}
START_SECONDS = 300

JOB = BuiltIn("batch", "Job", "jobs")
SECRET = BuiltIn("", "Secret", "secrets")
PRIORITY_CLASS = Kind(kueue.GROUP, "WorkloadPriorityClass", "workloadpriorityclasses", ("v1beta2",))
_ADMISSION = "admissionregistration.k8s.io"
_WEBHOOKS = {
    "mutate": BuiltIn(_ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations"),
    "validate": BuiltIn(_ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations"),
}


class Cluster:
    def __init__(self, name, plane, client, binary):
        self.name, self.plane, self.client, self._binary = name, plane, client, binary
        self._port, self._kueue = free_port(), None
        self._ca = base64.b64encode(plane.ca_file.read_bytes()).decode()

    async def apply(self, kind, obj):
        async def applied():  # the webhooks answer a moment after Kueue starts
            try:
                return await self.client.apply(kind, obj, field_manager="benchmark")
            except KubeError as error:
                self._kueue.check()
                raise AssertionError(str(error)) from error

        await eventually(applied, timeout=START_SECONDS)

    async def set_up(self, crds, gpus, *, checks=()):
        await apply_crds(self.client, [self._one_version(file) for file in sorted(Path(crds).glob("*.yaml"))])
        for namespace in (SYSTEM, TEAM):
            await self.client.create(names.NAMESPACE, {"metadata": {"name": namespace}})
        await self.client.create(SECRET, {"metadata": {"namespace": SYSTEM, "name": "kueue-webhook-server-cert"}})
        # Kueue serves whatever certificate it finds mounted, and the API server's is good for loopback.
        (certificates := self.plane.directory / "webhook").mkdir()
        shutil.copy(self.plane.ca_file, certificates / "tls.crt")
        shutil.copy(self.plane.key_file, certificates / "tls.key")
        self.run_kueue()
        for verb, kind in _WEBHOOKS.items():
            hooks = [self._hook(verb, "batch", "v1", "job"), self._hook(verb, kueue.GROUP, "v1beta2", "workload")]
            await self.client.create(kind, {"metadata": {"name": "benchmark"}, "webhooks": hooks})
        await self.apply(kueue.FLAVOR, objects.flavor())
        for name, value in PRIORITIES.items():
            await self.apply(PRIORITY_CLASS, {"metadata": {"name": name}, "value": value})
        await self.set_quota(gpus, checks)
        await self.apply(kueue.LOCAL_QUEUE, objects.local_queue(TEAM, "cheapest"))

    async def set_quota(self, gpus, checks=()):
        spec = objects.gpu_queue("batch", gpus)["spec"]
        spec |= {"namespaceSelector": {}, "preemption": {"withinClusterQueue": "LowerPriority"}}
        if checks:
            spec["admissionChecksStrategy"] = {"admissionChecks": [{"name": name} for name in checks]}
        await self.apply(kueue.CLUSTER_QUEUE, {"metadata": {"name": "batch"}, "spec": spec})

    def run_kueue(self, dispatcher=None):
        """Every server that Kueue has by default listens on all addresses, so each is turned off or moved."""
        if self._kueue:
            self._kueue.kill()
        configuration = {
            "apiVersion": "config.kueue.x-k8s.io/v1beta2",
            "kind": "Configuration",
            "namespace": SYSTEM,
            "webhook": {"host": HOST, "port": self._port, "certDir": str(self.plane.directory / "webhook")},
            "health": {"healthProbeBindAddress": f"{HOST}:{free_port()}"},
            "metrics": {"bindAddress": "0"},
            "featureGates": {"VisibilityOnDemand": False},
            "leaderElection": {"leaderElect": False},
            "integrations": {"frameworks": ["batch/job"]},
            **({"multiKueue": {"dispatcherName": dispatcher}} if dispatcher else {}),
        }
        (path := self.plane.directory / "kueue.yaml").write_text(yaml.safe_dump(configuration))
        command = [self._binary, "--kubeconfig", self.plane.kubeconfig, "--config", path]
        self._kueue = self.plane.keeper.spawn("kueue", command)

    def run_garbage_collector(self):
        flags = ["--secure-port=0", "--leader-elect=false", "--controllers=garbage-collector-controller"]
        program = find("kube-controller-manager")["kube-controller-manager"]
        self.plane.keeper.spawn("collector", [program, f"--kubeconfig={self.plane.kubeconfig}", *flags])

    def run_placement(self, command, *flags):
        own = ["--kubeconfig", self.plane.kubeconfig, f"--listen={HOST}:0"]
        arguments = [sys.executable, "-m", "placement", command, *own, *flags]
        return self.plane.keeper.spawn(command, arguments, env={**os.environ, "PYTHONPATH": str(ROOT)})

    async def add_node(self, gpus):
        room = {GPU: str(gpus), "pods": "110"}
        status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
        await self.client.create(NODE, {"metadata": {"name": "gpu"}, "status": status})
        await self.client.patch(NODE, "", "gpu", {"spec": {"taints": None}})

    async def connect_to(self, workers):
        for worker in workers:
            config = yaml.safe_load(worker.plane.kubeconfig.read_text())
            config["clusters"][0]["cluster"] = {"server": worker.plane.server, "certificate-authority-data": worker._ca}
            metadata = {"namespace": SYSTEM, "name": worker.name}
            await self.client.create(SECRET, {"metadata": metadata, "stringData": {"kubeconfig": yaml.dump(config)}})
            await self.apply(kueue.WORKER, objects.worker(worker.name))
        await self.apply(kueue.CONFIG, objects.config(*(each.name for each in workers)))
        await self.apply(kueue.CHECK, objects.check())

    def _hook(self, verb, group, version, kind):
        path = f"{verb}-{group.replace('.', '-')}-{version}-{kind}"
        checks = verb == "validate"
        rule = {
            "apiGroups": [group],
            "apiVersions": [version],
            "resources": [f"{kind}s", *([f"{kind}s/status"] if checks and group == kueue.GROUP else [])],
            "operations": ["CREATE", *(["UPDATE"] if checks else [])],
        }
        return {
            "name": f"{kind}.benchmark.invalid",
            "clientConfig": {"url": f"https://{HOST}:{self._port}/{path}", "caBundle": self._ca},
            "rules": [rule],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
            "timeoutSeconds": 30,
        }

    def _one_version(self, file):
        """Kueue insists on a conversion webhook to put its certificate in. With one version, none is ever called."""
        crd = yaml.load(file.read_text(), yaml.CSafeLoader)
        crd["spec"]["versions"] = [each for each in crd["spec"]["versions"] if each["storage"]]
        webhook = {"conversionReviewVersions": ["v1"], "clientConfig": {"url": f"https://{HOST}:{self._port}/convert"}}
        crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
        return crd
