"""What people have in place of the objects is refused, in words that name it."""

import json
import pprint

import pytest
import yaml

from reconciler.dumps import DumpError, read_bytes
from tests.support.cases import Scene

RUN = Scene("resource-step-deadline.v4.1.2").workflow
RUN["status"]["finishedAt"] = None
YAML = yaml.safe_dump(RUN)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (json.dumps(RUN).replace("creationTimestamp", "creation_timestamp"), "by_alias=True"),
        (YAML.replace("creationTimestamp", "creation_timestamp"), "by_alias=True"),
        (pprint.pformat(RUN), "json.dumps"),
        (repr(RUN), "json.dumps"),
        (
            json.dumps({"pipeline_runtime": {"workflow_manifest": json.dumps(RUN)}}),
            "'.pipeline_runtime.workflow_manifest'",
        ),
        (json.dumps({"result": {"type": "ADDED", "object": RUN}}), "a watch event.*'.result.object'"),
        (json.dumps({"type": "ADDED", "object": RUN}), "a watch event.*'.object'"),
        (json.dumps(RUN["status"]), "only a workflow's status"),
        (yaml.safe_dump(RUN["status"]), "only a workflow's status"),
        (f"```yaml\n{YAML.rstrip()}```", "Markdown fence"),
        ("".join(f"> {line}" for line in YAML.splitlines(keepends=True)), "Markdown quote"),
        ('{"code":16,"message":"token not valid"}', r"error reply \(token not valid\)"),
        ('{"kind":"Status","metadata":{},"code":403,"message":"forbidden"}', r"error reply \(forbidden\)"),
    ],
    ids=range(13),
)
def test_it_names_the_form(text, words):
    with pytest.raises(DumpError, match=words):
        read_bytes(text.encode(), "paste")


def test_a_log_line_beside_the_objects_is_still_passed_over():
    text = '{"code":2,"message":"slow request"}\n' + json.dumps(RUN)

    assert len(read_bytes(text.encode(), "paste").objects) == 1
