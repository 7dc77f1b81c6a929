"""Managing users and their roles. Commands, pages and the API share it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.password_validation import validate_password
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError

from console.access.models import GROUP, Binding, Guess, SignInLink, User
from reconciler import ROLES, Actor, Door, RefloatError, Role
from reconciler.audit import auditing
from reconciler.models import exclusive
from reconciler.policy.authority import NotAllowedError, require_overall_admin
from reconciler.utils import is_namespace

LONGEST_PASSWORD = 1024
MOST_GROUPS = 1000
# Kubernetes keeps "system:" for itself.
_NAME = re.compile(rf"(?!{GROUP}|system:)[^\s,]{{1,150}}")


def is_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text)) and text.isprintable()


def is_group(text: str) -> bool:
    return 0 < len(text) <= 253 and text.isprintable() and text == text.strip()


def find(name: str) -> User:
    if not is_name(name) or not (user := User.objects.filter(username=name).first()):
        raise RefloatError(f"There is no user {name[:150]!r}; `refloat user list` shows them all.")
    return user


def add(actor: Actor, name: str, password: str = "", groups: Iterable[str] = ()) -> User:
    """With no password, they sign in by a link."""
    require_admin(actor, "add-user")
    if not is_name(name):
        raise RefloatError(f"{name[:150]!r} is not a user name; use up to 150 characters, with no space or comma.")
    user = User(username=name, groups=_checked_groups(groups))
    if password:
        set_password(user, password)
    with exclusive():
        names = User.objects.values_list("username", flat=True)
        if alike := next((other for other in names if other.casefold() == name.casefold()), None):
            raise RefloatError(f"There is already a user {alike}; choose another name.")
        user.save()
        auditing.done(actor, "add-user", f"{name}, in groups: {', '.join(user.groups) or 'none'}")
    return user


def change(
    actor: Actor, name: str, is_active: bool | None = None, groups: Iterable[str] | None = None, password: str = ""
) -> User:
    """A new password ends their sessions."""
    require_admin(actor, "change-user")
    user = find(name)
    changes = {}
    if (password or groups is not None) and not user.is_local:
        raise RefloatError(f"{name} signs in by single sign-on; change their password and groups there.")
    if is_active is not None:
        if not is_active:
            _refuse_own(actor, name)
        user.is_active = is_active
        changes["is_active"] = "enabled" if is_active else "disabled"
    if groups is not None:
        user.groups = _checked_groups(groups)
        changes["groups"] = f"in groups: {', '.join(user.groups) or 'none'}"
    if password:
        set_password(user, password)
        changes["password"] = "given a new password"
    if changes:
        with _keeping_an_admin(actor):
            user.save(update_fields=changes)
            if is_active is False:
                _end_sessions(user)
            if password:
                Guess.objects.filter(username=name).delete()
            auditing.done(actor, "change-user", f"{name}: {'; '.join(changes.values())}")
    return user


def remove(actor: Actor, name: str) -> None:
    """With their tokens and their own roles, which must not pass to a namesake."""
    require_admin(actor, "remove-user")
    _refuse_own(actor, name)
    with _keeping_an_admin(actor):
        find(name).delete()
        Binding.objects.filter(subject=name).delete()
        auditing.done(actor, "remove-user", name)


def grant(actor: Actor, subject: str, role: str, cluster: str = "", namespace: str = "") -> Binding:
    """In place of any role that the subject has in exactly that place."""
    require_admin(actor, "grant-role")
    if settings.REFLOAT.roles_from == "kubernetes":
        raise RefloatError("Roles come from Kubernetes here; make a RoleBinding instead.")
    if not (is_group(subject.removeprefix(GROUP)) if subject.startswith(GROUP) else is_name(subject)):
        raise RefloatError(f"{subject[:260]!r} names no user or group; write NAME, or {GROUP}NAME.")
    check_scope(role, cluster, filter(None, [namespace]))
    with _keeping_an_admin(actor):
        binding, _ = Binding.objects.update_or_create(
            {"role": role}, subject=subject, cluster_name=cluster, namespace=namespace
        )
        auditing.done(actor, "grant-role", str(binding))
    return binding


def revoke(actor: Actor, binding: Binding) -> None:
    require_admin(actor, "revoke-role")
    with _keeping_an_admin(actor):
        auditing.done(actor, "revoke-role", str(binding))
        binding.delete()


def owner(actor: Actor) -> User:
    """The account of whoever runs the command. They have the data folder, so it begins as an admin."""
    name = actor.name if is_name(actor.name) else "owner"
    with exclusive():
        user, is_new = User.objects.get_or_create(username=name)
        if is_new:
            binding, _ = Binding.objects.get_or_create(
                subject=name, cluster_name="", namespace="", defaults={"role": str(Role.ADMIN)}
            )
            auditing.done(actor, "grant-role", str(binding))
    return user


def vouched_for(name: str, groups: Iterable[str], subject: str = "") -> User:
    """The user whom OIDC or a proxy names. Neither can take over an account that is someone else's."""
    if not is_name(name):
        raise NotAllowedError(
            f"The name {name[:150]!r} cannot be used, as it is empty, reserved, or has a space or comma."
        )
    groups = _those_that_matter(set(filter(is_group, groups)))
    user, _ = User.objects.get_or_create(username=name, defaults={"is_local": False, "groups": groups})
    if user.is_local or (subject and user.subject not in ("", subject)):
        raise NotAllowedError(f"The name {name} belongs to another account; ask an administrator to remove that one.")
    if not user.is_active:
        raise NotAllowedError(f"The account {name} is disabled; ask an administrator.")
    if (user.groups, user.subject) != (groups, subject or user.subject):
        user.groups = groups
        user.subject = subject or user.subject
        user.save(update_fields=["groups", "subject"])
    return user


def check_scope(role: str, cluster: str, namespaces: Iterable[str]) -> None:
    if role not in ROLES:
        raise RefloatError(f"{role[:64]!r} is not a role; choose from {', '.join(ROLES)}.")
    if len(cluster) > 253 or not cluster.isprintable():
        raise RefloatError(f"{cluster[:64]!r} is not a cluster's name.")
    for namespace in namespaces:
        if not is_namespace(namespace):
            raise RefloatError(f"{namespace[:64]!r} is not a namespace's name; leave it out for all of them.")


def require_admin(actor: Actor, name: str) -> None:
    with auditing.attempt(actor, name):
        require_overall_admin(actor)


@contextmanager
def _keeping_an_admin(actor: Actor) -> Iterator[None]:
    """A transaction that is taken back if it leaves no overall admin. Whoever runs commands can always make one."""
    with exclusive():
        yield
        if actor.door is not Door.COMMAND and settings.REFLOAT.roles_from != "kubernetes" and not _has_an_admin():
            raise RefloatError("That would leave nobody who is admin everywhere; make someone else one first.")


def _has_an_admin() -> bool:
    everywhere = Binding.objects.filter(role=str(Role.ADMIN), cluster_name="", namespace="")
    admins = {*settings.REFLOAT.admins, *everywhere.values_list("subject", flat=True)}
    return any(not admins.isdisjoint(user.subjects) for user in User.objects.filter(is_active=True))


def _end_sessions(user: User) -> None:
    """Or enabling them again would also let in whoever had stolen a cookie."""
    theirs = [entry.pk for entry in Session.objects.iterator() if entry.get_decoded().get(SESSION_KEY) == str(user.pk)]
    Session.objects.filter(pk__in=theirs).delete()
    SignInLink.objects.filter(user=user).delete()


def _refuse_own(actor: Actor, name: str) -> None:
    if actor.name == name and actor.address:
        raise RefloatError("That is your own account; ask another administrator, or use `refloat user`.")


def _those_that_matter(groups: set[str]) -> list[str]:
    """Of more than can be kept, those with a role go first."""
    if len(groups) <= MOST_GROUPS:
        return sorted(groups)
    with_a_role = {*settings.REFLOAT.admins, *Binding.objects.values_list("subject", flat=True)}
    return sorted(sorted(groups, key=lambda group: (GROUP + group not in with_a_role, group))[:MOST_GROUPS])


def _checked_groups(given: Iterable[str]) -> list[str]:
    groups = sorted(set(given))
    if wrong := [group for group in groups if not is_group(group)]:
        raise RefloatError(f"{wrong[0][:64]!r} is not a group's name.")
    if len(groups) > MOST_GROUPS:
        raise RefloatError(f"A user can be in at most {MOST_GROUPS:,} groups.")
    return groups


def set_password(user: User, password: str) -> None:
    if len(password) > LONGEST_PASSWORD or not password.isprintable():
        raise RefloatError(f"A password is one line of at most {LONGEST_PASSWORD:,} characters.")
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise RefloatError(" ".join(error.messages)) from None
    user.set_password(password)
