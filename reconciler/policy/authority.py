"""Who may run which plan."""

from reconciler import Actor, Door, RefloatError, Role
from reconciler.plans import Plan, Safety

READ_ONLY = "Refloat was started with --read-only; start it without that flag to make changes."


class NotAllowedError(RefloatError):
    pass


def why_not_allowed(actor: Actor, role: Role, namespace: str) -> str:
    if actor.is_read_only:
        return READ_ONLY
    if actor.role_in(namespace) < role:
        place = f"namespace {namespace}" if namespace else "every namespace"
        return f"This needs the role {role} in {place}; ask an administrator."
    return ""


def require(actor: Actor, role: Role, *namespaces: str) -> None:
    for namespace in namespaces:
        if why := why_not_allowed(actor, role, namespace):
            raise NotAllowedError(why)


def require_overall_admin(actor: Actor) -> None:
    if not actor.is_overall_admin:
        raise NotAllowedError("This needs the role admin in every cluster and namespace; ask an administrator.")


def role_for(plan: Plan) -> Role:
    is_routine = plan.safety is Safety.SAFE or plan.is_routine
    if plan.needs_admin or not is_routine:
        return Role.ADMIN
    return Role.EDITOR if plan.runs_code else Role.OPERATOR


def authorize(actor: Actor, plan: Plan) -> None:
    if plan.safety is Safety.ADVICE:
        raise NotAllowedError("This remedy is advice only; follow its steps by hand.")
    require(actor, role_for(plan), *(write.namespace for write in plan.writes))
    if actor.door is Door.UNATTENDED and plan.safety is not Safety.SAFE and plan.name not in actor.named_remedies:
        raise NotAllowedError("This remedy has a cost, so a person must confirm it.")
