import json
from datetime import UTC, datetime

import pytest

from reconciler.argo import Case, Fleet, Kind, Workflow
from reconciler.conf import Settings
from reconciler.plans import NoPlanError
from reconciler.plans.reruns.retrying import retry
from reconciler.plans.reruns.rewinding import rewind
from reconciler.rules import archived_case
from tests.support.cases import Scene
from tests.support.kubelet import PREFIX

NOW = datetime(2026, 1, 1, tzinfo=UTC)
DIAMOND = "healthy-run-diamond-with-failure.v4.1.2"


def node(key, kind, phase, *children, inside="w"):
    fields = {"type": kind, "phase": phase, "children": children, "boundaryID": inside if key != "w" else ""}
    return {"id": key, "name": key, "displayName": key.rpartition(".")[2], **fields}


def run_of(*nodes, spec=None, metadata=None, **status):
    metadata = {"name": "w", "namespace": "team", "uid": "u", "labels": {PREFIX + "completed": "true"}} | (
        metadata or {}
    )
    status = {"phase": "Failed", "nodes": {each["id"]: each for each in nodes}} | status
    return Workflow.parse(json.dumps({"metadata": metadata, "spec": spec or {}, "status": status}).encode())


def live(workflow):
    return Case(workflow, Fleet(Settings()))


def root(*children):
    return node("w", "DAG", "Failed", *children)


def retried_group():
    yield node("w.a", "Retry", "Failed", "w.a(0)", "w.a(1)")
    for attempt, successors in (("w.a(0)", []), ("w.a(1)", ["w.b"])):
        yield node(attempt, "DAG", "Failed", f"{attempt}.x", *successors)
        yield node(f"{attempt}.x", "Pod", "Failed", inside=attempt)


@pytest.mark.parametrize(
    ("nodes", "dropped", "reopened"),
    [
        pytest.param(
            [node("w.a", "Pod", "Failed", "w.a.onExit"), node("w.a.onExit", "Pod", "Succeeded")],
            {"w.a", "w.a.onExit"},
            {"w"},
            id="a hook's success does not hide a failure",
        ),
        pytest.param(
            [node("w.a", "Pod", "Failed", "w.b"), node("w.b", "Pod", "Succeeded")], set(), set(), id="continueOn"
        ),
        pytest.param(
            [
                node("w.a", "DAG", "Failed", "w.a.x", "w.a.onExit"),
                node("w.a.x", "Pod", "Failed", inside="w.a"),
                node("w.a.onExit", "Pod", "Succeeded"),
            ],
            {"w.a.x", "w.a.onExit"},
            {"w", "w.a"},
            id="a failed group's hook runs again",
        ),
        pytest.param(
            [
                node("w.a", "Pod", "Succeeded", "w.a.main"),
                node("w.a.main", "Container", "Succeeded", "w.b", inside="w.a"),
                node("w.b", "Pod", "Failed", "w.b.one"),
                node("w.b.one", "Container", "Succeeded", "w.b.two", inside="w.b"),
                node("w.b.two", "Container", "Failed", inside="w.b"),
            ],
            {"w.b", "w.b.one", "w.b.two"},
            {"w"},
            id="a container takes its own pod along, and no other",
        ),
        pytest.param(
            [*retried_group(), node("w.b", "Skipped", "Omitted")],
            {"w.a(1).x", "w.b"},
            {"w", "w.a", "w.a(1)"},
            id="the last attempt of a group, and what follows it",
        ),
        pytest.param(
            [*retried_group(), node("w.b", "Pod", "Succeeded")], set(), set(), id="continueOn after a retried group"
        ),
        pytest.param(
            [node("w.a", "Pod", "Failed", "w.b", "w.missing"), node("w.b", "Pod", "Failed", "w.a")],
            {"w.a", "w.b"},
            {"w"},
            id="a cycle and a missing child",
        ),
    ],
)
def test_what_runs_again(nodes, dropped, reopened):
    undone = rewind(run_of(root("w.a"), *nodes))
    assert (undone.dropped, undone.reopened) == (dropped, reopened)


def test_a_chain_of_50000_nodes_is_retried_from_the_archive_compressed():
    chain = [node(f"w.s{n}", "Pod", "Succeeded" if n < 25_000 else "Failed", f"w.s{n + 1}") for n in range(50_000)]
    plan = retry(archived_case(run_of(root("w.s0"), *chain), [], Settings()), "", NOW)
    created = Workflow.parse(json.dumps(plan.writes[0].body).encode())
    assert (len(plan.again), len(created.nodes), created.status.nodes) == (25_000, 25_001, {})


def test_an_archived_run_is_created_without_what_tied_it_to_the_old_one():
    owner = {"kind": "CronWorkflow", "name": "nightly", "uid": "c"}
    metadata = {"ownerReferences": [owner], "finalizers": ["a/b"], "deletionTimestamp": "2026-01-01T00:00:00Z"}
    spec = {"shutdown": "Stop", "volumeClaimTemplates": [{"metadata": {"name": "work"}}]}
    workflow = run_of(
        root("w.a"), node("w.a", "Pod", "Failed"), spec=spec, metadata=metadata, offloadNodeStatusVersion="fnv:1"
    )
    plan = retry(archived_case(workflow, [], Settings()), "", NOW)
    (write,) = plan.writes
    assert write.body["metadata"] == {"name": "w", "namespace": "team", "annotations": {"refloat/made-from": "u"}}
    assert set(write.body["status"]) == {"nodes", "startedAt", "conditions"}
    assert "shutdown" not in write.body["spec"]
    assert plan.costs == ()
    assert 'volume "work" has been deleted' in plan.cautions[0]
    assert "does not belong to CronWorkflow nightly" in plan.effects[-1]


FAILED = [root("w.a"), node("w.a", "Pod", "Failed")]


@pytest.mark.parametrize(
    ("workflow", "step", "words"),
    [
        (run_of(*FAILED, phase="Running"), "", "has not ended"),
        (run_of(*FAILED, phase="Succeeded"), "", "choose a step"),
        (run_of(*FAILED, offloadNodeStatusVersion="fnv:1"), "", "offloaded"),
        (run_of(*FAILED, metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"}), "", "being deleted"),
        (run_of(*FAILED), "b", "no step 'b'"),
        (run_of(*FAILED, node("w.x.a", "Pod", "Succeeded")), "a", "2 steps are named 'a'.*w.a and w.x.a"),
        (run_of(*FAILED, node("w.b", "Pod", "Running")), "", '"b" would stay.*close-nodes'),
        (run_of(root("w.gate"), node("w.gate", "Suspend", "Failed")), "", 'choose a step.*such as "gate"'),
    ],
)
def test_it_refuses_and_says_what_can_help(workflow, step, words):
    with pytest.raises(NoPlanError, match=words):
        retry(live(workflow), step, NOW)


def test_it_refuses_when_a_pod_may_stay():
    with pytest.raises(NoPlanError, match="could not be listed"):
        retry(Scene(DIAMOND).unseen(Kind.POD).case(), "", NOW)
    scene = Scene(DIAMOND)
    for pod in scene.all("Pod"):
        pod["metadata"]["finalizers"] = ["example.com/hold"]
    with pytest.raises(NoPlanError, match=r'held by "example\.com/hold"'):
        retry(scene.case(), "", NOW)


def test_repeating_what_succeeded_is_a_cost():
    case = live(run_of(root("w.a"), node("w.a", "Pod", "Succeeded", "w.b"), node("w.b", "Pod", "Failed")))
    assert (retry(case, "", NOW).costs, retry(case, "a", NOW).losses) == ((), ("Result of w.a",))
    assert "done twice" in retry(case, "a", NOW).costs[0]
