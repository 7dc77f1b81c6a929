"""/api/v1: oneself, tokens, users and roles."""

from datetime import datetime
from typing import Any, Literal

from django.http import Http404
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status

from console.access import accounts, models, passwords, roles, tokens
from console.api.base import ApiRequest, Body, Limit
from console.api.schemas import paged
from reconciler.audit import auditing
from reconciler.db.paging import page_of
from reconciler.policy.authority import NotAllowedError

router = Router()
RoleName = Literal["viewer", "operator", "editor", "admin"]


class Held(Schema):
    role: str
    cluster: str = Field(description="Empty for all.")
    namespace: str = Field(description="Empty for all.")


class Me(Schema):
    name: str
    roles: list[Held]
    is_overall_admin: bool


class PasswordChange(Body):
    old: str
    new: str


class TokenRequest(Body):
    label: str
    role: RoleName = "viewer"
    cluster: str = ""
    namespaces: list[str] = []
    length: str = "30d"


class Token(Schema):
    id: int
    user: str = Field(validation_alias="user.username")
    label: str
    role: str
    cluster: str = Field(validation_alias="cluster_name")
    namespaces: list[str]
    state: str = Field(description="valid, expired or revoked")
    created_at: datetime
    expires_at: datetime
    used_at: datetime | None


class NewToken(Token):
    secret: str = Field(description="Shown only this once.")


class UserRequest(Body):
    name: str
    password: str = ""
    groups: list[str] = []


class UserChange(Body):
    is_active: bool | None = None
    password: str = ""
    groups: list[str] | None = None


class User(Schema):
    name: str = Field(validation_alias="username")
    means: str = Field(description="password, link or single sign-on")
    is_active: bool
    groups: list[str]
    last_login: datetime | None


class BindingRequest(Body):
    subject: str = Field(description="A user's name, or group:NAME.")
    role: RoleName
    cluster: str = ""
    namespace: str = ""


class Binding(Schema):
    id: int
    subject: str
    role: str
    cluster: str = Field(validation_alias="cluster_name")
    namespace: str


@router.get("/me", response=Me)
def get_me(request: ApiRequest) -> Any:
    actor = request.auth
    return {"name": actor.name, "roles": roles.described(actor), "is_overall_admin": actor.is_overall_admin}


@router.put("/me/password", response={204: None})
def change_password(request: ApiRequest, body: PasswordChange) -> None:
    """It ends every session of the user's."""
    passwords.change_own(request.auth, body.old, body.new)


@router.get("/tokens", response=paged("Tokens", Token))
def list_tokens(request: ApiRequest, cursor: str = "", limit: Limit = 50) -> Any:
    """One's own, or for an overall admin everyone's."""
    return page_of(tokens.visible_to(request.auth), "-id", cursor, limit)


@router.post("/tokens", response={201: NewToken})
def create_token(request: ApiRequest, body: TokenRequest) -> Any:
    """Only in a session, so that no token can outlive or outgrow itself."""
    actor = request.auth
    _require(request, "create-token", request.token is None)
    user = accounts.find(actor.name)
    token, secret = tokens.issue(actor, user, body.label, body.role, body.length, body.cluster, body.namespaces)
    vars(token)["secret"] = secret
    return Status(201, token)


@router.delete("/tokens/{int:pk}", response=Token)
def revoke_token(request: ApiRequest, pk: int) -> models.Token:
    """A token can revoke only itself, unless it is an overall admin's."""
    token = get_object_or_404(tokens.visible_to(request.auth), pk=pk)
    _require(request, "revoke-token", request.token in (None, token) or request.auth.is_overall_admin)
    tokens.revoke(request.auth, token)
    return token


@router.get("/users", response=paged("Users", User))
def list_users(request: ApiRequest, cursor: str = "", limit: Limit = 50) -> Any:
    accounts.require_admin(request.auth, "manage-users")
    return page_of(models.User.objects.all(), "id", cursor, limit)


@router.post("/users", response={201: User})
def add_user(request: ApiRequest, body: UserRequest) -> Any:
    return Status(201, accounts.add(request.auth, body.name, body.password, body.groups))


@router.patch("/users/{path:name}", response=User)
def change_user(request: ApiRequest, name: str, body: UserChange) -> models.User:
    return accounts.change(request.auth, _known(request, name), body.is_active, body.groups, body.password)


@router.delete("/users/{path:name}", response={204: None})
def remove_user(request: ApiRequest, name: str) -> None:
    accounts.remove(request.auth, _known(request, name))


@router.get("/roles", response=paged("Bindings", Binding))
def list_roles(request: ApiRequest, cursor: str = "", limit: Limit = 50) -> Any:
    accounts.require_admin(request.auth, "manage-users")
    return page_of(models.Binding.objects.all(), "id", cursor, limit)


@router.post("/roles", response={201: Binding})
def grant_role(request: ApiRequest, body: BindingRequest) -> Any:
    return Status(201, accounts.grant(request.auth, body.subject, body.role, body.cluster, body.namespace))


@router.delete("/roles/{int:pk}", response={204: None})
def revoke_role(request: ApiRequest, pk: int) -> None:
    accounts.require_admin(request.auth, "revoke-role")
    accounts.revoke(request.auth, get_object_or_404(models.Binding, pk=pk))


def _known(request: ApiRequest, name: str) -> str:
    accounts.require_admin(request.auth, "manage-users")
    if not (accounts.is_name(name) and models.User.objects.filter(username=name).exists()):
        raise Http404
    return name


def _require(request: ApiRequest, name: str, is_allowed: bool) -> None:
    if not is_allowed:
        auditing.refused(request.auth, name, why := "A token may not do this; use the console, or `refloat token`.")
        raise NotAllowedError(why)
