"""Who may run which plan."""

from reconciler.actors import Actor, Door
from reconciler.errors import RefloatError
from reconciler.plans.plan import Plan, Safety


class NotAllowedError(RefloatError):
    pass


def require_writer(actor: Actor, *namespaces: str) -> None:
    if not actor.may_write:
        raise NotAllowedError("Refloat was started with --read-only; start it without that flag to make changes.")
    if hidden := next((each for each in namespaces if not actor.sees(each)), None):
        raise NotAllowedError(f"{actor.name} may not act in namespace {hidden}; ask an administrator.")


def authorize(actor: Actor, plan: Plan) -> None:
    if plan.safety is Safety.ADVICE:
        raise NotAllowedError("This remedy is advice only; follow its steps by hand.")
    require_writer(actor, *(write.namespace for write in plan.writes))
    if actor.door is Door.UNATTENDED and plan.safety is not Safety.SAFE and plan.name not in actor.named_remedies:
        raise NotAllowedError("This remedy has a cost, so a person must confirm it.")
