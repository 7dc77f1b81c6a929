"""Whether a DAG task is to run, once the tasks that it depends on have ended."""

import re
from collections.abc import Mapping

from reconciler.argo.objects import Json, mapping, text
from reconciler.argo.spec.templates import dependencies_of

_TOKEN = re.compile(r"&&|\|\||[!()]|[A-Za-z0-9][\w-]*(?:\.\w+)?")
_RESULTS = {"Errored": "Error", **{same: same for same in ("Succeeded", "Failed", "Skipped", "Omitted", "Daemoned")}}


def continues_on(call: Json, phase: str) -> bool:
    return mapping(call, "continueOn").get(phase.lower()) is True


def is_to_run(task: Json, tasks: Mapping[str, Json], phases: Mapping[str, str]) -> bool | None:
    """None when the expression cannot be decided from phases alone."""

    def holds(term: str) -> bool:
        name, _, result = term.partition(".")
        phase = phases[name]
        if result:
            return phase == _RESULTS[result]
        return phase in ("Succeeded", "Skipped", "Daemoned") or continues_on(tasks[name], phase)

    tokens = _TOKEN.findall(text(task.get("depends")) or " && ".join(dependencies_of(task)))
    try:
        return _value([token if token[0] in "&|!()" else holds(token) for token in reversed(tokens)])
    except (KeyError, IndexError, RecursionError):
        return None


def _value(stack: list[str | bool]) -> bool:
    """Takes an expression off the stack, up to and with its closing bracket."""
    earlier = False
    current = True
    is_negated = False
    while stack and (token := stack.pop()) != ")":
        if token == "!":
            is_negated = not is_negated
        elif token == "||":
            earlier = earlier or current
            current = True
        elif token != "&&":
            operand = _value(stack) if token == "(" else token
            current = current and operand != is_negated
            is_negated = False
    return earlier or current
