"""Where to look when only the controller's log has the answer."""

import shlex

from reconciler.argo import LEASE_PREFIX, STOCK_NAME, Case
from reconciler.plans import Plan, advice, refloat


def on_controller(case: Case, *verb: str) -> str:
    """A kubectl command for its Deployment, which the stock manifests and Helm both name after the ConfigMap."""
    beside_it = (controller for controller in case.fleet.controllers if controller.namespace == case.workflow.namespace)
    config = case.fleet.controller_of(case.workflow) or next(beside_it, None)
    named = case.fleet.settings.controller_configmap or (case.fleet.settings.controller_homes[0], STOCK_NAME)
    namespace, name = (config.namespace, config.name) if config else named
    deployment = name.removesuffix("-configmap") if name.endswith(STOCK_NAME) else LEASE_PREFIX
    return shlex.join(["kubectl", "-n", namespace, *verb, f"deployment/{deployment}"])


def read_log(case: Case, question: str, *then: str) -> Plan:
    command = f"{on_controller(case, 'logs')} | {shlex.join(['grep', '-F', case.workflow.name])}"
    return advice(
        "read-log",
        "Read the controller's log",
        f"`{command}` may say {question}. The Fleet page has the controller's name, if it is another.",
        *then,
    )


def last_way_out(case: Case) -> str:
    command = refloat("force-finish", case.workflow.full_name)
    return f"If nothing else ends the run, {command} shows what ending it from outside would lose."
