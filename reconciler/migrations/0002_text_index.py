"""A trigram index on what the search box looks in, which the database itself keeps current.

A later migration that makes SQLite rebuild reconciler_workflow drops the triggers, and must create them again.
"""

from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def _text(row: str) -> str:
    return f"{row}namespace || '/' || {row}name || ' ' || {row}template || ' ' || {row}message"


_ADD = f"INSERT INTO reconciler_text(rowid, text) VALUES (new.id, {_text('new.')});"
_DROP = f"INSERT INTO reconciler_text(reconciler_text, rowid, text) VALUES ('delete', old.id, {_text('old.')});"
SQLITE_TRIGGERS = [
    f"CREATE TRIGGER text_added AFTER INSERT ON reconciler_workflow BEGIN {_ADD} END",
    f"CREATE TRIGGER text_dropped AFTER DELETE ON reconciler_workflow BEGIN {_DROP} END",
    "CREATE TRIGGER text_changed AFTER UPDATE OF namespace, name, template, message ON reconciler_workflow "
    f"WHEN {_text('old.')} != {_text('new.')} BEGIN {_DROP} {_ADD} END",
]
_STATEMENTS = {
    "sqlite": [
        "CREATE VIRTUAL TABLE reconciler_text USING fts5(text, tokenize=trigram, content='', detail=none, columnsize=0)",
        *SQLITE_TRIGGERS,
    ],
    "postgresql": [
        "CREATE EXTENSION IF NOT EXISTS pg_trgm",
        f"CREATE INDEX workflow_text ON reconciler_workflow USING gin (lower({_text('')}) gin_trgm_ops) "
        "WITH (gin_pending_list_limit = 1024)",
    ],
}


def create(apps: object, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in _STATEMENTS[editor.connection.vendor]:
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("reconciler", "0001_initial")]
    operations = [migrations.RunPython(create)]
