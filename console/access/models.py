import hashlib
import secrets
from datetime import timedelta

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone

LINK_LIFETIME = timedelta(hours=24)


class User(AbstractUser):
    pass


class SignInLink(models.Model):
    """A token that signs one person in, once. Only its hash is stored."""

    user = models.ForeignKey(User, models.CASCADE)
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"link for {self.user}"

    @classmethod
    def issue(cls, username: str) -> str:
        user = User.objects.filter(username=username).first() or User.objects.create_user(username)
        token = secrets.token_urlsafe(32)
        cls.objects.filter(expires_at__lt=timezone.now()).delete()
        cls.objects.create(user=user, digest=_digest(token), expires_at=timezone.now() + LINK_LIFETIME)
        return token

    @classmethod
    def redeem(cls, token: str) -> User | None:
        valid = cls.objects.filter(digest=_digest(token), expires_at__gt=timezone.now(), user__is_active=True)
        link = valid.select_related("user").first()
        # Of two requests that race, only one deletes the row.
        return link.user if link and valid.delete()[0] else None


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
