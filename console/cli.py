"""The `refloat` command. Only the chosen command is imported, since Django and the client are slow to load."""

import atexit
import gc
import importlib
import os
import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from reconciler.errors import RefloatError

COMMANDS = {
    "serve": ("console.commands.serve", "run the console and the watcher"),
    "diagnose": ("reconciler.commands.diagnose", "say what is stuck and why, from the cluster or from files"),
    "reconcile": ("reconciler.commands.reconcile", "record incidents and, with --apply, repair: for cron"),
    "repair": ("reconciler.commands.repair", "preview and run a remedy"),
    "stop": ("reconciler.commands.shutdown", "end a workflow, and let its exit handlers run"),
    "terminate": ("reconciler.commands.shutdown", "end a workflow without its exit handlers"),
    "suspend": ("reconciler.commands.suspend", "keep a workflow from starting new steps"),
    "resume": ("reconciler.commands.resume", "let a suspended workflow go on, and approve its waiting steps"),
    "retry": ("reconciler.commands.retry", "run a live or archived workflow again from where it failed"),
    "resubmit": ("reconciler.commands.resubmit", "start a new run of a live or archived workflow"),
    "delete": ("reconciler.commands.delete", "delete a workflow with its pods"),
    "remove-finalizer": ("reconciler.commands.remove_finalizer", "force one finalizer off a workflow"),
    "force-finish": ("reconciler.commands.force_finish", "end a stuck workflow from outside, as a last resort"),
    "wait": ("reconciler.commands.wait", "wait for workflows to end, without hanging"),
    "doctor": ("reconciler.commands.doctor", "check rights and controllers, and say what will get stuck later"),
    "dump": ("reconciler.commands.dump", "print one workflow and what it was judged by, masked for a bug report"),
    "pause": ("reconciler.commands.pause", "hold all unattended repair"),
    "unpause": ("reconciler.commands.unpause", "let unattended repair go on"),
    "brakes": ("reconciler.commands.brakes", "show the pause, open circuit breakers and the budget"),
    "breaker close": ("reconciler.commands.breaker_close", "close an open circuit breaker"),
    "incident list": ("reconciler.commands.incident_list", "show open incidents, and what the policy will do"),
    "incident ack": ("reconciler.commands.incident_remark", "say that you are on it"),
    "incident release": ("reconciler.commands.incident_remark", "hand it back to the policy"),
    "incident note": ("reconciler.commands.incident_remark", "leave a note on it"),
    "incident mute": ("reconciler.commands.incident_remark", "silence it for a time"),
    "incident unmute": ("reconciler.commands.incident_remark", "end its silence"),
    "alert test": ("reconciler.commands.alert_test", "send a test alert, and say what each receiver answered"),
    "archive import": ("reconciler.commands.archive_import", "take in Argo's own archive, an export or kubectl dumps"),
    "archive export": ("reconciler.commands.archive_export", "write every run, incident and audit record to a file"),
    "archive prune": ("reconciler.commands.archive_prune", "delete what is older than the retention settings"),
    "archive purge": ("reconciler.commands.archive_purge", "erase stored content, and keep who did what"),
    "audit": ("console.commands.audit", "print or export the audit log"),
    "user add": ("console.commands.user", "add a local user"),
    "user list": ("console.commands.user", "show every user"),
    "user password": ("console.commands.user", "set a local user's password"),
    "user groups": ("console.commands.user", "set a local user's groups"),
    "user disable": ("console.commands.user", "shut a user out, with their sessions and tokens"),
    "user enable": ("console.commands.user", "let them in again"),
    "user remove": ("console.commands.user", "remove a user, with their roles and tokens"),
    "role grant": ("console.commands.role", "give a user or a group a role"),
    "role revoke": ("console.commands.role", "take a role away"),
    "role list": ("console.commands.role", "show every role that was granted"),
    "token create": ("console.commands.token", "print a new API token"),
    "token revoke": ("console.commands.token", "end a token"),
    "token list": ("console.commands.token", "show every token, without its secret"),
    "sign-in-link": ("console.commands.sign_in_link", "print a new one-time link to the console"),
    "completion": ("console.commands.completion", "print the script that completes commands in a shell"),
}
_USAGE = """usage: refloat COMMAND [options]

Finds stuck Argo Workflows, says why they are stuck, and gets them moving again.

commands:
{commands}

`refloat COMMAND --help` describes each. `refloat serve --demo` needs no cluster."""


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise RefloatError(f"{message}; see `{self.prog} --help`.")


def start() -> NoReturn:
    """The entry point. It skips Python's tear-down, which is slow, and can wait on a thread's locked database."""
    status = 2

    def leave() -> None:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError, AttributeError):
                stream.flush()
        os._exit(status)

    atexit.register(leave)  # first, so that it runs after every other clean-up
    try:
        status = main()
    except SystemExit as error:  # from --help
        status = int(error.code or 0)
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    gc.set_threshold(50_000)  # imports and parsed objects make few cycles, and Python's default looks for them often
    try:
        return _dispatch(list(sys.argv[1:] if arguments is None else arguments))
    except RefloatError as error:
        from reconciler.commands.terminal import warn

        warn(str(error))
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as under `| head`; without this Python complains again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception:
        import traceback

        from reconciler.conf.log_format import crash_report

        print(crash_report(traceback.format_exc()), file=sys.stderr)
        return 2  # Python's own 1 would say that something is stuck


def command_parser(name: str) -> ArgumentParser:
    module = importlib.import_module(COMMANDS[name][0])
    parser = _Parser(
        f"refloat {name}", description=module.__doc__, formatter_class=RawDescriptionHelpFormatter, allow_abbrev=False
    )
    module.add_arguments(parser)
    parser.set_defaults(command=name, run=module.run)
    return parser


def _listed(commands: dict[str, str]) -> str:
    return "\n".join(f"  {name:<18}{text}" for name, text in commands.items())


def _dispatch(arguments: list[str]) -> int:
    if "_ARGCOMPLETE" in os.environ:
        from console.commands.completion import complete

        complete(COMMANDS)
    name = arguments[0] if arguments else "--help"
    if name in ("-h", "--help", "help"):
        print(_USAGE.format(commands=_listed({each: text for each, (_, text) in COMMANDS.items()})))
        return 0 if arguments else 2
    if name == "--version":
        from importlib.metadata import version

        print("refloat", version("refloat"))
        return 0
    if group := {each: text for each, (_, text) in COMMANDS.items() if each.startswith(f"{name} ")}:
        if arguments[1:2] in ([], ["-h"], ["--help"]):
            print(f"usage: refloat {name} COMMAND [options]\n\ncommands:\n{_listed(group)}")
            return 0 if arguments[1:] else 2
        name, arguments = f"{name} {arguments[1]}", arguments[1:]
    if name not in COMMANDS:
        from difflib import get_close_matches

        guess = get_close_matches(name, COMMANDS, 1)
        raise RefloatError(
            f"There is no command {name!r}; " + (f"try `{guess[0]}`." if guess else "see `refloat --help`.")
        )

    from reconciler.conf.settings import load_settings
    from reconciler.db.setup import storage_faults_explained

    if hasattr(sys.stdout, "reconfigure"):  # under cron the locale may be ASCII
        sys.stdout.reconfigure(errors="replace")
    options = command_parser(name).parse_intermixed_args(arguments[1:])
    settings = load_settings()
    with storage_faults_explained(settings):
        return int(options.run(options, settings))
