"""Delete archived runs and audit records that are older than the retention settings. A live run is never deleted.

The ages are REFLOAT_KEEP_RUNS, REFLOAT_KEEP_FAILED_RUNS and REFLOAT_KEEP_AUDIT.
"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from reconciler.commands import options as shared
from reconciler.commands.terminal import print_json, progress, say, warn
from reconciler.conf.settings import Settings
from reconciler.db.setup import open_database
from reconciler.utils.phrases import count


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="count what would be deleted, and change nothing")
    shared.add_output(parser)


def run(options: Namespace, settings: Settings) -> int:
    if not settings.retention.is_set:
        warn("No age is set, so everything is kept; set REFLOAT_KEEP_RUNS, such as to 90d.")
    open_database(settings)
    from reconciler.archive import retention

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
    return 0
