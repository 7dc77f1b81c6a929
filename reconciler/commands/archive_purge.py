"""Erase all that is stored of a namespace's archived runs, or of every archived run of one name. It cannot be undone.

Each run's name, result and times stay, as does who did what to it and why.
Exit status: 0 all is erased, 1 some runs are still in the cluster or were not agreed to, 2 nothing matches.
"""

from argparse import ArgumentParser, Namespace

from reconciler.commands import options as shared
from reconciler.commands.terminal import ask, progress_bar, say
from reconciler.conf.settings import Settings
from reconciler.db.setup import open_database
from reconciler.errors import RefloatError
from reconciler.utils.phrases import count, listed


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("what", metavar="NS[/NAME]")
    parser.add_argument("--cluster", metavar="NAME", help="only in this cluster (default: in all that are stored)")
    parser.add_argument("--dry-run", action="store_true", help="count what would be erased, and change nothing")
    parser.add_argument("-y", "--yes", action="store_true", help="agree without being asked")


def run(options: Namespace, settings: Settings) -> int:
    namespace, slash, name = options.what.partition("/")
    # "team/$NAME" with the variable unset must not stand for the whole namespace.
    if not namespace or (slash and not name) or not options.what.isprintable():
        raise RefloatError(f"{options.what!r} is neither NAMESPACE nor NAMESPACE/NAME; write one of them.")
    open_database(settings)
    from reconciler.archive import erasure
    from reconciler.models import Workflow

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
            total = erasure.purge(rows, shared.local_actor().name, lambda done: show(done, total))
        say(f"Erased {count(total, 'archived run')} of {options.what} in cluster {clusters}.")
    if stored > total:
        say(f"Left: {count(stored - total, 'run')} still in the cluster or being acted on; delete, then purge again.")
    return int(stored > total and not options.dry_run)
