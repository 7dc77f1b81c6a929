"""The parameters, and the form, of the actions that can change a step or a run's parameters."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

import msgspec

from reconciler.actions.definition import BaseParams, Input, Values, param
from reconciler.argo import (
    MAIN,
    Node,
    Pod,
    Workflow,
    call_name,
    container_as_run,
    containers_of,
    parameters_in,
    steps_named,
    template_of,
    text,
    value_of,
)
from reconciler.plans.changes.amounts import amount_of
from reconciler.plans.changes.rerun import failed_steps
from reconciler.plans.changes.steps import StepChange

_MOST_PARAMETERS = 100
_MOST_STEPS = 200


class StepChangeParams(BaseParams, frozen=True, kw_only=True, omit_defaults=True):
    image: Annotated[str, param("another image for the step", "--image")] = ""
    memory: Annotated[str, param("its memory, such as 4Gi, or 2x for double", "--memory")] = ""
    cpu: Annotated[str, param("its CPU, such as 2 or 500m", "--cpu")] = ""
    deadline: Annotated[str, param("how long it may run, such as 90m", "--deadline")] = ""
    container: Annotated[str, param("the container to change, if not main", "--container")] = MAIN

    @property
    def step_change(self) -> StepChange:
        return StepChange(self.image, self.memory, self.cpu, self.deadline, self.container)


class RerunParams(StepChangeParams, frozen=True, kw_only=True):
    parameters: Annotated[Values, param("another value for a parameter", "-p,--parameter")] = {}


OF_STEP = param("the step to change (default: the one that failed)", "--step")


def with_given(resolved: Mapping[str, Any], params: BaseParams) -> dict[str, Any]:
    """Return a plan's parameters: those that it resolved come first, and then the rest as they were given."""
    return dict(resolved) | {name: value for name, value in msgspec.to_builtins(params).items() if name not in resolved}


def rerun_inputs(workflow: Workflow, pods: Mapping[str, Pod], given: Mapping[str, Any]) -> Iterator[Input]:
    for name, parameter in list(parameters_in(workflow.effective_spec, workflow.spec).items())[:_MOST_PARAMETERS]:
        listed = parameter.get("enum") if not workflow.status.is_masked else None
        choices = [value_of({"value": item}) for item in listed] if isinstance(listed, list) else []
        yield Input(
            f"parameters.{name}",
            f"Parameter {name}",
            value_of(parameter),
            text(parameter.get("description")),
            tuple(zip(choices, choices, strict=True)),
        )
    with_pods = [node for node in workflow.nodes.values() if node.type == "Pod"]
    named = given.get("of_step") or given.get("step")
    nodes = steps_named(workflow, named, with_pods) if named else failed_steps(workflow)
    if names := list(dict.fromkeys(call_name(node) or node.label for node in with_pods))[:_MOST_STEPS]:
        usual = ", ".join(dict.fromkeys(call_name(node) or node.label for node in nodes)) or "Choose one"
        yield Input("of_step", "The step to change", choices=(("", usual), *zip(names, names, strict=True)))
        yield from step_inputs(workflow, pods, nodes, given)


def step_inputs(
    workflow: Workflow, pods: Mapping[str, Pod], nodes: Sequence[Node], given: Mapping[str, Any]
) -> Iterator[Input]:
    is_one_template = len({id(template_of(workflow, node)) for node in nodes}) == 1
    node = nodes[0] if is_one_template else Node()
    image, resources = container_as_run(workflow, node, pods.get(node.id), given.get("container", MAIN))
    if (names := list(containers_of(template_of(workflow, node)))) and names != [MAIN]:
        yield Input("container", "Container", MAIN, choices=tuple(zip(names, names, strict=True)))
    yield Input("image", "Image", image)
    yield Input("memory", "Memory", amount_of(resources, "memory"), "Such as 4Gi")
    yield Input("cpu", "CPU", amount_of(resources, "cpu"), "Such as 2 or 500m")
    yield Input("deadline", "Deadline", hint="How long it may run, such as 90m")
