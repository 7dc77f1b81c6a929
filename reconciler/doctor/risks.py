"""What is set up so that runs will get stuck later."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from reconciler.argo import Access, Account, Controller, Fleet, keys, release
from reconciler.doctor.rights import rbac_for
from reconciler.utils import listed


@dataclass(frozen=True)
class Risk:
    kind: str  # of stuck workflow that it leads to
    namespace: str
    summary: str
    advice: str
    is_certain: bool = True  # false when it could not be checked
    rbac: str = ""


def rights_of(account: Account) -> list[Access]:
    if account.is_agent:
        wanted = [("list", "workflowtasksets"), ("watch", "workflowtasksets"), ("patch", "workflowtasksets/status")]
    else:
        wanted = [("create", "workflowtaskresults"), ("patch", "workflowtaskresults")]
    return [Access(verb, resource, account.namespace) for verb, resource in wanted]


def can_do_without(account: Account, controllers: Sequence[Controller]) -> bool:
    """Whether the right to patch pods does instead: old executors fall back on it, and until 3.5.3 without harm."""
    versions = [controller.version for controller in controllers if controller.manages in (None, "", account.namespace)]
    return (
        not account.is_agent
        and bool(versions)
        and all(version and release(version) < (3, 5, 3) for version in versions)
    )


def of_account(account: Account, used_by: str, lacking: Sequence[Access]) -> Risk:
    kind, duty = (
        ("agent-not-working", "work on task sets")
        if account.is_agent
        else ("task-result-incomplete", "write task results")
    )
    role = f"{account.name}-{'agent' if account.is_agent else 'executor'}"
    return Risk(
        kind,
        account.namespace,
        f"Service account {account.namespace}/{account.name} may not {duty}. It is used by {used_by}.",
        "Its steps will fail or never be seen to end. Grant it these rights.",
        rbac="\n".join(rbac_for(lacking, f"system:serviceaccount:{account.namespace}:{account.name}", role)),
    )


def of_unchecked_accounts(accounts: Iterable[Account], why: str) -> Iterator[Risk]:
    names = defaultdict(list)
    for namespace, name in sorted({account[:2] for account in accounts}):
        names[namespace].append(name)
    for namespace, unchecked in names.items():
        user = f"--as=system:serviceaccount:{namespace}:{unchecked[0]}"
        command = shlex.join(["kubectl", "auth", "can-i", "create", "workflowtaskresults", "-n", namespace, user])
        summary = f"The rights of service account {listed(unchecked)} in {namespace} were not checked: {why}."
        yield Risk("task-result-incomplete", namespace, summary, f"Check with `{command}`.", is_certain=False)


def of_agent_token(account: Account, used_by: str, failed_mounts: Iterable[str]) -> Risk:
    """Secrets are never read, so only a mount that failed proves that the token is missing."""
    secret = f"{account.name}.service-account-token"
    place = account.namespace
    if any(f'"{secret}" not found' in message for message in failed_mounts):
        advice = f"Create it, with the type `kubernetes.io/service-account-token`, for service account {account.name}."
        return Risk("agent-not-working", place, f"Secret {place}/{secret} is missing, and {used_by} needs it.", advice)
    command = shlex.join(["kubectl", "get", "secret", "-n", place, secret])
    summary = f"The HTTP or plugin steps of {used_by} need Secret {place}/{secret}. Refloat does not read Secrets."
    return Risk("agent-not-working", place, summary, f"Check with `{command}`.", is_certain=False)


def of_strays(fleet: Fleet, controllers: Sequence[Controller]) -> Iterator[Risk]:
    """Controllers that run other namespaces' workflows from one in which diagnosis does not look."""
    places = _expecting_a_controller(fleet)
    serving = {
        controller.namespace
        for controller in controllers
        if controller.manages is not None
        and any(place[0] != controller.namespace and controller.may_run(*place) for place in places)
    }
    for namespace in sorted(serving.difference(fleet.settings.controller_homes)):
        yield Risk(
            "status-not-advancing",
            namespace,
            f"Runs are judged without the settings or the health of the controller in {namespace}.",
            f"Add {namespace} to REFLOAT_CONTROLLER_NAMESPACES, or to the chart's controllerNamespaces.",
            is_certain=False,
        )


def of_instances(fleet: Fleet, controllers: Sequence[Controller], is_complete: bool) -> Iterator[Risk]:
    """Runs and crons that no controller will take. `is_complete` says that there is no controller unseen."""
    verb = "manages" if is_complete else "was seen for"
    for (namespace, instance), names in sorted(_expecting_a_controller(fleet).items()):
        if any(controller.may_run(namespace, instance) for controller in controllers):
            continue
        which = f"with instance ID {instance}" if instance else "without an instance ID"
        known = sorted(
            {
                controller.instance_id or "(no label)"
                for controller in controllers
                if controller.manages in (None, "", namespace)
            }
        )
        advice = f"Correct the label `{keys.INSTANCE}`; the IDs in use there are: {', '.join(known)}." if known else ""
        yield Risk(
            "never-picked-up",
            namespace,
            f"No controller {which} {verb} {namespace}, where one is needed by {listed(names)}.",
            advice or "Install one, or submit to a namespace that a controller manages.",
            is_complete,
        )


def _expecting_a_controller(fleet: Fleet) -> Mapping[tuple[str, str], list[str]]:
    names = defaultdict(list)
    for (namespace, name), cron in fleet.crons.items():
        if cron.spec.get("suspend") is not True:
            names[namespace, cron.meta.labels.get(keys.INSTANCE, "")].append(f"CronWorkflow {name}")
    for run in fleet.runs.values():
        if not run.is_completed:
            names[run.namespace, run.instance].append(run.name)
    return names
