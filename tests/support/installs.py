"""The chart on the real node, worked with helm and kubectl as the manual says."""

import json
import os
import re
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

from tests.manual.tables import PROJECT
from tests.support.kinds import KINDS
from tests.support.programs import Child, free_port, give_up, require
from tests.support.replicas import Visitor
from tests.support.waiting import until

CHART = PROJECT / "deploy/helm/refloat"
_VOLUMES = "/api/v1/persistentvolumes"


def import_archive(name):
    if not (archive := PROJECT / "dist" / name).exists():
        give_up(f"dist/{name} is not there; `make test-images` builds it")
    subprocess.run([require("ctr"), "--namespace=k8s.io", "images", "import", archive], check=True, capture_output=True)


class Install(ExitStack):
    """In the namespace of `kube`, which enforces the `restricted` level. Workflows are in `work`."""

    def __init__(self, kube):
        super().__init__()
        self.kube, self.work = kube, kube.another()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self._env = os.environ | {"KUBECONFIG": str(kube.kubeconfig), "HOME": str(self.folder)}
        enforced = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
        kube.plane.request("PATCH", f"/api/v1/namespaces/{kube.namespace}", enforced)
        self.callback(self.run, "helm uninstall refloat --ignore-not-found --wait")

    def run(self, line, text=None):
        line = line.replace("-n refloat ", f"-n {self.kube.namespace} ")
        options = {"input": text, "env": self._env, "cwd": self.folder, "timeout": 200}
        done = subprocess.run(["bash", "-eo", "pipefail", "-c", line], capture_output=True, text=True, **options)
        assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}\n{self._troubles()}"
        return done.stdout

    def add_volume(self):
        """The node has no provisioner."""
        (data := Path(self.enter_context(tempfile.TemporaryDirectory()))).chmod(0o777)
        claim = {"namespace": self.kube.namespace, "name": "refloat"}
        spec = {"capacity": {"storage": "10Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": str(data)}}
        volume = {"metadata": {"generateName": "data-"}, "spec": spec | {"claimRef": claim}}
        self.kube.plane.request("POST", _VOLUMES, volume)

    def helm(self, chart=CHART, **values):
        """Return the notes, once every pod is ready."""
        command = f"helm upgrade --install refloat {chart} --wait --timeout 3m --values -"
        return self.run(command, json.dumps(values)).partition("NOTES:")[2]

    def pods(self):
        return [pod for pod in self.kube.list("Pod") if not pod["metadata"].get("deletionTimestamp")]

    def follow(self, notes):
        """Run the two commands of the notes, and open the link."""
        forward, link = re.findall(r"kubectl .*[^&\s]", notes)
        return self.visit(forward.split()[-2], link=self.run(link).strip())

    def visit(self, place="service/refloat", link=None, signed_in_at=None):
        port = free_port()
        arguments = [f"--kubeconfig={self.kube.kubeconfig}", "port-forward", place, f"{port}:8470"]
        self.callback((child := Child(require("kubectl"), arguments, self.folder / f"{port}.log")).stop)
        until(lambda: child.check() or "Forwarding from" in child.output(), "the port to be forwarded")
        path = "{0.path}?{0.query}".format(urlsplit(link)) if link else None
        return Visitor(f"http://127.0.0.1:{port}", path, signed_in_at)

    def _troubles(self):
        events = self.kube.plane.request("GET", KINDS["Event"].path(self.kube.namespace))["items"]
        command = [require("kubectl"), "logs", "--tail=20", "--selector=app.kubernetes.io/name=refloat"]
        logs = subprocess.run(command, env=self._env, capture_output=True, text=True).stdout
        return "\n".join([*(event["message"] for event in events if event["type"] == "Warning"), logs])
