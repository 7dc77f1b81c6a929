"""Who may run which plan."""

from reconciler.actors import Actor, Door
from reconciler.errors import RefloatError
from reconciler.plans.plan import Plan, Safety


class NotAllowedError(RefloatError):
    pass


def authorize(actor: Actor, plan: Plan) -> None:
    if plan.safety is Safety.ADVICE:
        raise NotAllowedError("This remedy is advice only; follow its steps by hand.")
    if not actor.may_write:
        raise NotAllowedError("Refloat was started with --read-only; start it without that flag to make changes.")
    if hidden := next((write.namespace for write in plan.writes if not actor.sees(write.namespace)), None):
        raise NotAllowedError(f"{actor.name} may not act in namespace {hidden}; ask an administrator.")
    if actor.door is Door.UNATTENDED and plan.safety is not Safety.SAFE:
        raise NotAllowedError("This remedy has a cost, so a person must confirm it.")
