"""Importing Argo's own archive. It keeps no place: each time, every key is compared with what is stored."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import chain

import msgspec
from django.db import connection

from reconciler import RefloatError
from reconciler.archive.intake import BATCH, LARGEST_RUN, Arrival, Tally, not_yet_taken, prepare
from reconciler.argo import UnreadableError, Workflow
from reconciler.argo_database.archive import Archive, Key, Row
from reconciler.argo_database.session import ArgoDatabaseError, RowError, Session
from reconciler.conf import Settings
from reconciler.utils import clock

# The driver holds a row three times over, so one of LARGEST_RUN would break the bound on memory.
LARGEST_ROW = LARGEST_RUN // 2
_BATCH_BYTES = 8 * 1024 * 1024
_QUERY_SECONDS = 120
_SORTED_AT_ONCE = 50_000


def import_from_argo(
    cluster_id: int,
    settings: Settings,
    namespaces: Sequence[str],
    tally: Tally,
    progress: Callable[[int, int | None], None],
) -> None:
    """No namespaces stands for all. `progress` is told how many rows are done, and of how many."""
    if not settings.argo_database_url:
        raise RefloatError("Argo's database is not set; set REFLOAT_ARGO_DATABASE_URL, or name a file to import.")
    with closing(Session(settings.argo_database_url, _QUERY_SECONDS)) as session:
        archive = Archive(session, settings.argo_cluster_name, [namespace for namespace in namespaces if namespace])
        archive.check()
        done = 0
        total = None
        with suppress(ArgoDatabaseError):  # a table too large to count in time can still be read
            total = archive.count()
        progress(done, total)
        wanted: list[Key] = []
        for keys in chain(archive.pages(), [[]]):
            wanted += (new := _wanted(cluster_id, keys, settings, tally))
            done += len(keys) - len(new)
            progress(done, total and max(done, total))
            if len(wanted) >= _SORTED_AT_ONCE or not keys:
                # In order of time, a batch changes a few pages of each index instead of one a run.
                wanted.sort(key=_ended)
                for size in _take_in(cluster_id, _batches(archive, wanted), settings, tally):
                    done += size
                    progress(done, total and max(done, total))
                wanted = []


def _ended(key: Key) -> float:
    return key.ended_by.timestamp() if key.ended_by else 0


def _take_in(cluster_id: int, batches: Iterator[list[Row]], settings: Settings, tally: Tally) -> Iterator[int]:
    """Yields the size of each batch. One is parsed while the last is stored."""
    with ThreadPoolExecutor(1) as writer:
        storing = writer.submit(lambda: None)
        try:
            for rows in batches:
                size = len(rows)
                store = prepare(cluster_id, _arrivals(rows, tally), settings, tally)
                storing.result()
                storing = writer.submit(store)
                yield size
            storing.result()
        finally:
            writer.submit(lambda: connection.close())


def _wanted(cluster_id: int, keys: Sequence[Key], settings: Settings, tally: Tally) -> list[Key]:
    now = clock.now()
    recent = {key.uid: key for key in keys if not settings.retention.is_past(key.phase, key.ended_by, now)}
    uids = not_yet_taken(cluster_id, {uid: key.mark for uid, key in recent.items()})
    tally.too_old += len(keys) - len(recent)
    tally.unchanged += len(recent) - len(uids)
    return [recent[uid] for uid in uids]


def _batches(archive: Archive, keys: Sequence[Key]) -> Iterator[list[Row]]:
    """Small rows come first, the next batch while this one is stored. That also tells the sizes of the rest."""
    large: list[Row] = []
    with ThreadPoolExecutor(1) as fetcher:
        starts = range(0, len(keys), BATCH)
        fetches = (fetcher.submit(archive.fetch, keys[at : at + BATCH], _BATCH_BYTES // BATCH) for at in starts)
        coming = next(fetches, None)
        while coming:
            rows = coming.result()
            coming = next(fetches, None)
            large += [row for row in rows if _is_still_to_fetch(row)]
            yield [row for row in rows if not _is_still_to_fetch(row)]
    large.sort(key=lambda row: row.size)
    while large:
        # Room to spare, in case a row is archived again meanwhile.
        largest = min(2 * large[-1].size, LARGEST_ROW)
        many = min(max(1, _BATCH_BYTES // large[-1].size), BATCH)
        yield archive.fetch([row.key for row in large[-many:]], largest)
        del large[-many:]


def _is_still_to_fetch(row: Row) -> bool:
    return row.document is None and not row.problem and row.size <= LARGEST_ROW


def _arrivals(rows: list[Row], tally: Tally) -> Iterator[Arrival]:
    """It empties `rows`, so that no document is held twice."""
    rows.sort(key=lambda row: _ended(row.key), reverse=True)
    while rows:
        key = rows[-1].key
        try:
            workflow = Workflow.parse(_compact_document(rows.pop()))
        except (UnreadableError, msgspec.DecodeError, RecursionError) as error:
            tally.skip(str(key), f"it is not a readable workflow ({error})")
        except RowError as error:
            tally.skip(str(key), str(error))
        else:
            if (workflow.meta.uid, workflow.namespace) == (key.uid, key.namespace):
                yield Arrival(workflow, mark=key.mark)
            else:
                tally.skip(str(key), "its document has another UID or namespace than its row")


def _compact_document(row: Row) -> bytes:
    if row.size > LARGEST_ROW:
        raise RowError(f"it is larger than the limit of {LARGEST_ROW >> 20} MiB")
    if row.document is None:
        raise RowError(row.problem or "it changed while it was read; import again")
    return msgspec.json.format(row.document, indent=-1)
