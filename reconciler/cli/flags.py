"""Flags and arguments that several commands share."""

import getpass
import os
from argparse import ArgumentParser, ArgumentTypeError
from datetime import timedelta

from reconciler import Actor, Door
from reconciler.conf.parsers import console_address
from reconciler.utils import is_namespace, parse_duration


def add_cluster(parser: ArgumentParser, several_namespaces: bool) -> None:
    parser.add_argument(
        "--context", help="the kubeconfig context (default: the current one), or a name in REFLOAT_CLUSTERS"
    )
    if several_namespaces:
        add_namespaces(parser)
        parser.add_argument(
            "-A",
            "--all-namespaces",
            dest="namespace",
            action="store_const",
            const=[],
            help="as in kubectl; it is the default",
        )
    else:
        parser.add_argument(
            "-n",
            "--namespace",
            type=namespace_name,
            metavar="NS",
            help="the namespace of a NAME given without one (default: the context's)",
        )
    parser.add_argument("--grace", type=duration, metavar="D", help="override every rule's grace period: 0s, 5m, ...")


def add_server(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--server", type=_console, metavar="URL", help="work through this console, with the token in REFLOAT_TOKEN"
    )


def add_namespaces(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-n",
        "--namespace",
        action="append",
        default=[],
        type=namespace_name,
        metavar="NS",
        help="only this namespace; may be repeated (default: all)",
    )


def add_output(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", choices=["text", "json"], default="text", help="the output format")


def add_agreement(parser: ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="show the preview, and change nothing")
    parser.add_argument("--reason", default="", help="why, for the audit log")
    parser.add_argument("-y", "--yes", action="store_true", help="agree to the preview without being asked")


def add_repairs(parser: ArgumentParser) -> None:
    parser.add_argument("--apply", action="store_true", help="repair unattended what the policy permits")
    parser.add_argument(
        "--max-repairs",
        type=_count,
        metavar="N",
        help="repair at most this many workflows a pass (default: the policy's, which is 25)",
    )


def duration(text: str) -> timedelta:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def in_seconds(length: timedelta | None) -> str:
    """Write a duration for the API."""
    return "" if length is None else f"{int(length.total_seconds())}s"


def local_actor() -> Actor:
    """Who runs a command that does not involve the cluster."""
    try:
        return Actor(getpass.getuser(), Door.COMMAND)
    except (KeyError, OSError):  # a container's user may have no name
        return Actor(f"user {os.getuid()}", Door.COMMAND)


def namespace_name(text: str) -> str:
    if not is_namespace(text):
        raise ArgumentTypeError(f"{text!r} is not a namespace's name")
    return text


def not_empty(text: str) -> str:
    """An unset shell variable must not come to mean "all"."""
    if not text.strip() or not text.isprintable():
        raise ArgumentTypeError(f"{text!r} is not a name")
    return text


def _console(text: str) -> str:
    try:
        return console_address(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)
