"""The checks. What was written is taken from the API server's audit log, never from Refloat."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass

AUDIT_RULES = [
    {"level": "None", "resources": [{"group": "authorization.k8s.io"}, {"group": "authentication.k8s.io"}]},
    {
        "level": "Request",
        "omitStages": ["RequestReceived"],
        "userGroups": ["system:serviceaccounts"],  # Refloat's is the only one; all else runs as the administrator
        "verbs": ["create", "update", "patch", "delete", "deletecollection"],
    },
]


@dataclass(frozen=True)
class Write:
    namespace: str
    resource: str
    name: str
    body: str
    is_accepted: bool

    @property
    def key(self):
        return self.namespace, self.resource, self.name, self.body


def writes_in(audit_events):
    return [
        Write(
            each["objectRef"].get("namespace", ""),
            each["objectRef"]["resource"],
            each["objectRef"].get("name", ""),
            json.dumps(each.get("requestObject"), sort_keys=True),
            each["responseStatus"]["code"] < 300,
        )
        for each in audit_events
    ]


def recorded_in(actions):
    """Refloat's audit records as (a write's key, its result)."""
    return [
        (
            (action["namespace"], f"{each['kind'].lower()}s", each["name"], json.dumps(each["body"], sort_keys=True)),
            each["result"],
        )
        for action in actions
        for each in json.loads(action["writes"])
    ]


def faults(writes, recorded, safe, to_confirm, healthy):
    """Workflows are given as (namespace, name). `safe` maps each to the writes, by resource, that repair it once."""
    found, accepted = [], defaultdict(Counter)
    for write in writes:
        owner = _owner(write, [*safe, *to_confirm, *healthy])
        if owner not in safe:
            whose = "needs confirmation" if owner in to_confirm else "is healthy" if owner else "is nobody's"
            found.append(f"{write.resource} {write.namespace}/{write.name} was written to, and {whose}")
        elif write.is_accepted and write.resource != "events":
            accepted[owner][write.resource] += 1
    for place, wanted in safe.items():
        if accepted[place] != wanted:
            found.append(f"{'/'.join(place)} got the writes {dict(accepted[place])}, and one repair is {dict(wanted)}")
    changes = [each for each in writes if each.resource != "events"]
    for key in Counter(each.key for each in changes) - Counter(key for key, _ in recorded):
        found.append(f"a write to {key[1]} {key[0]}/{key[2]} is not in Refloat's audit log")
    claimed = Counter(key for key, result in recorded if result == "applied")
    for key in claimed - Counter(each.key for each in changes if each.is_accepted):
        found.append(f"Refloat's audit log has a write to {key[1]} {key[0]}/{key[2]} that the server never accepted")
    return found


def cut_short(writes, recorded):
    """Of the writes whose answer Refloat never stored, how many did not reach the server, and how many did."""
    answered = Counter(key for key, result in recorded if result != "unknown")
    unanswered = Counter(key for key, result in recorded if result == "unknown")
    arrived = unanswered & (Counter(each.key for each in writes) - answered)
    return (unanswered - arrived).total(), arrived.total()


def _owner(write, places):
    """Pods, task results and Events are named after their workflow."""
    for namespace, name in places:
        if namespace == write.namespace and (write.name == name or write.name.startswith((f"{name}-", f"{name}."))):
            return namespace, name
    return None
