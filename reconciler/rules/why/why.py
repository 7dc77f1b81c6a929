"""One sentence on why a run is where it is, whether or not anything is wrong."""

from collections.abc import Iterable
from itertools import chain

from reconciler.argo import Pod
from reconciler.rules.diagnosis import Diagnosis
from reconciler.rules.why import failed, waiting
from reconciler.rules.why.sentences import CANNOT_TELL, Why

__all__ = ["Why", "why_of"]


def why_of(diagnosis: Diagnosis, departed: Iterable[Pod] = ()) -> Why | None:
    """`departed` are pods that are no longer in the cluster, as they were last seen."""
    workflow = diagnosis.case.workflow
    if diagnosis.stuck:
        return Why(diagnosis.stuck[0].summary)
    if workflow.problem:
        return Why("Refloat cannot read this run")
    if diagnosis.faults:
        return Why(f"{CANNOT_TELL}: a rule failed on this run")
    if workflow.is_gone or workflow.status.phase == "Succeeded":
        return None
    try:
        return (
            failed.why_failed(workflow, chain(diagnosis.case.pods, departed))
            if workflow.is_terminal
            else waiting.why_waiting(diagnosis.case)
        )
    except Exception as error:  # one odd object must not stop the rest from being stored
        return Why(f"Refloat failed to explain this run: {error!r}")
