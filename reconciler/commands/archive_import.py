"""Take runs into the archive: from Argo's own database, or from exports and kubectl dumps. It is safe to repeat.

Exit status: 0 all was taken in, 1 something was skipped, 2 could not read.
"""

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING

from reconciler.commands import options as shared
from reconciler.commands.sources import connect
from reconciler.commands.terminal import print_json, progress_bar, say, warn
from reconciler.conf.settings import Settings
from reconciler.db.setup import open_database
from reconciler.errors import RefloatError
from reconciler.utils.phrases import count

if TYPE_CHECKING:
    from reconciler.archive.intake import Tally

_WORTH_NEW_STATISTICS = 1000


def add_arguments(parser: ArgumentParser) -> None:
    text = "an export, a dump, a folder of dumps, or - for standard input (default: Argo's database)"
    parser.add_argument("files", nargs="*", metavar="FILE", help=text)
    parser.add_argument("--context", help="the kubeconfig context of the cluster that the runs belong to")
    text = "only this namespace; may be repeated (default: all)"
    parser.add_argument(
        "-n", "--namespace", action="append", default=[], type=shared.namespace_name, metavar="NS", help=text
    )
    shared.add_output(parser)


def run(options: Namespace, settings: Settings) -> int:
    if not options.files and not settings.argo_database_url:
        raise RefloatError("There is nothing to import from; name a FILE, or set REFLOAT_ARGO_DATABASE_URL.")
    open_database(settings)
    from reconciler.archive import upkeep
    from reconciler.archive.from_argo import import_from_argo
    from reconciler.archive.from_files import import_files
    from reconciler.archive.intake import Tally

    tally = Tally()
    try:
        with progress_bar("Importing") as show:
            if options.files:
                import_files(
                    options.files, lambda: _cluster_id(options, settings), settings, options.namespace, tally, show
                )
            else:
                import_from_argo(_cluster_id(options, settings), settings, options.namespace, tally, show)
    finally:
        for reason in tally.reasons:
            warn(f"Skipped {reason}")
    if tally.added >= _WORTH_NEW_STATISTICS:
        upkeep.refresh_statistics()
    if options.output == "json":
        print_json(asdict(tally))
    elif options.files or tally.added or tally.updated or tally.skipped or sys.stdout.isatty():
        say(_summary(tally))
    return int(bool(tally.skipped))


def _cluster_id(options: Namespace, settings: Settings) -> int:
    """No request is made, so the cluster need not exist any more."""
    from reconciler.cluster.interface import Identity
    from reconciler.models import Cluster

    if settings.cluster_name:
        identity = Identity.named(settings.cluster_name)
    else:
        try:
            identity = connect(options, settings).identity
        except RefloatError as error:
            raise RefloatError(f"{error} Or say which cluster the runs belong to with REFLOAT_CLUSTER_NAME.") from None
    described = {"name": identity.name[:253], "server": identity.server}
    return Cluster.objects.get_or_create(key=identity.key, defaults=described)[0].pk


def _summary(tally: "Tally") -> str:
    others = {
        "updated": tally.updated,
        "already here": tally.unchanged,
        "past retention": tally.too_old,
        "skipped": tally.skipped,
    }
    records = f" and {count(tally.other_records, 'other record')}" if tally.other_records else ""
    parts = [f"Added {count(tally.added, 'run')}{records}", *(f"{n:,} {what}" for what, n in others.items() if n)]
    return "; ".join(parts) + "."
