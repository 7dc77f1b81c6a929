"""The API's sign-in check, and its one shape of error."""

from functools import partial
from typing import Annotated, Any

from django.http import Http404, HttpRequest, HttpResponse
from ninja import Field, NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.security import SessionAuth

from console import site
from reconciler.actors import Actor, Door
from reconciler.cluster.errors import ClusterError
from reconciler.engine.previews import GoneError
from reconciler.engine.requests import BusyError, ChangedError
from reconciler.errors import RefloatError
from reconciler.policy.authority import NotAllowedError
from reconciler.rules.offers import NotOfferedError

Limit = Annotated[int, Field(ge=1, le=500)]
_STATUSES: dict[type[RefloatError], int] = {
    RefloatError: 400,
    NotAllowedError: 403,
    **dict.fromkeys((NotOfferedError, ChangedError, BusyError, GoneError), 409),
    ClusterError: 502,
}


class ApiRequest(HttpRequest):
    auth: Actor


class _SignedIn(SessionAuth):
    def authenticate(self, request: HttpRequest, key: str | None) -> Actor | None:
        return site.current().actor_for(request.user, Door.API) if request.user.is_authenticated else None


class _Api(NinjaAPI):
    def failure(self, request: HttpRequest, status: int, message: str) -> HttpResponse:
        return self.create_response(request, {"error": {"status": status, "message": message}}, status=status)


api = _Api(title="Refloat", version="1", urls_namespace="api", auth=_SignedIn(), docs_url=None)


def _refused(status: int, request: HttpRequest, error: Any) -> HttpResponse:
    return api.failure(request, status, str(error))


for _error, _status in _STATUSES.items():
    api.add_exception_handler(_error, partial(_refused, _status))


@api.exception_handler(AuthenticationError)
def _not_signed_in(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    return api.failure(request, 401, "Sign in first; `refloat sign-in-link` prints a link that sets the cookie.")


@api.exception_handler(HttpError)
def _http_error(request: HttpRequest, error: HttpError) -> HttpResponse:
    return api.failure(request, error.status_code, str(error))


@api.exception_handler(Http404)
def _not_found(request: HttpRequest, error: Http404) -> HttpResponse:
    return api.failure(request, 404, "There is no such record, or you may not see it.")


@api.exception_handler(ValidationError)
def _invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    return api.failure(request, 400, " ".join(f"{each['loc'][-1]}: {each['msg']}." for each in error.errors))
