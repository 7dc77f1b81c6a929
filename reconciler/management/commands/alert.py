import secrets
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor

from reconciler import RefloatError
from reconciler.alerts.message import TEST, Message
from reconciler.alerts.receivers import checked_policy, send
from reconciler.cli import Parser, say
from reconciler.cli.base import RefloatCommand
from reconciler.conf import Settings
from reconciler.utils import clock, listed


class Command(RefloatCommand):
    help = "Try out the policy's alerts."

    def add_verbs(self, parser: Parser) -> None:
        test = parser.add_verb(_test)
        test.add_argument("name", nargs="?", metavar="NAME", help="of one [[alert]] in the policy (default: all)")


def _test(options: Namespace, settings: Settings) -> int:
    """Send a test alert to each receiver of the policy, or to one, and say what it answered. It pages like a real one.

    Exit status: 0 every receiver took it, 1 one did not, 2 nothing was sent.
    """
    policy = checked_policy(settings)
    if not (known := policy.current.receivers):
        raise RefloatError(f"There is nobody to alert; add an [[alert]] with a name and a url to {policy.path}.")
    if not (receivers := [receiver for receiver in known if options.name in (None, receiver.name)]):
        raise RefloatError(f"There is no alert {options.name!r}; the policy has {listed((e.name for e in known), 20)}.")
    message = Message(
        about=TEST,
        key=f"refloat-test-{secrets.token_hex(6)}",
        at=clock.now(),
        cluster=settings.cluster_name,
        title="A test of Refloat's alerts",
        summary="Somebody ran refloat alert test. Nothing is stuck, and no second alert will end this one.",
        link=settings.public_url and f"{settings.public_url}/",
    )
    with ThreadPoolExecutor(len(receivers)) as pool:
        answers = list(pool.map(lambda receiver: send(receiver, message), receivers))
    for receiver, answer in zip(receivers, answers, strict=True):
        say(f"{receiver.name}: {'sent' if answer.is_taken else 'NOT sent'}. {answer.text}")
    return int(not all(answer.is_taken for answer in answers))
