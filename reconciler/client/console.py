"""Requests to one console, with one token."""

from collections.abc import Iterator
from http.client import HTTPException
from typing import Any, Generic, TypeVar
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import HTTPRedirectHandler, Request, build_opener

import msgspec

from reconciler import RefloatError
from reconciler.argo import Json

T = TypeVar("T")

_PATIENCE_SECONDS = 300  # the preview of a large batch reads the whole cluster
_LONGEST_PAGE = 500


class ConsoleError(RefloatError):
    """`code` is the API's, where it gave one."""

    def __init__(self, message: str, status: int = 0, code: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.code = code

    @property
    def may_pass(self) -> bool:
        return self.status == 0 or self.status >= 500


class _Problem(msgspec.Struct):
    message: str
    code: str = ""


class _Failure(msgspec.Struct):
    error: _Problem


class _Page(msgspec.Struct, Generic[T]):
    items: list[T]
    next_cursor: str | None


class _NoRedirects(HTTPRedirectHandler):
    """The token would go wherever the redirect points."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Console:
    def __init__(self, url: str, token: str) -> None:
        self.url = url
        self._token = token
        self._opener = build_opener(_NoRedirects)

    def get(self, path: str, shape: type[T], **query: object) -> T:
        return self._decoded(self.request("GET", path, query), shape)

    def post(self, path: str, shape: type[T], body: Json | None = None) -> T:
        return self._decoded(self.request("POST", path, {}, body or {}), shape)

    def each(self, path: str, shape: type[T], **query: object) -> Iterator[T]:
        """Yield the items of a list, a page at a time."""
        cursor: str | None = ""
        while cursor is not None:
            page = self.get(path, _Page[shape], **{"limit": _LONGEST_PAGE} | query, cursor=cursor)  # type: ignore[valid-type]
            yield from page.items
            cursor = page.next_cursor

    def request(self, method: str, path: str, query: Json, body: Json | None = None) -> bytes:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        try:
            given = urlencode({name: value for name, value in query.items() if value})
            data = None if body is None else msgspec.json.encode(body)
            request = Request(f"{self.url}/api/v1{path}?{given}".rstrip("?"), data, headers, method=method)
            with self._opener.open(request, timeout=_PATIENCE_SECONDS) as response:
                return bytes(response.read())
        except HTTPError as error:
            with error:
                raise self._refusal(error.code, error.read()) from None
        except UnicodeError:
            raise RefloatError("An argument is not valid text.") from None
        except (OSError, HTTPException) as error:
            doubt = "" if method == "GET" else " Look at the audit log before you try again."
            raise ConsoleError(
                f"The console at {self.url} did not answer ({getattr(error, 'reason', error)}).{doubt}"
            ) from None

    def _refusal(self, status: int, body: bytes) -> ConsoleError:
        try:
            problem = msgspec.json.decode(body, type=_Failure).error
        except (msgspec.DecodeError, UnicodeError):
            return ConsoleError(
                f"{self.url} answered {status}, and not as Refloat's API does; check the address, and any proxy.",
                status,
            )
        return ConsoleError(problem.message, status, problem.code)

    def _decoded(self, body: bytes, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(body, type=shape)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise RefloatError(f"{self.url} is not a console of this version of Refloat ({error}).") from None
