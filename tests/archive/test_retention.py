import io
from datetime import timedelta

import pytest
from django.utils import timezone

from reconciler.archive import erasure, retention
from reconciler.archive.export import export
from reconciler.archive.export_lines import lines_of
from reconciler.archive.intake import Tally
from reconciler.archive.restore import restore
from reconciler.archive.retention import Pruned
from reconciler.conf import Settings, load_settings
from reconciler.errors import RefloatError
from reconciler.models import Action, Batch, BatchItem, Incident, Label, Workflow, WorkflowBody


def keep(**days):
    return Settings(**{f"keep_{what}": timedelta(days=number) for what, number in days.items()})


def prune(settings):
    expected = retention.due(settings.retention)
    assert retention.prune(settings.retention) == expected
    return expected


def names():
    return sorted(Workflow.objects.values_list("name", flat=True))


def act_on(row, days):
    at = timezone.now() - timedelta(days=days)
    place = {"cluster": row.cluster, "namespace": row.namespace, "workflow": row}
    return Action.objects.create(
        **place, preview={"writes": []}, state="ended", created_at=at, ended_at=at, claimed_until=at
    )


def test_nothing_goes_until_an_age_is_set(archived):
    act_on(archived("ancient", days=9000), days=9000)
    assert (prune(Settings()), names(), Action.objects.count()) == (Pruned(), ["ancient"], 1)


@pytest.mark.parametrize(
    ("settings", "left"),
    [
        (keep(runs=30), ["failed-10", "good-10"]),
        (keep(runs=30, failed_runs=90), ["failed-10", "failed-40", "good-10"]),
        (keep(failed_runs=5), ["good-10", "good-100", "good-40"]),
        (keep(audit=1), ["failed-10", "failed-100", "failed-40", "good-10", "good-100", "good-40"]),
    ],
)
def test_each_age_holds_for_its_own_records(archived, settings, left):
    for days in (10, 40, 100):
        archived(f"good-{days}", days, labels={"run": f"good-{days}"})
        archived(f"failed-{days}", days, "Failed", labels={"run": f"failed-{days}"})
    prune(settings)
    assert names() == sorted(Label.objects.values_list("value", flat=True)) == left
    assert WorkflowBody.objects.count() == len(left)


def test_a_live_run_and_one_that_is_being_acted_on_stay(archived):
    Workflow.objects.filter(pk=archived("live", 100).pk).update(gone_at=None)
    Action.objects.filter(pk=act_on(archived("busy", 100), 100).pk).update(ended_at=None, state="verifying")
    assert prune(keep(runs=1, audit=1)) == Pruned()


def test_a_run_that_never_ended_ages_from_when_it_left(archived):
    row = archived("cut-short", 100, "Running")
    assert prune(keep(runs=30)) == Pruned()
    Workflow.objects.update(gone_at=row.created_at)
    assert prune(keep(runs=30)) == Pruned(failed_runs=1)


def test_an_audit_record_outlasts_its_run_which_stays_as_a_name_until_then(archived):
    act_on(archived("etl", 100, message="secret"), 100)
    assert prune(keep(runs=30, audit=365)) == Pruned(runs=1)
    assert (Action.objects.get().workflow.name, Workflow.objects.get().message) == ("etl", "")
    assert (prune(keep(runs=30, audit=90)), names()) == (Pruned(audit_records=1), [])


def test_an_incident_stays_repaired_when_its_action_goes(archived):
    action = act_on(row := archived("etl", 100), 100)
    times = dict.fromkeys(("since", "opened_at", "closed_at"), action.ended_at)
    Incident.objects.create(cluster=row.cluster, workflow=row, finding={}, repaired_by=action, **times)
    prune(keep(audit=30))
    assert (Action.objects.count(), Incident.objects.get().state) == (0, "repaired")


@pytest.mark.parametrize(("batch_days", "left"), [(100, 0), (1, 1)])
def test_a_batch_goes_with_its_actions_or_not_at_all(archived, batch_days, left):
    action = act_on(row := archived("etl", 100), 100)
    ended = timezone.now() - timedelta(days=batch_days)
    batch = Batch.objects.create(cluster=row.cluster, size=1, has_cost=False, created_at=ended, ended_at=ended)
    BatchItem.objects.create(batch=batch, workflow=row, action=action)
    prune(keep(runs=30, audit=30))
    assert (Batch.objects.count(), Action.objects.count(), Workflow.objects.count()) == (left,) * 3


def test_it_works_in_batches(archived):
    for index in range(erasure.BATCH + 5):
        archived(f"run-{index}", 100)
    seen = []
    retention.prune(keep(runs=30).retention, lambda done: seen.append(done.runs))
    assert (seen, names()) == ([erasure.BATCH, erasure.BATCH + 5], [])


def test_an_import_leaves_out_what_would_be_pruned(archived):
    assert (archived("old", 100, settings=keep(runs=30), tally=(tally := Tally())), tally.too_old) == (None, 1)


@pytest.mark.parametrize("age", ["0", "6m", "30", "a month"])
def test_an_age_that_may_be_a_slip_is_refused(monkeypatch, age):
    monkeypatch.setenv("REFLOAT_KEEP_RUNS", age)
    with pytest.raises(RefloatError, match="REFLOAT_KEEP_RUNS"):
        load_settings()


def test_failed_runs_can_be_kept_for_ever(monkeypatch):
    monkeypatch.setenv("REFLOAT_KEEP_RUNS", "30d")
    monkeypatch.setenv("REFLOAT_KEEP_FAILED_RUNS", "forever")
    assert (load_settings().retention.runs, load_settings().retention.failed_runs) == (timedelta(days=30), None)


def exported():
    written = []
    export(written.append, lambda done, total: None)
    return b"".join(written)


def take_back(file):
    restore(lines_of(io.BufferedReader(io.BytesIO(file)), "file"), "file", Tally())


def test_the_audit_record_of_a_pruned_run_survives_an_export_whole(archived):
    Action.objects.filter(pk=act_on(archived("etl", 100), 100).pk).update(case_before=b"before")
    prune(keep(runs=30))
    file = exported()
    Action.objects.all().delete()
    take_back(file)
    assert bytes(Action.objects.get().case_before) == b"before"


def test_a_purge_outlasts_pruning(archived):
    archived("etl", 100, message="secret")
    file = exported()
    erasure.purge(Workflow.objects.all(), "ana", lambda _: None)
    prune(keep(runs=30))
    take_back(file)
    assert Workflow.objects.get().message == ""


def test_an_old_export_does_not_undo_an_ending(archived):
    archived("etl", phase="Running", uid="a")
    Workflow.objects.update(is_imported=False)
    file = exported()
    archived("etl", uid="a")
    take_back(file)
    assert Workflow.objects.get().phase == "Succeeded"
