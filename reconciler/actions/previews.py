"""What a person sees before an action, and agrees to. It needs no database."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from reconciler import Actor
from reconciler.actions.definition import Arguments, Offer
from reconciler.argo import Cron, Difference, Json, Workflow
from reconciler.cluster import Cluster
from reconciler.mirror import masking
from reconciler.plans import Method, Plan, Safety, Write
from reconciler.policy.authority import NotAllowedError, authorize
from reconciler.rules import RemedyRecord

_MASK = "(masked)"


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
    `changes` is what it alters in the spec, or supplies. `problem` is the summary of the finding that it repairs.
    With `is_ordinary`, it costs only what anyone who asks for it expects.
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
    changes: tuple[Difference, ...] = ()
    problem: str = ""
    is_ordinary: bool = False

    @property
    def needs_its_name(self) -> bool:
        """Asking for it each time would teach people to paste it."""
        return self.safety is Safety.CONFIRM and not self.is_ordinary

    @property
    def arguments(self) -> Arguments:
        return self.params or self.argument


def preview_of(
    cluster: Cluster,
    actor: Actor,
    subject: Workflow | Cron,
    offer: Offer,
    obstacle: Callable[[Plan], str] | None = None,
) -> Preview:
    plan = offer.plan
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
        argument="" if isinstance(first := next(iter(plan.params.values()), ""), dict) else str(first),
        params=plan.params,
        title=plan.title,
        safety=plan.safety,
        effects=plan.effects,
        costs=plan.costs,
        losses=plan.losses,
        cautions=plan.cautions,
        writes=tuple(map(WriteRecord.of, plan.every_write)),
        expect=plan.goal.describe() if plan.goal else "",
        instead=tuple(map(RemedyRecord.of, plan.instead)),
        refusal=refusal,
        fingerprint=hashlib.sha256(msgspec.json.encode(agreed, order="sorted")).hexdigest()[:24],
        again=plan.again,
        is_from_archive=is_archived,
        changes=tuple(map(_masked_change, plan.changes)),
        is_ordinary=plan.is_ordinary,
        problem=offer.finding.summary if offer.finding else "",
    )


def masked_write(record: WriteRecord) -> WriteRecord:
    """A body is a patch of any shape, so all of it is left out."""
    return replace(record, body=None) if masking.is_on() else record


def without_values(preview: Json) -> Json:
    """Of a stored preview whose action has ended. Until then, the action needs the values that were supplied."""
    if not masking.is_on():
        return preview
    params = preview.get("params", {})
    hidden = {name: dict.fromkeys(values, _MASK) for name, values in params.items() if isinstance(values, dict)}
    changes = [msgspec.to_builtins(_masked_change(Difference(**change))) for change in preview.get("changes", ())]
    return preview | {"params": params | hidden, "changes": changes}


def _masked_change(change: Difference) -> Difference:
    if not masking.is_on() or change.what not in ("parameter", "input", "output", "template"):
        return change
    return replace(change, before=change.before and _MASK, after=change.after and _MASK)
