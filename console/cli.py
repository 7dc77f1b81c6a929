"""The `refloat` command: another name for Refloat's management commands.

What `diagnose FILE` does not need is imported on use, since importing takes most of its time.
"""

import atexit
import gc
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from reconciler import RefloatError
from reconciler.cli import Parser, warn
from reconciler.conf import load_settings
from reconciler.conf.log_format import crash_report

_USAGE = """usage: refloat COMMAND [options]

Finds stuck Argo Workflows, says why they are stuck, and gets them moving again.

{jobs}

`refloat COMMAND --help` describes each. `refloat serve --demo` needs no cluster."""


def commands_by_job() -> dict[str, dict[str, str]]:
    """Return each command's summary. They are written here so that `--help` need not start Django."""
    return {
        "On call": {
            "diagnose": "say what is stuck and why, from the cluster or from files",
            "repair": "preview and run a remedy",
            "incident": "list, acknowledge, note or mute what needs a person",
            "failures": "group failed runs by their cause, and retry a group",
            "cron": "show CronWorkflows and their ticks; suspend, resume, run or backfill one",
            "dump": "print one workflow and what it was judged by, masked for a bug report",
        },
        "Act on workflows": {
            **{
                name: definition.summary
                for name, definition in import_module("reconciler.actions.offers").with_own_commands().items()
            },
            "step": "restart, skip or fail one step of a running workflow",
            "wait": "wait for workflows to end, without hanging",
        },
        "Hold unattended repair": {
            "pause": "hold all unattended repair",
            "unpause": "let unattended repair go on",
            "brakes": "show the pause, open circuit breakers and the budget",
            "breaker": "close an open circuit breaker",
        },
        "Run Refloat": {
            "serve": "run the console and the watcher",
            "reconcile": "record incidents and, with --apply, repair: for cron",
            "doctor": "check rights and controllers, and say what will get stuck later",
            "alert": "send a test alert, and say what each receiver answered",
            "completion": "print the script that completes commands in a shell",
        },
        "Keep records": {
            "archive": "import, export, prune or purge stored runs",
            "audit": "print or export the audit log",
        },
        "Manage access": {
            "sign-in-link": "print a new one-time link to the console",
            "user": "add, list, change or remove users",
            "role": "grant, revoke or list roles",
            "token": "create, revoke or list API tokens",
        },
    }


def summaries() -> dict[str, str]:
    return {name: text for commands in commands_by_job().values() for name, text in commands.items()}


def run_refloat(arguments: list[str]) -> int:
    if "_ARGCOMPLETE" in os.environ:
        _complete()
    name = arguments[0] if arguments else "--help"
    if name in ("-h", "--help", "help"):
        jobs = (
            f"{job}:" + "".join(f"\n  {command:<18}{text}" for command, text in commands.items())
            for job, commands in commands_by_job().items()
        )
        print(_USAGE.format(jobs="\n\n".join(jobs)))
        return 0 if arguments else 2
    if name == "--version":
        print("refloat", import_module("importlib.metadata").version("refloat"))
        return 0
    if name == "diagnose":  # starting Django would take longer than the diagnosis
        diagnose = import_module("reconciler.cli.diagnose")
        parser = Parser("refloat diagnose", description=diagnose.__doc__)
        diagnose.add_arguments(parser)
        return int(diagnose.run(parser.parse_args(arguments[1:]), load_settings()))
    if name not in summaries():
        guess = import_module("difflib").get_close_matches(name, summaries(), 1)
        advice = f"try `{guess[0]}`" if guess else "see `refloat --help`"
        raise RefloatError(f"There is no command {name!r}; {advice}.")
    return run_django(arguments)


def run_django(arguments: list[str]) -> int:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
    import_module("django.core.management").execute_from_command_line(["manage.py", *arguments])
    return 0


def start(run: Callable[[list[str]], int] = run_refloat) -> NoReturn:
    """Run a command and exit. Python's tear-down is skipped: it is slow, and can wait on a thread's locked database."""
    status = 2

    def leave() -> None:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError, AttributeError):
                stream.flush()
        os._exit(status)

    atexit.register(leave)  # first, so that it runs after every other clean-up
    status = main(sys.argv[1:], run)
    sys.exit(status)


def main(arguments: Sequence[str], run: Callable[[list[str]], int] = run_refloat) -> int:
    """Run a command, and return its exit status however it ends."""
    gc.set_threshold(50_000)  # imports and parsed objects make few cycles, and Python's default looks for them often
    if hasattr(sys.stdout, "reconfigure"):  # under cron the locale may be ASCII
        sys.stdout.reconfigure(errors="replace")
    try:
        try:
            return run(list(arguments))
        finally:
            if sys.stdout:
                sys.stdout.flush()  # so that a full disk is not taken for success
    except SystemExit as error:
        return int(error.code or 0)
    except RefloatError as error:
        warn(str(error))
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as under `| head`; without this Python complains again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception:
        print(crash_report(traceback.format_exc()), file=sys.stderr)
        return 2  # Python's own 1 would say that something is stuck


def _complete() -> None:
    """Answer the script that `refloat completion` prints, and exit. Only the command that was typed is loaded."""
    typed = os.environ.get("COMP_LINE", "").split()[1:2]
    root = Parser("refloat")
    root.add_argument("--version", action="store_true")
    commands = root.add_subparsers()
    for name, text in summaries().items():
        parser = commands.add_parser(name, help=text)
        if [name] == typed:
            os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
            import_module("django").setup()
            import_module("django.core.management").ManagementUtility().fetch_command(name).add_arguments(parser)
    import_module("argcomplete").autocomplete(root, always_complete_options=False)
