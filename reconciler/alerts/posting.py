"""Receivers that Refloat posts to by itself."""

import base64
import re
import ssl
from dataclasses import dataclass, field
from datetime import timedelta
from http.client import HTTPException, responses
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

import msgspec
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from reconciler.alerts.answers import TIMEOUT_SECONDS, Answer
from reconciler.alerts.message import Message
from reconciler.alerts.services import SERVICES

_KEYED = {
    "pagerduty": "events.{}pagerduty.com",
    "opsgenie": "api.{}opsgenie.com",
    "jsm": "api.atlassian.com/jsm/ops/integration",  # for every region
}
_BY_HOST = {
    ".hooks.slack.com": "slack",
    ".hooks.slack-gov.com": "slack",
    ".logic.azure.com": "teams",
    ".api.powerplatform.com": "teams",
}
_RETIRED = {
    ".logic.azure.com": "Microsoft has moved Teams' webhooks from this host; copy the new address from the workflow.",
    ".webhook.office.com": "Microsoft has retired Teams' connectors; make a Workflows webhook in its place.",
    ".opsgenie.com": "Opsgenie ends on 2027-04-05; once it is migrated, use jsm://KEY.",
}
_LONGEST_RETRY_AFTER = timedelta(hours=1)
_WEBHOOK_ONLY = ("slack", "teams", "msteams", "workflow", "workflows")


@dataclass(frozen=True)
class Endpoint:
    service: str
    address: str = field(repr=False)
    key: str = field(default="", repr=False)
    authorization: str = field(default="", repr=False)

    def send(self, message: Message) -> Answer:
        answer = self._post(message)
        advice = "" if answer.is_taken else _for_host(_RETIRED, self.address)
        return answer._replace(text=f"{answer.text} {advice}".strip())

    def _post(self, message: Message) -> Answer:
        post = SERVICES[self.service](message, self.key)
        headers = {"Content-Type": "application/json", "User-Agent": "Refloat"}
        if authorization := post.authorization or self.authorization:
            headers["Authorization"] = authorization
        request = Request(self.address + post.path, msgspec.json.encode(post.body), headers)
        try:
            with build_opener(_Staying).open(request, timeout=TIMEOUT_SECONDS) as response:
                return Answer(True, f"It answered {_status(response.status)}.")
        except HTTPError as refusal:
            with refusal:
                return Answer(
                    False, f"It answered {_status(refusal.code)}{self._error_code(refusal)}.", _retry_after(refusal)
                )
        except (OSError, HTTPException) as error:
            return Answer(False, _explained(error.reason if isinstance(error, URLError) else error))

    def _error_code(self, refusal: HTTPError) -> str:
        """Slack answers with a word such as channel_is_archived. Any other body is left out."""
        word = refusal.read(64).decode(errors="replace") if self.service == "slack" else ""
        return f" ({word})" if re.fullmatch(r"[a-z]+(_[a-z]+)+", word) and word not in self.address else ""


def endpoint_of(url: str) -> Endpoint | None:
    """None for a URL that is Apprise's. A ValueError never repeats the URL."""
    scheme, _, rest = url.partition("://")
    service, _, transport = scheme.lower().rpartition("+")
    if not service and transport in _KEYED:
        if not (match := re.fullmatch(r"([\w-]+)/?(?:\?region=(?:us|(eu)))?", rest, re.ASCII)):
            raise ValueError(f"write its URL as {transport}://KEY, or {transport}://KEY?region=eu")
        return _keyed(transport, "https://" + _KEYED[transport].format("eu." if match[2] else ""), match[1])
    if not service and transport in _WEBHOOK_ONLY:
        raise ValueError("give the webhook's own https:// address as its URL")
    if transport not in ("http", "https"):
        return None
    if service and service not in SERVICES:
        raise ValueError(f"before the + in its URL, write one of {', '.join(SERVICES)}")
    try:
        parts = urlsplit(f"{transport}://{rest}")
        is_sound = bool(parts.hostname and parts.port != 0 and re.fullmatch(r"[!-~]+", rest))
    except ValueError:
        is_sound = False
    if not is_sound:
        raise ValueError("its URL is no web address; check the host and port, and percent-encode spaces and accents")
    address = parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="").geturl()
    user = unquote(parts.username or "")
    password = unquote(parts.password or "")
    if service in _KEYED:
        if not user or parts.query:
            raise ValueError(f"write its URL as {service}+https://KEY@HOST")
        return _keyed(service, address.rstrip("/"), user)
    service = service or _for_host(_BY_HOST, address) or "json"
    if service == "slack" and parts.path.startswith(("/triggers/", "/workflows/")):
        service = "slack-workflow"
    basic = "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
    return Endpoint(service, address, authorization=basic if user or password else "")


def _for_host(by_ending: dict[str, str], address: str) -> str:
    return next((found for end, found in by_ending.items() if f".{urlsplit(address).hostname}".endswith(end)), "")


def _retry_after(refusal: HTTPError) -> timedelta:
    try:
        seconds = Retry().parse_retry_after(refusal.headers.get("Retry-After", "0"))
    except (InvalidHeader, ValueError, OverflowError):
        return timedelta()
    return timedelta(seconds=min(seconds, _LONGEST_RETRY_AFTER.total_seconds()))


def _keyed(service: str, address: str, key: str) -> Endpoint:
    if not re.fullmatch(r"\w{32}" if service == "pagerduty" else r"[\w-]+", key, re.ASCII):
        length = ", which has 32 characters" if service == "pagerduty" else ""
        raise ValueError(f"its URL does not hold an integration's key{length}; copy the key again")
    return Endpoint(service, address, key)


class _Staying(HTTPRedirectHandler):
    """A redirect would turn the POST into a GET, whose success would lose the alert."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def _status(code: int) -> str:
    return f"{code} {responses.get(code, '')}".strip()


def _explained(error: object) -> str:
    if isinstance(error, TimeoutError):
        return f"It did not answer within {TIMEOUT_SECONDS:g} s."
    if isinstance(error, ssl.SSLCertVerificationError):
        return "Its certificate is not trusted; SSL_CERT_FILE names other authorities."
    if isinstance(error, ssl.SSLError):
        return "It does not speak TLS as expected."
    if isinstance(error, OSError) and error.strerror:
        return f"It could not be reached ({error.strerror})."
    return "It gave no HTTP answer."
