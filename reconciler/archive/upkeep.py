"""What a database needs after many rows have come or gone."""

from django.db import connection

from reconciler.models import Action, Failure, Incident, Label, LabelSet, Workflow, exclusive
from reconciler.utils import clock

# A writer that waits for SQLite looks again every 0.1 s.
PAUSE_SECONDS = 0.12
_JOINED = (Workflow, LabelSet, Label, Incident, Action, Failure)


def refresh_statistics() -> None:
    """Without them a list may be answered from the wrong index."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("PRAGMA analysis_limit=20000")
        for model in _JOINED:
            cursor.execute(f"ANALYZE {model._meta.db_table}")
        if connection.vendor == "sqlite":
            # It records nothing of an empty partial index, and then takes it for a large one.
            # An empty table is left without statistics, which would mislead as soon as it fills.
            cursor.executemany(
                "INSERT INTO sqlite_stat1 SELECT tbl_name, name, '1 1' FROM sqlite_master WHERE type = 'index' "
                "AND tbl_name = %s AND name NOT IN (SELECT idx FROM sqlite_stat1 WHERE idx IS NOT NULL) "
                "AND instr(sql, ' WHERE ') AND tbl_name IN (SELECT tbl FROM sqlite_stat1)",
                [[model._meta.db_table] for model in _JOINED],
            )


def scrub_storage() -> None:
    """SQLite keeps erased text in its search index and its log until they are rewritten."""
    if connection.vendor != "sqlite":
        return
    with connection.cursor() as cursor:
        pages = -500  # a negative number starts a merge of the whole index, and a positive one continues it
        while True:
            before = connection.connection.total_changes
            with exclusive():
                cursor.execute("INSERT INTO reconciler_text(reconciler_text, rank) VALUES ('merge', %s)", [pages])
            if connection.connection.total_changes - before < 2:
                break
            pages = abs(pages)
            clock.sleep(PAUSE_SECONDS)
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
