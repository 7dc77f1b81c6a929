"""Every command is a management command, so Django's `call_command` runs it and catches its output."""

import io
import json

import pytest
from django.core.management import CommandError, call_command

from console.cli import summaries
from reconciler.models import Incident, Workflow
from tests.support import recordings
from tests.support.held import hold


@pytest.fixture
def call(transactional_db, monkeypatch, tmp_path, capfd):
    monkeypatch.setenv("REFLOAT_HOME", str(tmp_path))
    monkeypatch.setattr("django.conf.settings.SECRET_KEY", "put back after the test")

    def run(*arguments, **options):
        out, status = io.StringIO(), 0
        try:
            call_command(*arguments, stdout=out, stderr=io.StringIO(), **options)
        except CommandError as error:
            status = error.returncode
        assert capfd.readouterr().out == ""
        return status, out.getvalue()

    return run


@pytest.mark.parametrize("name", summaries())
def test_each_refuses_an_unknown_flag(name):
    for spelling in (name, name.replace("-", "_")):
        with pytest.raises(CommandError, match=f"see `refloat {name} --help`") as caught:
            call_command(spelling, "--nonsense")
        assert caught.value.returncode == 2


def test_diagnose_takes_keywords_and_gives_its_status(call):
    status, said = call("diagnose", recordings.path("resource-step-deadline.v4.1.2"), "--at=2030-01-01", output="json")
    assert (status, len(json.loads(said)["findings"])) == (1, 1)


def test_a_verb_writes_its_bytes_as_text(call, monkeypatch):
    monkeypatch.setenv("REFLOAT_CLUSTER_NAME", "prod")
    assert call("archive", "import", recordings.path("resource-step-deadline.v4.1.2"))[0] == 0
    status, said = call("archive", "export", "-")
    assert status == 0
    assert Workflow.objects.get().uid in said


def test_an_error_names_its_cause(call):
    with pytest.raises(CommandError, match="no user"):
        call_command("user", "remove", "nobody")


def test_reconcile_records_and_repair_previews(call, kube, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(kube.kubeconfig))
    hold(kube, 1, minutes_ago=60)
    status, said = call("reconcile", namespace=[kube.namespace], output="json")
    assert (status, [found["kind"] for found in json.loads(said)["findings"]]) == (1, [Incident.objects.get().kind])
    status, said = call("repair", f"{kube.namespace}/{Workflow.objects.get().name}", dry_run=True)
    assert (status, said.splitlines()[-1]) == (0, "Dry run: nothing was changed.")
