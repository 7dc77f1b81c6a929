"""What is stored of a CronWorkflow, in short."""

from reconciler.crons.summaries import summaries_of
from reconciler.models import CronWorkflow, Incident
from reconciler.utils import clock as product_clock

TEMPLATE = {"kind": "WorkflowTemplate", "metadata": {"name": "gone"}, "spec": {}}
MISSING = {"workflowTemplateRef": {"name": "gone"}}


def strip(name="etl"):
    [summary] = summaries_of([CronWorkflow.objects.get(name=name)], product_clock.now(), past=200, coming=1)
    return [(tick.state, tick.why) for tick in reversed(summary.ticks)]


def problems():
    return {incident.cron.name: incident.finding["summary"] for incident in Incident.objects.open().exclude(cron=None)}
