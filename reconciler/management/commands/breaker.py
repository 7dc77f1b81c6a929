from argparse import Namespace

from reconciler import RefloatError
from reconciler.automation import brakes
from reconciler.cli import Parser, console_for, flags, say
from reconciler.cli.base import RefloatCommand
from reconciler.conf import Settings
from reconciler.db.setup import open_known_database
from reconciler.models import Breaker
from reconciler.policy.policy import Policy
from reconciler.utils import listed


class Command(RefloatCommand):
    help = "Manage the circuit breakers that stop a repair that keeps failing."

    def add_verbs(self, parser: Parser) -> None:
        close = parser.add_verb(_close)
        close.add_argument("kind", metavar="KIND")
        close.add_argument("--cluster", metavar="NAME", help="needed when it is open in several")
        flags.add_server(close)


def _close(options: Namespace, settings: Settings) -> None:
    """Close an open circuit breaker, so that unattended repair of that kind goes on."""
    if console := console_for(options, settings):
        opened = console.get("/brakes", brakes.Brakes).breakers
    else:
        open_known_database(settings)
        opened = brakes.brakes_of(Policy(), flags.local_actor()).breakers
    chosen = [
        breaker for breaker in opened if breaker.kind == options.kind and options.cluster in (None, breaker.cluster)
    ]
    if not chosen:
        others = listed((f"{breaker.kind} in {breaker.cluster}" for breaker in opened), most=10)
        raise RefloatError(f"No such breaker is open; {f'those for {others} are' if others else 'none is'}.")
    if len(chosen) > 1:
        raise RefloatError(f"It is open in {listed(breaker.cluster for breaker in chosen)}; name one with --cluster.")
    if console:
        console.post(f"/brakes/breakers/{chosen[0].id}/close", brakes.Brakes)
    else:
        brakes.close_breaker(Breaker.objects.get(pk=chosen[0].id), flags.local_actor())
    say(f"Closed the breaker for {options.kind} in {chosen[0].cluster}.")
