"""The API's sign-in check, and its one shape of error."""

import re
from dataclasses import replace
from functools import cache, partial
from typing import Annotated, Any, cast

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from ninja import Field, NinjaAPI, Schema
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.security import HttpBearer, SessionAuth

from console.access import identity, roles, tokens
from console.access.middleware import NO_ROLE, actor_of
from console.access.models import Token
from reconciler import Actor, BusyError, Door, RefloatError
from reconciler.actions.definition import NothingMatchesError, NotOfferedError, NotStuckError
from reconciler.actions.requests import ChangedError
from reconciler.audit import auditing
from reconciler.cluster import ClusterError, GoneError
from reconciler.policy.authority import NotAllowedError
from reconciler.utils import listed, shortened

Limit = Annotated[int, Field(ge=1, le=500)]
Offset = Annotated[int, Field(ge=0, le=10**9)]
_BAD_TOKEN = "This token is unknown, has expired or was revoked; create another."
_PROBLEM = {"status": {"type": "integer"}, "message": {"type": "string"}}
_CODE = {"code": {"enum": [NotStuckError.code, NothingMatchesError.code], "description": "There is nothing to do."}}
_ERROR = {
    "type": "object",
    "required": ["error"],
    "properties": {"error": {"type": "object", "required": list(_PROBLEM), "properties": _PROBLEM | _CODE}},
}
_STATUSES: dict[type[RefloatError], int] = {
    RefloatError: 400,
    NotAllowedError: 403,
    **dict.fromkeys((NotOfferedError, ChangedError, BusyError, GoneError), 409),
    ClusterError: 502,
}


class ApiRequest(HttpRequest):
    auth: Actor
    token: Token | None


class Body(Schema):
    model_config = {"extra": "forbid"}  # a misspelt dry_run must not become a real run


class Bearer(HttpBearer):
    def authenticate(self, request: HttpRequest, secret: str) -> Actor | None:
        if not secret.startswith(Token.PREFIX):  # a proxy may pass one of its own
            return None
        if (token := tokens.find(secret)) is None:
            auditing.refused(identity.anonymous_actor(request, door=Door.API), "use-token", _BAD_TOKEN)
            raise HttpError(401, _BAD_TOKEN)
        cast(ApiRequest, request).token = token
        return _admitted(request, roles.actor_for(token.user, Door.API, identity.address_of(request), token))


class Session(SessionAuth):
    def __call__(self, request: HttpRequest) -> Any:
        """Whoever is not signed in is told that, and not about CSRF."""
        return super().__call__(request) if request.user.is_authenticated else None

    def authenticate(self, request: HttpRequest, key: str | None) -> Actor | None:
        cast(ApiRequest, request).token = None
        return _admitted(request, replace(actor_of(request), door=Door.API))


def _admitted(request: HttpRequest, actor: Actor) -> Actor:
    name = (request.resolver_match and request.resolver_match.url_name) or ""
    if actor.grants or name == "get_me":
        _refuse_unknown_parameters(request)
        return actor
    if request.method != "GET":
        auditing.refused(actor, name.replace("_", "-"), NO_ROLE)
    raise NotAllowedError(actor.notice or NO_ROLE)


def _refuse_unknown_parameters(request: HttpRequest) -> None:
    """A filter that was passed over would answer another question than was asked."""
    if request.GET and (match := request.resolver_match):
        known = _query_parameters()[request.method or "", re.sub(r"<[^>]+>", "{}", match.route)]
        if unknown := sorted(request.GET.keys() - known):
            takes = listed(known, most=len(known)) or "none"
            raise RefloatError(f"There is no parameter {shortened(unknown[0], 60)!r}; this route takes {takes}.")


@cache
def _query_parameters() -> dict[tuple[str, str], list[str]]:
    """By method and route, as the API's own description has them."""
    return {
        (method.upper(), re.sub(r"{[^}]+}", "{}", path).lstrip("/")): [
            parameter["name"] for parameter in operation.get("parameters", ()) if parameter["in"] == "query"
        ]
        for path, operations in api.get_openapi_schema(path_prefix="api/v1/")["paths"].items()
        for method, operation in operations.items()
    }


class _Api(NinjaAPI):
    def failure(self, request: HttpRequest, status: int, message: str, code: str = "") -> HttpResponse:
        problem = {"status": status, "message": message} | ({"code": code} if code else {})
        return self.create_response(request, {"error": problem}, status=status)

    def get_openapi_schema(self, **options: Any) -> Any:
        schema = super().get_openapi_schema(**options)
        failure = {"description": "An error", "content": {"application/json": {"schema": _ERROR}}}
        for operations in schema["paths"].values():
            for operation in operations.values():
                operation["responses"] |= {
                    "4XX": failure,
                    502: failure | {"description": "The cluster failed"},
                    503: failure | {"description": "The database failed"},
                }
        return schema


api = _Api(title="Refloat", version="1", urls_namespace="api", auth=[Bearer(), Session()], docs_url=None)


def answering(*content_types: str) -> dict[str, Any]:
    """For a route that answers with a file."""
    return {"responses": {200: {"description": "OK", "content": {kind: {} for kind in content_types}}}}


def parameters_of(form: type[forms.Form]) -> list[dict[str, Any]]:
    def schema(field: forms.Field) -> dict[str, Any]:
        choices = {"enum": [value for value, _ in cast(Any, field.choices)]} if hasattr(field, "choices") else {}
        return {"type": "string"} | choices

    return [{"in": "query", "name": name, "schema": schema(field)} for name, field in form.base_fields.items()]


def _refused(status: int, request: HttpRequest, error: Any) -> HttpResponse:
    return api.failure(request, status, str(error), getattr(error, "code", ""))


for _error, _status in _STATUSES.items():
    api.add_exception_handler(_error, partial(_refused, _status))


@api.exception_handler(AuthenticationError)
def _not_signed_in(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    return api.failure(request, 401, "Send a token as `Authorization: Bearer TOKEN`; `refloat token create` makes one.")


@api.exception_handler(HttpError)
def _http_error(request: HttpRequest, error: HttpError) -> HttpResponse:
    return api.failure(request, error.status_code, str(error))


@api.exception_handler(Http404)
def _not_found(request: HttpRequest, error: Http404) -> HttpResponse:
    return api.failure(request, 404, "There is no such record, or you may not see it.")


@api.exception_handler(ValidationError)
def _invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    return api.failure(request, 400, " ".join(f"{error['loc'][-1]}: {error['msg']}." for error in error.errors))
