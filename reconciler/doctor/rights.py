"""The rights that Refloat uses, and the RBAC that grants those it lacks."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from reconciler.argo import METRICS, REVIEWS, Access


class Where(Enum):
    SERVED = auto()
    CONTROLLER = auto()
    CLUSTER = auto()


@dataclass(frozen=True)
class Ability:
    purpose: str
    resources: str
    verbs: str
    where: Where = Where.SERVED
    is_optional: bool = False  # its lack needs no attention

    @property
    def writes(self) -> bool:
        return self.verbs in ("patch", "delete", "create") and self.resources != REVIEWS

    def accesses(self, served: Sequence[str], of_controllers: Sequence[str]) -> list[Access]:
        places = {Where.SERVED: served, Where.CONTROLLER: of_controllers, Where.CLUSTER: [""]}[self.where]
        return [
            Access(verb, resource, place)
            for place in places
            for resource in self.resources.split()
            for verb in self.verbs.split()
        ]


ABILITIES = (
    Ability("See workflows", "workflows", "get list watch"),
    Ability("Confirm findings", "pods workflowtaskresults workflowartifactgctasks", "list watch"),
    Ability("See templates and crons", "workflowtemplates cronworkflows", "get list watch"),
    Ability("Read the limits of semaphores", "configmaps", "get"),
    Ability("See the results of HTTP and plugin steps", "workflowtasksets", "get"),
    Ability("Show and keep logs", "pods pods/log", "get"),
    Ability("Tell a hung step from a quiet one (optional)", METRICS, "get", is_optional=True),
    Ability("Show events, and explain failed mounts", "events", "list"),
    Ability(
        "Find controllers, their health and their settings",
        "leases deployments configmaps",
        "get list",
        Where.CONTROLLER,
    ),
    Ability("Repair, stop, suspend, resume, and act on a step", "workflows workflowtaskresults pods", "patch"),
    Ability("Delete runs and pods, and collect artifacts again", "workflows pods workflowartifactgctasks", "delete"),
    Ability("Resubmit, and retry from the archive", "workflows", "create"),
    Ability("Clear old results for a retry or a step's restart", "workflowtaskresults", "delete"),
    Ability("Suspend and resume CronWorkflows", "cronworkflows", "patch"),
    Ability("Leave an Event for each action (optional)", "events", "create", is_optional=True),
    Ability("See cluster templates", "clusterworkflowtemplates", "get list watch", Where.CLUSTER),
    Ability("See lost nodes and Terminating namespaces", "nodes namespaces", "get", Where.CLUSTER),
    Ability("See into a Terminating namespace, which loses its RoleBindings", "workflows", "get list", Where.CLUSTER),
    Ability("Release a Terminating namespace", "workflows", "patch", Where.CLUSTER),
    Ability(
        "Check the service accounts of workflows, and the roles of users",
        REVIEWS,
        "create",
        Where.CLUSTER,
        is_optional=True,
    ),
)


def rbac_for(lacking: Iterable[Access], user: str, name: str = "refloat-extra") -> list[str]:
    """The lines of a manifest that grants these to the user, with one role for each namespace."""
    lacking = set(lacking)
    verbs: defaultdict[str, defaultdict[tuple[str, str], list[str]]] = defaultdict(lambda: defaultdict(list))
    for access in sorted(lacking):
        if not access.namespace or access._replace(namespace="") not in lacking:
            verbs[access.namespace][access.group, access.in_its_group].append(access.verb)
    lines = []
    for namespace, by_resource in sorted(verbs.items()):
        role = "Role" if namespace else "ClusterRole"
        head = ["---", "apiVersion: rbac.authorization.k8s.io/v1"]
        metadata = "metadata: " + _flow({"name": name} | ({"namespace": namespace} if namespace else {}))
        lines += [*head, f"kind: {role}", metadata, "rules:"]
        resources = defaultdict(list)
        for (group, resource), wanted in sorted(by_resource.items()):
            resources[group, tuple(wanted)].append(resource)
        for (group, same_verbs), names in resources.items():
            lines += [
                f'  - apiGroups: ["{group}"]',
                f"    resources: [{', '.join(names)}]",
                f"    verbs: [{', '.join(same_verbs)}]",
            ]
        lines += [
            *head,
            f"kind: {role}Binding",
            metadata,
            f"roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: {role}, name: {name}}}",
            "subjects:",
            f"  - {_flow(_subject(user))}",
        ]
    return lines[1:]


def _subject(user: str) -> dict[str, str]:
    match user.split(":"):
        case ["system", "serviceaccount", namespace, name]:
            return {"kind": "ServiceAccount", "namespace": namespace, "name": name}
    return {"kind": "User", "name": user}


def _flow(values: dict[str, str]) -> str:
    return "{" + ", ".join(f"{key}: {json.dumps(value)}" for key, value in values.items()) + "}"
