import gzip
import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from reconciler import RefloatError
from reconciler.archive import erasure, from_argo, from_files, retention, upkeep
from reconciler.archive.export import export
from reconciler.archive.intake import Tally
from reconciler.cli import (
    Parser,
    ask,
    connect,
    flags,
    is_terminal,
    print_json,
    progress,
    progress_bar,
    say,
    warn,
    write_bytes,
)
from reconciler.cli.base import RefloatCommand
from reconciler.cluster import Identity
from reconciler.conf import Settings
from reconciler.db.setup import open_database
from reconciler.models import Cluster, Workflow
from reconciler.utils import count, listed

_WORTH_NEW_STATISTICS = 1000


class Command(RefloatCommand):
    help = "Fill, save and trim the archive of runs."

    def add_verbs(self, parser: Parser) -> None:
        importing = parser.add_verb(_import)
        importing.add_argument(
            "files",
            nargs="*",
            metavar="FILE",
            help="an export, a dump, a folder of dumps, or - for standard input (default: Argo's database)",
        )
        importing.add_argument("--context", help="the kubeconfig context of the cluster that the runs belong to")
        flags.add_namespaces(importing)
        flags.add_output(importing)

        exporting = parser.add_verb(_export)
        exporting.add_argument("file", metavar="FILE", help="where to write it, or - for standard output")
        exporting.add_argument("--force", action="store_true", help="replace FILE if it exists")

        prune = parser.add_verb(_prune)
        prune.add_argument("--dry-run", action="store_true", help="count what would be deleted, and change nothing")
        flags.add_output(prune)

        purge = parser.add_verb(_purge)
        purge.add_argument("what", metavar="NS[/NAME]")
        purge.add_argument("--cluster", metavar="NAME", help="only in this cluster (default: in all that are stored)")
        purge.add_argument("--dry-run", action="store_true", help="count what would be erased, and change nothing")
        purge.add_argument("-y", "--yes", action="store_true", help="agree without being asked")


def _import(options: Namespace, settings: Settings) -> int:
    """Take runs into the archive: from Argo's own database, or from exports and kubectl dumps. It is safe to repeat.

    Exit status: 0 all was taken in, 1 something was skipped, 2 could not read.
    """
    if not options.files and not settings.argo_database_url:
        raise RefloatError("There is nothing to import from; name a FILE, or set REFLOAT_ARGO_DATABASE_URL.")
    open_database(settings)
    tally = Tally()
    try:
        with progress_bar("Importing") as show:
            if options.files:
                from_files.import_files(
                    options.files, lambda: _cluster_id(options, settings), settings, options.namespace, tally, show
                )
            else:
                from_argo.import_from_argo(_cluster_id(options, settings), settings, options.namespace, tally, show)
    finally:
        for reason in tally.reasons:
            warn(f"Skipped {reason}")
    if tally.added >= _WORTH_NEW_STATISTICS:
        upkeep.refresh_statistics()
    if options.output == "json":
        print_json(asdict(tally))
    elif options.files or tally.added or tally.updated or tally.skipped or is_terminal():
        say(_summary(tally))
    return int(bool(tally.skipped))


def _cluster_id(options: Namespace, settings: Settings) -> int:
    """No request is made, so the cluster need not exist any more."""
    if settings.cluster_name:
        identity = Identity.named(settings.cluster_name)
    else:
        try:
            identity = connect(options, settings).identity
        except RefloatError as error:
            raise RefloatError(f"{error} Or say which cluster the runs belong to with REFLOAT_CLUSTER_NAME.") from None
    described = {"name": identity.name[:253], "server": identity.server}
    return Cluster.objects.get_or_create(key=identity.key, defaults=described)[0].pk


def _summary(tally: Tally) -> str:
    others = {
        "updated": tally.updated,
        "already here": tally.unchanged,
        "past retention": tally.too_old,
        "skipped": tally.skipped,
    }
    records = f" and {count(tally.other_records, 'other record')}" if tally.other_records else ""
    parts = [f"Added {count(tally.added, 'run')}{records}", *(f"{n:,} {what}" for what, n in others.items() if n)]
    return "; ".join(parts) + "."


def _export(options: Namespace, settings: Settings) -> None:
    """Write every run, incident, audit record and user to one file, which `refloat archive import` reads back.

    It holds whole workflows, with their parameter values. A name that ends in .gz is compressed.
    """
    open_database(settings)
    if options.file == "-":
        export(write_bytes, lambda done, total: None)
        return
    path = Path(options.file)
    if path.exists() and not (options.force and path.is_file()):
        step = "pass --force to replace it" if path.is_file() else "name a file, or - for standard output"
        raise RefloatError(f"{path} exists; {step}.")
    try:
        with _whole_or_not_at_all(path) as file, progress_bar("Exporting") as show:
            counts = export(file.write, show)
    except OSError as error:
        raise RefloatError(f"{path} cannot be written ({error.strerror}); name another place.") from None
    say(f"Wrote {count(counts['run'], 'run')} and {count(counts['action'], 'audit record')} to {path}.")


@contextmanager
def _whole_or_not_at_all(path: Path) -> Iterator[Any]:
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("xb") as file:
            if path.suffix == ".gz":
                with gzip.GzipFile(path.stem, "wb", 3, file) as compressed:
                    yield compressed
            else:
                yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _prune(options: Namespace, settings: Settings) -> None:
    """Delete archived runs and audit records that are older than the retention settings. A live run is never deleted.

    The ages are REFLOAT_KEEP_RUNS, REFLOAT_KEEP_FAILED_RUNS and REFLOAT_KEEP_AUDIT.
    """
    if not settings.retention.is_set:
        warn("No age is set, so everything is kept; set REFLOAT_KEEP_RUNS, such as to 90d.")
    open_database(settings)
    with progress() as show:
        show("Looking for old records")
        if options.dry_run:
            done = retention.due(settings.retention)
        else:
            done = retention.prune(settings.retention, lambda so_far: show(f"Deleted {sum(asdict(so_far).values()):,}"))
    if options.output == "json":
        print_json(asdict(done) | {"dry_run": options.dry_run})
    else:
        runs = f"{count(done.runs, 'run')} that succeeded, {done.failed_runs:,} that did not"
        verb = "Would delete" if options.dry_run else "Deleted"
        say(f"{verb} {runs}, and {count(done.audit_records, 'audit record')}.")


def _purge(options: Namespace, settings: Settings) -> int:
    """Erase what is stored of a namespace's archived runs, or of those of one name. It cannot be undone.

    Each run's name, result and times stay, as does who did what to it and why.
    Exit status: 0 all is erased, 1 some runs are still in the cluster or were not agreed to, 2 nothing matches.
    """
    namespace, slash, name = options.what.partition("/")
    # "team/$NAME" with the variable unset must not stand for the whole namespace.
    if not namespace or (slash and not name) or not options.what.isprintable():
        raise RefloatError(f"{options.what!r} is neither NAMESPACE nor NAMESPACE/NAME; write one of them.")
    open_database(settings)
    rows = Workflow.objects.filter(namespace=namespace, **({"name": name} if name else {}))
    rows = rows if options.cluster is None else rows.filter(cluster__name=options.cluster)
    if not (stored := rows.count()):
        raise RefloatError(f"No run of {options.what} is stored; check the name, and REFLOAT_HOME.")
    total = erasure.idle(rows).count()
    clusters = listed(rows.order_by("cluster__name").values_list("cluster__name", flat=True).distinct())
    what = f"{count(total, 'archived run')} of {options.what} in cluster {clusters}"
    if options.dry_run:
        say(f"Would erase {what}.")
    elif total:
        if not options.yes and ask(f"This erases {what}, for good. Type {options.what} to go ahead: ") != options.what:
            say("Nothing was changed.")
            return 1
        with progress_bar("Erasing") as show:
            total = erasure.purge(rows, flags.local_actor().name, lambda done: show(done, total))
        say(f"Erased {count(total, 'archived run')} of {options.what} in cluster {clusters}.")
    if stored > total:
        say(f"Left: {count(stored - total, 'run')} still in the cluster or being acted on; delete, then purge again.")
    return int(stored > total and not options.dry_run)
