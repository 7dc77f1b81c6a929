"""Ending a step early, as skipped or as failed, so that the run goes on without it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

import msgspec

from reconciler.argo import (
    Case,
    Difference,
    Hold,
    Json,
    Node,
    OutputRead,
    Workflow,
    call_name,
    call_of,
    calls_of,
    is_loop,
    mapping,
    mappings,
    reads_of,
    template_of,
    text,
    value_of,
)
from reconciler.plans import NoPlanError, Plan, Resumes, Write, outlook
from reconciler.plans.changes.parameters import require_known
from reconciler.plans.steps import holding, outputs, stopping
from reconciler.plans.steps.goals import StepsEnd
from reconciler.utils import listed, quoted, shortened

_FAILING = "Set the step to Failed, and lift the suspension"
_SKIPPING = "Set the step to Skipped, and lift the suspension"
_OWN_FIELDS = ("result", "exitCode")


def fail(case: Case, nodes: Sequence[Node], now: datetime) -> Plan:
    plan = stopping.stopping_plan(case, holding.FAIL, "Fail the step", nodes, now, _FAILING)
    return _ending(case, plan, nodes, "Failed").costing("Unless it is retried or the run allows for it, the run fails.")


def fail_write(workflow: Workflow, hold: Hold, nodes: Sequence[Node], now: datetime) -> Write:
    return holding.finish(workflow, hold, {node.id: holding.failed(now) for node in nodes}, _FAILING)


def skip(case: Case, nodes: Sequence[Node], given: Mapping[str, str], now: datetime) -> Plan:
    workflow = case.workflow
    if nodes[1:]:
        raise NoPlanError("Skip one step at a time.")
    [node] = nodes
    plan = _ending(
        case, stopping.stopping_plan(case, holding.SKIP, "Skip the step", nodes, now, _SKIPPING), nodes, "Skipped"
    )
    values = _values(workflow, node, given)
    reads = reads_of(workflow, node)
    sentences = [f"{_reader(read)} reads its {read.name or 'outputs'}." for read in reads]
    if reads and _is_an_item(workflow, node):
        sentences = [f"{listed(dict.fromkeys(map(_reader, reads)))} gets the outputs of the loop's other items alone."]
    return replace(
        plan,
        effects=(*(sentences or ["No later step reads its outputs."]), *plan.effects),
        costs=(*plan.costs, "The run goes on as if the step had not been needed, and its work stays undone."),
        cautions=tuple(_omitted(workflow, node)),
        changes=tuple(Difference("output", name, "", shortened(value)) for name, value in values.items()),
        params=plan.params | ({"outputs": dict(given)} if given else {}),
        runs_code=bool(given),
    )


def skip_write(workflow: Workflow, hold: Hold, node: Node, given: Mapping[str, str], now: datetime) -> Write:
    values = _values(workflow, node, given)
    declared = _declared(workflow, node)
    parameters = outputs.with_values((output for name, output in declared.items() if name in values), values)
    supplied = {"parameters": parameters or None, "artifacts": None} | {name: values.get(name) for name in _OWN_FIELDS}
    fields = holding.ended("Skipped", "Skipped through Refloat", now) | {"outputs": supplied if values else None}
    return holding.finish(workflow, hold, {node.id: fields}, _SKIPPING, outputs.exported(workflow, parameters))


def outputs_to_supply(workflow: Workflow, node: Node) -> dict[str, str | None]:
    """Return those that are read, each with its default if it has one."""
    declared = _declared(workflow, node)
    defaults = {
        name: mapping(output, "valueFrom").get("default", output.get("value")) for name, output in declared.items()
    }
    # A value can refer to an input, which only Argo could fill in.
    usable = {
        name: value_of({"value": value})
        for name, value in defaults.items()
        if value is not None and "{{" not in str(value)
    }
    reads = [] if _is_an_item(workflow, node) else reads_of(workflow, node)
    return {read.name: usable.get(read.name) for read in reads if read.section in ("parameters", *_OWN_FIELDS)}


def who_reads(workflow: Workflow, node: Node, output: str) -> str:
    readers = dict.fromkeys(_reader(read) for read in reads_of(workflow, node) if read.name == output)
    return listed((f"{reader} reads it" for reader in readers), most=8) + "."


def _values(workflow: Workflow, node: Node, given: Mapping[str, str]) -> dict[str, str]:
    reads = reads_of(workflow, node)
    wanted = outputs_to_supply(workflow, node)
    require_known(given, wanted, "output that is read, named")
    if _is_an_item(workflow, node):
        if reads and not _has_other_items(workflow, node):
            raise NoPlanError(f"{_reader(reads[0])} reads the loop's outputs, and no other item is left to give any.")
        return {}
    for read in reads:
        if read.name not in wanted:
            what = f'artifact "{read.name}"' if read.name else "outputs as a whole"
            raise NoPlanError(
                f"{_reader(read)} reads its {what}, which cannot be supplied; restart or fail the step instead."
            )
    values = {name: value for name, value in (wanted | dict(given)).items() if value is not None}
    if missing := [read for read in reads if read.name not in values]:
        needs = listed((f'{_reader(read)} reads "{read.name}"' for read in missing), most=8)
        raise NoPlanError(f"{needs}; give each a value, as with --output {missing[0].name}=VALUE.")
    return values


def _ending(case: Case, plan: Plan, nodes: Sequence[Node], phase: str) -> Plan:
    ended = [msgspec.structs.replace(node, phase=phase) for node in nodes]
    pods = tuple(pod.meta.uid for pod in holding.pods_of(case, nodes))
    goal = StepsEnd(phase, Resumes.past(case.workflow, [node.id for node in nodes]), pods)
    becomes = (f'"{node.label}" becomes {phase}.' for node in nodes)
    return replace(plan, effects=(*plan.effects, *becomes, *outlook.what_follows(case, ended)), goal=goal)


def _declared(workflow: Workflow, node: Node) -> dict[str, Json]:
    return {
        text(output.get("name")): output
        for output in mappings(mapping(template_of(workflow, node), "outputs").get("parameters"))
    }


def _reader(read: OutputRead) -> str:
    return read.reader[0].upper() + read.reader[1:] if " " in read.reader else f'Step "{read.reader}"'


def _is_an_item(workflow: Workflow, node: Node) -> bool:
    return is_loop(call_of(workflow, node) or {})


def _has_other_items(workflow: Workflow, node: Node) -> bool:
    siblings = (
        other for other in workflow.nodes.values() if other.type == "Pod" and other.boundary_id == node.boundary_id
    )
    items = (other for other in siblings if other.id != node.id and call_name(other) == call_name(node))
    return any(item.is_live or item.phase == "Succeeded" for item in items)


def _omitted(workflow: Workflow, node: Node) -> Iterator[str]:
    boundary = workflow.boundary_of(node)
    if boundary is None or node.name.endswith(")"):  # the retry or the loop around it still succeeds
        return
    mention = re.compile(rf"(?<![\w-]){re.escape(call_name(node))}(?![\w-])(\.\w+)?")
    asked = {
        name: set(mention.findall(text(call.get("depends"))))
        for name, call in calls_of(workflow, boundary).by_name.items()
    }
    if strict := [
        name for name, results in asked.items() if ".Succeeded" in results and results.isdisjoint(("", ".Skipped"))
    ]:
        yield f"{quoted(strict)} depends on its success, which a skip is not, and may be omitted."
