"""The Kubernetes Event that an action leaves on its workflow, for whoever looks with kubectl."""

import logging
import secrets

from reconciler import Door
from reconciler.argo import Json, Kind
from reconciler.cluster import Cluster, ClusterError, ForbiddenError
from reconciler.models import Action
from reconciler.plans import Method, Starts, stored_goal, timestamp

log = logging.getLogger(__name__)

_REASONS: dict[str, str] = {
    Action.Outcome.VERIFIED: "ActionWorked",
    Action.Outcome.UNVERIFIED: "ActionNotSeenToWork",
    Action.Outcome.FAILED: "ActionFailed",
}
_DOORS: dict[str, str] = {
    Door.PAGE: "in the console",
    Door.API: "through the API",
    Door.COMMAND: "on the command line",
    Door.UNATTENDED: "unattended",
}


def leave(cluster: Cluster, action: Action) -> None:
    """Call it once the action has ended, outside any transaction. It never raises."""
    if action.outcome not in _REASONS or all(write["method"] == Method.AMEND for write in action.writes):
        return
    try:
        for name, uid in _subjects(action):
            cluster.add_event(action.namespace, _event(action, name, uid, timestamp(cluster.now())))
    except ForbiddenError:
        pass  # the right is optional, and a Terminating namespace takes no Events
    except Exception as error:
        log.warning("Action %s left no Event. %s", action.pk, error, exc_info=not isinstance(error, ClusterError))


def _subjects(action: Action) -> list[tuple[str, str]]:
    """The run that was acted on, unless it was only an archived copy; and the run that this started."""
    found = [] if action.preview.get("is_from_archive") else [(action.subject.name, action.subject.uid)]
    if isinstance(goal := stored_goal(action.goal or {}), Starts) and goal.uid:
        found.append((goal.name, goal.uid))
    return found


def _event(action: Action, name: str, uid: str, now: str) -> Json:
    # Neither the detail nor the reason: a webhook's refusal, or a person, may quote a parameter.
    what = action.name + (f" for {action.kind}" if action.kind else "")
    of = "" if uid == action.subject.uid else f" of {action.subject.name}"
    outcome = action.get_outcome_display().lower()
    return {
        "apiVersion": "v1",
        "kind": Kind.EVENT,
        "metadata": {"name": f"{name[:200].rstrip('.-')}.{secrets.token_hex(8)}"},
        "involvedObject": {
            "apiVersion": Kind.WORKFLOW.api_version,
            "kind": Kind.CRON if action.cron_id and uid == action.subject.uid else Kind.WORKFLOW,
            "namespace": action.namespace,
            "name": name,
            "uid": uid,
        },
        "type": "Normal" if action.outcome == Action.Outcome.VERIFIED else "Warning",
        "reason": _REASONS[action.outcome],
        "message": f"{what}{of}, by {action.actor} {_DOORS[action.door]}: {outcome}. Audit record {action.pk}.",
        "source": {"component": "refloat"},
        "reportingComponent": "refloat",
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
