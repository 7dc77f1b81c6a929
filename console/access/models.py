import hashlib
import secrets
from datetime import timedelta

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models

from reconciler.utils import clock

LINK_LIFETIME = timedelta(hours=24)
GROUP = "group:"  # before a group's name, where a user's could stand too


class User(AbstractBaseUser):
    username = models.CharField(max_length=150, unique=True)
    is_active = models.BooleanField(default=True)
    is_local = models.BooleanField(default=True)  # otherwise OIDC or a proxy vouches for them, and gives their groups
    subject = models.TextField(blank=True)  # the OIDC issuer, and its lasting ID for them
    groups = models.JSONField(default=list)

    objects = BaseUserManager["User"]()

    USERNAME_FIELD = "username"

    @property
    def subjects(self) -> list[str]:
        return [self.username, *(GROUP + group for group in self.groups)]

    @property
    def means(self) -> str:
        return "single sign-on" if not self.is_local else "password" if self.has_password else "link"

    @property
    def has_password(self) -> bool:
        return bool(self.password) and self.has_usable_password()


class Binding(models.Model):
    """A role for a user or a group. By name, so that it can be given before they, or the cluster, are first seen."""

    subject = models.CharField(max_length=260)
    role = models.CharField(max_length=16)
    cluster_name = models.CharField(max_length=253, blank=True)  # empty for all
    namespace = models.CharField(max_length=63, blank=True)  # likewise

    class Meta:
        ordering = ["subject", "cluster_name", "namespace"]
        constraints = [models.UniqueConstraint(fields=["subject", "cluster_name", "namespace"], name="one_binding")]

    def __str__(self) -> str:
        return f"{self.subject} is {self.role} in {place_in_words(self.cluster_name, [self.namespace])}"


class Token(models.Model):
    """It may do what its owner may, and no more than its own scope. Only its hash is stored."""

    PREFIX = "refloat_"

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    label = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    role = models.CharField(max_length=16)
    cluster_name = models.CharField(max_length=253, blank=True)
    namespaces = models.JSONField(default=list)  # none for all
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True)
    used_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"token {self.pk} ({self.label}) of {self.user}"

    @property
    def scope(self) -> str:
        return f"{self.role} in {place_in_words(self.cluster_name, self.namespaces)}"

    @property
    def state(self) -> str:
        return "revoked" if self.revoked_at else "expired" if self.expires_at <= clock.now() else "valid"


class SignInLink(models.Model):
    """A token that signs one person in, once. Only its hash is stored."""

    user = models.ForeignKey(User, models.CASCADE)
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"link for {self.user}"

    @classmethod
    def issue(cls, user: User) -> str:
        token = secrets.token_urlsafe(32)
        cls.objects.filter(expires_at__lt=clock.now()).delete()
        cls.objects.create(user=user, digest=digest_of(token), expires_at=clock.now() + LINK_LIFETIME)
        return token

    @classmethod
    def redeem(cls, token: str) -> User | None:
        valid = cls.objects.filter(digest=digest_of(token), expires_at__gt=clock.now(), user__is_active=True)
        link = valid.select_related("user").first()
        # Of two requests that race, only one deletes the row.
        return link.user if link and valid.delete()[0] else None


class Guess(models.Model):
    """A password that was wrong, or is still being checked."""

    username = models.CharField(max_length=150)
    address = models.CharField(max_length=64)
    made_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"guess for {self.username}"


class SecretKey(models.Model):
    """Only on PostgreSQL. Beside SQLite it is a file, which a copy of the database then lacks."""

    value = models.CharField(max_length=100)

    def __str__(self) -> str:
        return "the secret key"


def digest_of(token: str) -> str:
    """A token is random and long, so a quick hash is enough."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def place_in_words(cluster: str, namespaces: list[str]) -> str:
    named = ", ".join(filter(None, namespaces))
    return f"{named or 'every namespace'} of {f'cluster {cluster}' if cluster else 'every cluster'}"
