"""A namespace in which a real controller runs one workflow, and the test decides what its pods do."""

import gzip
import json
import threading
import time
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import brotli
import zstandard

from tests.support.controller import Controller
from tests.support.kubelet import PREFIX, Kubelet, annotation, label
from tests.support.plane import ApiError
from tests.support.waiting import until

LIVE = ("Pending", "Running")


class Stage:
    def __init__(self, kube, binary, env=None):
        self.kube = kube
        self.controller = Controller(kube, binary, env)
        self.kubelet = Kubelet(kube)
        self.name = None

    def submit(self, name, spec, **settings):
        """Start the controller with these ConfigMap settings and give it the workflow."""
        self.name = name
        self.controller.start(**settings)
        labels = {PREFIX + "controller-instanceid": settings["instanceID"]} if "instanceID" in settings else {}
        self.kube.create({"kind": "Workflow", "metadata": {"name": name, "labels": labels}, "spec": spec})
        until(lambda: self.controller.output() and self.status(), "the controller's first pass", seconds=90)

    def workflow(self):
        return self.kube.get("Workflow", self.name)

    def status(self):
        return (self.workflow() or {}).get("status", {})

    def nodes(self):
        status = self.status()
        return _unpack(status["compressedNodes"]) if status.get("compressedNodes") else status.get("nodes", {})

    def phases(self):
        """By display name."""
        return {node["displayName"]: node["phase"] for node in self.nodes().values()}

    def live_nodes(self):
        """The Pending and Running nodes, by ID."""
        return {key: node for key, node in self.nodes().items() if node["phase"] in LIVE}

    def completed(self):
        workflow = self.workflow()
        return bool(workflow) and label(workflow, "completed") == "true"

    def wait_for_end(self):
        """Until the workflow is completed or, if it has been deleted, gone."""

        def has_ended():
            workflow = self.workflow()
            return not workflow or (
                label(workflow, "completed") == "true" and "deletionTimestamp" not in workflow["metadata"]
            )

        until(has_ended, "the workflow to end", seconds=60)

    def awaited_results(self):
        """The task results that the status says are still open. Older versions keep a map, newer ones a flag."""
        by_map = {key for key, done in self.status().get("taskResultsCompletionStatus", {}).items() if not done}
        return by_map | {key for key, node in self.nodes().items() if node.get("taskResultSynced") is False}

    def patch(self, merge_patch):
        return self.kube.patch("Workflow", self.name, merge_patch)

    def pod(self, step):
        """Wait for the pod of the node whose name ends with `step`."""

        def find():
            return [pod for pod in self.kube.list("Pod") if (annotation(pod, "node-name") or "").endswith(step)]

        return until(find, f"the pod of {step}")[0]

    def gc_pod(self):
        return until(lambda: list(filter(_collects_artifacts, self.kube.list("Pod"))), "an artifact GC pod")[0]

    def begin(self, step, report=True, **status):
        """Start a step's pod, and return it once its node is Running."""
        pod = self.pod(step)
        if report:
            self.kubelet.report(pod, completed=False)
        self.kubelet.run(pod, **status)
        until(lambda: self.nodes().get(annotation(pod, "node-id"), {}).get("phase") == "Running", f"{step} to run")
        return pod

    def poke(self):
        """Queue the workflow for a pass. Returns the controller's log so far."""
        self.patch({"metadata": {"annotations": {"example.test/poke": str(time.time_ns())}}})
        return self.controller.output()

    def reconcile(self):
        """Return once the controller has made a whole pass that began after this call."""

        def passes():
            return self.controller.output().count("Processing workflow")

        # Passes over one workflow never overlap, so the start of a second marks the end of the first.
        for _ in range(2):
            seen = passes()
            self.poke()
            until(lambda seen=seen: passes() > seen, "a pass of the controller")

    def settle(self):
        """Reconcile until the status stops changing."""

        def unchanged():
            before = self.status()
            self.reconcile()
            return self.status() == before

        until(unchanged, "a steady status", seconds=60)

    @contextmanager
    def play(self):
        """During the block new pods succeed, and pods that the controller would signal exit with 143."""
        done = threading.Event()

        def loop():
            while not done.wait(0.2):
                try:
                    self._play_once()
                except ApiError as error:
                    if error.status != 404:  # the controller deletes pods too
                        raise

        with ThreadPoolExecutor(1) as pool:
            playing = pool.submit(loop)
            try:
                yield self
            finally:
                done.set()
                playing.result()

    def _play_once(self):
        pods = [pod for pod in self.kube.list("Pod") if pod["status"]["phase"] in LIVE]
        shutdown = (self.workflow() or {}).get("spec", {}).get("shutdown")
        nodes = self.nodes()
        for pod in pods:
            if _collects_artifacts(pod):
                self.kubelet.collect_artifacts(pod)
            elif node_id := annotation(pod, "node-id"):
                stopped = shutdown == "Terminate" or (shutdown == "Stop" and label(pod, "on-exit") != "true")
                node = nodes.get(node_id, {})
                dismissed = node.get("phase") == "Succeeded" and not node.get("daemoned")  # a daemon, no longer needed
                if stopped or (dismissed and pod["status"]["phase"] == "Running"):
                    self.kubelet.finish(pod, exit_code=143)
                elif "startTime" not in pod["status"]:
                    self.kubelet.finish(pod)


def _collects_artifacts(pod):
    return label(pod, "component") == "artifact-gc"


def _unpack(text):
    packed = b64decode(text)
    if packed.startswith(b"\x1f\x8b"):
        return json.loads(gzip.decompress(packed))
    if packed.startswith(zstandard.FRAME_HEADER):
        return json.loads(zstandard.ZstdDecompressor().decompressobj().decompress(packed))
    return json.loads(brotli.decompress(packed))
