"""Letting in only those who are signed in and have a role."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin
from django.utils.functional import SimpleLazyObject
from django_htmx.http import HttpResponseClientRedirect

from console.access import identity, oidc, roles
from console.access.models import User
from reconciler import Actor, Door
from reconciler.audit import auditing
from reconciler.policy.authority import NotAllowedError

V = TypeVar("V", bound=Callable[..., Any])

NO_ROLE = "You have no role yet; ask an administrator for one."


def no_role_needed(view: V) -> V:
    view.needs_role = False  # type: ignore[attr-defined]
    return view


def actor_of(request: HttpRequest) -> Actor:
    if "actor" not in vars(request):
        vars(request)["actor"] = (
            roles.actor_for(request.user, Door.PAGE, identity.address_of(request))
            if isinstance(request.user, User)
            else identity.anonymous_actor(request)
        )
    actor: Actor = vars(request)["actor"]
    return actor


def actor_afresh(request: HttpRequest) -> Actor | None:
    """For a request that stays open. None once they have signed out."""
    request.session = SessionStore(request.COOKIES.get(settings.SESSION_COOKIE_NAME))
    user = identity.user_of(request)
    return roles.actor_for(user, Door.PAGE) if user else None


class Gate(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> None:
        request.user = SimpleLazyObject(lambda: identity.user_of(request) or AnonymousUser())  # type: ignore[assignment]

    def process_view(self, request: HttpRequest, view: Any, *_: Any) -> HttpResponse | None:
        match = request.resolver_match
        if not getattr(view, "login_required", True) or (match and match.namespace == "api"):
            return None  # the API checks for itself, and answers in JSON
        if not request.user.is_authenticated:
            return _to_sign_in(request)
        if not getattr(view, "needs_role", True) or (actor := actor_of(request)).grants:
            return None
        if request.method != "GET":
            auditing.refused(actor, (match and match.url_name) or "", NO_ROLE)
        notice = actor.notice or request.session.get(oidc.NOTICE, "")
        response = render(request, "access/no_role.html", {"notice": notice}, status=403)
        response["Refresh"] = "15"
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, NotAllowedError):
            return None
        return render(request, "error.html", {"title": "You may not do this", "text": error}, status=403)


def _to_sign_in(request: HttpRequest) -> HttpResponse:
    if htmx := getattr(request, "htmx", None):  # or the sign-in page would land inside a fragment
        return HttpResponseClientRedirect(reverse("sign-in", query={"next": htmx.current_url_abs_path or ""}))
    # An address that was posted to may have no page.
    return HttpResponseRedirect(reverse("sign-in", query={"next": request.get_full_path() * (request.method == "GET")}))
