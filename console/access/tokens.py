"""API tokens."""

import secrets
from collections.abc import Sequence
from datetime import timedelta

from django.db.models import QuerySet

from console.access.accounts import check_scope
from console.access.models import Token, User, digest_of
from reconciler import Actor, RefloatError
from reconciler.audit import auditing
from reconciler.models import exclusive
from reconciler.utils import clock, format_duration, given_duration

LONGEST_LIFE = timedelta(days=366)
MOST_VALID = 100  # of one user
MOST_NAMESPACES = 100
_USE_NOTED_EVERY = timedelta(minutes=5)


def issue(
    actor: Actor, user: User, label: str, role: str, length: str, cluster: str = "", namespaces: Sequence[str] = ()
) -> tuple[Token, str]:
    """The secret is returned this once."""
    check_scope(role, cluster, namespaces)
    if not (label := label.strip()) or len(label) > 100 or not label.isprintable():
        raise RefloatError("Say what the token is for, in one line of up to 100 characters.")
    if not timedelta() < (life := given_duration(length)) <= LONGEST_LIFE:
        raise RefloatError(f"A token lasts for up to {format_duration(LONGEST_LIFE)}; give a length such as 30d.")
    if len(namespaces) > MOST_NAMESPACES:
        raise RefloatError(f"A token can name up to {MOST_NAMESPACES} namespaces; name none for all of them.")
    secret = Token.PREFIX + secrets.token_urlsafe(32)
    now = clock.now()
    with exclusive():
        if _valid().filter(user=user).count() >= MOST_VALID:
            raise RefloatError(f"{user} has {MOST_VALID} tokens, which is the limit; revoke one first.")
        token = user.tokens.create(
            label=label,
            digest=digest_of(secret),
            role=role,
            cluster_name=cluster,
            namespaces=sorted(set(namespaces)),
            created_at=now,
            expires_at=now + life,
        )
        auditing.done(actor, "create-token", f"{token}: {token.scope}")
    return token, secret


def visible_to(actor: Actor) -> QuerySet[Token]:
    tokens = Token.objects.select_related("user").order_by("-pk")
    return tokens if actor.is_overall_admin else tokens.filter(user__username=actor.name)


def revoke(actor: Actor, token: Token) -> None:
    with exclusive():
        if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=clock.now()):
            auditing.done(actor, "revoke-token", str(token))
    token.refresh_from_db()


def find(secret: str) -> Token | None:
    token = _valid().filter(digest=digest_of(secret), user__is_active=True).select_related("user").first()
    if token and (not token.used_at or clock.now() - token.used_at > _USE_NOTED_EVERY):
        Token.objects.filter(pk=token.pk).update(used_at=clock.now())
    return token


def _valid() -> QuerySet[Token]:
    return Token.objects.filter(revoked_at=None, expires_at__gt=clock.now())
