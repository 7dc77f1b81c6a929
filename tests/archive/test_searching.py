"""Both ways of finding a page give what a plain scan would."""

import random

import pytest
from django.db import connection
from django.http import QueryDict

from console.services.search import WorkflowSearch
from reconciler.actors import Actor, Door
from reconciler.archive.upkeep import refresh_statistics
from reconciler.models import Incident, Workflow, search

QUERIES = ["q=sweep", "q=SWEEP-1", "q=team/etl", "q=etl 1", "q=zürich", 'q=100% "full"', "q=a_b", "q=uid-7", "q=absent"]
QUERIES += ["selector=env=old", "selector=env", "selector=env!=old", "selector=env in (old,new)&q=etl", "selector=env="]
QUERIES += [
    "phase=Failed&q=etl",
    "phase=Failed&sort=name",
    "selector=env=new&sort=-duration",
    "sort=-phase",
    "sort=namespace",
]
QUERIES += ["where=live", "where=live&q=e", "where=archived&selector=env&q=eep&phase=Failed"]


def paged(query):
    found, cursor = [], ""
    while cursor is not None:
        page = WorkflowSearch(QueryDict(f"{query}&cursor={cursor}")).page(Actor("ana", Door.API), 3)
        found, cursor = found + [row.uid for row in page.rows], page.next_cursor
    return found


@pytest.mark.slow
def test_the_index_and_the_walk_agree(archived, monkeypatch):
    chance = random.Random(1)
    for index in range(60):
        labels = {"env": "old" if index > 50 else chance.choice(["new", ""])} if index % 4 else {}
        message = chance.choice(["", 'Disk 100% "full"', "in Zürich", "a_b", "axb"])
        name, phase = f"{chance.choice(['sweep', 'etl'])}-{index}", chance.choice(["Failed", "Succeeded"])
        archived(name, index // 2, phase, f"uid-{index}", labels, message=message)
    Workflow.objects.filter(name__endswith="3").update(gone_at=None)
    for query in QUERIES:
        form = WorkflowSearch(QueryDict(query))
        assert form.is_valid()
        scanned = sorted(form.matching(Actor("ana", Door.API)).values_list("uid", flat=True))
        ways = []
        for nearest in (0, 2, 100):
            monkeypatch.setattr(search, "NEAREST_PAGES", nearest)
            ways.append(paged(query))
        assert ways[0] == ways[1] == ways[2], query
        assert (sorted(ways[0]), bool(scanned)) == (scanned, query != "q=absent"), query


def test_the_index_follows_changes(archived, monkeypatch):
    monkeypatch.setattr(search, "NEAREST_PAGES", 0)
    archived("etl", 2, "Failed", "a", message="quota")
    archived("etl", 1, "Failed", "a", message="evicted")
    assert (paged("q=quota"), paged("q=evicted")) == ([], ["a"])
    Workflow.objects.all().delete()
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            assert cursor.execute("SELECT rowid FROM reconciler_text('quo OR evi OR etl')").fetchall() == []


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite's query names its index")
def test_postgresql_can_answer_from_the_trigram_index(db):
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL enable_seqscan = off")
    assert "workflow_text" in Workflow.objects.filter(*search.Wanted(["sweep"])._narrowing()).explain()


@pytest.mark.skipif(connection.vendor != "sqlite", reason="it is about SQLite's statistics")
def test_statistics_do_not_send_small_queries_through_the_archive(archived):
    for index in range(30):
        archived(f"etl-{index}")
    refresh_statistics()
    with connection.cursor() as cursor:
        cursor.execute(
            "UPDATE sqlite_stat1 SET stat = replace(stat, '30', '1000000') WHERE tbl = 'reconciler_workflow'"
        )
        cursor.execute("ANALYZE sqlite_master")
    try:
        plan = Incident.objects.roots().select_related("workflow").explain()
        assert "reconciler_workflow USING INTEGER PRIMARY KEY" in plan, plan
        assert "workflow_live" in Workflow.objects.live().values("cluster", "namespace").distinct().explain()
    finally:
        with connection.cursor() as cursor:
            cursor.execute("DELETE FROM sqlite_stat1")
            cursor.execute("ANALYZE sqlite_master")


@pytest.mark.skipif(connection.vendor != "sqlite", reason="it is about SQLite's statistics")
def test_statistics_taken_before_the_first_mirror_do_not_mislead(archived):
    refresh_statistics()
    with connection.cursor() as cursor:
        assert cursor.execute("SELECT * FROM sqlite_stat1 WHERE tbl = 'reconciler_workflow'").fetchall() == []
        cursor.execute("ANALYZE sqlite_master")
    warned = Workflow.objects.live().filter(cluster__in=[archived("etl").cluster_id], warnings__isnull=False)
    for rows in (warned, warned.order_by("-created_at"), warned.filter(namespace="a").order_by("-created_at")):
        assert "workflow_warned" in rows.explain()
