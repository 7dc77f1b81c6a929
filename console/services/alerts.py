"""The alerts' part of the Automation page."""

from typing import Any

from django.db.models import Max

from console.services.policy import namespaces_of
from console.site import current
from reconciler import Actor
from reconciler.models import Alert


def context(actor: Actor) -> dict[str, Any]:
    here = current()
    alerts = Alert.objects.visible_to(actor).filter(cluster__in=here.cluster_ids)
    namespaces = namespaces_of(actor)
    receivers = here.policy.current.receivers
    named = [receiver.name for receiver in receivers]
    theirs = [receiver.name for receiver in receivers if namespaces is None or receiver.scope.reaches(namespaces)]
    # A receiver that fails another team's alerts would fail theirs too.
    everyones = Alert.objects.filter(cluster__in=here.cluster_ids).backlogs()
    errors = {name: error for name, (_, _, error) in everyones.items()}
    backlogs = alerts.backlogs()
    last_sent = dict(alerts.values_list("receiver").annotate(Max("sent_at")))
    rows = []
    for name in dict.fromkeys([*theirs, *backlogs]):
        waiting, since, _ = backlogs.get(name, (0, None, ""))
        rows.append(
            {
                "name": name,
                "is_in_policy": name in named,
                "waiting": waiting,
                "since": since,
                "error": errors.get(name, ""),
                "sent_at": last_sent.get(name),
            }
        )
    return {"receivers": rows}
