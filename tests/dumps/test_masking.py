import json
from datetime import timedelta
from urllib.parse import quote

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reconciler.argo import Marker, Workflow
from reconciler.dumps import DumpError, read_bytes
from reconciler.dumps.cases import take_stock, time_of
from reconciler.dumps.masking.values import masked
from reconciler.rules import diagnose
from tests.support import recordings
from tests.support.cases import Scene

SECRET = "hunter2"


def dumped(scene, minutes=60):
    marker = Marker.of(scene.case(), scene.captured_at + timedelta(minutes=minutes))
    own = [each for each in scene.objects if each["kind"] != "Workflow" or each is scene.workflow]
    return {"kind": "List", "items": [json.loads(msgspec.json.encode(marker)), *({"apiVersion": "", **e} for e in own)]}


def read(scene, *documents):
    dumps = [read_bytes(json.dumps(document).encode(), "dump.json") for document in documents]
    inventory, problems = take_stock(dumps, scene.settings, complete=False)
    assert problems == []
    return diagnose(inventory.case((scene.namespace, scene.name)), time_of(dumps))


def gist(diagnosis):
    return [
        (each.kind, each.certainty, each.since, each.nodes, [(plan.name, plan.safety) for plan in each.remedies])
        for each in (*diagnosis.stuck, *diagnosis.pending, *diagnosis.warnings)
    ]


@pytest.mark.parametrize("name", recordings.names())
def test_a_masked_dump_gives_the_same_findings(name):
    scene = Scene(name)
    assert gist(read(scene, masked(dumped(scene)))) == gist(scene.diagnosis())


@pytest.mark.parametrize("is_compressed", [False, True])
def test_it_hides_every_value_that_a_user_gave(is_compressed):
    scene = Scene("secure-template-edited.v4.1.2")
    parameters = {"parameters": [{"name": "token", "value": SECRET, "default": SECRET, "enum": [SECRET]}]}
    container = {"command": [SECRET], "args": [f"--key={SECRET} {{{{steps.a.outputs.result}}}}"]}
    container["env"] = [{"name": "TOKEN", "value": SECRET}]
    scene.workflow["spec"]["arguments"] = parameters
    scene.workflow["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] = SECRET
    scene.spec["podSpecPatch"] = SECRET
    scene.spec["templates"] += [
        {"name": "a", "script": container | {"source": SECRET}, "memoize": {"key": SECRET}},
        {
            "name": "b",
            "resource": {"manifest": SECRET, "flags": [SECRET]},
            "inputs": {"artifacts": [{"raw": {"data": SECRET}}]},
        },
        {"name": "c", "http": {"url": SECRET, "body": SECRET, "headers": [{"name": "Key", "value": SECRET}]}},
        {"name": "d", "steps": [[{"name": "e", "withItems": [{"key": SECRET}], "withParam": SECRET}]]},
    ]
    scene.node("collect").update(inputs=parameters, outputs={"result": SECRET}, memoizationStatus={"key": SECRET})
    scene.result("render")["outputs"] = parameters
    scene.pod("render")["spec"]["containers"][0] |= container
    defaults = json.dumps({"spec": {"arguments": parameters}})
    scene.one("ConfigMap")["data"] |= {"sso": SECRET, "workflowDefaults": defaults}
    if is_compressed:
        scene.compressed("zstd")

    hidden = masked(dumped(scene))
    workflow = next(each for each in hidden["items"] if each["kind"] == "Workflow")
    assert SECRET not in json.dumps(hidden) + repr(Workflow.parse(json.dumps(workflow).encode()).nodes)
    assert "{{steps.a.outputs.result}}" in json.dumps(hidden)
    assert read(scene, hidden).stuck[0].kind == "template-changed-mid-run"


def test_two_dumps_mask_one_value_differently():
    scene = Scene("secure-template-edited.v4.1.2")
    assert masked(dumped(scene)) != masked(dumped(scene))


def test_a_dump_is_complete_only_for_its_own_workflow():
    scene, other = Scene("stopped-before-exit-hook.v3.5.2"), Scene("failed-without-finished-at.v3.5.4")
    assert read(other, dumped(scene), other.workflow).stuck[0].certainty == "likely"


@pytest.mark.parametrize(
    ("change", "words"), [({"format": 2}, "newer Refloat"), ({"capturedAt": "noon"}, "cannot be read")]
)
def test_it_refuses_a_marker_that_it_cannot_read(change, words):
    scene = Scene("stopped-before-exit-hook.v3.5.2")
    dump = dumped(scene)
    dump["items"][0] |= change
    with pytest.raises(DumpError, match=words):
        read(scene, dump)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.from_regex(r"[a-z]{2}[0-9][A-Za-z0-9+/= \"é-]{0,30}[A-Z]", fullmatch=True), st.booleans())
def test_a_value_that_is_masked_once_is_masked_everywhere(secret, is_compressed):
    scene = Scene("resource-step-deadline.v4.1.2")
    before = gist(scene.diagnosis())
    scene.spec["arguments"] = {"parameters": [{"name": "token", "value": secret}]}
    scene.workflow["metadata"]["labels"]["name"] = secret
    scene.status["message"] = f"invalid token {json.dumps(secret)[1:-1] if secret.isascii() else secret}"
    scene.add_node(f"fetch(0:{secret})", "Skipped", "Skipped", message=f"when '{secret} == x' evaluated false")
    scene.status["nodes"][list(scene.status["nodes"])[-1]]["startedAt"] = None
    probe = {"httpGet": {"path": f"/health?key={quote(secret, safe='')}"}}
    scene.all("Pod")[0]["spec"]["containers"][0] |= {"image": f"tool:{secret}", "readinessProbe": probe}
    scene.add("Event", "failed", message=f"could not mount {secret}: denied")
    if is_compressed:
        scene.compressed("gzip")

    hidden = masked(dumped(scene))

    workflow = next(each for each in hidden["items"] if each["kind"] == "Workflow")
    nodes = msgspec.to_builtins(Workflow.parse(json.dumps(workflow).encode()).nodes)
    text = json.dumps([hidden, nodes], ensure_ascii=False)
    assert [
        form for form in (json.dumps(secret, ensure_ascii=False)[1:-1], quote(secret, safe="")) if form in text
    ] == []
    assert gist(read(scene, hidden)) == before


def test_it_hides_credentials_in_a_url_and_a_volume_drivers_settings():
    scene = Scene("resource-step-deadline.v4.1.2")
    scene.spec["arguments"] = {"artifacts": [{"git": {"repo": f"https://ana:{SECRET}@git.example.test/tools.git"}}]}
    scene.spec["volumes"] = [{"csi": {"volumeAttributes": {"key": "opensesame"}}}]
    scene.status["message"] = f"authentication failed with {SECRET}"

    text = json.dumps(masked(dumped(scene)))

    assert (SECRET in text, "opensesame" in text, "@git.example.test/tools.git" in text) == (False, False, True)
