"""Where to look when only the controller's log has the answer."""

import shlex

from reconciler.argo.case import Case
from reconciler.argo.controller import USUAL_NAMESPACE
from reconciler.plans.plan import Plan, advice


def on_controller(case: Case, *arguments: str) -> str:
    """A kubectl command for the Deployment of a stock installation."""
    controller = case.fleet.controller_of(case.workflow)
    namespace = controller.namespace if controller else USUAL_NAMESPACE
    return shlex.join(["kubectl", "-n", namespace, *arguments, "deployment/workflow-controller"])


def read_log(case: Case, question: str, *then: str) -> Plan:
    command = f"{on_controller(case, 'logs')} | {shlex.join(['grep', '-F', case.workflow.name])}"
    return advice(
        "read-log",
        "Read the controller's log",
        f"`{command}` may say {question}. The Fleet page has the controller's name, if it is another.",
        *then,
    )


def last_way_out(case: Case) -> str:
    command = shlex.join(["refloat", "force-finish", case.workflow.full_name])
    return f"If nothing else ends the run, `{command}` shows what ending it from outside would lose."
