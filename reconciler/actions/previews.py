"""What a person sees before an action, and agrees to. It needs no database."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from reconciler import Actor
from reconciler.actions.definition import Arguments
from reconciler.argo import Cron, Workflow
from reconciler.cluster import Cluster
from reconciler.mirror import masking
from reconciler.plans import Method, Plan, Safety, Write
from reconciler.policy.authority import NotAllowedError, authorize
from reconciler.rules import RemedyRecord


@dataclass(frozen=True)
class WriteRecord:
    description: str
    kind: str
    name: str
    method: str
    body: Any

    @classmethod
    def of(cls, write: Write) -> "WriteRecord":
        return cls(write.description, write.kind, write.name, write.method, None if write.is_rehearsal else write.body)


@dataclass(frozen=True, kw_only=True)
class Preview:
    """What an action would do and cost.

    `refusal` says why it cannot be run now, and is empty when it can. `fingerprint` changes when the cost does.
    `again` holds the IDs of the nodes that a retry runs again. `argument` is the first of `params`.
    """

    cluster: str
    namespace: str
    workflow: str
    uid: str
    name: str
    argument: str
    title: str
    safety: Safety
    effects: tuple[str, ...]
    costs: tuple[str, ...]
    losses: tuple[str, ...]
    cautions: tuple[str, ...]
    writes: tuple[WriteRecord, ...]
    expect: str
    instead: tuple[RemedyRecord, ...]
    refusal: str
    fingerprint: str
    again: tuple[str, ...] = ()
    is_from_archive: bool = False
    params: dict[str, Any] = field(default_factory=dict)

    @property
    def arguments(self) -> Arguments:
        return self.params or self.argument


def preview_of(
    cluster: Cluster, actor: Actor, subject: Workflow | Cron, plan: Plan, obstacle: Callable[[Plan], str] | None = None
) -> Preview:
    try:
        authorize(actor, plan)
        only_amends = all(write.method is Method.AMEND for write in plan.writes)
        refusal = "" if only_amends else (obstacle or cluster.obstacle)(plan)
    except NotAllowedError as error:
        refusal = str(error)
    meta = subject.meta
    is_archived = isinstance(subject, Workflow) and subject.is_archived
    agreed = (meta.uid, plan.name, plan.params, plan.safety, plan.costs, plan.losses, is_archived)
    return Preview(
        cluster=cluster.identity.name,
        namespace=meta.namespace,
        workflow=meta.name,
        uid=meta.uid,
        name=plan.name,
        argument=str(next(iter(plan.params.values()), "")),
        params=plan.params,
        title=plan.title,
        safety=plan.safety,
        effects=plan.effects,
        costs=plan.costs,
        losses=plan.losses,
        cautions=plan.cautions,
        writes=tuple(map(WriteRecord.of, plan.writes)),
        expect=plan.goal.describe() if plan.goal else "",
        instead=tuple(map(RemedyRecord.of, plan.instead)),
        refusal=refusal,
        fingerprint=hashlib.sha256(msgspec.json.encode(agreed)).hexdigest()[:24],
        again=plan.again,
        is_from_archive=is_archived,
    )


def masked_write(record: WriteRecord) -> WriteRecord:
    """A body is a patch of any shape, so all of it is left out."""
    return replace(record, body=None) if masking.is_on() else record
