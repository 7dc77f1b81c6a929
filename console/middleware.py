from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from console import site
from console.pages import errors
from reconciler.monitoring.readiness import readiness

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
        status, text = readiness(site.current().targets) if request.path_info == "/readyz" else (200, "ok\n")
        return HttpResponse(text, status=status, content_type="text/plain", headers={"Cache-Control": "no-store"})

    return answer


def common_answers(get_response: Handler) -> Handler:
    def answer(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if response.status_code == 405:
            response = errors.wrong_method(request, response["Allow"])
        cookie = response.cookies.get(settings.SESSION_COOKIE_NAME)
        # Django deletes the cookie of a session that has ended. By then another tab may have been given a new one.
        if request.method == "GET" and cookie is not None and not cookie.value:
            del response.cookies[settings.SESSION_COOKIE_NAME]
        response.headers.setdefault("Content-Security-Policy", POLICY)
        response.headers.setdefault("Cache-Control", "private, no-cache")
        return response

    return answer
