from collections.abc import Callable
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from console import site
from reconciler.engine.readiness import readiness

Handler = Callable[[HttpRequest], HttpResponse]

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def health_check(get_response: Handler) -> Handler:
    """Ahead of the Host check, since a kubelet's probe names the pod by its address."""

    def answer(request: HttpRequest) -> HttpResponse:
        if request.path_info not in ("/healthz", "/readyz"):
            return get_response(request)
        status, text = readiness(site.current().target) if request.path_info == "/readyz" else (200, "ok\n")
        return HttpResponse(text, status=status, content_type="text/plain", headers={"Cache-Control": "no-store"})

    return answer


def content_security_policy(get_response: Handler) -> Handler:
    def add_headers(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        response.headers.setdefault("Cache-Control", "private, no-cache")
        return response

    return add_headers


class SignInRequired(LoginRequiredMiddleware):
    def process_view(self, request: HttpRequest, view_func: Any, view_args: Any, view_kwargs: Any) -> Any:
        if request.resolver_match and request.resolver_match.namespace == "api":
            return None  # it checks for itself, and answers in JSON
        return super().process_view(request, view_func, view_args, view_kwargs)

    def handle_no_permission(self, request: HttpRequest, view_func: Callable[..., HttpResponseBase]) -> Any:
        if "HX-Request" in request.headers:  # or the sign-in page would land inside a fragment
            return HttpResponseClientRedirect(reverse("sign-in"))
        return super().handle_no_permission(request, view_func)
