"""Offloaded nodes are in Argo's database, which Refloat only reads. The controller ignores any that a patch adds."""

from reconciler.argo import Kind, Workflow, mapping
from reconciler.plans.plan import Plan, advice
from reconciler.plans.writes import Method, Write

NODE_FORMS = ("nodes", "compressedNodes", "offloadNodeStatusVersion")


def within_reach(plan: Plan, workflow: Workflow) -> Plan:
    """The plan, or advice in its place if it would rewrite offloaded nodes. Every plan passes through here."""
    if not workflow.is_offloaded or not any(map(_rewrites_nodes, plan.writes)):
        return plan
    if workflow.is_completed:
        instead = "Resubmit the run. Or delete it, and then repair and retry Refloat's copy."
    else:
        instead = "Stop or retry the run in Argo Server, or force finish it here, and then resubmit it."
    reason = "This would rewrite nodes that are offloaded to Argo's database, which Refloat only reads."
    return advice(plan.name, plan.title, reason, instead)


def _rewrites_nodes(write: Write) -> bool:
    if write.kind is not Kind.WORKFLOW:
        return False
    if write.method is Method.JSON_PATCH:
        paths = ("/status", *(f"/status/{form}" for form in NODE_FORMS))
        return any("/".join(step["path"].split("/")[:3]) in paths for step in write.body if step["op"] != "test")
    return write.method is Method.MERGE_PATCH and not mapping(write.body, "status").keys().isdisjoint(NODE_FORMS)
