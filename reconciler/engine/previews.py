"""What a person sees before an action, and agrees to. It needs no database."""

import hashlib
from collections.abc import Callable
from typing import Any

import msgspec

from reconciler.actors import Actor
from reconciler.argo.fleet import Name
from reconciler.argo.workflow import Workflow
from reconciler.cluster.interface import Cluster
from reconciler.cluster.reading import FreshCase, read_run
from reconciler.config import Settings
from reconciler.errors import RefloatError
from reconciler.plans.plan import Plan, Safety
from reconciler.plans.writes import Method, Write
from reconciler.policy.authority import NotAllowedError, authorize
from reconciler.rules.offers import Offer
from reconciler.rules.records import RemedyRecord


class GoneError(RefloatError):
    pass


class WriteRecord(msgspec.Struct, frozen=True):
    description: str
    kind: str
    name: str
    method: str
    body: Any

    @classmethod
    def of(cls, write: Write) -> "WriteRecord":
        return cls(write.description, write.kind, write.name, write.method, None if write.is_rehearsal else write.body)


class Preview(msgspec.Struct, frozen=True):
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
    refusal: str  # why it cannot be run now
    fingerprint: str  # changes when the cost does
    again: tuple[str, ...] = ()  # IDs of the nodes that run again
    is_from_archive: bool = False


def preview_of(
    cluster: Cluster, actor: Actor, workflow: Workflow, offer: Offer, obstacle: Callable[[Plan], str] | None = None
) -> Preview:
    plan = offer.plan
    try:
        authorize(actor, plan)
        only_amends = all(write.method is Method.AMEND for write in plan.writes)
        refusal = "" if only_amends else (obstacle or cluster.obstacle)(plan)
    except NotAllowedError as error:
        refusal = str(error)
    agreed = (workflow.meta.uid, plan.name, plan.argument, plan.safety, plan.costs, plan.losses, workflow.is_archived)
    return Preview(
        cluster=cluster.identity.name,
        namespace=workflow.namespace,
        workflow=workflow.name,
        uid=workflow.meta.uid,
        name=plan.name,
        argument=plan.argument,
        title=plan.title,
        safety=plan.safety,
        effects=plan.effects,
        costs=plan.costs,
        losses=plan.losses,
        cautions=plan.cautions,
        writes=tuple(map(WriteRecord.of, plan.writes)),
        expect=plan.goal.describe() if plan.goal else "",
        instead=tuple(map(RemedyRecord.of, offer.instead)),
        refusal=refusal,
        fingerprint=hashlib.sha256(msgspec.json.encode(agreed)).hexdigest()[:24],
        again=plan.again,
        is_from_archive=workflow.is_archived,
    )


def read_afresh(cluster: Cluster, name: Name, settings: Settings, uid: str = "") -> FreshCase:
    """With `uid`, a later run of the same name does not count. A deleted run is read for what it has left."""
    fresh = read_run(cluster, name, uid, settings)
    place = f"{name[0]}/{name[1]} in cluster {cluster.identity.name}"
    if fresh is None and not uid:
        raise GoneError(f"There is no workflow {place}; check the name and the namespace.")
    if fresh is None:
        raise GoneError(f"This run of {place} has been deleted, so there is nothing to act on.")
    return fresh
