from dataclasses import replace

import pytest

from reconciler.conf import load_settings
from reconciler.errors import RefloatError
from reconciler.models import Workflow
from tests.support.console import url_of
from tests.support.log_server import LogServer
from tests.support.shapes import dag, node_id


def test_links_lead_out_with_their_values_encoded(console, kube, monkeypatch):
    monkeypatch.setenv("REFLOAT_ARGO_URL", "https://argo.test/base/")
    monkeypatch.setenv("REFLOAT_WORKFLOW_LINKS", "Run metrics=https://m.test/${name}?from=${start}&to=${end_ms}&q={$x}")
    monkeypatch.setenv("REFLOAT_POD_LINKS", "Pod logs=https://l.test/${pod} Host=https://h.test/${host}")
    console.target = replace(console.target, settings=load_settings())
    console.reopen()
    kube.create(dag("run", {"a": []}, phase="Succeeded"))
    with LogServer(kube) as node:
        node.add_pod("run", "a")
    console.mirror()
    row, step = Workflow.objects.get(name="run"), node_id("run", "a")
    page = console.client.get(url_of(row, f"?node={step}")).text
    assert f"https://argo.test/base/workflows/{kube.namespace}/run?uid={row.uid}&amp;nodeId={step}" in page
    for query, address in {
        "to=Run+metrics": "https://m.test/run?from=2026-01-05T10%3A00%3A00Z&to=1767607231000&q=%7B$x%7D",
        f"to=Pod+logs&node={step}": "https://l.test/run-a",
        f"to=Host&node={step}": f"https://h.test/{node.name}",
    }.items():
        assert url_of(row, f"link/?{query}").replace("&", "&amp;") in page
        assert console.client.get(url_of(row, f"link/?{query}"))["Location"] == address
    for query in ("to=https://elsewhere.test", "to=Host&node=none"):
        assert console.client.get(url_of(row, f"link/?{query}")).status_code == 404


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("WORKFLOW_LINKS", "Logs=https://l.test/${pod}", r"\$\{pod\} is not a placeholder; choose from \$\{cluster\}"),
        ("POD_LINKS", "Logs=https://l.test/${pod", "is not a placeholder"),
        ("POD_LINKS", "Logs=javascript:alert(1)", "not an http"),
        ("POD_LINKS", "https://l.test/?pod=${pod}", "write LABEL=URL"),
        ("POD_LINKS", "Logs=https://l.test/a b", "%20 for a space"),
        ("POD_LINKS", "Logs=https://a.test Logs=https://b.test", "its own label"),
        ("ARGO_URL", "argo.test", "not an http"),
        ("ARGO_URL", "https://argo.test/?x", "more than a base address"),
        ("KEEP_LOG_LINES", "-1", "from 0 to 5000"),
    ],
)
def test_a_wrong_setting_is_refused_at_start(monkeypatch, name, value, complaint):
    monkeypatch.setenv(f"REFLOAT_{name}", value)
    with pytest.raises(RefloatError, match=f"REFLOAT_{name}: .*{complaint}"):
        load_settings()
