"""Pauses and backoffs, which end at a time that is known, or when a person says so."""

import re
from datetime import timedelta

from reconciler.argo import Case, Node, Retries, argo_duration, latest, mapping, mappings, template_of
from reconciler.rules import facts
from reconciler.rules.waits.wait import On, Wait
from reconciler.rules.why.sentences import Why
from reconciler.utils import shortened

UNTIL_RESUMED = "Suspended until someone resumes it"
_LATENESS = timedelta(minutes=5)  # how far behind a busy controller can be
_PARAMETER = re.compile(r"\{\{ ?(inputs|workflow)\.parameters\.([\w-]+) ?\}\}")


def of_pause(case: Case, node: Node) -> Wait:
    template = template_of(case.workflow, node)
    step = shortened(node.label, 80)
    since = facts.since(case, node.started_at)
    written = str(mapping(template, "suspend").get("duration") or "")
    if not written:
        return Wait(On.PERSON, Why(UNTIL_RESUMED if template else f'Suspended at step "{step}"'), since, node=node)
    length = argo_duration(_filled_in(case, node, written))
    if length is None or node.started_at is None:
        return Wait(On.TIMER, Why(f'Step "{step}" is a timed pause'), since, node=node)
    due = node.started_at + length
    why = Why(f'The pause at step "{step}" ends', until=due)
    seen = f'Step "{step}" is a pause whose time is up, and it is still Running.'
    return Wait(On.TIMER, why, facts.since(case, due, case.resumed_at), _LATENESS, seen, node=node)


def of_backoff(case: Case, node: Node) -> Wait:
    retries = Retries.of(case.workflow, node)
    title = f"Retry {len(retries.attempts)}" + ("" if retries.limit is None else f" of {retries.limit}")
    failed_at = latest(*(attempt.finished_at for attempt in retries.attempts))
    if retries.backoff is None or failed_at is None:
        return Wait(On.TIMER, Why(f"{title} starts after a backoff"), facts.since(case), node=node)
    length, rounding = retries.backoff
    due = failed_at + length
    seen = f'Step "{node.label}" says "{shortened(node.message, 80)}". That time is up, and no retry has started.'
    since = facts.since(case, due + rounding, case.resumed_at)
    return Wait(On.TIMER, Why(f"{title} starts", until=due), since, _LATENESS, seen, node=node)


def _filled_in(case: Case, node: Node, written: str) -> str:
    sources = {"inputs": mapping(node.inputs), "workflow": mapping(case.workflow.effective_spec, "arguments")}

    def value(tag: re.Match[str]) -> str:
        parameters = mappings(sources[tag[1]].get("parameters"))
        return next(
            (str(parameter.get("value"))[:100] for parameter in parameters if parameter.get("name") == tag[2]), tag[0]
        )

    return _PARAMETER.sub(value, written[:200])
