"""Finding CronWorkflows, for the pages and the API."""

from django.db.models import Q
from django.http import Http404

from console import site
from console.access.finding import HIDDEN
from reconciler import Actor
from reconciler.audit import auditing
from reconciler.models import CronWorkflow, CronWorkflowQuerySet
from reconciler.utils import storable


def crons_for(actor: Actor, words: str = "") -> CronWorkflowQuerySet:
    rows = CronWorkflow.objects.visible_to(actor).filter(cluster__in=site.current().cluster_ids).live()
    for word in storable(words, 300).replace("/", " ").split()[:10]:
        rows = rows.filter(Q(name__icontains=word) | Q(namespace__icontains=word) | Q(problem__icontains=word))
    return rows


def visible_cron(actor: Actor, attempt: str, **identity: str) -> CronWorkflow:
    """A deleted one too, while audit records point to it."""
    rows = CronWorkflow.objects.filter(**{name: storable(value, 254) for name, value in identity.items()})
    if row := rows.visible_to(actor).select_related("cluster").order_by("-created_at").first():
        return row
    if attempt and (row := rows.first()):
        auditing.refused(actor, attempt, HIDDEN, auditing.Place.of(row))
    raise Http404
