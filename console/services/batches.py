"""Choosing the workflows of a batch, and previewing it."""

from typing import NamedTuple

from console import site
from console.services.failures import failures_in
from console.services.search import WorkflowSearch, problems_in
from reconciler import Actor, RefloatError
from reconciler.actions.definition import Arguments, NothingMatchesError
from reconciler.audit import auditing
from reconciler.bulk import batches, previews
from reconciler.history.groups import still_failed
from reconciler.incidents.causes import cause_with, runs_of
from reconciler.models import Batch, Workflow, WorkflowQuerySet
from reconciler.policy.authority import READ_ONLY, NotAllowedError
from reconciler.utils import listed, storable


class Selection(NamedTuple):
    rows: WorkflowQuerySet
    description: str  # of how they were chosen
    is_failure_group: bool = False


def ticked(uids: list[str]) -> Selection:
    previews.check_size(len(uids))
    if not uids:
        raise RefloatError("No workflow was chosen; tick some rows, or act on everything that matches.")
    return Selection(Workflow.objects.filter(uid__in=[storable(uid, 129) for uid in uids]), "chosen one by one")


def matching(form: WorkflowSearch, actor: Actor) -> Selection:
    if not form.is_valid():
        raise RefloatError(problems_in(form))
    names = (name for name in form.fields if name not in ("sort", "cursor") and form.cleaned_data[name])
    filters = ", ".join(f"{form[name].label.lower()} {form.data[name]}" for name in names)
    description = f"all that match {filters}" if filters else "all workflows, with no filter"
    rows = form.matching(actor)
    if form.cleaned_data["where"]:
        return Selection(rows, description)
    # A filter that suits the cluster could reach years back in the archive.
    if archived := rows.exclude(gone_at=None)[: previews.MOST_WORKFLOWS + 1].count():
        size = f"over {previews.MOST_WORKFLOWS:,}" if archived > previews.MOST_WORKFLOWS else f"{archived:,}"
        description += f", leaving out {size} archived; to act on those, set Where to Archived"
    if archived and not rows.live().exists():
        raise NothingMatchesError("Only archived runs match. To act on those, set Where to Archived, or tick them.")
    return Selection(rows.live(), description)


def as_in(batch: Batch) -> Selection:
    return Selection(Workflow.objects.filter(pk__in=batch.items.values("workflow")), batch.selection)


def of_cause(key: str, actor: Actor) -> Selection:
    if not (cause := cause_with(key, actor)):
        raise RefloatError("That cause has ended, so there is nothing to act on.")
    return Selection(runs_of(cause), f"all with the cause: {cause.finding.title}", bool(cause.failure_group))


def of_failure_group(key: str, window: str, actor: Actor) -> Selection:
    failures = failures_in(actor, key, window)
    if not (rows := still_failed(failures)).exists():
        raise RefloatError(f"No run of that group has failed in the last {window} and not been run again since.")
    return Selection(rows, f"all that failed in the last {window} with: {failures[0]}", is_failure_group=True)


def preview_batch(actor: Actor, selection: Selection, action: str, arguments: Arguments) -> Batch:
    rows, description, is_failure_group = selection
    here = site.current()
    chosen = rows.visible_to(actor)
    if not actor.may_act_somewhere:
        auditing.refused(actor, action, why := READ_ONLY if actor.is_read_only else "This needs the role operator.")
        raise NotAllowedError(why)
    targets = [target for target in here.targets if chosen.filter(cluster=target.cluster_id).exists()]
    if len(targets) > 1:
        names = listed(target.cluster.identity.name for target in targets)
        raise RefloatError(f"These workflows are in {names}; use the Cluster filter to act on one cluster at a time.")
    return batches.preview((targets or here.targets)[0], actor, rows, action, arguments, description, is_failure_group)
