"""What makes Argo reject a CronWorkflow. It records nothing on one that was invalid from its creation."""

from typing import NamedTuple

from reconciler.argo.fleet.fleet import ALL_NAMESPACES, Fleet, Name
from reconciler.argo.objects import Cron, Json, Kind, mapping, mappings, text
from reconciler.argo.spec.schedules import why_rejected
from reconciler.argo.spec.templates import calls_in
from reconciler.utils import shortened

LONGEST_CRON_NAME = 52


class Flaw(NamedTuple):
    text: str
    missing: str = ""  # the template that does not exist, which other crons may lack too
    spoils_runs: bool = False  # a run that is made from it by hand fails too


def flaw_of(cron: Cron, fleet: Fleet) -> Flaw | None:
    """Only what is certain. Argo checks more."""
    if len(cron.meta.name) > LONGEST_CRON_NAME:
        return Flaw(f"its name is longer than {LONGEST_CRON_NAME} characters")
    if not cron.schedules:
        return Flaw("it has no schedule")
    for schedule in cron.schedules:
        if why := why_rejected(schedule, cron.zone):
            return Flaw(f'its schedule "{shortened(schedule, 80)}" cannot be used: {why}')
    if cron.policy not in ("Allow", "Forbid", "Replace"):
        return Flaw(f'"{shortened(cron.policy, 40)}" is not a concurrencyPolicy')
    for kind, name in templates_named_by(cron):
        if name not in fleet.templates and fleet.knows(kind, *name):
            return Flaw(
                f"the {kind} {shortened(name[1], 253)} does not exist",
                f"{kind} {'/'.join(filter(None, name))}",
                spoils_runs=True,
            )
    return _undefined_template(mapping(cron.spec, "workflowSpec"))


def templates_named_by(cron: Cron) -> list[tuple[Kind, Name]]:
    """Those that its runs are made from, or that its entrypoint calls. Argo checks no template that is never called."""
    spec = mapping(cron.spec, "workflowSpec")
    references = [mapping(spec, "workflowTemplateRef"), *(mapping(call, "templateRef") for call in _first_calls(spec))]
    return [
        (Kind.CLUSTER_TEMPLATE, (ALL_NAMESPACES, name))
        if reference.get("clusterScope") is True
        else (Kind.TEMPLATE, (cron.meta.namespace, name))
        for reference in references
        if (name := text(reference.get("name"))) and "{{" not in name
    ]


def _first_calls(spec: Json) -> list[Json]:
    templates = mappings(spec.get("templates"))
    return [call for entry in templates if entry.get("name") == spec.get("entrypoint") for call in calls_in(entry)]


def _undefined_template(spec: Json) -> Flaw | None:
    defined = {text(template.get("name")) for template in mappings(spec.get("templates"))}
    if not defined or "workflowTemplateRef" in spec:
        return None
    for name in (text(spec.get("entrypoint")), *(text(call.get("template")) for call in _first_calls(spec))):
        if name and name not in defined and "{{" not in name:
            return Flaw(f'it names the template "{shortened(name, 80)}", which it does not define', spoils_runs=True)
    return None
