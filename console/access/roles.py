"""From a user to what they may do. Pages, sockets and the API all get their Actor here, afresh each time."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from django.conf import settings

from console import site
from console.access import reviews
from console.access.models import Binding, Token, User
from reconciler import EVERY_CLUSTER, ROLES, Actor, Door, Grant, Role
from reconciler.models import Cluster

_EVERYTHING = Grant(Role.ADMIN)


def actor_for(user: User, door: Door, address: str = "", token: Token | None = None) -> Actor:
    here = site.current()
    notice = ""
    if set(user.subjects) & set(settings.REFLOAT.admins):
        grants = {_EVERYTHING}
        is_overall_admin = True
    elif settings.REFLOAT.roles_from == "kubernetes":
        grants, is_overall_admin, notice = reviews.rights_of(user, here.targets)
    else:
        bindings = (
            Binding.objects.filter(subject__in=user.subjects)
            .order_by()
            .values_list("role", "cluster_name", "namespace")
        )
        grants = {grant for role, cluster, namespace in bindings for grant in _grants(role, cluster, [namespace])}
        is_overall_admin = _EVERYTHING in grants
    if token:
        scope = list(_grants(token.role, token.cluster_name, token.namespaces or [""]))
        grants = _within(grants, scope)
        is_overall_admin = is_overall_admin and _EVERYTHING in scope
    served = frozenset(_within(grants, _served(here)))
    again = partial(_again, user, door, address, token)
    label = f"{token.label} (token {token.pk})" if token else ""
    return Actor(
        user.username, door, served, is_overall_admin, here.is_read_only, address, notice, token=label, look_up=again
    )


def _again(user: User, door: Door, address: str, token: Token | None) -> Actor:
    current = User.objects.filter(pk=user.pk, is_active=True).first()
    if current and (token is None or Token.objects.filter(pk=token.pk, revoked_at=None).exists()):
        return actor_for(current, door, address, token)
    return Actor(user.username, door, frozenset(), is_overall_admin=False)


def described(actor: Actor) -> list[dict[str, str]]:
    """An empty cluster or namespace stands for all."""
    names = dict(Cluster.objects.values_list("pk", "name"))
    held = sorted({(names.get(grant.cluster, ""), grant.namespace, grant.role) for grant in actor.grants})
    return [{"role": str(role), "cluster": cluster, "namespace": namespace} for cluster, namespace, role in held]


def reaches_anything(actor: Actor, role: str, cluster: str, namespaces: Sequence[str]) -> bool:
    """Whether a token of theirs with this scope could see anything."""
    return bool(_within(actor.grants, list(_grants(role, cluster, namespaces or [""]))))


def _grants(role: str, cluster: str, namespaces: Sequence[str]) -> Iterator[Grant]:
    ids = Cluster.objects.filter(name=cluster).values_list("pk", flat=True) if cluster else [EVERY_CLUSTER]
    return (Grant(ROLES[role], pk, namespace) for pk in ids for namespace in namespaces if role in ROLES)


def _served(here: site.Site) -> list[Grant]:
    """A cluster that is only in the archive is shown in the namespaces that are served anywhere."""
    if all("" in target.namespaces for target in here.targets):
        return [_EVERYTHING]
    anywhere = {namespace for target in here.targets for namespace in target.namespaces}
    served = {target.cluster_id: target.namespaces for target in here.targets}
    known = Cluster.objects.values_list("pk", flat=True)
    return [Grant(Role.ADMIN, pk, namespace) for pk in known for namespace in served.get(pk, anywhere)]


def _within(grants: Iterable[Grant], limits: Sequence[Grant]) -> set[Grant]:
    return {both for grant in grants for limit in limits if (both := grant.within(limit))}
