from argparse import ArgumentParser, Namespace

from reconciler import Actor, Door, RefloatError
from reconciler.cli import connect, console_for, flags, workflow_name, write_bytes
from reconciler.cli.base import RefloatCommand
from reconciler.cli.stored import timings_for
from reconciler.client.records import run_named
from reconciler.cluster import dump_of, read_afresh
from reconciler.conf import Settings


class Command(RefloatCommand):
    help = """Print one workflow with all that it was judged by, as a file that `refloat diagnose` reads to the same
    finding.

    Parameter and environment values, scripts, commands and manifests are masked. Names, labels and messages
    are not.
    """

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("workflow", metavar="NS/NAME")
        parser.add_argument("--unmasked", action="store_true", help="keep every value; the file may then hold secrets")
        flags.add_cluster(parser, several_namespaces=False)
        flags.add_server(parser)

    def run(self, options: Namespace, settings: Settings) -> None:
        if console := console_for(options, settings):
            if options.unmasked:
                raise RefloatError("A console gives only masked dumps; leave out --unmasked.")
            run = run_named(console, workflow_name(options.workflow, options, None), options.context)
            write_bytes(console.request("GET", f"{run.path}/dump", {}))
            return
        cluster = connect(options, settings)
        name = workflow_name(options.workflow, options, cluster)
        fresh = timings_for(cluster, settings).added_to(read_afresh(cluster, name, settings))
        write_bytes(dump_of(fresh, Actor("", Door.COMMAND), mask=not options.unmasked))
