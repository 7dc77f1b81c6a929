"""Users and roles, for admins."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from django import forms
from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.views.decorators.http import require_GET

from console.access import accounts, middleware
from console.access.models import Binding, SignInLink, User
from console.live.regions import region
from console.pages import changes
from console.pages.changes import Change, Done
from reconciler import ROLES, Actor
from reconciler.audit import auditing
from reconciler.models import Cluster, Workflow
from reconciler.utils import count


@require_GET
def page(request: HttpRequest) -> HttpResponse:
    accounts.require_admin(actor := middleware.actor_of(request), "manage-users")
    users = list(User.objects.order_by("username"))
    bindings = list(Binding.objects.all())
    namespaces = {binding.namespace for binding in bindings}
    context = {
        "actor": actor,
        "given": settings.REFLOAT,
        "bindings": bindings,
        "users": users,
        "seen_subjects": {subject for user in users for subject in user.subjects},
        "seen_clusters": _cluster_names(),
        "seen_namespaces": {name for name in namespaces if Workflow.objects.filter(namespace=name).exists()},
    }
    return render(request, "access/people.html", {"people": region("people", "access/people_lists.html", context)})


def change(request: HttpRequest, verb: str) -> HttpResponse:
    """The query names the user or the grant."""
    accounts.require_admin(actor := middleware.actor_of(request), "manage-users")

    def describe() -> Change:
        if verb in _OF_A_USER:
            name = request.GET.get("name", "")
            user = User.objects.filter(username=name).first() if accounts.is_name(name) else None
            return _OF_A_USER[verb](actor, user) if user else _gone("That user has been removed.")
        if verb == "revoke":
            number = request.GET.get("id", "")
            binding = Binding.objects.filter(pk=int(number[:18])).first() if number.isdecimal() else None
            return _revoke(actor, binding) if binding else _gone("That role has been revoked.")
        if verb in ("add", "grant"):
            return (_add if verb == "add" else _grant)(actor)
        raise Http404

    return changes.dialog(request, describe)


def _grant(actor: Actor) -> Change:
    def carry_out(given: Mapping[str, Any]) -> Done:
        binding = accounts.grant(actor, given["subject"], given["role"], given["cluster"], given["namespace"])
        return Done(f"Now {binding}.")

    fields = {
        "subject": changes.line("User, or group:NAME", 260, list="user-names"),
        "role": changes.choice("Role", {role: role for role in ROLES}),
        "cluster": changes.choice("Cluster", {"": "All"} | {name: name for name in _cluster_names()}),
        "namespace": changes.line("Namespace", 63, is_required=False, placeholder="All"),
    }
    about = "It replaces any role that they have in exactly that place."
    return Change("Grant a role", about, carry_out, reverse("people"), list(Binding.objects.values_list()), fields)


def _revoke(actor: Actor, binding: Binding) -> Change:
    def carry_out(_: object) -> Done:
        accounts.revoke(actor, binding)
        return Done("The role is revoked.")

    is_own = binding.subject in accounts.find(actor.name).subjects
    about = f"At present {binding}." + " That is a role of your own." * is_own
    return Change("Revoke the role", about, carry_out, reverse("people"), binding.pk, is_dangerous=True)


def _add(actor: Actor) -> Change:
    def carry_out(given: Mapping[str, Any]) -> Done:
        user = accounts.add(actor, given["name"], given["password"], _lines(given["groups"]))
        if user.has_password:
            return Done(f"{user} is added.")
        return Done(
            f"{user} is added. Send them this link, which works once, within 24 hours.", link=_link_for(actor, user)
        )

    fields = {
        "name": changes.line("Name", 150),
        "password": changes.password("Password, 12 characters or more (optional)", is_required=False),
        "groups": _groups_field([]),
    }
    about = (
        "Without a password, they sign in by a link. They can do nothing until they or a group of theirs has a role."
    )
    return Change("Add a user", about, carry_out, reverse("people"), User.objects.count(), fields)


def _set_password(actor: Actor, user: User) -> Change:
    def carry_out(given: Mapping[str, Any]) -> Done:
        accounts.change(actor, user.username, password=given["password"])
        return Done(f"{user} has the new password.")

    fields = {"password": changes.password("Password, 12 characters or more")}
    return Change(
        "Set the password", f"The sessions of {user} end.", carry_out, reverse("people"), user.password, fields
    )


def _set_groups(actor: Actor, user: User) -> Change:
    def carry_out(given: Mapping[str, Any]) -> Done:
        changed = accounts.change(actor, user.username, groups=_lines(given["groups"]))
        return Done(f"{user} is in {count(len(changed.groups), 'group')}.")

    about = f"{user} gets the roles of these groups, and loses those of any that you take out."
    fields = {"groups": _groups_field(user.groups)}
    return Change("Set the groups", about, carry_out, reverse("people"), user.groups, fields)


def _switch(actor: Actor, user: User, is_active: bool) -> Change:
    def carry_out(_: object) -> Done:
        accounts.change(actor, user.username, is_active=is_active)
        return Done(f"{user} is {state}.")

    verb, state = ("Enable", "enabled") if is_active else ("Disable", "disabled")
    if user.is_active == is_active:
        return _gone(f"{user} is {state} already.")
    about = f"{user} can sign in again." if is_active else f"{user} is signed out, and their tokens stop working."
    return Change(f"{verb} the user", about, carry_out, reverse("people"), user.pk, is_dangerous=not is_active)


def _remove(actor: Actor, user: User) -> Change:
    def carry_out(_: object) -> Done:
        accounts.remove(actor, user.username)
        return Done(f"{user} is removed.")

    about = f"{user} goes, with their tokens and their own roles. Their audit records stay."
    return Change("Remove the user", about, carry_out, reverse("people"), user.pk, is_dangerous=True)


def _link(actor: Actor, user: User) -> Change:
    def carry_out(_: object) -> Done:
        return Done(f"Send {user} this link. It works once, within 24 hours.", link=_link_for(actor, user))

    if user.means != "link":
        return _gone(f"{user} signs in by {user.means}.")
    state = list(SignInLink.objects.filter(user=user).values_list("digest"))
    return Change(
        "Make a sign-in link", f"Whoever opens it is signed in as {user}.", carry_out, reverse("people"), state
    )


def _link_for(actor: Actor, user: User) -> str:
    auditing.done(actor, "sign-in-link", str(user))
    return reverse("sign-in", query={"token": SignInLink.issue(user)})


def _gone(why: str) -> Change:
    return Change("Nothing to do", why, lambda _: Done(why), reverse("people"), None, is_possible=False)


def _groups_field(groups: list[str]) -> forms.CharField:
    """A line each, since the name of an LDAP group has commas in it."""
    widget = forms.Textarea({"rows": 3, "spellcheck": "false"})
    return forms.CharField(label="Groups, one on each line", required=False, initial="\n".join(groups), widget=widget)


def _lines(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.splitlines())))


def _cluster_names() -> list[str]:
    return list(Cluster.objects.order_by("name").values_list("name", flat=True).distinct())


_OF_A_USER: dict[str, Callable[[Actor, User], Change]] = {
    "password": _set_password,
    "groups": _set_groups,
    "link": _link,
    "enable": partial(_switch, is_active=True),
    "disable": partial(_switch, is_active=False),
    "remove": _remove,
}
urls = [path("", page, name="people"), path("<slug:verb>/", change, name="change-people")]
