from collections.abc import Callable
from datetime import timedelta

from django.conf import settings
from django.contrib.auth import login, logout
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import get_script_prefix, path
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from console.access import identity, middleware, oidc, passwords
from console.access.models import SignInLink, User
from reconciler.audit import auditing
from reconciler.policy.authority import NotAllowedError

_LOCAL_SESSION = timedelta(days=14)
_WANTED = "refloat-wanted"  # a cookie, so that it lasts through the provider, or a link opened in another tab


@login_not_required
@require_http_methods(["GET", "POST"])
def sign_in(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        name = request.POST.get("username", "").strip()
        password = request.POST.get("password", "")
        return _enter(
            request, "a password", lambda: passwords.checked(name, password, identity.address_of(request)), name
        )
    if "token" in request.GET:
        return _enter(request, "a link", lambda: _redeemed(request))
    return _onward(request) if request.user.is_authenticated else _page(request)


@login_not_required
@require_GET
def begin_oidc(request: HttpRequest) -> HttpResponse:
    if not settings.REFLOAT.oidc_issuer:
        raise Http404
    try:
        response = oidc.begin(request)
    except NotAllowedError as error:
        return _page(request, str(error), 502)
    if not request.user.is_authenticated:
        request.session.set_expiry(3600)  # anyone can have one made
    return _remembering(request, response)


@login_not_required
@require_GET
def finish_oidc(request: HttpRequest) -> HttpResponse:
    if not settings.REFLOAT.oidc_issuer:
        raise Http404
    return _enter(request, "OIDC", lambda: oidc.finish(request))


@middleware.no_role_needed
@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    actor = identity.anonymous_actor(request, request.user.get_username())
    logout(request)
    auditing.done(actor, "sign-out")  # second, since it makes open sockets look at their session
    return redirect("sign-in")


def _redeemed(request: HttpRequest) -> User:
    if user := SignInLink.redeem(request.GET["token"]):
        return user
    raise NotAllowedError("That link has been used, or has expired.")


def _enter(request: HttpRequest, means: str, check: Callable[[], User], name: str = "") -> HttpResponse:
    try:
        user = check()
    except NotAllowedError as error:
        if means == "a link" and request.user.is_authenticated:  # they have only opened it a second time
            return _onward(request)
        # What is no user's name may be a password in the wrong field.
        is_known = name.isprintable() and User.objects.filter(username=name).exists()
        auditing.refused(identity.anonymous_actor(request, name if is_known else ""), "sign-in", str(error))
        return _page(request, str(error), 429 if isinstance(error, passwords.ThrottledError) else 403)
    login(request, user)
    request.session.set_expiry(_LOCAL_SESSION if user.is_local else oidc.SESSION)
    request.session.clear_expired()
    auditing.done(identity.anonymous_actor(request, user.username), "sign-in", f"By {means}.")
    return _onward(request)


def _onward(request: HttpRequest) -> HttpResponse:
    wanted = request.GET.get("next") or request.COOKIES.get(_WANTED, "")
    is_ours = wanted.startswith(get_script_prefix()) and url_has_allowed_host_and_scheme(wanted, allowed_hosts=None)
    response = redirect(wanted if is_ours and wanted.isprintable() else "triage")
    response.delete_cookie(_WANTED, get_script_prefix())
    return response


def _page(request: HttpRequest, problem: str = "", status: int = 200) -> HttpResponse:
    context = {
        "problem": problem,
        "given": settings.REFLOAT,
        "takes_passwords": User.objects.filter(is_local=True).exclude(password="").exists(),
        "is_refused_by_proxy": bool(identity.name_from_proxy(request)),
    }
    return _remembering(request, render(request, "sign_in.html", context, status=status))


def _remembering(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    if (wanted := request.GET.get("next", "")).isascii() and wanted:
        secure = settings.SESSION_COOKIE_SECURE
        response.set_cookie(
            _WANTED, wanted, 3600, path=get_script_prefix(), secure=secure, httponly=True, samesite="Lax"
        )
    return response


urls = [
    path("sign-in/", sign_in, name="sign-in"),
    path("sign-in/oidc/", begin_oidc, name="oidc-begin"),
    path("sign-in/oidc/callback/", finish_oidc, name="oidc-callback"),
    path("sign-out/", sign_out, name="sign-out"),
]
