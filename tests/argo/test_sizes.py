"""Limits count what costs memory: nodes and objects, for one workflow and for a whole input."""

import json
import resource
import subprocess
import sys

import pytest

from reconciler.argo import Workflow
from reconciler.argo.objects import packing, sizes
from reconciler.conf import Settings
from reconciler.dumps import DumpError, limits, read_bytes
from reconciler.dumps.cases import take_stock
from tests.support import recordings

GIB = 1024**3


def with_packed(name, nodes):
    status = {"phase": "Running", "compressedNodes": packing.pack(nodes)}
    return {"kind": "Workflow", "metadata": {"name": name, "namespace": "team"}, "spec": {}, "status": status}


def empty_nodes(count):
    return b"{%b}" % b",".join(b'"%d":{}' % number for number in range(count))


def test_a_workflow_is_read_up_to_the_limit_on_nodes(monkeypatch):
    monkeypatch.setattr(sizes, "MAX_NODES", 10)
    plain = {"metadata": {"name": "plain"}, "status": {"nodes": json.loads(empty_nodes(11))}}
    documents = [with_packed("fits", empty_nodes(10)), with_packed("packed", empty_nodes(11)), plain]

    problems = [Workflow.parse(json.dumps(document).encode()).problem for document in documents]

    assert problems == ["", *["it has 11 nodes, more than the limit of 10"] * 2]


@pytest.mark.parametrize(
    ("nodes", "limit"),
    [
        (lambda: b'{"a":{"inputs":{"parameters":[%b{}]}}}' % (b"{}," * 30_000_000), "1,500,000 JSON objects"),
        (lambda: b'{"a":{"children":[%b"ab"]}}' % (b'"ab",' * 20_000_000), "10,000,000 JSON values"),
    ],
    ids=["objects", "values"],
)
def test_an_oversized_workflow_is_refused_in_little_memory_and_hides_no_other(tmp_path, nodes, limit):
    (tmp_path / "huge.json").write_text(json.dumps(with_packed("huge", nodes())))
    files = [tmp_path / "huge.json", recordings.path("resource-step-deadline.v4.1.2")]

    done = subprocess.run(
        [sys.executable, "manage.py", "diagnose", *files],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (GIB, GIB)),
    )

    assert (done.returncode, f"limit of {limit}" in done.stdout + done.stderr) == (2, True)
    assert "task-result-incomplete" in done.stdout


@pytest.mark.parametrize(
    ("limit", "most", "words"),
    [
        ("MAX_WORKFLOWS", 2, "2 workflows"),
        ("MAX_UNPACKED_NODES", 20, "20 nodes"),
        ("MAX_UNPACKED_BYTES", 2 * len(empty_nodes(10)), "bytes in compressedNodes"),
    ],
)
def test_the_files_of_an_input_share_one_limit(monkeypatch, limit, most, words):
    monkeypatch.setattr(limits, limit, most)
    dumps = [read_bytes(json.dumps(with_packed(name, empty_nodes(10))).encode(), name) for name in "abc"]

    assert len(take_stock(dumps[:2], Settings(), complete=False)[0].workflows) == 2
    with pytest.raises(DumpError, match=f"^c: the input has more than the limit of .*{words}"):
        take_stock(dumps, Settings(), complete=False)
