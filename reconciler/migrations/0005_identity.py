"""A run's title and keywords, which the search index takes in.

SQLite's index stays valid as it is, since the text of a run without keywords does not change.
"""

from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def _text(row: str) -> str:
    named = f"{row}namespace || '/' || {row}name || ' ' || {row}template || ' ' || {row}message"
    return f"{named} || coalesce(' ' || {row}keywords, '')"


_ADD = f"INSERT INTO reconciler_text(rowid, text) VALUES (new.id, {_text('new.')});"
_DROP = f"INSERT INTO reconciler_text(reconciler_text, rowid, text) VALUES ('delete', old.id, {_text('old.')});"
_STATEMENTS = {
    "sqlite": [
        *(f"DROP TRIGGER text_{event}" for event in ("added", "dropped", "changed")),
        f"CREATE TRIGGER text_added AFTER INSERT ON reconciler_workflow BEGIN {_ADD} END",
        f"CREATE TRIGGER text_dropped AFTER DELETE ON reconciler_workflow BEGIN {_DROP} END",
        "CREATE TRIGGER text_changed AFTER UPDATE OF namespace, name, template, message, keywords "
        f"ON reconciler_workflow WHEN {_text('old.')} != {_text('new.')} BEGIN {_DROP} {_ADD} END",
    ],
    "postgresql": [
        "CREATE INDEX workflow_keywords ON reconciler_workflow USING gin (keywords gin_trgm_ops) "
        "WITH (gin_pending_list_limit = 1024)"
    ],
}


def index(apps: object, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in _STATEMENTS[editor.connection.vendor]:
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("reconciler", "0004_causes_crons_history")]
    operations = [
        migrations.AddField("batchitem", "is_refused", models.BooleanField(default=False)),
        migrations.AddField("workflow", "title", models.TextField(null=True)),
        migrations.AddField("workflow", "keywords", models.TextField(null=True)),
        migrations.RunPython(index),
    ]
