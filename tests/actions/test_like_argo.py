"""The real `argo` command is the oracle: the same object in, the same object out."""

import base64
import gzip
import json
import subprocess

import pytest

from reconciler.actions import requests
from reconciler.actions.choosing import Request
from reconciler.actions.definition import NotOfferedError
from reconciler.actions.runner import execute
from reconciler.actors import Actor, Door
from tests.support import programs
from tests.support.specs import call, in_sequence

PREFIX = "workflows.argoproj.io/"
STARTED = "2026-01-01T00:00:00Z"
OUTPUTS = [
    {"name": "size", "globalName": "size", "valueFrom": {"supplied": {}, "default": "small"}},
    {"name": "note", "valueFrom": {"supplied": {}, "default": ""}},
    {"name": "given", "value": "by hand"},
]


def workflow(suspend=None, outputs=None, gates=False, compressed=False, labels=None, finalizers=None, phase="Running"):
    def node(key, kind, phase, **fields):
        return key, {"id": key, "name": f"run.{key}", "type": kind, "phase": phase, "startedAt": STARTED, **fields}

    nodes = [node("work", "Pod", "Running"), node("earlier", "Suspend", "Failed", finishedAt=STARTED)]
    if gates:
        nodes += [node("plain", "Suspend", "Running"), node("queued", "Suspend", "Pending")]
    if outputs:
        nodes.append(node("form", "Suspend", "Running", outputs={"parameters": outputs}))
    packed = base64.b64encode(gzip.compress(json.dumps(dict(nodes)).encode())).decode()
    status = {"phase": phase, "startedAt": STARTED}
    status |= {"compressedNodes": packed} if compressed else {"nodes": dict(nodes)}
    spec = in_sequence([call("work")]) | ({} if suspend is None else {"suspend": suspend})
    metadata = {"name": "run", "labels": {"team": "ml"} | (labels or {}), "finalizers": finalizers}
    return {"kind": "Workflow", "metadata": metadata, "spec": spec, "status": status}


def essence(found):
    """Without times, identities, how the nodes are packed, and the empty fields that Go adds."""
    if found is None:
        return None
    status, metadata = found["status"], found["metadata"]
    if packed := status.pop("compressedNodes", None):
        status["nodes"] = json.loads(gzip.decompress(base64.b64decode(packed)))
    for node in status["nodes"].values():
        node["finishedAt"] = {None: None, STARTED: STARTED}.get(node.get("finishedAt"), "now")
    kept = {key: metadata.get(key) for key in ("labels", "annotations", "finalizers")}
    return pruned({**kept, "deleted": "deletionTimestamp" in metadata, "spec": found["spec"], "status": status})


def pruned(value):
    if isinstance(value, list):
        return list(map(pruned, value))
    if not isinstance(value, dict):
        return value
    items = ((key, pruned(each)) for key, each in value.items())
    return {key: each for key, each in items if each not in (None, {}, []) and (key, each) != ("name", "")}


@pytest.fixture
def by_argo(kube, tmp_path):
    program, theirs = programs.require("argo"), kube.another()

    def run(action, body):
        theirs.create(body)
        env = {"KUBECONFIG": str(theirs.kubeconfig), "HOME": str(tmp_path)}
        done = subprocess.run([program, action, "run", "-n", theirs.namespace], env=env, capture_output=True, text=True)
        return done, essence(theirs.get("Workflow", "run"))

    return run


def by_refloat(target, kube, action, body):
    actor = Actor("ana", Door.COMMAND)
    request = Request(actor, (kube.namespace, "run"), kube.create(body)["metadata"]["uid"], action)
    execute(target, requests.submit(target, request, requests.preview(target, request).fingerprint), actor)
    return essence(kube.get("Workflow", "run"))


SIGNED = {PREFIX + "action": "Resume", PREFIX + "actor": "bo", PREFIX + "actor-email": "bo.at.example.test"}


@pytest.mark.parametrize(
    ("action", "shape"),
    [
        ("stop", {"gates": True}),
        ("terminate", {"labels": SIGNED}),
        ("suspend", {}),
        ("suspend", {"suspend": False, "gates": True, "labels": SIGNED}),
        ("resume", {"suspend": True, "labels": SIGNED}),
        ("resume", {"suspend": False, "gates": True}),
        ("resume", {"suspend": True, "gates": True, "outputs": OUTPUTS}),
        ("resume", {"gates": True, "outputs": OUTPUTS, "compressed": True}),
        ("delete", {}),
        ("delete", {"finalizers": ["example.com/hold"]}),
    ],
    ids=lambda value: value if isinstance(value, str) else "+".join(value),
)
def test_it_writes_what_argo_writes(target, kube, by_argo, action, shape):
    done, theirs = by_argo(action, workflow(**shape))
    assert done.returncode == 0, done.stderr
    assert theirs != essence(workflow(**shape))
    assert by_refloat(target, kube, action, workflow(**shape)) == theirs


@pytest.mark.parametrize(
    ("action", "shape", "words"),
    [
        ("resume", {"suspend": True, "outputs": [{"name": "a", "valueFrom": {"supplied": {}}}]}, 'a value for "a"'),
        ("resume", {}, "not suspended"),
        ("suspend", {"suspend": True}, "already suspended"),
        ("suspend", {"phase": "Failed", "labels": {PREFIX + "completed": "true"}}, "already ended"),
    ],
)
def test_it_refuses_where_argo_changes_nothing(target, kube, proxy, by_argo, action, shape, words):
    assert by_argo(action, workflow(**shape))[1] == essence(workflow(**shape))
    with pytest.raises(NotOfferedError, match=words):
        by_refloat(target, kube, action, workflow(**shape))
    assert proxy.writes == []
