"""Requests through the `kubernetes` client, with timeouts, retries, renewed credentials and plain errors."""

import re
import threading
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec
import urllib3
from kubernetes.client import ApiException
from urllib3 import BaseHTTPResponse

from reconciler.argo import mapping, text
from reconciler.cluster import errors
from reconciler.cluster.client.api_client import client_for
from reconciler.cluster.client.kubeconfig import Credentials, load_credentials
from reconciler.utils import clock, shortened

CONNECT_SECONDS = 5
READ_SECONDS = 20
_BROKEN = (urllib3.exceptions.ProtocolError, urllib3.exceptions.SSLError, ApiException)
_TRIES = 5
_LONGEST_PAUSE = 10


class Transport:
    def __init__(self, context: str | None) -> None:
        self._context = context
        self._lock = threading.RLock()
        self._credentials: Credentials | None = None
        self._skew = timedelta()

    @property
    def credentials(self) -> Credentials:
        """Loaded on first use, so that one cluster's broken or slow plugin keeps no other from starting."""
        if self._credentials is None:
            with self._lock:
                return self._credentials or self._use(load_credentials(self._context))
        return self._credentials

    def now(self) -> datetime:
        return clock.now() + self._skew

    def request(
        self,
        method: str,
        path: str,
        what: str,
        query: dict[str, Any] | None = None,
        body: Any = None,
        headers: dict[str, str] | None = None,
        stream_for: float | None = None,
        confirm: Callable[[], None] = lambda: None,
    ) -> BaseHTTPResponse:
        """`what` completes "may not ...". With `stream_for`, the body is left unread, and may be silent that long.

        `confirm` is called before the last byte of the request's body is sent.
        """
        given = [(key, value) for key, value in (query or {}).items() if value]
        if self.credentials.has_expired:
            self._renew(self.credentials)
        renewed = False
        for attempt in range(1, _TRIES + 1):
            credentials = self.credentials
            try:
                response = self._send(method, path, given, body, headers or {}, stream_for, confirm)
                if response.status < 300:
                    return response
                status = _status(response.data)
            except (urllib3.exceptions.HTTPError, ApiException, OSError) as error:
                # A pooled connection may have died while idle, or a handshake broken off. Only a read is sent again.
                if method == "GET" and attempt == 1 and isinstance(error, _BROKEN):
                    self.drop_idle_connections()
                    continue
                raise self.unreachable(error) from None
            if response.status == 401 and not renewed:
                renewed = True
                self._renew(credentials)
            elif attempt < _TRIES and (response.status == 429 or (response.status >= 500 and method == "GET")):
                clock.sleep(_pause(response, attempt))
            else:
                break
        raise self.failure(response.status, status, what)

    def drop_idle_connections(self) -> None:
        """What has broken one has likely broken the rest, and each would take its whole timeout to say so."""
        self._client.rest_client.pool_manager.clear()

    def unreachable(self, error: Exception) -> errors.ClusterError:
        cause = error.__cause__ if isinstance(error.__cause__, OSError) else error
        if isinstance(error, urllib3.exceptions.SSLError | ApiException):  # the client wraps nothing else
            reason = "its TLS certificate was not accepted"
            step = "check the kubeconfig's certificate authority"
        elif isinstance(error, urllib3.exceptions.ProxyError):
            reason = "its proxy did not let the request through"
            step = "check the kubeconfig's proxy-url, and HTTPS_PROXY"
        else:
            timed_out = isinstance(cause, TimeoutError | urllib3.exceptions.ReadTimeoutError)
            reason = "no answer in time" if timed_out else getattr(cause, "strerror", None) or "the connection broke"
            step = "check the network or VPN, and the context"
        return errors.UnreachableError(f"Cannot reach the cluster at {self.credentials.server} ({reason}); {step}.")

    def failure(self, code: int, status: dict[str, Any], what: str) -> errors.ClusterError:
        server = self.credentials.server
        message = shortened(text(status.get("message")), 300).rstrip(".")
        if code == 401:
            return errors.ClusterError(f"The cluster at {server} does not accept your credentials; sign in again.")
        denied = re.search(r"cannot (\w+) resource", text(status.get("message"))) if code == 403 else None
        if denied and denied[1] == "impersonate":
            return errors.ClusterError(
                "Your Kubernetes identity is forbidden to impersonate the kubeconfig's `as` user or groups; "
                "ask for that right, or choose another --context."
            )
        if denied:
            step = "pass -n NAMESPACE, or ask for that right" if "in all namespaces" in what else "ask for that right"
            return errors.ForbiddenError(f"Your Kubernetes identity is forbidden to {what}; {step}.")
        if code == 404:
            named = bool(mapping(status, "details").get("name"))
            return errors.NotFoundError(f"Could not {what}: the server found nothing there; check the name.", named)
        # A failed `test` in a JSON patch is a 422 that names no field.
        if code == 409 or (code == 422 and not mapping(status, "details").get("causes") and "patch" in what):
            return errors.ConflictError(f"Could not {what}: it changed after it was read; try again.")
        if code == 410:
            return errors.ExpiredError(f"Could not {what}: the server has dropped that history; try again.")
        answer = f"The cluster at {server} answered {code} when asked to {what}" + (f" ({message})" if message else "")
        if code >= 500:
            return errors.UnreachableError(f"{answer}; try again when the API server is healthy.")
        if code == 429:
            return errors.TransientError(f"{answer}; try again later.")
        return (errors.ForbiddenError if code == 403 else errors.ClusterError)(f"{answer}; see to that first.")

    def _send(
        self,
        method: str,
        path: str,
        query: list[tuple[str, Any]],
        body: Any,
        headers: dict[str, str],
        stream_for: float | None,
        confirm: Callable[[], None],
    ) -> BaseHTTPResponse:
        data = b"" if body is None else msgspec.json.encode(body)
        headers = headers | {"Content-Length": str(len(data))} if data else headers
        with self._lock:  # the client's token refresh has no lock of its own
            _, url, signed, *_ = self._client.param_serialize(
                method, path, query_params=query, auth_settings=["BearerToken"]
            )
        fields = urllib3.HTTPHeaderDict({"Accept": "application/json"} | signed | headers)
        fields.extend(self.credentials.impersonation)
        if token := fields.get("Authorization", "").strip():  # a token file ends with a line break
            if not (token.isascii() and token.isprintable()):  # the HTTP library's error would quote it
                raise errors.ClusterError(
                    "The kubeconfig's token has a line break or another stray character; sign in again."
                )
            fields["Authorization"] = token
        pieces = _confirmed(data, confirm) if data else None
        timeouts = (CONNECT_SECONDS, stream_for or READ_SECONDS)
        response: BaseHTTPResponse = self._client.call_api(
            method, url, fields, pieces, _request_timeout=timeouts
        ).response
        self._set_clock(response.headers.get("Date", ""))
        if stream_for is None:
            response.read(cache_content=True)
        return response

    def _set_clock(self, date: str) -> None:
        try:
            skew = parsedate_to_datetime(date) - clock.now()
        except (TypeError, ValueError):
            return
        # The header has whole seconds, so a smaller difference is only rounding.
        self._skew = skew if abs(skew) > timedelta(seconds=2) else timedelta()

    def _renew(self, refused: Credentials) -> None:
        with self._lock:
            if self.credentials is refused:
                fresh = load_credentials(refused.context)
                if fresh.server != refused.server:
                    raise errors.ClusterError("The kubeconfig's context now names another server; restart Refloat.")
                self._use(fresh)

    def _use(self, credentials: Credentials) -> Credentials:
        self._client = client_for(credentials)
        self._credentials = credentials
        return credentials


def _confirmed(data: bytes, confirm: Callable[[], None]) -> Iterator[bytes]:
    """The server's timeout runs from the first byte, so a process that is paused after `confirm` writes nothing."""
    yield data[:-1]
    confirm()
    yield data[-1:]


def _status(body: bytes) -> dict[str, Any]:
    try:
        return mapping(msgspec.json.decode(body))
    except msgspec.DecodeError:
        return {}


def _pause(response: BaseHTTPResponse, attempt: int) -> float:
    asked = response.headers.get("Retry-After", "")
    return min(_LONGEST_PAUSE, max(int(asked) if asked.isdecimal() else 0, 0.1 * 2.0**attempt))
