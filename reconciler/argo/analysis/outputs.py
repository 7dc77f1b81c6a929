"""What a step should have produced, and what is on record."""

from reconciler.argo.case import Case
from reconciler.argo.objects import Json, Node, mapping, mappings, text
from reconciler.argo.spec.templates import call_name, calls_of, template_of


def recorded_outputs(case: Case, node: Node) -> Json:
    """The node's outputs, with those that have only reached its task result."""
    result = case.task_results.get(node.id)
    return mapping(node.outputs) | mapping(result.outputs if result else None)


def missing_outputs(case: Case, node: Node) -> list[str]:
    template = template_of(case.workflow, node)
    if template is None:
        return ["any that its template declares (the template is not stored)"]
    recorded = recorded_outputs(case, node)
    missing = []
    for section in ("parameters", "artifacts"):
        present = {text(output.get("name")) for output in mappings(recorded.get(section))}
        declared = mappings(mapping(template, "outputs").get(section))
        missing += [
            text(e.get("name")) for e in declared if text(e.get("name")) not in present and not e.get("optional")
        ]
    if "result" not in recorded and _owes_result(case, node):
        missing.append("result")
    return missing


def _owes_result(case: Case, node: Node) -> bool:
    if pod := case.step_pods.get(node.id):
        return pod.reports_result
    boundary = case.workflow.boundary_of(node)
    return boundary is not None and call_name(node) in calls_of(case.workflow, boundary).with_result_read
