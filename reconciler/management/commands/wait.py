import queue
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from datetime import timedelta
from functools import partial

from reconciler import RefloatError
from reconciler.argo import Name
from reconciler.cli import connect, console_for, flags, say, warn, workflow_name
from reconciler.cli.base import RefloatCommand
from reconciler.cli.remote.waiting import wait_through
from reconciler.client.records import run_named
from reconciler.cluster import Ending, Verdict, read_afresh, wait_for
from reconciler.conf import Settings
from reconciler.utils import clock, format_duration

DEFAULT_STUCK_FOR = timedelta(minutes=10)


class Command(RefloatCommand):
    help = """Wait for workflows to end, like `argo wait`, but without hanging on one that is stuck or deleted.

    Exit status: 0 all succeeded, 1 one failed or was deleted, 2 could not look, 3 one is stuck, 4 timed out.
    With several workflows it is the highest of these.
    """

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("workflows", nargs="+", metavar="NS/NAME")
        parser.add_argument(
            "--timeout", type=flags.duration, metavar="D", help="give up after this long (default: never)"
        )
        parser.add_argument(
            "--stuck-for",
            type=flags.duration,
            metavar="D",
            help="give up on a workflow that has been stuck this long (default: 10m, or --grace)",
        )
        flags.add_cluster(parser, several_namespaces=False)
        flags.add_server(parser)

    def run(self, options: Namespace, settings: Settings) -> int:
        waits = _waits(options, settings)
        names = dict.fromkeys(waits)
        deadline = None if options.timeout is None else clock.monotonic() + max(options.timeout.total_seconds(), 0.2)
        verdicts: queue.SimpleQueue[tuple[Name, Verdict]] = queue.SimpleQueue()

        def follow(name: Name) -> None:
            try:
                verdict = waits[name]()
            except Exception as error:  # a thread that died in silence would hang the command
                verdict = Verdict(Ending.UNSEEN, (str(error) if isinstance(error, RefloatError) else repr(error),))
            verdicts.put((name, verdict))

        for name in names:
            threading.Thread(target=follow, args=(name,), daemon=True).start()
        worst = Ending.SUCCEEDED
        while names:
            try:
                name, verdict = verdicts.get(
                    timeout=None if deadline is None else clock.real_seconds(deadline - clock.monotonic())
                )
            except queue.Empty:
                for name in names:
                    say(f"{'/'.join(name)} has not ended after {format_duration(options.timeout)}")
                return Ending.TIMED_OUT
            del names[name]
            worst = max(worst, verdict.ending)
            for line in verdict.lines:
                (warn if verdict.ending is Ending.UNSEEN else say)(line)
        return worst


def _waits(options: Namespace, settings: Settings) -> dict[Name, Callable[[], Verdict]]:
    """Each run is read first, so that a wrong name fails at once."""
    given = [length for length in (options.stuck_for, options.grace) if length is not None]
    stuck_for = max(given, default=DEFAULT_STUCK_FOR)
    if console := console_for(options, settings):
        names = dict.fromkeys(workflow_name(text, options, None) for text in options.workflows)
        return {
            name: partial(wait_through, console, run_named(console, name, options.context), stuck_for) for name in names
        }
    cluster = connect(options, settings)
    names = dict.fromkeys(workflow_name(text, options, cluster) for text in options.workflows)
    return {
        name: partial(wait_for, cluster, read_afresh(cluster, name, settings), settings, stuck_for, bool(given))
        for name in names
    }
