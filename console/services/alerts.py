"""The alerts' part of the Automation page."""

from typing import Any

from django.db.models import Max

from console.site import current
from reconciler import Actor
from reconciler.models import Alert


def context(actor: Actor) -> dict[str, Any]:
    here = current()
    alerts = Alert.objects.visible_to(actor).filter(cluster__in=here.cluster_ids)
    named = [receiver.name for receiver in here.policy.current.receivers]
    backlogs = alerts.backlogs()
    last_sent = dict(alerts.values_list("receiver").annotate(Max("sent_at")))
    rows = []
    for name in dict.fromkeys([*named, *backlogs]):
        waiting, since, error = backlogs.get(name, (0, None, ""))
        rows.append(
            {
                "name": name,
                "is_in_policy": name in named,
                "waiting": waiting,
                "since": since,
                "error": error,
                "sent_at": last_sent.get(name),
            }
        )
    return {"receivers": rows}
