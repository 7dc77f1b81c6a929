"""REFLOAT_MASK_VALUES."""

import io
import json
from contextlib import suppress

import zstandard
from django.apps import apps

from reconciler.archive import intake
from reconciler.archive.export import export
from reconciler.archive.export_lines import lines_of
from reconciler.archive.restore import restore
from reconciler.argo import Workflow as Manifest
from reconciler.models import Action, Workflow
from tests.support import until
from tests.support.console import url_of

SECRETS = {"parameter": "zq-param", "environment": "zq-env", "script": "zq-script", "manifest": "zq-manifest"}


def stored_secrets():
    text = ""
    for model in apps.get_app_config("reconciler").get_models():
        for value in (value for row in model.objects.values_list() for value in row):
            with suppress(TypeError):
                value = zstandard.decompress(value)
            text += str(value)
    return {what for what, secret in SECRETS.items() if secret in text}


def secretive_run(console):
    kube, parameters = console.kube, {"parameters": [{"name": "token", "value": SECRETS["parameter"]}]}
    name = kube.load("stopped-before-exit-hook.v3.5.2")
    script = {"image": "a", "source": SECRETS["script"], "env": [{"name": "KEY", "value": SECRETS["environment"]}]}
    more = [{"name": "s", "script": script}, {"name": "r", "resource": {"manifest": SECRETS["manifest"]}}]
    spec = {"arguments": parameters, "templates": kube.get("Workflow", name)["spec"]["templates"] + more}
    kube.patch("Workflow", name, {"spec": spec, "status": {"nodes": {name: {"inputs": parameters}}}})
    console.mirror()
    return Workflow.objects.get(name=name)


def act(console, row, name):
    url = f"/api/v1/workflows/{row.uid}/actions"
    preview = console.client.post(url, {"name": name, "dry_run": True}, "application/json").json()
    return console.client.post(url, {"name": name, "fingerprint": preview.get("fingerprint")}, "application/json")


def test_no_value_is_stored_while_a_live_run_is_still_repaired_and_resubmitted_whole(console, configure):
    configure(mask_values=True)
    row = secretive_run(console)
    act(console, row, "repair")
    assert until(lambda: Action.objects.get().outcome, "the repair") == "verified"
    act(console, row, "resubmit")
    (new,) = until(lambda: [w for w in console.kube.list("Workflow") if w["metadata"]["uid"] != row.uid], "the new run")
    console.kube.patch("Workflow", new["metadata"]["name"], {"status": {"phase": "Running"}})
    until(lambda: not Action.objects.under_way().exists(), "the resubmission")
    assert all(secret in json.dumps(new) for secret in SECRETS.values())
    assert stored_secrets() == set()

    console.kube.delete("Workflow", row.name)
    console.mirror()
    assert "masked before it was stored, so it cannot be retried" in console.client.get(url_of(row)).text
    for name in ("retry", "resubmit"):
        assert "masked before it was stored" in act(console, row, name).json()["error"]["message"]


def test_imports_are_masked_too(console, configure):
    row = secretive_run(console)
    act(console, row, "repair")
    until(lambda: Action.objects.get().outcome, "the repair")
    assert stored_secrets() == set(SECRETS)
    export((file := io.BytesIO()).write, lambda *_: None)
    raw = json.dumps(console.kube.get("Workflow", row.name)).replace(row.uid, "another-uid").encode()
    Action.objects.all().delete()
    Workflow.objects.all().delete()

    configure(mask_values=True)
    restore(lines_of(io.BufferedReader(io.BytesIO(file.getvalue())), "file"), "file", tally := intake.Tally())
    intake.take_in(row.cluster_id, [intake.Arrival(Manifest.parse(raw))], console.target.settings, tally)
    assert (tally.added, tally.skipped, Action.objects.count(), stored_secrets()) == (2, 0, 1, set())


def test_a_finding_does_not_quote_the_values_of_a_changed_template(console, configure):
    configure(mask_values=True)
    console.kube.load("secure-template-edited.v4.1.2")
    arguments = {"parameters": [{"name": "token", "value": SECRETS["parameter"]}]}
    console.kube.patch("WorkflowTemplate", "weekly-report", {"spec": {"arguments": arguments}})
    console.mirror()
    assert stored_secrets() == set()
    assert "script.source</code> differs" in console.client.get(url_of(Workflow.objects.get())).text
