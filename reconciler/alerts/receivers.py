"""Checking a receiver's URL, and sending it one message. Neither needs the database."""

import queue
import threading
from collections.abc import Callable

from reconciler.alerts import answers
from reconciler.alerts.answers import Answer
from reconciler.alerts.message import Message
from reconciler.conf import Settings
from reconciler.policy.policy import Policy, Receiver
from reconciler.policy.reading import PolicyError
from reconciler.targets.policy_file import PolicyFile


def checked_policy(settings: Settings) -> PolicyFile:
    """The policy file, in which an unusable URL is a mistake like any other, now and when it is read again."""
    return PolicyFile(settings, _check)


def send(receiver: Receiver, message: Message) -> Answer:
    """In a thread, since a socket's timeout bounds neither a name lookup nor an answer that drips."""
    outcome = queue.SimpleQueue[Answer]()

    def attempt() -> None:
        try:
            outcome.put(sender(message))
        except Exception as error:  # its message may hold the URL
            outcome.put(Answer(False, f"Sending failed with {type(error).__name__}."))

    sender = _sender(receiver.url)
    threading.Thread(target=attempt, daemon=True).start()
    try:
        return outcome.get(timeout=answers.TIMEOUT_SECONDS)
    except queue.Empty:
        return Answer(False, f"It did not answer within {answers.TIMEOUT_SECONDS:g} s.")


def _check(policy: Policy, source: str) -> None:
    for receiver in policy.receivers:
        try:
            _sender(receiver.url)
        except ValueError as error:
            raise PolicyError(f"{source}, alert {receiver.name}: {error}.") from None


def _sender(url: str) -> Callable[[Message], Answer]:
    from reconciler.alerts.posting import endpoint_of

    if endpoint := endpoint_of(url):
        return endpoint.send
    from reconciler.alerts.apprising import Apprised

    return Apprised(url).send
