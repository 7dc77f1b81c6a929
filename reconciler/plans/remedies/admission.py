"""Getting a controller to take a run that it has left waiting."""

from reconciler.argo import Case, ControllerConfig, Kind, keys
from reconciler.plans import Plan, advice, merge
from reconciler.plans.remedies.log_advice import on_controller
from reconciler.plans.remedies.nudging import Progresses


def set_instance_id(case: Case, controller: ControllerConfig) -> Plan:
    instance = controller.instance_id
    change = f'Set the label {keys.INSTANCE} to "{instance}"' if instance else f"Remove the label {keys.INSTANCE}"
    patch = {"metadata": {"labels": {keys.INSTANCE: instance or None}}}
    return Plan(
        "set-instance-id",
        "Hand it to the controller that is here",
        effects=("That controller takes the run, and starts it from the beginning.",),
        costs=(
            "Its work starts now, and may be out of date or already done by another run.",
            "If it was meant for another controller, it runs with the wrong one's settings.",
        ),
        writes=(merge(change, Kind.WORKFLOW, case.workflow.meta, patch),),
        goal=Progresses.beyond(case.workflow),
        needs_admin=True,
    )


def restart_controller(case: Case, effect: str) -> Plan:
    command = on_controller(case, "rollout", "restart")
    return advice("restart-controller", "Restart the controller", f"Run `{command}`. {effect}")


def check_controller(case: Case) -> Plan:
    return advice(
        "check-controller",
        "Check the controller",
        f"`{on_controller(case, 'describe')}` shows whether it runs, and whether it serves one namespace only.",
        f"`{on_controller(case, 'logs', '--tail=50')}` shows what it last did.",
    )
