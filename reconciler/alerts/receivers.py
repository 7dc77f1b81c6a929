"""Checking a receiver's URL, and sending it one message. Neither needs the database."""

from collections.abc import Callable
from concurrent.futures import wait
from functools import partial

from reconciler.alerts import answers
from reconciler.alerts.answers import Answer
from reconciler.alerts.message import Message
from reconciler.conf import Settings
from reconciler.policy.policy import Policy, Receiver
from reconciler.policy.reading import PolicyError
from reconciler.targets.policy_file import PolicyFile
from reconciler.utils.background import in_background


def checked_policy(settings: Settings) -> PolicyFile:
    """The policy file, in which an unusable URL is a mistake like any other, now and when it is read again."""
    return PolicyFile(settings, _check)


def send(receiver: Receiver, message: Message) -> Answer:
    """In a thread, since a socket's timeout bounds neither a name lookup nor an answer that drips."""
    sending = in_background(partial(_sender(receiver.url), message))
    if not wait([sending], answers.TIMEOUT_SECONDS).done:
        return Answer(False, f"It did not answer within {answers.TIMEOUT_SECONDS:g} s.")
    try:
        return sending.result()
    except Exception as error:  # its message may hold the URL
        return Answer(False, f"Sending failed with {type(error).__name__}.")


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
