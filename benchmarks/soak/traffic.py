"""Healthy workflows that come and go, and the kubelet for every pod that starts while they do."""

import time

from tests.support.kubelet import Kubelet, annotation, label
from tests.support.plane import ApiError
from tests.support.specs import as_dag, call, in_sequence

_SPECS = (in_sequence([call("fetch"), call("index")]), as_dag([call("fetch"), call("index", depends="fetch")]))
_PENDING = "/api/v1/pods?fieldSelector=status.phase=Pending"


class Traffic:
    def __init__(self, stages, hosts, random, count, seconds):
        self._kubelets = {stage.kube.namespace: Kubelet(stage.kube) for stage in stages}
        self._hosts, self._random, self._count, self._seconds = hosts, random, count, seconds
        self._running = []  # each pod, with when it ends
        self.places = []  # the namespace and name of each workflow so far

    def run(self, stop):
        began = time.monotonic()
        while not stop.wait(0.5):
            while len(self.places) < self._count * min(1, (time.monotonic() - began) / self._seconds):
                self._submit()
            for pod in self._hosts[0].kube.plane.request("GET", _PENDING)["items"]:
                if annotation(pod, "node-id"):
                    self._play(pod, self._start)
            for entry in [each for each in self._running if each[1] < time.monotonic()]:
                self._running.remove(entry)
                self._play(entry[0], Kubelet.finish)

    def succeeded(self):
        workflows = (each for host in self._hosts for each in host.kube.list("Workflow"))
        done = (each for each in workflows if label(each, "completed") == "true")
        places = {(each["metadata"]["namespace"], each["metadata"]["name"]): each["status"]["phase"] for each in done}
        return sum(places.get(place) == "Succeeded" for place in self.places)

    def _submit(self):
        kube, name = self._random.choice(self._hosts).kube, f"healthy{len(self.places):04}"
        kube.create({"kind": "Workflow", "metadata": {"name": name}, "spec": self._random.choice(_SPECS)})
        self.places.append((kube.namespace, name))

    def _start(self, kubelet, pod):
        kubelet.report(pod, completed=False)
        kubelet.run(pod)
        self._running.append((pod, time.monotonic() + self._random.uniform(2, 15)))

    def _play(self, pod, move):
        try:
            move(self._kubelets[pod["metadata"]["namespace"]], pod)
        except ApiError as error:
            if error.status != 404:  # the controller deletes pods too
                raise
