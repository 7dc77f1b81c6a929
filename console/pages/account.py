"""One's own roles, tokens and password."""

from collections.abc import Mapping
from typing import Any

from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path, reverse
from django.views.decorators.http import require_GET

from console import site
from console.access import accounts, middleware, passwords, roles, tokens
from console.live.regions import region
from console.pages import changes
from console.pages.changes import Change, Done
from console.services.shortlists import shortlist
from reconciler import ROLES, RefloatError
from reconciler.conf import words

_MOST_TOKENS = 100
_LIVES = {"30d": "30 days", "1d": "1 day", "7d": "7 days", "90d": "90 days", "365d": "1 year"}


@require_GET
def page(request: HttpRequest) -> HttpResponse:
    actor = middleware.actor_of(request)
    listed = shortlist(tokens.visible_to(actor), _MOST_TOKENS, request.GET, lambda token: token.state != "valid")
    context = {"held": roles.described(actor), "tokens": region("tokens", "access/tokens.html", {"tokens": listed})}
    return render(request, "access/account.html", context)


def create_token(request: HttpRequest) -> HttpResponse:
    actor = middleware.actor_of(request)
    user = accounts.find(actor.name)

    def carry_out(given: Mapping[str, Any]) -> Done:
        scope = (given["cluster"], words(given["namespaces"]))
        if not roles.reaches_anything(actor, given["role"], *scope):
            raise RefloatError("You have no role there, so this token could do nothing; check the namespaces.")
        token, secret = tokens.issue(actor, user, given["label"], given["role"], given["life"], *scope)
        return Done(f"Copy token {token.pk} now. It is not stored, and is not shown again.", secret)

    names = [target.cluster.identity.name for target in site.current().targets_for(actor)]
    fields = {
        "label": changes.line("What it is for", 100),
        "role": changes.choice("Role", {role: role for role in ROLES}),
        "cluster": changes.choice("Cluster", {"": "All"} | {name: name for name in names}),
        "namespaces": changes.line("Namespaces", 10_000, is_required=False, placeholder="All"),
        "life": changes.choice("Lasts", _LIVES),
    }
    about = "It can never do more than you may at that moment."
    return changes.dialog(
        request, lambda: Change("Create a token", about, carry_out, reverse("account"), user.tokens.count(), fields)
    )


def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    actor = middleware.actor_of(request)

    def describe() -> Change:
        def carry_out(_: object) -> Done:
            tokens.revoke(actor, token)
            return Done(f"Token {token.pk} is revoked.")

        token = get_object_or_404(tokens.visible_to(actor), pk=pk)
        is_valid = token.state == "valid"
        about = "Whatever uses it is refused from now on." if is_valid else f"It is {token.state} already."
        return Change(
            "Revoke the token",
            about,
            carry_out,
            reverse("account"),
            token.state,
            subject=str(token),
            is_dangerous=True,
            is_possible=is_valid,
        )

    return changes.dialog(request, describe)


def change_password(request: HttpRequest) -> HttpResponse:
    actor = middleware.actor_of(request)

    def carry_out(given: Mapping[str, Any]) -> Done:
        request.user = passwords.change_own(actor, given["old_password"], given["password"])
        update_session_auth_hash(request, request.user)
        return Done("Your password is changed, and your other sessions have ended.")

    def describe() -> Change:
        fields = {
            "old_password": changes.password("The present one", "current-password"),
            "password": changes.password("The new one, 12 characters or more"),
        }
        state = accounts.find(actor.name).password
        return Change("Change your password", "Your other sessions end.", carry_out, reverse("account"), state, fields)

    return changes.dialog(request, describe)


urls = [
    path("", page, name="account"),
    path("tokens/new/", create_token, name="create-token"),
    path("tokens/<int:pk>/revoke/", revoke_token, name="revoke-token"),
    path("password/", change_password, name="change-password"),
]
