"""One look at a cluster as a whole: its runs, controllers, rights and risks. It needs no database."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from reconciler.argo import (
    Access,
    Account,
    Controller,
    Fleet,
    Inventory,
    Kind,
    Name,
    Need,
    Run,
    Subject,
    accounts_in_use,
    accounts_of,
    limit_of,
)
from reconciler.cluster import (
    Cluster,
    Discovery,
    ForbiddenError,
    NotFoundError,
    Watched,
    check_namespace,
    discover,
    satisfy,
    with_executor_version,
)
from reconciler.conf import Settings
from reconciler.doctor import risks
from reconciler.doctor.rights import ABILITIES, Ability

MOST_ACCOUNTS = 100
_AT_ONCE = 6

Watching = Callable[[str], Watched | None]  # by namespace, what need not be listed


@dataclass(frozen=True)
class DoctorReading:
    user: str
    read_at: datetime
    served: Sequence[str]
    fleet: Fleet
    gaps: dict[tuple[Kind, str], str]  # why a kind could not be listed in a namespace
    controllers: list[Controller]
    is_search_complete: bool
    lacking: dict[Ability, list[Access] | None]  # None when the cluster would not say
    risks: list[risks.Risk]


def read_for_doctor(
    cluster: Cluster, served: Sequence[str], settings: Settings, watched: Watching = lambda _: None
) -> DoctorReading:
    """What is refused is unknown. A cluster that does not answer raises a ClusterError."""
    inventory, accounts, gaps = _read(cluster, served, settings, watched)
    read_at = cluster.now()
    fleet = inventory.fleet
    found = discover(cluster, served, settings)
    runs = sorted(fleet.runs.values(), key=lambda run: run.created_at or read_at, reverse=True)
    controllers = [
        with_executor_version(cluster, controller, runs).in_view_of(_last_intake(controller, runs))
        for controller in found.controllers
        if "" in served or controller.manages in (None, "", *served) or controller.namespace in served
    ]
    usual = settings.controller_homes[0]
    homes = sorted({controller.namespace for controller in controllers}) or ["" if "" in served else usual]
    wanted = {ability: ability.accesses(served, homes) for ability in ABILITIES}
    refused = _refused(cluster, {access for accesses in wanted.values() for access in accesses})
    lacking = {
        key: None if refused is None else [a for a in wanted_kind if a in refused]
        for key, wanted_kind in wanted.items()
    }
    uses = accounts_in_use(accounts, fleet, found.configs)
    ahead = [
        *risks.of_strays(fleet, controllers),
        *risks.of_instances(fleet, controllers, found.is_complete),
        *_account_risks(cluster, inventory, uses, found),
    ]
    return DoctorReading(cluster.user(), read_at, served, fleet, gaps, controllers, found.is_complete, lacking, ahead)


def _last_intake(controller: Controller, newest_first: Iterable[Run]) -> datetime | None:
    taken = (run for run in newest_first if run.started_at and controller.may_run(run.namespace, run.instance))
    return next((run.created_at for run in taken), None)


def _read(
    cluster: Cluster, served: Sequence[str], settings: Settings, watched: Watching
) -> tuple[Inventory, dict[Name, frozenset[Account]], dict[tuple[Kind, str], str]]:
    inventory = Inventory(settings)
    accounts = dict[Name, frozenset[Account]]()
    gaps = {}
    for namespace in served:
        check_namespace(cluster, namespace)
        seen = watched(namespace)
        # Crons come first, so that a run which one of them names is already there to be listed.
        for kind in (Kind.CRON, Kind.WORKFLOW, Kind.TEMPLATE):
            try:
                if not (seen and seen.fleet.knows(kind, namespace)):
                    items = cluster.list(kind, namespace).items
                elif kind is Kind.WORKFLOW:
                    inventory.put_runs(seen.fleet.runs.values())
                    accounts |= seen.accounts
                    items = []
                else:
                    items = list(seen.fleet.shared.get(kind, {}).values())
                for item in items:
                    inventory.put(kind, item)
                inventory.set_listed(kind, namespace)
            except (ForbiddenError, NotFoundError) as error:
                gaps[kind, namespace] = str(error)
    accounts |= {name: accounts_of(workflow) for name, workflow in inventory.workflows.items()}
    awaited = {wait.lock for run in inventory.fleet.runs.values() for wait in run.waits}
    satisfy(cluster, inventory, filter(None, map(limit_of, awaited)))
    return inventory, accounts, gaps


def _refused(cluster: Cluster, accesses: Iterable[Access], account: Account | None = None) -> set[Access] | None:
    subject = Subject.service_account(account.namespace, account.name) if account else None
    with suppress(ForbiddenError, NotFoundError), ThreadPoolExecutor(_AT_ONCE) as pool:
        answers = pool.map(lambda access: None if cluster.allows(access, subject) else access, accesses)
        return set(filter(None, answers))
    return None


def _account_risks(
    cluster: Cluster, inventory: Inventory, uses: dict[Account, str], found: Discovery
) -> Iterator[risks.Risk]:
    accounts = sorted(uses)
    for index, account in enumerate(accounts):
        is_too_many = index == MOST_ACCOUNTS
        if is_too_many or (lacking := _refused(cluster, risks.rights_of(account), account)) is None:
            why = "there are too many; pass -n" if is_too_many else "Refloat may not create subjectaccessreviews"
            yield from risks.of_unchecked_accounts(accounts[index:], why)
            break
        if lacking and risks.can_do_without(account, found.controllers):
            lacking = lacking if _refused(cluster, [Access("patch", "pods", account.namespace)], account) else None
        if lacking:
            yield risks.of_account(account, uses[account], sorted(lacking))
    yield from _token_risks(
        cluster, inventory, {account: uses[account] for account in accounts[:MOST_ACCOUNTS] if account.is_agent}
    )


def _token_risks(cluster: Cluster, inventory: Inventory, agents: dict[Account, str]) -> Iterator[risks.Risk]:
    satisfy(cluster, inventory, [Need(Kind.EVENT, account.namespace) for account in agents])
    events = inventory.fleet.events
    for account, used_by in agents.items():
        messages = [event.message for (namespace, _), event in events.items() if namespace == account.namespace]
        yield risks.of_agent_token(account, used_by, messages)
