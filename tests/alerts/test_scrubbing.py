import json

import pytest

from reconciler.alerts.scrubbing import Scrubber, defused
from reconciler.argo import Workflow, pack


def scrubbed(sentence, **parts):
    return Scrubber(Workflow.parse(json.dumps({"metadata": {"name": "run"}, **parts}).encode()))(sentence)


def given(value, field="value"):
    return {"parameters": [{"name": "it", field: value}]}


@pytest.mark.parametrize(
    "parts",
    [
        {"spec": {"arguments": given("hunter2")}},
        {"spec": {"templates": [{"inputs": given("hunter2", "default")}]}},
        {"spec": {"templates": [{"steps": [[{"withItems": [{"password": "hunter2"}]}]]}]}},
        {"spec": {"arguments": given('{"a": ["hunter2"]}')}},
        {"status": {"storedWorkflowTemplateSpec": {"arguments": given("HUNTER2")}}},
        {"status": {"nodes": {"a": {"outputs": {"result": "hunter2\n"}}}}},
        {"status": {"compressedNodes": pack(json.dumps({"a": {"inputs": given("hunter2")}}).encode())}},
    ],
)
def test_a_value_is_hidden_wherever_the_manifest_has_it(parts):
    assert scrubbed("Lock db-hunter2x is held.", **parts) == "Lock db-•••x is held."


@pytest.mark.parametrize(
    ("value", "sentence", "expected"),
    [
        ("eu", "Lock eu has a queue.", "Lock ••• has a queue."),
        (4711, "Order 4711 waits.", "Order ••• waits."),
        ("line one\nline two of it", "It says: line one line two", "It says: •••"),
        ("a-long-secret-token", "It was refused by a-long…", "It was refused •••…"),
        ("", 'Step "load(0:name:Ana (HR),id:7)(1)" waits.', 'Step "load(0)" waits.'),
        ("{{item}}", "Nothing of it is here.", "Nothing of it is here."),
    ],
)
def test_short_partial_and_rewritten_values(value, sentence, expected):
    assert scrubbed(sentence, spec={"arguments": given(value)}) == expected


def test_text_can_neither_ping_nor_link_nor_begin_a_line():
    text = "<!channel> @here [a](https://b) *c* _d_ e_f `g` {{DATE}}\r\nBcc:\u2028\u202e\0"
    assert defused(text) == "‹!channel› ＠here (a)(https: //b) ∗c∗ ˍdˍ e_f 'g' { {DATE}}  Bcc:   "
