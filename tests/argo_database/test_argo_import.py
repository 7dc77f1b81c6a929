import json
from datetime import UTC, datetime, timedelta

import pytest

from reconciler.archive import from_argo
from reconciler.archive.intake import Tally
from reconciler.argo_database.archive import Archive
from reconciler.errors import RefloatError
from reconciler.models import Cluster, Workflow, WorkflowBody
from tests.support.argo_database import ARCHIVE, ArgoDatabase
from tests.support.waiting import until


@pytest.fixture
def bring_in(transactional_db):
    cluster = Cluster.objects.create(key="test", name="test", server="")

    def run(settings, namespaces=(), progress=lambda done, total: None):
        tally = Tally()
        from_argo.import_from_argo(cluster.pk, settings, namespaces, tally, progress)
        return tally

    return run


@pytest.fixture
def fetched(monkeypatch):
    """The names of the runs whose documents the database has sent."""
    names, fetch = [], Archive.fetch

    def noting(*arguments):
        rows = fetch(*arguments)
        names.extend(row.key.name for row in rows if row.document)
        return rows

    monkeypatch.setattr(Archive, "fetch", noting)
    return names


def stored(name):
    return json.loads(WorkflowBody.objects.get(workflow__name=name).parsed().raw)


def names():
    return sorted(Workflow.objects.values_list("name", flat=True))


def noting(text):
    return lambda workflow: workflow["metadata"]["annotations"].update(note=text)


def ending(at, phase="Succeeded"):
    return lambda workflow: workflow["status"].update(finishedAt=f"{at:%Y-%m-%dT%H:%M:%SZ}", phase=phase)


@pytest.mark.parametrize("version", ["v3.5.10", "v4.1.2"])
def test_it_takes_real_rows_whole_and_fetches_none_twice(server, version, bring_in, fetched):
    theirs = ArgoDatabase(server, version)
    theirs.insert(ARCHIVE, rows := theirs.recording["rows"][ARCHIVE])

    assert bring_in(theirs.settings()) == Tally(added=3)
    assert [stored(row["name"]) for row in rows] == [json.loads(row["workflow"]) for row in rows]
    assert bring_in(theirs.settings()) == Tally(unchanged=3)
    assert len(fetched) == 3


def test_it_finds_a_late_row_and_one_that_was_archived_again(theirs, bring_in):
    theirs.insert(ARCHIVE, [theirs.row("retried", uid="b"), theirs.row("kept", uid="c")])
    bring_in(theirs.settings())
    theirs.run(f"DELETE FROM {ARCHIVE} WHERE uid = 'b'")
    again = theirs.row("retried", ending(datetime(2030, 1, 1, tzinfo=UTC), "Failed"), uid="b", finishedat="2030-01-01")
    theirs.insert(ARCHIVE, [again, theirs.row("late", uid="a", finishedat="2020-01-01")])

    assert bring_in(theirs.settings()) == Tally(added=1, updated=1, unchanged=1)
    assert Workflow.objects.get(uid="b").phase == "Failed"


def test_it_pages_through_the_chosen_cluster_and_namespaces(theirs, bring_in, monkeypatch):
    monkeypatch.setattr("reconciler.argo_database.archive._PAGE", 7)
    monkeypatch.setattr(from_argo, "BATCH", 3)
    rows = [theirs.row(f"run-{n:02}", namespace="ab"[n % 2], instanceid=f"i{n % 3}") for n in range(20)]
    others = [theirs.row("elsewhere", namespace="c"), theirs.row("foreign", namespace="a", clustername="west")]
    theirs.insert(ARCHIVE, rows + others)
    steps = []

    assert bring_in(theirs.settings(), ["a", "b"], lambda *step: steps.append(step)) == Tally(added=20)
    assert names() == [row["name"] for row in rows]
    assert (steps[0], steps[-1], steps) == ((0, 20), (20, 20), sorted(steps))


def test_it_skips_counts_and_names_bad_rows_and_never_fetches_an_oversized_one(theirs, bring_in, fetched, monkeypatch):
    monkeypatch.setattr(from_argo, "LARGEST_ROW", 1 << 20)
    bad = [
        theirs.row("huge", noting("x" * (1 << 20))),
        theirs.row("list", workflow="[]"),
        theirs.row("null", workflow="null"),
        theirs.row("odd-nodes", lambda workflow: workflow["status"].update(nodes="none")),
        theirs.row("impostor", lambda workflow: workflow["metadata"].update(uid="another")),
    ]
    theirs.insert(ARCHIVE, [*bad, theirs.row("good"), theirs.row("large", noting("x" * 900_000))])

    tally = bring_in(theirs.settings())
    assert (tally.added, tally.skipped, names()) == (2, 5, ["good", "large"])
    for row in bad:
        assert sum(f"/{row['name']} ({row['uid']})" in reason for reason in tally.reasons) == 1
    assert any("limit of 1 MiB" in reason for reason in tally.reasons)
    assert "huge" not in fetched


def test_a_row_that_the_server_cannot_send_does_not_take_its_batch_with_it(postgres, bring_in):
    with postgres.connect() as connection:
        connection.execute("CREATE DATABASE unchecked ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0")
    theirs = ArgoDatabase(postgres, "v3.5.10", "unchecked?client_encoding=UTF8")
    theirs.insert(ARCHIVE, [theirs.row(name) for name in ("a", "b", "broken", "c")])
    theirs.run(f"UPDATE {ARCHIVE} SET workflow = convert_from('\\x22ff22', 'SQL_ASCII')::json WHERE name = 'broken'")

    tally = bring_in(theirs.settings())
    assert (names(), tally.skipped) == (["a", "b", "c"], 1)
    assert "/broken (" in tally.reasons[0]


def test_it_restores_the_nul_that_postgresql_cannot_hold(postgres, bring_in):
    new, old = ArgoDatabase(postgres), ArgoDatabase(postgres, "v3.5.10")
    new.insert(ARCHIVE, [new.row("new", noting("aARGO_POSTGRES_NULL_REPLACEMENTb"))])
    old.insert(ARCHIVE, [old.row("old", noting("a\0b"))])
    for theirs, name in ((new, "new"), (old, "old")):
        assert bring_in(theirs.settings()) == Tally(added=1)
        assert stored(name)["metadata"]["annotations"]["note"] == "a\0b"


def test_retention_goes_by_the_true_end_whatever_zone_the_columns_are_in(theirs, bring_in, fetched):
    limit = datetime.now(UTC).replace(tzinfo=None) - timedelta(days=30)

    def row(name, hours_left, zone):
        at = limit + timedelta(hours=hours_left)
        return theirs.row(name, ending(at), finishedat=at + timedelta(hours=zone))

    theirs.insert(ARCHIVE, [row("west", 1, -11), row("east", -1, 9), row("ancient", -100, 0)])
    assert bring_in(theirs.settings(keep_runs=timedelta(days=30))) == Tally(added=1, too_old=2)
    assert (names(), sorted(fetched)) == (["west"], ["east", "west"])


def test_a_wrong_cluster_name_is_told_the_names_that_exist(theirs, bring_in):
    assert bring_in(theirs.settings()) == Tally()
    theirs.insert(ARCHIVE, [theirs.row("a", clustername="east"), theirs.row("b", clustername="west")])
    with pytest.raises(RefloatError, match='only of "east" and "west"; set REFLOAT_ARGO_CLUSTER_NAME'):
        bring_in(theirs.settings())


@pytest.mark.parametrize(
    "change", [f"ALTER TABLE {ARCHIVE} DROP COLUMN workflow", f"ALTER TABLE {ARCHIVE} RENAME TO x"]
)
def test_an_unknown_schema_is_refused(theirs, bring_in, change):
    theirs.run(change)
    with pytest.raises(RefloatError, match=r"does not have the schema of Argo 3\.4 to 4\.1 \(.*workflow"):
        bring_in(theirs.settings())


def test_a_wrong_password_is_one_line_that_does_not_show_it(theirs, refloat):
    url = theirs.server.url(theirs.name, "wröng@horse")
    done = refloat("archive", "import", env={"REFLOAT_ARGO_DATABASE_URL": url, "REFLOAT_CLUSTER_NAME": "test"})
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "refused the login" in done.stderr
    assert "horse" not in done.stderr


@pytest.mark.slow
def test_a_kill_in_the_middle_loses_and_duplicates_nothing(postgres, refloat):
    theirs = ArgoDatabase(postgres)
    theirs.insert(ARCHIVE, rows := [theirs.row(f"run-{n}", uid=f"{n:04}") for n in range(700)])
    refloat.env |= theirs.env | {"REFLOAT_CLUSTER_NAME": "test"}
    assert refloat.json("archive", "import", "-n", "empty")["added"] == 0
    # Reading the last document waits for a lock, so the import is sure to be in the middle.
    theirs.run(
        f"ALTER TABLE {ARCHIVE} RENAME TO kept; CREATE FUNCTION gated(uid text, document jsonb) RETURNS jsonb STABLE "
        "AS $$ BEGIN IF uid = '0699' THEN PERFORM pg_advisory_xact_lock_shared(1); END IF; RETURN document; END $$ "
        f"LANGUAGE plpgsql; CREATE VIEW {ARCHIVE} AS SELECT clustername, uid, namespace, name, phase, startedat, "
        "finishedat, xmin, gated(uid, workflow) AS workflow FROM kept"
    )
    with postgres.connect(theirs.name) as gate:
        gate.execute("SELECT pg_advisory_lock(1)")
        running = refloat.start("archive", "import")
        until(lambda: refloat.rows("workflow"), "the first batch", seconds=60)
        running.process.kill()
        running.process.wait()
    before = len(refloat.rows("workflow"))

    tally = refloat.json("archive", "import")
    assert 0 < before < 700
    assert (tally["added"], tally["unchanged"]) == (700 - before, before)
    assert sorted(row["uid"] for row in refloat.rows("workflow")) == [row["uid"] for row in rows]
    assert len(refloat.rows("workflowbody")) == 700
