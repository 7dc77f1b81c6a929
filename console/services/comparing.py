"""Two runs side by side. These fields are the keys of its JSON."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

from console.services.runs import Run, load_run
from reconciler.argo import Node, identity_of, step_facts, step_path, template_differences
from reconciler.models import Workflow
from reconciler.plans import timestamp
from reconciler.utils import format_duration, listed, shortened

MOST_ROWS = 500  # of a section; those that differ come first when there are more
_LONGEST_VALUE = 500
_STEPS = ("Pod", "HTTP", "Plugin", "Suspend")


@dataclass(frozen=True)
class ComparedRow:
    name: str
    left: str  # empty for what that run lacks
    right: str
    differs: bool


@dataclass(frozen=True)
class ComparedSection:
    title: str
    rows: list[ComparedRow]
    hidden: int


@dataclass(frozen=True)
class RunComparison:
    sections: list[ComparedSection]
    is_masked: bool  # so values were not compared


def compare(left: Workflow, right: Workflow) -> RunComparison:
    runs = [load_run(left), load_run(right)]
    identities = [identity_of(run.workflow) for run in runs]
    is_masked = any(run.workflow.status.is_masked for run in runs)
    parameters = [
        dict.fromkeys(identity.parameters, "(masked)") if is_masked else identity.parameters for identity in identities
    ]
    changes = list(islice(template_differences(runs[0].workflow, runs[1].workflow), 100 * MOST_ROWS))
    sections = [
        _section("Run", _facts(left, runs[0]), _facts(right, runs[1])),
        _section("Parameters", *parameters),
        _section("Labels", *(identity.labels for identity in identities)),
        _section("Steps", *map(_steps, runs)),
        _section(
            "Templates",
            {change.name: change.before for change in changes},
            {change.name: change.after for change in changes},
        ),
    ]
    return RunComparison([section for section in sections if section.rows], is_masked)


def _section(title: str, left: Mapping[str, str], right: Mapping[str, str]) -> ComparedSection:
    pairs = ((name, left.get(name, ""), right.get(name, "")) for name in {**left, **right})
    rows = [
        ComparedRow(name, shortened(one, _LONGEST_VALUE), shortened(other, _LONGEST_VALUE), one != other)
        for name, one, other in pairs
        if one or other
    ]
    if len(rows) > MOST_ROWS:
        rows.sort(key=lambda row: not row.differs)
    return ComparedSection(title, rows[:MOST_ROWS], max(0, len(rows) - MOST_ROWS))


def _facts(row: Workflow, run: Run) -> dict[str, str]:
    identity = identity_of(run.workflow)
    return {
        "Title": identity.title,
        "Kubeflow run": identity.kubeflow_name,
        "Phase": row.phase,
        "Message": row.message,
        "Created": timestamp(row.created_at),
        "Took": format_duration(row.finished_at - row.started_at) if row.started_at and row.finished_at else "",
        "Template": row.template,
        "CronWorkflow": row.cron,
        "Created by": identity.creator,
    }


def _steps(run: Run) -> dict[str, str]:
    """A loop's items and a step's attempts count as one step, which took as long as the slowest."""
    by_path = defaultdict[str, list[Node]](list)
    nodes = (node for node in run.workflow.nodes.values() if node.type in _STEPS)
    for node in sorted(nodes, key=lambda node: (node.started_at is None, node.started_at, node.name)):
        by_path[step_path(run.workflow, node)].append(node)
    rows = {}
    for path, alike in by_path.items():
        phases = Counter(node.phase for node in alike)
        lengths = [node.finished_at - node.started_at for node in alike if node.started_at and node.finished_at]
        facts = [step_facts(run.workflow, node, run.pods.get(node.id)) for node in alike]
        rows[path] = ", ".join(f"{size:,} {phase}" if alike[1:] else phase for phase, size in sorted(phases.items()))
        rows[f"{path}: took"] = format_duration(max(lengths)) if lengths else ""
        for label, values in zip(("image", "resources", "node"), zip(*facts, strict=True), strict=True):
            rows[f"{path}: {label}"] = listed(sorted(set(filter(None, values))))
    return rows
