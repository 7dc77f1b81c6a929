"""From the names of a run and an action to a Plan. The cluster is asked first, and only then the archive."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from reconciler import Actor
from reconciler.actions.definition import Arguments, NotOfferedError, Offer
from reconciler.actions.offers import definition_of, offer
from reconciler.actions.previews import Preview
from reconciler.argo import Kind, Name, keys
from reconciler.cluster import Briefs, Cluster, ForbiddenError, FreshCase, GoneError, read_afresh
from reconciler.cluster.sources import Sources
from reconciler.conf import Settings
from reconciler.mirror import copies
from reconciler.models import Workflow, WorkflowBody
from reconciler.plans import digest
from reconciler.plans.reruns import retrying
from reconciler.rules import Diagnosis, Grace, diagnose, diagnose_archived
from reconciler.targets.timings import Timings

_LAST_SEEN = "It left the cluster while Refloat was not watching, so it may have done more than this record shows."


@dataclass(frozen=True)
class Request:
    actor: Actor
    workflow: Name  # or the CronWorkflow, for an action on one
    uid: str
    action: str  # a remedy's name, or a command's such as "repair" or "stop"
    arguments: Arguments = ""
    reason: str = ""
    key: str = ""  # a second request with it starts nothing more

    @property
    def marks(self) -> dict[str, str]:
        """What tells the same request again from another under the same key."""
        given = self.arguments if isinstance(self.arguments, str) else sorted(self.arguments.items())
        parts = {"request_key": (self.actor.name, self.key), "request_digest": (self.uid, self.action, given)}
        return {name: digest(ascii(part).encode()) for name, part in parts.items()} if self.key else {}

    @classmethod
    def agreed_to(cls, actor: Actor, preview: Preview, reason: str = "") -> "Request":
        return cls(actor, (preview.namespace, preview.workflow), preview.uid, preview.name, preview.arguments, reason)


@dataclass(frozen=True)
class Choice:
    fresh: FreshCase
    diagnosis: Diagnosis
    offer: Offer


def choose(
    cluster: Cluster,
    settings: Settings,
    grace: Grace,
    timings: Timings,
    request: Request,
    reaches_archive: bool = True,
    briefs: Briefs | None = None,
) -> Choice:
    """Read the run afresh, and plan the action. Only a look into the archive needs the database."""
    fresh = None
    try:
        fresh = timings.added_to(read_afresh(cluster, request.workflow, settings, request.uid, briefs))
        diagnosis = diagnose(fresh.case, fresh.now, grace)
        chosen = offer_with(Sources(cluster, settings), diagnosis, request.action, request.arguments, fresh.now)
        return Choice(fresh, diagnosis, chosen)
    except (GoneError, NotOfferedError):
        is_live = fresh is not None and not fresh.case.workflow.is_gone
        if is_live or not reaches_archive or (body := _stored_body(cluster, request)) is None:
            raise
    return _choose_from_archive(cluster, settings, request, body)


def offer_with(sources: Sources, diagnosis: Diagnosis, action: str, arguments: Arguments, now: datetime) -> Offer:
    definition = definition_of(action)
    if definition.reads_templates(definition.parse(arguments)):
        diagnosis = replace(diagnosis, case=sources.added_to(diagnosis.case))
    return offer(diagnosis, action, arguments, now=now)


def _stored_body(cluster: Cluster, request: Request) -> WorkflowBody | None:
    """With no UID, find the newest run of that name."""
    namespace, name = request.workflow
    rows = Workflow.objects.filter(cluster__key=cluster.identity.key, namespace=namespace)
    row = rows.run(name=name, **({"uid": request.uid} if request.uid else {}))
    return WorkflowBody.objects.filter(workflow=row).select_related("workflow").first() if row else None


def _choose_from_archive(cluster: Cluster, settings: Settings, request: Request, body: WorkflowBody) -> Choice:
    row = body.workflow
    if row.erased_at:
        raise GoneError(f"The archived copy of {row} has been erased, so there is nothing to act on.")
    choice = choose_for_copy(Sources(cluster, settings), body, request.action, request.arguments, cluster.now())
    if request.action == retrying.NAME and (reason := _why_name_is_taken(cluster, request.workflow)):
        raise NotOfferedError(f"Cannot retry {row}. {reason}")
    return choice


def choose_for_copy(sources: Sources, body: WorkflowBody, action: str, arguments: Arguments, now: datetime) -> Choice:
    """Plan the action on an archived run. Whether its name is free is not asked."""
    row = body.workflow
    case = copies.case_of(body, sources.settings)
    stored = FreshCase(case, now, [(Kind.WORKFLOW, case.workflow.raw)])
    diagnosis = diagnose_archived(case, now)
    chosen = offer_with(sources, diagnosis, action, arguments, now)
    if row.left_unseen or not row.gone_at:
        chosen = replace(chosen, plan=replace(chosen.plan, cautions=(*chosen.plan.cautions, _LAST_SEEN)))
    return Choice(stored, diagnosis, chosen)


def _why_name_is_taken(cluster: Cluster, name: Name) -> str:
    if cluster.get(Kind.WORKFLOW, *name):
        return "Another run in the cluster has its name; delete that one first, or resubmit this one."
    selector = f"{keys.WORKFLOW}={name[1]}"
    for kind in (Kind.POD, Kind.TASK_RESULT):
        with suppress(ForbiddenError):
            if cluster.list(kind, name[0], selector).items:
                return (
                    f"Argo would take the {kind.plural} that it left behind for new ones; wait for them to go, "
                    f"or run `kubectl -n {name[0]} delete {kind.plural} -l {selector}`."
                )
    return ""
