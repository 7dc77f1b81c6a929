"""A stored run, parsed once for all who look at it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from django.http import QueryDict

from console.access.finding import visible_run
from console.graph.drawing import Drawing, draw
from console.graph.scene import Folds, compose
from console.graph.tree import Tree, build_tree
from console.live.memo import Memo
from console.live.regions import View
from reconciler.argo import Pod
from reconciler.argo import workflow as argo
from reconciler.models import Workflow, WorkflowBody
from reconciler.rules import FindingRecord

_KEPT_NODES = 120_000


@dataclass(frozen=True, eq=False)
class Run:
    workflow: argo.Workflow
    pods: Mapping[str, Pod]  # the last seen state of each pod, by node ID, or by name for one with no node

    @cached_property
    def tree(self) -> Tree:
        return build_tree(self.workflow)


_runs = Memo[Run](_KEPT_NODES, weigh=lambda run: len(run.workflow.nodes) + 500)
_drawings = Memo[Drawing](_KEPT_NODES, weigh=lambda drawing: len(drawing.fragments) + 500)


def find_run(view: View) -> Workflow:
    return visible_run(view.actor, view.attempt, **view.arguments)


def load_run(row: Workflow) -> Run:
    def load() -> Run:
        body = WorkflowBody.objects.get(workflow=row)
        return Run(body.parsed(), {pod.node_id or pod.meta.name: pod for pod in body.parsed_pods()})

    return _runs.get(row.copy_key, load)


def drawing_of(row: Workflow, blamed: tuple[str, ...], query: QueryDict) -> Drawing:
    folds = folds_in(query)
    return _drawings.get((row.copy_key, blamed, folds), lambda: draw(compose(load_run(row).tree, blamed, folds)))


def folds_in(query: QueryDict) -> Folds:
    return Folds(frozenset(query.getlist("open")), frozenset(query.getlist("shut")))


def blamed_in(findings: list[FindingRecord]) -> tuple[str, ...]:
    return tuple(node for finding in findings for node in finding.nodes)
