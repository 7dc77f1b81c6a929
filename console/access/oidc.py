"""Signing in through an OpenID Connect provider: the authorization code flow, with PKCE."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import Any
from urllib.parse import urljoin

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from console.access import accounts
from console.access.identity import public_address
from console.access.models import User
from reconciler.conf import Settings, require
from reconciler.policy.authority import NotAllowedError
from reconciler.utils import shortened

log = logging.getLogger(__name__)

SESSION = timedelta(hours=12)  # groups are read at sign-in, so this is how long a lost one can linger
NOTICE = "notice"  # the key in a session of what its user should know about their roles
_NO_GROUPS = (
    "You are in more groups than the provider puts in a token, and it would not list them. "
    "An administrator can add User.Read to REFLOAT_OIDC_SCOPES, or have it send only this application's groups."
)


@cache
def client_for(given: Settings) -> Any:
    library = require("authlib.integrations.django_client", "oidc", "REFLOAT_OIDC_ISSUER")
    options = {"scope": " ".join(dict.fromkeys(["openid", *given.oidc_scopes])), "code_challenge_method": "S256"}
    return library.OAuth().register(
        "provider",
        client_id=given.oidc_client_id,
        client_secret=given.oidc_client_secret or None,
        server_metadata_url=given.oidc_issuer.rstrip("/") + "/.well-known/openid-configuration",
        client_kwargs=options | {"default_timeout": 10},
    )


def begin(request: HttpRequest) -> HttpResponse:
    given = settings.REFLOAT
    back = public_address(request, reverse("oidc-callback"))
    with _explained():
        response: HttpResponse = client_for(given).authorize_redirect(request, back)
    return response


def finish(request: HttpRequest) -> User:
    given = settings.REFLOAT
    client = client_for(given)
    with _explained():
        audience = {"aud": {"essential": True, "values": [given.oidc_client_id]}}
        token = client.authorize_access_token(request, claims_options=audience)
        claims = dict(token["userinfo"])  # of the ID token, whose signature, issuer and nonce have been checked
        is_short = None in (_claim(claims, given.oidc_name_claim), _claim(claims, given.oidc_groups_claim))
        if is_short and client.load_server_metadata().get("userinfo_endpoint"):
            claims = dict(client.userinfo(token=token)) | claims
    if _has_too_many_groups(claims):
        claims[given.oidc_groups_claim] = _groups_from_graph(request, client, token)
    return user_from(claims)


def _has_too_many_groups(claims: Mapping[str, Any]) -> bool:
    """Beyond 200, Entra ID leaves them all out, and says so in one of two ways."""
    name = settings.REFLOAT.oidc_groups_claim
    return name not in claims and (name in claims.get("_claim_names", ()) or claims.get("hasgroups") is True)


def _groups_from_graph(request: HttpRequest, client: Any, token: Any) -> list[str]:
    """Its userinfo endpoint is on Microsoft Graph, so the access token goes nowhere new."""
    try:
        with _explained():
            url = urljoin(client.load_server_metadata()["userinfo_endpoint"], "/v1.0/me/getMemberObjects")
            answer = client.post(url, token=token, json={"securityEnabledOnly": False}, allow_redirects=False)
            answer.raise_for_status()
            return list(answer.json()["value"])
    except NotAllowedError:
        request.session[NOTICE] = _NO_GROUPS
        return []


def user_from(claims: Mapping[str, Any]) -> User:
    given = settings.REFLOAT
    if not isinstance(name := _claim(claims, given.oidc_name_claim), str):
        raise NotAllowedError(f"The provider sent no claim {given.oidc_name_claim}; check REFLOAT_OIDC_NAME_CLAIM.")
    if given.oidc_name_claim == "email" and str(claims.get("email_verified")).lower() == "false":
        raise NotAllowedError(f"The provider has not verified the address {shortened(name)}; verify it there first.")
    groups = _claim(claims, given.oidc_groups_claim)
    named = [group for group in (groups if isinstance(groups, list) else [groups]) if isinstance(group, str)]
    return accounts.vouched_for(name, named, subject=f"{claims['iss']} {claims['sub']}")


def _claim(claims: Mapping[str, Any], name: str) -> Any:
    """A name can be a URL, with dots of its own."""
    outer, _, inner = name.partition(".")
    if name not in claims and isinstance(claims.get(outer), dict):
        return _claim(claims[outer], inner)
    return claims.get(name)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the library lets through whatever the provider's answer provokes
        log.warning("Single sign-on failed: %r", error)
        code = shortened(str(getattr(error, "error", "") or type(error).__name__), 60)
        raise NotAllowedError(f"Single sign-on failed ({code}); try again. Refloat's log has the details.") from None
