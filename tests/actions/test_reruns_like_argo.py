"""`argo retry` and `argo resubmit` are the oracle, on every finished workflow in the recordings."""

import base64
import gzip
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from reconciler.actions.definition import NotOfferedError
from reconciler.actions.offers import offer
from reconciler.argo import Workflow, keys
from reconciler.plans import Method
from reconciler.plans.goals import SOURCE
from reconciler.plans.patches import difference
from reconciler.rules import Diagnosis
from tests.actions.test_like_argo import pruned
from tests.support import programs, recordings
from tests.support.cases import Scene
from tests.support.kinds import KINDS

LANES = 4
REFUSALS = AT_WORK, STALE, NOT_COMPLETED, NOTHING = ("at work", "close-nodes", "as completed", "No step would run")
FORGETS_MORE = "more nodes run again"
# docs/on-call/retry.md gives the reason for each.
DELIBERATE = {
    "daemon-ignores-signal.v4.1.2 retry --from": AT_WORK,
    "healthy-gc-pod-working.v3.5.10 retry --from": AT_WORK,
    "healthy-gc-pod-working.v4.1.2 retry --from": AT_WORK,
    "stopped-and-exit-hook-still-working.v3.5.2 retry": AT_WORK,
    "daemon-pod-deleted-and-group-left-open.v4.1.2 retry": STALE,
    "failed-without-finished-at-executor-killed.v3.5.4 retry": NOT_COMPLETED,
    "failed-without-finished-at.v3.5.4 retry": NOT_COMPLETED,
    "healthy-stopped-while-outputs-upload.v3.5.4 retry": NOT_COMPLETED,
    "step-exit-hook-expression-fails.v4.1.2 retry": NOTHING,
    "stopped-and-exit-hook-may-never-start.v3.6.0 retry": FORGETS_MORE,  # a failed task whose hook succeeded
    "resource-step-deadline-pod-gc-on-success.v3.6.0 retry --from": FORGETS_MORE,  # an attempt stands for its step
    "resource-step-deadline.v3.7.18 retry --from": FORGETS_MORE,
}


def finished():
    for name in recordings.names():
        scene = Scene(name).unseen("WorkflowTemplate")  # the trial moves the run to another namespace
        for workflow in scene.all("Workflow"):
            if workflow.get("status", {}).get("phase") in ("Succeeded", "Failed", "Error"):
                yield name, workflow, scene.inventory().case((scene.namespace, workflow["metadata"]["name"]))


def essence(found):
    """Without what differs by the clock, and the records that a retry here clears on purpose."""
    status = found.get("status", {})
    if packed := status.pop("compressedNodes", None):
        status["nodes"] = json.loads(gzip.decompress(base64.b64decode(packed)))
    for field in ("startedAt", "taskResultsCompletionStatus", "taskResultsCompleted", "artifactGCStatus"):
        status.pop(field, None)
    status["conditions"] = {each["type"]: each["status"] for each in status.get("conditions", [])}
    status["conditions"].pop("ArtifactGCError", None)
    if not status["conditions"]:  # a new run, in which Argo's validation leaves what its controller stores anyway
        status.pop("storedTemplates", None)
    for holder in (found["spec"], *found["spec"].get("templates", [])):
        for field in ("mutex", "semaphore"):  # of Argo 3, which the 4.0 command drops
            holder.get("synchronization", {}).pop(field, None)
    for node in status.get("nodes", {}).values():
        node.pop("taskResultSynced", None)
        if node["phase"] == "Running":
            del node["startedAt"]
    found["metadata"].get("annotations", {}).pop(SOURCE, None)
    fields = ("generateName", "labels", "annotations", "finalizers", "ownerReferences")
    return pruned({key: found["metadata"].get(key) for key in fields} | {"spec": found["spec"], "status": status})


class Trial:
    """Refloat's write goes to the server as a dry run, and then Argo's for real."""

    def __init__(self, kube, home, case):
        self.kube, self.home, self.case, self.name = kube, home, case, case.workflow.name

    def compare(self, recorded, action, step):
        """What each makes of the workflow, or its refusal."""
        created = self.kube.create(recorded)
        flags = ["--restart-successful", f"--node-field-selector=id={step}"] if step else []
        flags += [f"--instanceid={self.case.workflow.meta.labels.get(keys.INSTANCE, '')}"]
        outcomes = self._ours(created, action, step), self._theirs(action, flags)
        self.kube.patch("Workflow", self.name, {"metadata": {"finalizers": None}})
        self.kube.delete("Workflow", self.name)
        return outcomes

    def _ours(self, created, action, step):
        case = replace(self.case, workflow=Workflow.parse(json.dumps(created).encode()))
        try:
            write = offer(Diagnosis(case), action, step, now=datetime.now(UTC)).plan.writes[-1]
        except NotOfferedError as error:
            return str(error)
        method, name = ("POST", None) if write.method is Method.CREATE else ("PATCH", self.name)
        path = KINDS["Workflow"].path(self.kube.namespace, name)
        return essence(self.kube.plane.request(method, f"{path}?dryRun=All", write.body))

    def _theirs(self, action, flags):
        command = [programs.require("argo"), action, self.name, "-n", self.kube.namespace, "-o", "name", *flags]
        env = {"KUBECONFIG": str(self.kube.kubeconfig), "HOME": str(self.home)}
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        return done.stderr if done.returncode else essence(self.kube.get("Workflow", done.stdout.strip()))


def questions(workflow):
    worked = [node for node in workflow.nodes.values() if (node.type, node.phase) == ("Pod", "Succeeded")]
    steps = [node.id for node in sorted(worked, key=lambda node: node.name) if ".onExit" not in node.name]
    return [("resubmit", ""), ("retry", ""), *(("retry", step) for step in steps[len(steps) // 2 :][:1])]


def verdict(ours, theirs):
    """None when the two agree."""
    if isinstance(ours, str):
        return None if isinstance(theirs, str) else next((each for each in REFUSALS if each in ours), ours)
    if isinstance(theirs, str):
        return theirs
    if ours == theirs:
        return None
    forgets_more = set(ours["status"].get("nodes", {})) < set(theirs["status"].get("nodes", {}))
    return FORGETS_MORE if forgets_more else difference(theirs, ours)


@pytest.mark.slow
def test_it_writes_what_argo_writes(kube, tmp_path):
    programs.require("argo")
    runs = list(finished())

    def compare(lane):
        here, verdicts = kube.another(), {}
        for name, recorded, case in runs[lane::LANES]:
            templates = [here.create(each) for each in Scene(name).all("WorkflowTemplate")]
            for action, step in questions(case.workflow):
                if found := verdict(*Trial(here, tmp_path, case).compare(recorded, action, step)):
                    verdicts[f"{name} {action}" + " --from" * bool(step)] = found
            for template in templates:
                here.delete("WorkflowTemplate", template["metadata"]["name"])
        return verdicts

    with ThreadPoolExecutor(LANES) as pool:
        differences = {key: found for verdicts in pool.map(compare, range(LANES)) for key, found in verdicts.items()}
    assert len(runs) > 60
    assert differences == DELIBERATE
