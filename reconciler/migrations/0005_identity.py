"""A run's title and keywords, which the search index takes in.

SQLite's index stays valid as it is, since the text of a run without keywords does not change.
"""

from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def _triggers(has_keywords: bool) -> list[str]:
    def text(row: str) -> str:
        named = f"{row}namespace || '/' || {row}name || ' ' || {row}template || ' ' || {row}message"
        return f"{named} || coalesce(' ' || {row}keywords, '')" if has_keywords else named

    add = f"INSERT INTO reconciler_text(rowid, text) VALUES (new.id, {text('new.')});"
    drop = f"INSERT INTO reconciler_text(reconciler_text, rowid, text) VALUES ('delete', old.id, {text('old.')});"
    columns = "namespace, name, template, message" + ", keywords" * has_keywords
    return [
        *(f"DROP TRIGGER text_{event}" for event in ("added", "dropped", "changed")),
        f"CREATE TRIGGER text_added AFTER INSERT ON reconciler_workflow BEGIN {add} END",
        f"CREATE TRIGGER text_dropped AFTER DELETE ON reconciler_workflow BEGIN {drop} END",
        f"CREATE TRIGGER text_changed AFTER UPDATE OF {columns} "
        f"ON reconciler_workflow WHEN {text('old.')} != {text('new.')} BEGIN {drop} {add} END",
    ]


_INDEX = (
    "CREATE INDEX workflow_keywords ON reconciler_workflow USING gin (keywords gin_trgm_ops) "
    "WITH (gin_pending_list_limit = 1024)"
)


def index(apps: object, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in _triggers(has_keywords=True) if editor.connection.vendor == "sqlite" else [_INDEX]:
        editor.execute(statement)


def unindex(apps: object, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.vendor == "sqlite":
        for statement in ["UPDATE reconciler_workflow SET keywords = NULL", *_triggers(has_keywords=False)]:
            editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("reconciler", "0004_causes_crons_history")]
    operations = [
        migrations.AddField("batchitem", "is_refused", models.BooleanField(default=False)),
        migrations.AddField("workflow", "title", models.TextField(null=True)),
        migrations.AddField("workflow", "keywords", models.TextField(null=True)),
        migrations.RunPython(index, unindex),
    ]
