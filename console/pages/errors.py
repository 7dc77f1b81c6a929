import sys

from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import reverse

from console.access import identity
from reconciler.conf.log_format import is_database_fault
from reconciler.policy.authority import NotAllowedError


def status_for(error: Exception) -> int:
    """Of a form that is shown again with its problem."""
    return 403 if isinstance(error, NotAllowedError) else 200


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    hint = "If you reach the console under another host name, add that name to REFLOAT_ALLOWED_HOSTS."
    return _error(request, 400, "This request cannot be served", f"It is malformed or too large. {hint}")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _error(request, 404, "Nothing here", "Refloat has no record at this address, or you may not see it.")


@login_not_required
def no_such_asset(request: HttpRequest, name: str) -> HttpResponse:
    raise Http404


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    # Signing in, in another tab, has replaced the token that this form holds.
    if request.path == reverse("sign-in") and identity.user_of(request):
        return redirect(request.get_full_path())
    return _error(request, 403, "This form has expired", "Nothing was changed. Reload the page and try again.")


def wrong_method(request: HttpRequest, allowed: str) -> HttpResponse:
    response = _error(request, 405, "This request cannot be served", f"This address takes only {allowed}.")
    response["Allow"] = allowed
    return response


def server_error(request: HttpRequest) -> HttpResponse:
    if is_database_fault(sys.exception()):
        text = "It is down or locked, or its disk is full. No action starts until its record can be stored."
        return _error(request, 503, "Refloat cannot use its database", text)
    return _error(request, 500, "Refloat ran into a fault", "Its log has the details.")


def _error(request: HttpRequest, status: int, title: str, text: str) -> HttpResponse:
    if request.path.startswith(reverse("api:api-root")):
        return JsonResponse({"error": {"status": status, "message": f"{title}. {text}"}}, status=status)
    # Not through the context processors, so that it needs neither the database nor a session.
    context = {"title": title, "text": text, "request": request}
    return HttpResponse(render_to_string("error.html", context), status=status)
