"""A recording as a Case, after any edits: `Scene("resource-step-deadline.v4.1.2").without("Pod").finding()`."""

import base64
import gzip
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import brotli
import zstandard

from reconciler.argo import Inventory, Kind
from reconciler.conf import Settings
from reconciler.plans import timestamp
from reconciler.rules import diagnose
from tests.support import recordings
from tests.support.kubelet import PREFIX, annotation

COMPRESSORS = {"gzip": gzip.compress, "zstd": zstandard.compress, "brotli": brotli.compress}


class Scene:
    """The objects are plain dicts. Change them in place, or chain the methods that return the scene."""

    def __init__(self, recording, **settings):
        self.objects = recordings.load(recording)
        self.captured_at = recordings.captured_at(recording)
        self.settings = Settings(home=Path(), **settings)
        self.unlisted = set()
        name = recordings.workflow_name(recording)
        self.workflow = next((each for each in self.all("Workflow") if each["metadata"]["name"] == name), None)

    @classmethod
    def of(cls, workflow):
        """Of one workflow that no controller wrote."""
        scene = cls.__new__(cls)
        scene.workflow = workflow
        workflow["metadata"] |= {"namespace": "team", "uid": "uid-1", "resourceVersion": "1"}
        scene.objects, scene.unlisted = [workflow], set()
        scene.captured_at, scene.settings = datetime.now(UTC), Settings(home=Path())
        return scene

    @property
    def name(self):
        return self.workflow["metadata"]["name"]

    @property
    def namespace(self):
        return self.workflow["metadata"]["namespace"]

    @property
    def status(self):
        return self.workflow["status"]

    @property
    def spec(self):
        """The spec that the run follows."""
        return self.status.get("storedWorkflowTemplateSpec", self.workflow["spec"])

    def time(self, minutes=0):
        return timestamp(self.captured_at + timedelta(minutes=minutes))

    def all(self, kind):
        return [each for each in self.objects if each["kind"] == kind]

    def one(self, kind):
        [only] = self.all(kind)
        return only

    def node(self, step):
        [only] = [each for each in self.status["nodes"].values() if each.get("displayName") == step]
        return only

    def pod(self, step):
        [only] = [each for each in self.all("Pod") if annotation(each, "node-id") == self.node(step)["id"]]
        return only

    def result(self, step):
        [only] = [each for each in self.all("WorkflowTaskResult") if each["metadata"]["name"] == self.node(step)["id"]]
        return only

    def template(self, step):
        return next(each for each in self.spec["templates"] if each["name"] == self.node(step)["templateName"])

    def add(self, kind, name, metadata=None, **fields):
        identity = {"name": name, "namespace": self.namespace}
        self.objects.append({"kind": kind, "metadata": identity | (metadata or {}), **fields})
        return self

    def add_node(self, step, kind, phase, inside=None, **fields):
        """`inside` is the node of the Steps or DAG that it belongs to, by default the root."""
        boundary = inside or self.status["nodes"][self.name]
        key = f"{self.name}-{len(self.status['nodes'])}"
        node = {"id": key, "name": f"{boundary['name']}.{step}", "displayName": step, "boundaryID": boundary["id"]}
        self.status["nodes"][key] = node | {"type": kind, "phase": phase, "startedAt": self.time(), **fields}
        return self.status["nodes"][key]

    def add_running_step(self, step, **node_fields):
        """With its pod and its open task result."""
        key = self.add_node(step, "Pod", "Running", **node_fields)["id"]
        labels = {PREFIX + "workflow": self.name}
        status = {"phase": "Running", "containerStatuses": [{"name": "wait", "state": {"running": {}}}]}
        self.add("Pod", key, {"labels": labels, "annotations": {PREFIX + "node-id": key}}, status=status)
        return self.add("WorkflowTaskResult", key, {"labels": labels | {PREFIX + "report-outputs-completed": "false"}})

    def without(self, *kinds):
        """They are known not to exist."""
        self.objects = [each for each in self.objects if each["kind"] not in kinds]
        return self

    def unseen(self, *kinds):
        """They could not be listed."""
        self.unlisted.update(kinds)
        return self.without(*kinds)

    def compressed(self, algorithm):
        nodes = json.dumps(self.status.pop("nodes")).encode()
        self.status["compressedNodes"] = base64.b64encode(COMPRESSORS[algorithm](nodes)).decode()
        return self

    def offloaded(self):
        del self.status["nodes"]
        self.status["offloadNodeStatusVersion"] = "fnv:1"
        return self

    def inventory(self):
        inventory = Inventory(self.settings)
        for each in self.objects:
            if each["kind"] in list(Kind):
                inventory.put(Kind(each["kind"]), json.dumps(each).encode())
        for kind in set(Kind) - self.unlisted:
            inventory.set_listed(kind, "")
        return inventory

    def case(self):
        return self.inventory().case((self.namespace, self.name))

    def diagnosis(self, minutes=60, grace=None):
        return diagnose(self.case(), self.captured_at + timedelta(minutes=minutes), grace)

    def finding(self, minutes=60):
        [only] = self.diagnosis(minutes).stuck
        return only

    def remedy(self, name=None, minutes=60):
        """By default, the recommended one."""
        return next(plan for plan in self.finding(minutes).remedies if name in (None, plan.name))
