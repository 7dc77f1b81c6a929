from datetime import datetime, timedelta

from reconciler.argo import Case, expiry_of, keys
from reconciler.plans import refloat
from reconciler.plans.remedies.log_advice import on_controller, read_log
from reconciler.rules import Finding, evidence, rule

_USUAL_BACKLOG = timedelta(minutes=10)


@rule("Not archived, or past its TTL", grace=timedelta(minutes=30), rank=85, remedies=("read-log",))
def archive_or_ttl_stalled(case: Case, now: datetime) -> Finding | None:
    """The run has finished, but Argo has not archived it, or has not deleted it although its TTL is over.

    ## Why it happens

    The archive's database could not be reached, and before 4.0.9 and 4.1.0 the controller does not try again. A TTL
    skips runs that wait to be archived. It also stalls when the controller is down or may not delete workflows.

    ## How Refloat knows

    The run is completed and not being deleted. It has been labelled as waiting for the archive, or has been past its
    TTL, for longer than a backlog would explain.

    ## What to do

    - **Read the controller's log** (`read-log`), put right what it names, and restart the controller.

    ## What does not help

    Changing the archiving label by hand lets the TTL delete a run that was never archived.
    """
    workflow = case.workflow
    finished_at = workflow.status.finished_at
    if not (finished_at and workflow.is_completed and workflow.is_terminal) or workflow.is_deleting:
        return None
    is_unarchived = workflow.meta.labels.get(keys.ARCHIVING) == "Pending"
    since = finished_at if is_unarchived else expiry_of(workflow)
    if since is None or now - since < _USUAL_BACKLOG:
        return None
    restart = f"Put that right, then run `{on_controller(case, 'rollout', 'restart')}`."
    if is_unarchived:
        return Finding(
            since=since,
            cause="Not archived",
            summary="The run has finished but has not been archived, and no TTL deletes it until it is.",
            evidence=evidence(f"Its label {keys.ARCHIVING} is still Pending."),
            remedies=(read_log(case, "what is wrong with the archive's database", restart),),
            is_last_resort=True,
        )
    delete = f"{refloat('delete', workflow.full_name)} deletes just this run."
    return Finding(
        since=since,
        cause="Past its TTL",
        summary="The run's TTL is over, but Argo has not deleted it.",
        evidence=evidence("It is completed, does not wait for the archive, and is not marked for deletion."),
        remedies=(read_log(case, "why it is not deleted", restart, delete),),
        is_last_resort=True,
    )
