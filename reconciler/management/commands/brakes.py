from argparse import ArgumentParser, Namespace

from reconciler.automation.brakes import Brakes, brakes_of
from reconciler.cli import console_for, flags, print_json, say
from reconciler.cli.base import RefloatCommand
from reconciler.conf import Settings
from reconciler.db.setup import open_known_database
from reconciler.plans import timestamp
from reconciler.targets.policy_file import PolicyFile


class Command(RefloatCommand):
    help = """Say who has paused unattended repair and why, which circuit breakers are open, and how much budget is
    used.
    """

    def add_arguments(self, parser: ArgumentParser) -> None:
        flags.add_output(parser)
        flags.add_server(parser)

    def run(self, options: Namespace, settings: Settings) -> None:
        if console := console_for(options, settings):
            brakes = console.get("/brakes", Brakes)
        else:
            open_known_database(settings)
            brakes = brakes_of(PolicyFile(settings).current, flags.local_actor())
        if options.output == "json":
            print_json(brakes)
            return
        if pause := brakes.pause:
            until = f" until {timestamp(pause.until)}" if pause.until else ""
            say(f"Paused by {pause.by} since {timestamp(pause.since)}{until}: {pause.reason}", "bold yellow")
        else:
            say("Not paused." if brakes.is_applying else "Not paused, but nothing is running with --apply.")
        for breaker in brakes.breakers:
            say(
                f"The breaker for {breaker.kind} in {breaker.cluster} is open since {timestamp(breaker.since)}.",
                "bold red",
            )
            trial = f"may start from {timestamp(breaker.trial_from)}" if breaker.trial_from else "is under way"
            say(f"  {breaker.reason} A trial repair {trial}.")
            say(f"  $ refloat breaker close {breaker.kind}", "cyan")
        if not brakes.breakers:
            say("No circuit breaker is open.")
        for cluster, used in brakes.used_this_hour.items():
            say(f"In the last hour, {used:,} of {brakes.per_hour:,} repairs were used in {cluster}.")
