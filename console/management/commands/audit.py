from argparse import ArgumentParser, Namespace

from console.services.audit import AuditSearch
from reconciler.audit import audit_log
from reconciler.cli import flags, say, write_bytes
from reconciler.cli.base import RefloatCommand
from reconciler.conf import Settings
from reconciler.db.setup import open_known_database

_FILTERS = {
    "person": "whose",
    "workflow": "NAME, NS/NAME or a UID",
    "action": "such as stop or sign-in",
    "outcome": "verified, unverified, failed, skipped, done or refused",
    "since": "a UTC time, or how long ago, like 24h",
    "until": "likewise",
}


class Command(RefloatCommand):
    help = "Print the audit log, the newest first: actions, refused attempts, and changes within Refloat."

    def add_arguments(self, parser: ArgumentParser) -> None:
        for name, text in _FILTERS.items():
            parser.add_argument(f"--{name}", default="", help=text)
        parser.add_argument(
            "-o", "--output", choices=["text", "jsonl", "csv"], default="text", help="the output format"
        )

    def run(self, options: Namespace, settings: Settings) -> None:
        open_known_database(settings)
        filters = AuditSearch({name: getattr(options, name) for name in _FILTERS}).filters()
        entries = audit_log.every(flags.local_actor(), filters)
        if options.output != "text":
            for line in audit_log.EXPORTS[options.output][0](entries):
                write_bytes(line)
            return
        for entry in entries:
            run = f" {entry.namespace}/{entry.workflow}" if entry.workflow else ""
            who = f"{entry.actor or entry.address} ({entry.door})"
            result = f"{entry.outcome or 'under way'}. {entry.detail}".strip()
            say(f"{entry.time:%Y-%m-%d %H:%M:%S} {who} {entry.action}{run}: {result}")
