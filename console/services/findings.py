"""What `refloat diagnose` would report, from the mirror."""

from collections.abc import Sequence

from django.db.models import Q

from console import site
from console.services.freshness import freshness_for
from reconciler import Actor, RefloatError
from reconciler.cli.report import Report, Subject
from reconciler.cluster import ClusterError
from reconciler.models import Incident, Workflow
from reconciler.rules import Category
from reconciler.rules.why.sentences import CANNOT_TELL
from reconciler.utils import clock, listed


def report_for(actor: Actor, cluster: str, namespaces: Sequence[str]) -> Report:
    """It raises unless the view is current and covers what was asked, since "nothing is stuck" would be a guess."""
    targets = [target for target in site.current().targets_for(actor) if cluster in ("", target.cluster.identity.name)]
    if not targets:
        raise RefloatError(f"This console serves no cluster {cluster!r} that you may see.")
    if unseen := [name for name in namespaces if not any(actor.at(target.cluster_id).sees(name) for target in targets)]:
        raise RefloatError(f"This console does not serve namespace {listed(unseen)}, or you may not see it.")
    report = Report(clock.now())
    for view in (view for view in freshness_for(actor) if cluster in ("", view.name)):
        if view.is_loading or view.is_stale:
            state = "still loading" if view.is_loading else "stale"
            raise ClusterError(f"The console's view of cluster {view.name} is {state}. {view.problem}".strip())
        report.notes += [f"Findings may be missed. {gap}" for gap in view.gaps]
    within = Q(cluster__in=[target.cluster_id for target in targets]) & (
        Q(namespace__in=namespaces) if namespaces else Q()
    )
    _add_incidents(report, actor, within)
    _add_warnings(report, actor, within)
    return report


def _add_incidents(report: Report, actor: Actor, within: Q) -> None:
    incidents = Incident.objects.visible_to(actor).filter(within).open().with_subjects()
    stuck = [(incident.workflow, incident) for incident in incidents.stuck() if incident.workflow]
    stuck.sort(key=lambda pair: (pair[0].namespace, pair[0].name, pair[1].kind != pair[0].stuck_kind, pair[1].pk))
    report.findings += [(_subject(row), incident.finding_for(actor)) for row, incident in stuck]
    for incident in incidents.filter(category=Category.SCHEDULE).order_by("namespace", "cron__name"):
        cron = Subject(incident.namespace, "", incident.subject.name, incident.subject.uid, is_cron=True)
        report.add_cron(cron, incident.finding_for(actor))


def _add_warnings(report: Report, actor: Actor, within: Q) -> None:
    live = Workflow.objects.visible_to(actor).filter(within).live().order_by("namespace", "name")
    report.examined = live.count()
    for row in live.filter(warnings__isnull=False):
        report.warnings += [(_subject(row), warning) for warning in row.warnings_for(actor)]
    for row in live.filter(why__text__startswith=CANNOT_TELL, stuck_kind=""):
        why = row.why_for(actor)
        report.unknowns.append((_subject(row), (why.text.removeprefix(CANNOT_TELL).lstrip(":. ") if why else "",)))
    report.notes += [f"Workflow {row} cannot be read ({row.problem})." for row in live.exclude(problem="")]


def _subject(row: Workflow) -> Subject:
    return Subject(row.namespace, row.name, row.cron, row.uid)
