from django.contrib.auth import login, logout
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET, require_POST

from console.access.models import SignInLink

_WANTED = "refloat-wanted"  # a cookie, so that a link opened in another tab still leads to the page asked for


@login_not_required
@require_GET
def sign_in(request: HttpRequest) -> HttpResponse:
    token = request.GET.get("token", "")
    if token and (user := SignInLink.redeem(token)):
        login(request, user)
    if request.user.is_authenticated:
        wanted = request.GET.get("next") or request.COOKIES.get(_WANTED, "")
        is_ours = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, allowed_hosts=None)
        response: HttpResponse = redirect(wanted if is_ours else "triage")
        response.delete_cookie(_WANTED)
        return response
    response = render(request, "sign_in.html", {"was_refused": bool(token)}, status=403 if token else 200)
    if (wanted := request.GET.get("next", "")).isascii() and wanted:
        response.set_cookie(_WANTED, wanted, max_age=600, httponly=True, samesite="Lax")
    return response


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    logout(request)
    return redirect("sign-in")
