"""Sentences of evidence that several rules need."""

import shlex
from collections.abc import Iterator
from datetime import UTC, datetime

from reconciler.argo import Case, Kind, OpenReport, keys, latest

# The kinds of a run that stands still. They are only symptoms when Argo does not act on it at all.
STANDSTILLS = ("inner-parallelism-deadlock", "hook-blocks-parent", "unresolved-reference-loop", "parent-not-closed")
_MOST_STEPS = 5
_NOUNS = {Kind.POD: "pods", Kind.TASK_RESULT: "task results"}


def since(case: Case, *times: datetime | None) -> datetime:
    """The latest of the times, else the newest in the Case. A missing timestamp must not hide a finding."""
    return latest(*times) or case.last_step_at or datetime.fromtimestamp(0, UTC)


def unseen(case: Case, *kinds: Kind) -> Iterator[str]:
    for kind in kinds:
        if not case.knows(kind):
            command = kubectl(case, "get", kind.plural, "-l", f"{keys.WORKFLOW}={case.workflow.name}", "-o", "yaml")
            yield f"Its {_NOUNS[kind]} were not seen. {command} would settle this."


def kubectl(case: Case | None, *words: str) -> str:
    """In the run's namespace, or with no Case for what has none."""
    place = ["-n", case.workflow.namespace or "NAMESPACE"] if case else []
    return f"`{shlex.join(['kubectl', *place, *words])}`"


def command_for(case: Case, *flags: str) -> str:
    return kubectl(case, "get", "workflow", case.workflow.name, "-o", "yaml", *flags)


def may_be_a_transfer(transfer: str, logs: str) -> str:
    return f"A very large {transfer} looks the same. {logs} would settle this."


def offloaded(case: Case) -> Iterator[str]:
    if not case.workflow.nodes_known:
        yield "Its nodes are offloaded to Argo's database, so they were not seen."


def about_reports(case: Case, reports: list[OpenReport]) -> Iterator[str]:
    for report in reports[:_MOST_STEPS]:
        if report.pod:
            yield f"Pod {report.pod.meta.name} has ended: {report.pod.ending}."
        elif case.knows(Kind.POD):
            yield f'The pod of "{report.step}" is gone.'
        elif report.node:
            yield f'Step "{report.step}" is recorded as {report.node.phase}.'
        if report.result:
            state = 'still says "not completed"' if report.result.label else 'has no "completed" label'
            yield f"Its task result {report.key} {state}."
        else:
            absent = ", and no such task result exists" if case.knows(Kind.TASK_RESULT) else ""
            yield f"The workflow's status waits for the task result {report.key}{absent}."
    if len(reports) > _MOST_STEPS:
        yield f"The same holds for {len(reports) - _MOST_STEPS:,} more steps."


def doubts_about(case: Case, reports: list[OpenReport]) -> Iterator[str]:
    if any(report.pod is None for report in reports):
        yield from unseen(case, Kind.POD)
    if any(report.result is None for report in reports):
        yield from unseen(case, Kind.TASK_RESULT)
