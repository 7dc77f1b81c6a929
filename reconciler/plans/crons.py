"""What can be written to a CronWorkflow, and the runs that can be made from one."""

from collections.abc import Iterator
from datetime import datetime

from reconciler.argo import Cron, CronCase, Json, Kind, keys, mapping, run_name
from reconciler.plans.goals import SOURCE, Goal
from reconciler.plans.writes import Write, create, timestamp
from reconciler.utils import count, listed

_CREATOR = "workflows.argoproj.io/creator"


class CronGoal(Goal, frozen=True):
    def holds_for_cron(self, case: CronCase) -> bool:
        raise NotImplementedError


class CronIsSuspended(CronGoal, frozen=True):
    is_suspended: bool

    def describe(self) -> str:
        return f"the CronWorkflow is {'' if self.is_suspended else 'no longer '}suspended"

    def holds_for_cron(self, case: CronCase) -> bool:
        return case.cron.is_suspended == self.is_suspended


class TicksStart(CronGoal, frozen=True):
    ticks: tuple[datetime, ...]

    def describe(self) -> str:
        return f"Argo starts {count(len(self.ticks), 'run')}"

    def holds_for_cron(self, case: CronCase) -> bool:
        """A run that was created and has gone was pruned by the history limit, which takes only finished ones."""
        phases = {run.name: run.phase for run in case.runs}
        return all(phases.get(run_name(case.cron.meta.name, tick), tick in case.started) for tick in self.ticks)


def new_run(cron: Cron, name: str, tick: datetime) -> Write:
    """Make a run as the controller does, so that the cron counts it as its own."""
    own = mapping(cron.spec, "workflowMetadata")
    passed_on = {key: value for key, value in cron.meta.labels.items() if key.startswith((_CREATOR, keys.INSTANCE))}
    owner = {"apiVersion": Kind.CRON.api_version, "kind": Kind.CRON.value, "name": cron.meta.name, "uid": cron.meta.uid}
    metadata: Json = {
        "name": name,
        "namespace": cron.meta.namespace,
        "labels": passed_on | {keys.CRON: cron.meta.name} | mapping(own, "labels"),
        "annotations": mapping(own, "annotations") | {keys.SCHEDULED_TIME: timestamp(tick), SOURCE: cron.meta.uid},
        # Without blockOwnerDeletion, which would need a right on the cron's finalizers.
        "ownerReferences": [owner | {"controller": True}],
    }
    metadata |= {"finalizers": own["finalizers"]} if own.get("finalizers") else {}
    header = {"apiVersion": Kind.WORKFLOW.api_version, "kind": Kind.WORKFLOW.value}
    body = header | {"metadata": metadata, "spec": mapping(cron.spec, "workflowSpec")}
    return create(f"Create a run with the scheduled time {timestamp(tick)}", Kind.WORKFLOW, body)


def unfinished(case: CronCase) -> list[str]:
    return sorted(run.name for run in case.runs if not run.is_completed)


def overlap_costs(case: CronCase) -> Iterator[str]:
    """Argo applies a concurrencyPolicy only to its own ticks, but counts every run of the cron as active."""
    cron = case.cron
    if cron.policy != "Allow" and (active := unfinished(case)):
        yield f"It runs beside {listed(active)}, although the concurrencyPolicy is {cron.policy}."


def overlap_cautions(case: CronCase) -> Iterator[str]:
    cron = case.cron
    if cron.policy == "Forbid" and not cron.is_suspended:
        yield "While such a run is active, Argo skips this CronWorkflow's own ticks."
    if cron.policy == "Replace" and not cron.is_suspended:
        yield "If such a run is still active at the CronWorkflow's next tick, Argo terminates it."
