"""Signing in through an OpenID Connect provider: the authorization code flow, with PKCE."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import get_script_prefix, reverse

from console.access import accounts
from console.access.models import User
from reconciler.conf import Settings, require
from reconciler.policy.authority import NotAllowedError
from reconciler.utils import shortened

log = logging.getLogger(__name__)

SESSION = timedelta(hours=12)  # groups are read at sign-in, so this is how long a lost one can linger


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
    path = reverse("oidc-callback")
    back = (
        f"{given.public_url}/{path.removeprefix(get_script_prefix())}"
        if given.public_url
        else request.build_absolute_uri(path)
    )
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
    return user_from(claims)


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
