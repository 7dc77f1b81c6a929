from reconciler.actions.catalogue import stop
from reconciler.plans.remedies import shutdown


class Action(stop.Action):
    """End a workflow early, without its exit handlers."""

    summary = "end a workflow without its exit handlers"
    order = 40
    shut_down = staticmethod(shutdown.terminate)
