"""Which ended steps keep a part of their run from going on, while other parts still work."""

from reconciler.argo.case import Case
from reconciler.argo.objects import Node, Workflow
from reconciler.argo.spec.templates import call_name, calls_of


def retry_of(workflow: Workflow, attempt: Node) -> Node | None:
    parent = workflow.nodes_by_name.get(attempt.name.rpartition("(")[0])
    return parent if parent and parent.type == "Retry" else None


def holds_up_a_step(case: Case, node: Node) -> bool:
    """Whether a retry or a later step waits for this node, or for a template in which nothing else works."""
    while True:
        if retry := retry_of(case.workflow, node):
            return retry.is_live and not has_next_attempt(case.workflow, node)
        boundary = case.workflow.boundary_of(node)
        if boundary is None:
            return False
        calls = calls_of(case.workflow, boundary)
        is_idle = boundary.id not in case.busy_groups
        if call_name(node) in calls.depended_on or (is_idle and call_name(node) in calls.followed_by_a_row):
            return True
        if not is_idle:
            return False
        node = boundary


def has_next_attempt(workflow: Workflow, attempt: Node) -> bool:
    retry = retry_of(workflow, attempt)
    number = attempt.name.rpartition("(")[2].rstrip(")")
    return retry is not None and number.isdecimal() and f"{retry.name}({int(number[:9]) + 1})" in workflow.nodes_by_name
