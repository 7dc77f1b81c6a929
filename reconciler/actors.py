from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import IntEnum, StrEnum

EVERY_CLUSTER = 0
EVERY_NAMESPACE = ""


class Door(StrEnum):
    PAGE = "page"
    API = "api"
    COMMAND = "command"
    UNATTENDED = "unattended"


class Role(IntEnum):
    """Each may do all that those before it may."""

    NONE = 0
    VIEWER = 1
    OPERATOR = 2
    EDITOR = 3
    ADMIN = 4

    def __str__(self) -> str:
        return self.name.lower()


ROLES = {str(role): role for role in Role if role}


@dataclass(frozen=True)
class Grant:
    role: Role
    cluster: int = EVERY_CLUSTER  # the ID of its row
    namespace: str = EVERY_NAMESPACE
    reads_logs: bool = True

    def covers(self, cluster: int, namespace: str) -> bool:
        return self.cluster in (EVERY_CLUSTER, cluster) and self.namespace in (EVERY_NAMESPACE, namespace)

    def within(self, limit: "Grant") -> "Grant | None":
        """What both allow."""
        place = (self.cluster or limit.cluster, self.namespace or limit.namespace)
        both = Grant(min(self.role, limit.role), *place, self.reads_logs and limit.reads_logs)
        return both if self.covers(*place) and limit.covers(*place) else None


@dataclass(frozen=True)
class Actor:
    """Whoever reads or acts. Every read goes through `visible_to(actor)`, and every change through `require`.

    The defaults are for whoever has the data folder and the cluster's credentials anyway.
    """

    name: str
    door: Door
    grants: frozenset[Grant] = frozenset([Grant(Role.ADMIN)])
    is_overall_admin: bool = True  # may pause, and manage users
    is_read_only: bool = False
    address: str = ""
    notice: str = ""  # why some of their roles may be missing
    cluster: int = EVERY_CLUSTER  # the one that questions about a namespace refer to
    named_remedies: frozenset[str] = frozenset()  # that may run unattended although they have a cost
    token: str = ""  # the label of the one that they came with
    look_up: Callable[[], "Actor"] | None = field(default=None, compare=False)

    def afresh(self) -> "Actor":
        """With the rights that they have now. A bulk action can run for a long time after it was confirmed."""
        return self.look_up() if self.look_up else self

    def at(self, cluster_id: int) -> "Actor":
        """Without this, only what was granted in every cluster counts."""
        return self if cluster_id == self.cluster else replace(self, cluster=cluster_id)

    def role_in(self, namespace: str) -> Role:
        return max((grant.role for grant in self.grants if grant.covers(self.cluster, namespace)), default=Role.NONE)

    def sees(self, namespace: str) -> bool:
        return any(grant.covers(self.cluster, namespace) for grant in self.grants)

    def reads_logs(self, namespace: str) -> bool:
        return any(grant.reads_logs and grant.covers(self.cluster, namespace) for grant in self.grants)

    def knows_of(self, cluster_id: int) -> bool:
        return any(grant.cluster in (EVERY_CLUSTER, cluster_id) for grant in self.grants)

    @property
    def may_act_somewhere(self) -> bool:
        return not self.is_read_only and any(grant.role >= Role.OPERATOR for grant in self.grants)

    @property
    def rights(self) -> tuple[object, ...]:
        """Two with the same rights are shown the same."""
        return self.grants, self.is_overall_admin, self.is_read_only, self.notice
