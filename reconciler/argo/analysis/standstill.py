"""A run in which nothing works and nothing waits, so that only its controller can move it."""

from datetime import datetime, timedelta

from reconciler.argo.analysis.reports import open_reports
from reconciler.argo.case import Case
from reconciler.argo.objects import Node

# Every run stands still between two steps, and a busy controller can take minutes to come round.
_USUAL_GAP = timedelta(minutes=5)


def still_since(case: Case, now: datetime) -> datetime | None:
    """When its last step started or ended, if it has stood still for longer than healthy runs do."""
    workflow = case.workflow
    if workflow.status.phase != "Running" or workflow.is_completed or not workflow.nodes_known or case.is_at_work:
        return None
    if not all(node.is_group or node.daemoned for node in workflow.live_nodes):
        return None
    since = case.last_step_at
    if since is None or now - since < _USUAL_GAP:
        return None
    # A daemon reports only when it is stopped, and nothing waits for that.
    return since if all(report.node and report.node.daemoned for report in open_reports(case)) else None


def unnoticed_endings(case: Case) -> list[Node]:
    """Nodes that are open although their pod has ended."""
    return [node for node in case.workflow.live_nodes if (pod := case.step_pods.get(node.id)) and pod.has_ended]
