import gzip
import json
import subprocess
import sys
import textwrap
from pathlib import Path

import msgspec
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from reconciler.dumps import DumpError, limits, read_bytes

SCRIPT = '$ ls\n```\n---\nWarning: café\n\napiVersion: v1\n{"kind": "Pod"}\n  deeper\n'
WORKFLOW = {
    "apiVersion": "argoproj.io/v1alpha1",
    "kind": "Workflow",
    "metadata": {"creationTimestamp": "2025-01-02T03:04:05Z", "name": "etl"},
    "spec": {"templates": [{"name": "main", "script": {"source": SCRIPT}}]},
    "status": {"finishedAt": None, "phase": "Running"},
}
POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "etl-1"}, "spec": {"containers": []}}
BOTH = [WORKFLOW, POD]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


class KubectlDumper(yaml.SafeDumper):
    def represent_scalar(self, tag, value, style=None):
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def as_yaml(value):
    return yaml.dump(value, Dumper=KubectlDumper, allow_unicode=True)


def as_json(value):
    return json.dumps(value, indent=4) + "\n"


def listing(*items):
    return {"apiVersion": "v1", "items": list(items), "kind": "List", "metadata": {"resourceVersion": ""}}


def headless(value):
    return {key: item for key, item in value.items() if key not in ("apiVersion", "kind")}


def read(data, **options):
    return read_bytes(data.encode() if isinstance(data, str) else data, "dump", **options).objects


def cases(names, table):
    return pytest.mark.parametrize(names, table.values(), ids=table.keys())


both_formats = pytest.mark.parametrize("render", [as_yaml, as_json])
WORKFLOW_YAML, POD_YAML, POD_JSON = as_yaml(WORKFLOW), as_yaml(POD), as_json(POD)
SHAPES = {
    "one object": (WORKFLOW, [WORKFLOW]),
    "pod": (POD, [POD]),
    "List": (listing(*BOTH), BOTH),
    "argo get": (headless(WORKFLOW), [WORKFLOW]),
    "argo list": ([headless(WORKFLOW)], [WORKFLOW]),
    "PodList": ({**listing(headless(POD)), "kind": "PodList"}, [POD]),
    "Argo Server": ({"metadata": {}, "items": [headless(WORKFLOW)]}, [WORKFLOW]),
    "Argo Server, empty": ({"metadata": {}, "items": None}, []),
    "empty List": (listing(), []),
}


@both_formats
@cases(("value", "expected"), SHAPES)
def test_it_reads_each_shape_of_output(render, value, expected):
    assert read(render(value)) == expected


@pytest.mark.parametrize("first", SHAPES)
@pytest.mark.parametrize("separator", ["", "\n", "---\n", "$ kubectl get pods\n"])
def test_it_reads_any_two_outputs_in_a_row(first, separator):
    for second, (value, expected) in SHAPES.items():
        for above, below in [(as_yaml, as_yaml), (as_yaml, as_json), (as_json, as_yaml), (as_json, as_json)]:
            assert read(above(SHAPES[first][0]) + separator + below(value)) == SHAPES[first][1] + expected, second


@both_formats
@cases(
    "page",
    {
        "sh": "$ kubectl get wf\n{0}$ kubectl get pod\n{1}$ ",
        "bash": "me@host:~$ kubectl get wf\n{0}(venv) me@host:~/a$ k get pod\n{1}[me@host a]$",
        "bare bash": "bash-5.2$ kubectl get wf\n{0}{1}bash-5.2$ ",
        "PowerShell": "PS C:\\> kubectl get wf\n{0}PS C:\\My Files> kubectl get pod\n{1}PS C:\\> ",
        "zsh": "% kubectl get wf\n{0}me@mac ~ % kubectl get pod\n{1}% ",
        "starship": "❯ kubectl get wf\n{0}❯ kubectl get pod\n{1}❯ ",
        "warnings": "Warning: old\n{0}Warning: old: very\n{1}No resources found in x namespace.\n",
        "JSON logs": '{{"level": "info"}}\n{0}{1}',
        "one fence": "```yaml\n{0}{1}```",
        "Markdown": "# Stuck\nnote: see [this](x): it\n\n```\n{0}```\nThe pod:\n- one: two\n~~~\n{1}~~~\nThanks!",
        "fenced and not": "```\n{0}```\n{1}\nAny ideas?\n",
        "two files with BOMs": "\ufeff{0}\ufeff{1}",
        "colours": "\x1b[32m$\x1b[0m kubectl get wf\n{0}{1}",
    },
)
@cases(
    "save",
    {
        "as is": str,
        "CRLF": lambda text: text.replace("\n", "\r\n"),
        "indented": lambda text: textwrap.indent(text, "  "),
    },
)
def test_it_reads_objects_out_of_their_surroundings(render, page, save):
    text = page.format(render(WORKFLOW), render(POD))
    assert read(save(text.replace("\ufeff", "")) if save is not str else text) == BOTH


@both_formats
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["no BOM", "BOM"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_it_reads_each_encoding(render, encoding, mark, pack):
    prompt = "❯" if mark or encoding == "utf-8" else "~ ❯"  # without a mark, UTF-16 is known by its first character
    assert read(pack(f"{mark}{prompt} kubectl get wf\n{render(WORKFLOW)}".encode(encoding))) == [WORKFLOW]


@cases(
    ("text", "expected"),
    {
        "JSON lines": (f"{json.dumps(WORKFLOW)}\n{json.dumps(POD)}", BOTH),
        "JSON with no gap": (json.dumps(WORKFLOW) + json.dumps(POD), BOTH),
        "prompt straight after JSON": (json.dumps(POD) + "me@host:~$ ", [POD]),
        "escaped colon": (as_json(WORKFLOW).replace("03:04", "03\\u003a04"), [WORKFLOW]),
        "flow YAML": ("---\n" + yaml.safe_dump(POD, default_flow_style=True), [POD]),
        "no resources": ("No resources found in x namespace.\n", []),
        "empty argo list": ("[]\n", []),
    },
)
def test_it_reads_other_layouts(text, expected):
    assert read(text) == expected


@cases(
    ("text", "expected"),
    {
        "timestamp": ("2025-01-02T03:04:05Z", "2025-01-02T03:04:05Z"),
        "numbers": ("[1, -2.5, 0644, 1e+06, '3']", [1, -2.5, 420, 1e6, "3"]),
        "not numbers": ("[.nan, .inf, 12:30, 12e345]", [".nan", ".inf", "12:30", "12e345"]),
        "keys": ("{1: a, true: b, null: c}", {"1": "a", "true": "b", "null": "c"}),
        "tags": ("[!!binary aGk=, !!set {a}, !!str 1, !!int '1']", ["aGk=", {"a": None}, "1", 1]),
        "merge": ("[&a {x: 1, y: 1}, {y: 2, <<: *a}]", [{"x": 1, "y": 1}, {"x": 1, "y": 2}]),
    },
)
def test_it_reads_yaml_values_as_json_values(text, expected):
    assert read(f"{POD_YAML}status: {text}\n")[0]["status"] == expected


LAUGHS = "a0: &a0 [lol]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
ALIAS_TOWER = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))


@cases(
    ("data", "message"),
    {
        "empty": (" \n", "is empty"),
        "prose": ("My workflow is stuck.", "no Kubernetes objects"),
        "other JSON": ('{"name": "x"}', "no Kubernetes objects"),
        "table": ("NAME   STATUS\netl    Running\n", "line 1: .*-o json"),
        "failed command": ("No resources found\nError from server (Forbidden): no\n", "line 2: .*Forbidden"),
        "binary": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary"),
        "cut gzip": (gzip.compress(POD_JSON.encode())[:-9], "cut off"),
        "cut UTF-16": (POD_JSON.encode("utf-16")[:-1], "cut off"),
        "cut second JSON": (POD_JSON + '{"api', "line 11: the JSON is cut off"),
        "JSON without its start": (as_json(listing(*BOTH))[30:], "line"),
        "JSON closed early": (json.dumps(POD) + ', "status": {}}', "line 1"),
        "NaN": ('{"kind": "Pod",\n"metadata": NaN}', "line 2: the JSON is malformed"),
        "cut YAML List": (as_yaml(listing(*BOTH)).partition("kind: List")[0], "cut off"),
        "repeated JSON key": (POD_JSON.replace('"name"', '"name": "a", "name"'), "'name' twice"),
        "repeated nested key": (POD_YAML + "  containers: []\n", "line 7: .*'containers' appears twice"),
        "repeated spec": (POD_YAML + "spec: {}\n", "line 7: .*'spec' appears twice"),
        "repeated kind": (POD_YAML + "kind: Job\n", "'kind' appears twice"),
        "repeated metadata": (WORKFLOW_YAML.replace("spec:", "metadata: {}\nspec:"), "'metadata' appears twice"),
        "wrapped line": (POD_YAML.replace("etl-1", "et\nl-1"), "line 5"),
        "elided middle": (WORKFLOW_YAML.replace("  phase", "...\n  phase"), "not a whole"),
        "no-break space after a key": (POD_YAML.replace(": ", ":\xa0"), "line 1: .*no-break"),
        "no-break indentation": (POD_YAML.replace("  c", "\xa0\xa0c"), "line 6: .*no-break"),
        "bad indentation": (POD_YAML + " x: 1\n", "line 7: the YAML is malformed"),
        "quoted object": (POD_JSON + "\n" + textwrap.indent(POD_YAML, "> "), "line 12: this line"),
        "unknown shape": ('{"metadata": {}}', "no kind"),
        "stray item": (as_json(listing(POD, 3)), "not a Kubernetes object"),
        "Latin-1 YAML": (WORKFLOW_YAML.encode("latin-1"), "UTF-8"),
        "Latin-1 JSON": (json.dumps(WORKFLOW, ensure_ascii=False).encode("latin-1"), "UTF-8"),
        "deep JSON": ("[" * 200 + "]" * 200, "nested"),
        "very deep JSON": ("[" * 200_000 + "]" * 200_000, "nested"),
        "very deep YAML": (POD_YAML + "x: " + "[" * 200_000, "nested|nesting"),
        "very deep YAML lists": (POD_YAML + "x:\n" + "- " * 200_000, "nested"),
        "deep through aliases": (POD_YAML + ALIAS_TOWER, "nested"),
        "billion laughs": (POD_YAML + LAUGHS, "aliases expand"),
        "recursive alias": (POD_YAML + "x: &a [*a]\n", "line 7: .*recursive"),
        "gzip bomb": (gzip.compress(bytes(limits.MIB)) * 4000, "times its size"),
        "endless prose": ("a\n" * (limits.MAX_SKIPPED_LINES + 1), "lines so far"),
    },
)
def test_it_refuses_with_one_sentence(data, message):
    with pytest.raises(DumpError, match=message) as refusal:
        read(data)
    refusal.match(r"\Adump\b.+; .+\.\Z")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_it_applies_max_bytes_before_and_after_decompression(pack):
    data = pack(POD_JSON.encode().ljust(1000))
    assert read(data, max_bytes=1000) == [POD]
    with pytest.raises(DumpError, match="limit of 999 bytes"):
        read(data, max_bytes=999)


def test_it_reads_json_without_heavy_imports():
    program = (
        "import sys; from reconciler.dumps import read_bytes; read_bytes(b'[]', 'x');"
        "assert not {'yaml', 'django', 'kubernetes'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(__file__).parents[2])


@seeded
@given(st.lists(st.sampled_from([*SCRIPT.splitlines(), "\n", "\n", " ", "#", "- ", "'", "...", "\t"])).map("".join))
def test_it_never_alters_text_inside_an_object(source):
    pod = {**POD, "spec": {"source": source}}
    assert read(f"$ kubectl get pod\n{as_yaml(pod)}{as_yaml(pod)}{as_json(pod)}$ ") == [pod] * 3


@seeded
@given(st.sampled_from([as_yaml, as_json]), st.integers(0, 900), st.integers(0, 40), st.binary(max_size=4))
def test_it_gives_plain_objects_or_a_dump_error_for_damaged_input(render, start, length, noise):
    data = render(listing(*BOTH)).encode()
    try:
        objects = read(data[:start] + noise + data[start + length :])
    except DumpError:
        return
    assert msgspec.json.decode(msgspec.json.encode(objects)) == objects
    assert all(isinstance(found["kind"], str) and isinstance(found["metadata"], dict) for found in objects)
