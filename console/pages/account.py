"""One's own roles, tokens and password."""

from typing import Any

from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from console import site
from console.access import accounts, middleware, passwords, roles, tokens
from console.pages.errors import status_for
from reconciler import ROLES, Actor, RefloatError
from reconciler.conf import words

_MOST_TOKENS = 200
_LIVES = {"30d": "30 days", "1d": "1 day", "7d": "7 days", "90d": "90 days", "365d": "1 year"}


@never_cache
@require_http_methods(["GET", "POST"])
def page(request: HttpRequest) -> HttpResponse:
    actor = middleware.actor_of(request)
    status = 200
    context: dict[str, Any] = {"roles": ROLES, "lives": _LIVES, "held": roles.described(actor)}
    try:
        context |= _carry_out(request, actor) if request.method == "POST" else {}
    except RefloatError as error:
        context |= {"problem": str(error), "typed": request.POST}
        status = status_for(error)
    context["tokens"] = tokens.visible_to(actor)[:_MOST_TOKENS]
    context["cluster_names"] = [target.cluster.identity.name for target in site.current().targets_for(actor)]
    return render(request, "access/account.html", context, status=status)


def _carry_out(request: HttpRequest, actor: Actor) -> dict[str, str]:
    form = request.POST
    if (number := form.get("revoke", "")).isdecimal():
        for token in tokens.visible_to(actor).filter(pk=int(number[:18])):
            tokens.revoke(actor, token)
        return {}
    if "password" in form:
        request.user = passwords.change_own(actor, form.get("old_password", ""), form.get("password", ""))
        update_session_auth_hash(request, request.user)
        return {"done": "Your password is changed, and your other sessions have ended."}
    label, role, life, cluster, namespaces = (
        form.get(name, "") for name in ("label", "role", "life", "cluster", "namespaces")
    )
    return {"secret": tokens.issue(actor, accounts.find(actor.name), label, role, life, cluster, words(namespaces))[1]}
