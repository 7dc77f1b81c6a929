from argparse import ArgumentParser, Namespace

from reconciler import Actor, Door
from reconciler.alerts.receivers import checked_policy
from reconciler.cli import flags, one_source, print_json, progress, say, warn
from reconciler.cli.base import RefloatCommand
from reconciler.conf import Settings
from reconciler.doctor.reading import read_for_doctor
from reconciler.doctor.report import ControllerReport, DoctorReport, report_on
from reconciler.policy.wording import in_words

_ATTENTION = "bold red"


class Command(RefloatCommand):
    help = """Check the policy file, the controllers and Refloat's rights, and say what will get stuck later. It writes
    nothing.

    Exit status: 0 fine, 1 something needs attention, 2 could not look, or the policy has a mistake.
    """

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--read-only", action="store_true", help="do not ask for the rights to repair")
        flags.add_cluster(parser, several_namespaces=True)
        flags.add_output(parser)

    def run(self, options: Namespace, settings: Settings) -> int:
        policy = checked_policy(settings)  # first, so that a mistake is found with no cluster at hand
        words = in_words(policy.current)
        with progress() as show:
            source = one_source(options, settings)
            show("Examining the cluster")
            reading = read_for_doctor(source.cluster, source.namespaces, settings)
        report = report_on(reading, Actor("", Door.COMMAND, is_read_only=options.read_only))
        if options.output == "json":
            print_json(vars(report) | {"policy": words})
        else:
            say(f"Cluster {source.cluster.identity.name}, as {report.user}")
            say()
            say(f"Policy: {policy.path if policy.exists else 'the default'}", "bold")
            for line in words:
                _item(line)
            for section in (_print_controllers, _print_rights, _print_risks):
                say()
                section(report)
            if not report.problems:
                say()
                say(
                    "What is marked ! needs attention." if report.needs_attention else "Nothing needs attention.",
                    "bold",
                )
        for problem in report.problems:
            warn(problem)
        return 2 if report.problems else int(report.needs_attention)


def _print_controllers(report: DoctorReport) -> None:
    say("Controllers", "bold")
    for controller in report.controllers:
        _item(
            f"{controller.namespace}/{controller.name}: {controller.state}. {controller.reason}",
            controller.needs_attention,
        )
        say(f"    {_described(controller)}")
        if controller.exposures:
            say("    Exposed to:")
        for exposure in controller.exposures:
            fix = f"fixed in {exposure.fixed_in}" if exposure.fixed_in else "no fix yet"
            say(
                f"      {exposure.kind} ({fix}): {exposure.when}"
                + ("" if exposure.is_certain else " Its settings were not seen.")
            )
    if not report.controllers:
        _item("None was found.", report.is_search_complete)
    if not report.is_search_complete:
        _item("Not every namespace could be searched. REFLOAT_CONTROLLER_CONFIGMAP says where to look.")


def _described(controller: ControllerReport) -> str:
    version = controller.version or "unknown, and so are its known faults"
    source = " (by its executor)" if controller.version_from == "executor" else ""
    instance = "unknown" if controller.instance_id is None else controller.instance_id or "none"
    scope = "unknown" if controller.manages is None else controller.manages or "all"
    return f"Version {version}{source}; instance ID {instance}; namespaces: {scope}"


def _print_rights(report: DoctorReport) -> None:
    say("Rights", "bold")
    missing = [right for right in report.rights if right.state != "granted"]
    granted = len(report.rights) - len(missing)
    _item(
        f"It has {granted} of the {len(report.rights)} that it uses." if missing else "It has every right that it uses."
    )
    for right in missing:
        _item(f"{'no' if right.state == 'lacking' else '?':<4}{right.purpose}", right.needs_attention)
        if right.lacks:
            say(f"      lacks {'; '.join(right.lacks)}")
    if report.rbac:
        say()
        say("To grant what it lacks, give this to `kubectl auth reconcile -f -`:")
        _print_manifest(report.rbac)


def _print_risks(report: DoctorReport) -> None:
    say("What will get stuck later", "bold")
    for risk in report.risks:
        _item(risk.summary if risk.is_certain else f"Unknown: {risk.summary}", risk.is_certain)
        say(f"    {risk.advice}")
        if risk.rbac:
            _print_manifest(risk.rbac)
            say()
    if not report.risks:
        _item("Unknown, since workflows could not be listed." if report.problems else "Nothing was found.")


def _item(line: str, needs_attention: bool = False) -> None:
    say(f"{'!' if needs_attention else ' '} {line}", _ATTENTION if needs_attention else "")


def _print_manifest(manifest: str) -> None:
    """Not indented, so that it can be pasted."""
    say()
    for line in manifest.split("\n"):
        say(line)
