"""Taking in an export. What the database already has stays as it is, so it is safe to repeat."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from typing import Any

import msgspec
from django.core.exceptions import ValidationError
from django.db import DataError, IntegrityError, connection, transaction
from zstandard import ZstdError

from reconciler import RefloatError
from reconciler.actions.previews import without_values
from reconciler.archive import erasure
from reconciler.archive.export_lines import Line
from reconciler.archive.intake import BATCH, Tally
from reconciler.archive.tables import RUN, TABLES, Table, read_value
from reconciler.argo import Pod, decode_meta
from reconciler.argo import workflow as argo
from reconciler.mirror import masking, storing
from reconciler.models import (
    Action,
    BatchItem,
    Breaker,
    Incident,
    LogTail,
    Revision,
    Workflow,
    compress,
    decompress,
    exclusive,
)

_BATCH_BYTES = 16 * 1024 * 1024
_BY_NAME = {table.name: table for table in TABLES}
_BAD_RECORD = (ValueError, TypeError, KeyError, OverflowError, ZstdError, ValidationError, DataError, IntegrityError)


def restore(lines: Iterable[tuple[int, Line | str]], source: str, tally: Tally) -> None:
    restorer = _Restorer(source, tally)
    waiting = list[tuple[int, Line]]()
    size = 0
    try:
        for number, line in lines:
            if isinstance(line, str):
                tally.skip(f"{source}, line {number}", line)
                continue
            waiting.append((number, line))
            size += len(line.manifest) + len(str(line.fields.get("case_before") or ""))
            if len(waiting) >= BATCH or size > _BATCH_BYTES:
                full = waiting
                waiting = []
                size = 0
                restorer.store(full)
    except RefloatError:
        restorer.store(waiting)
        raise
    restorer.store(waiting)


class _Restorer:
    def __init__(self, source: str, tally: Tally) -> None:
        self._source = source
        self._tally = tally
        self._ids: defaultdict[Any, dict[int, int]] = defaultdict(dict)  # by model: theirs -> ours
        self._erased_incidents: list[object] = []  # by their IDs, so that their remarks are left out too

    def store(self, lines: list[tuple[int, Line]]) -> None:
        for name, group in groupby(lines, key=lambda pair: pair[1].table):
            if name not in _BY_NAME:
                raise RefloatError(f"{self._source} has records that a newer Refloat wrote; upgrade to read it.")
            with exclusive():
                (self._store_runs if name == RUN else self._store_others)(_BY_NAME[name], list(group))

    def _store_runs(self, table: Table, lines: list[tuple[int, Line]]) -> None:
        records: dict[tuple[int, str], storing.Record] = {}
        for number, line in lines:
            try:
                row = self._instance(table, line)
                manifest = bytes(line.manifest)
                pods = msgspec.json.decode(line.pods, type=list[Pod])
                vars(row).update(storing.identity_columns(argo.Workflow.parse(manifest), pods))
                record = storing.Record.of(row, manifest, bytes(line.pods), decode_meta(manifest).labels)
                records[row.cluster_id, row.uid] = record
            except _BAD_RECORD as error:
                self._skip(number, error)
        updated = 0
        for ours in Workflow.objects.filter(uid__in=[uid for _, uid in records]):
            if theirs := records.get(key := (ours.cluster_id, ours.uid)):
                if _is_better(theirs.row, ours):
                    theirs.row.pk = ours.pk
                    theirs.row.label_set_id = ours.label_set_id
                    updated += 1
                else:
                    del records[key]
                    self._tally.unchanged += 1
        if records:
            storing.save(list(records.values()), stored_at=None)
        self._tally.added += len(records) - updated
        self._tally.updated += updated

    def _store_others(self, table: Table, lines: list[tuple[int, Line]]) -> None:
        Revision.advance()
        for number, line in lines:
            try:
                with transaction.atomic():
                    self._store_one(table, line)
            except _BAD_RECORD as error:
                self._skip(number, error)

    def _store_one(self, table: Table, line: Line) -> None:
        if line.fields.get("incident") in self._erased_incidents:
            return
        row = self._instance(table, line)
        rows = table.model.objects
        identity = {(column := table.fields[name].attname): getattr(row, column) for name in table.identity}
        if known := rows.filter(**identity).values_list("pk", flat=True).first() or _join_open_twin(row):
            self._ids[table.model][line.id] = known
            return
        erased = Workflow.objects.filter(pk=getattr(row, "workflow_id", None) or 0).exclude(erased_at=None).first()
        if erased and isinstance(row, Incident | LogTail):
            self._erased_incidents += [line.id] if isinstance(row, Incident) else []
            return
        # Links to audit records hold their IDs, so they are kept where they can be.
        row.pk = line.id if 0 < line.id < 2**62 and not rows.filter(pk=line.id).exists() else None
        row.save(force_insert=True)
        _keep_sequence_ahead(table, row.pk)
        if erased and erased.is_purged:
            erasure.erase_from_audit([row.workflow_id])
        self._ids[table.model][line.id] = row.pk
        self._tally.other_records += 1

    def _instance(self, table: Table, line: Line) -> Any:
        if line.fields.keys() - table.fields.keys():
            raise RefloatError(f"{self._source} has fields that a newer Refloat wrote; upgrade to read it.")
        values = {}
        for name, field in table.fields.items():
            if name in line.fields:
                value = line.fields[name]
                values[field.attname] = self._target(field, value) if field.is_relation else read_value(field, value)
            elif not (field.null or field.blank or field.has_default()):
                raise ValueError(f"it has no {name}")
        return _masked(table.model(**values))

    def _target(self, field: Any, reference: Any) -> int | None:
        if field.related_model is Workflow:
            cluster, uid = reference
            rows = Workflow.objects.filter(cluster=self._ids[_BY_NAME["cluster"].model].get(cluster, 0), uid=uid)
            found = rows.values_list("pk", flat=True).first()
        else:
            found = self._ids[field.related_model].get(reference)
        if found is None and not field.null:
            raise ValueError(f"its {field.name} is not in the file")
        return found

    def _skip(self, number: int, error: Exception) -> None:
        why = " ".join(error.messages) if isinstance(error, ValidationError) else str(error)
        self._tally.skip(f"{self._source}, line {number}", why)


def _join_open_twin(theirs: Any) -> int | None:
    """A console that ran before the import has opened its own for the same thing. Return the ID of that one."""
    if not isinstance(theirs, Incident | Breaker) or theirs.closed_at:
        return None
    ours: Any
    if isinstance(theirs, Breaker):
        ours = Breaker.objects.open().filter(cluster=theirs.cluster_id, kind=theirs.kind).first()
        return ours.pk if ours else None
    about = {"cron": theirs.cron_id} if theirs.cron_id else {"workflow": theirs.workflow_id, "kind": theirs.kind}
    ours = Incident.objects.open().filter(**about).first()
    if ours and theirs.opened_at < ours.opened_at:
        ours.opened_at = theirs.opened_at
        ours.acknowledged_by = ours.acknowledged_by or theirs.acknowledged_by
        ours.muted_until = ours.muted_until or theirs.muted_until
        ours.save()
    return ours.pk if ours else None


def _masked(row: Any) -> Any:
    if isinstance(row, Incident):
        row.finding = masking.finding(row.finding)
    elif isinstance(row, Workflow):
        row.warnings = row.warnings and list(map(masking.finding, row.warnings))
    elif isinstance(row, Action) and masking.is_on():
        before = row.case_before and msgspec.json.decode(decompress(row.case_before))
        row.case_before = compress(masking.dump(before)) if before else None
        row.writes = erasure.without_bodies(row.writes)
        row.preview = without_values(row.preview) | {"writes": erasure.without_bodies(row.preview["writes"])}
    elif isinstance(row, BatchItem) and row.agreed:
        row.agreed = without_values(row.agreed)
    return row


def _is_better(theirs: Workflow, ours: Workflow) -> bool:
    """Only a watcher changes a live run, and an erasure or a repair is never undone."""
    if not ours.gone_at or not theirs.gone_at or ours.erased_at or ours.amended_at or theirs.erased_at:
        return False
    if ours.finished_at and (not theirs.finished_at or theirs.finished_at < ours.finished_at):
        return False
    return bool(theirs.amended_at) or (
        not theirs.is_imported and (ours.is_imported or theirs.stored_at > ours.stored_at)
    )


def _keep_sequence_ahead(table: Table, pk: int) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT setval(s, %s) FROM pg_get_serial_sequence(%s, 'id') s "
                "WHERE coalesce(pg_sequence_last_value(s::regclass), 0) < %s",
                [pk, table.model._meta.db_table, pk],
            )
