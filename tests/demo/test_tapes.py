"""What the demo shows before anyone acts."""

from datetime import UTC, datetime, timedelta

import pytest

from reconciler.argo import Kind, Workflow, name_hash
from reconciler.cluster import ExpiredError, read_all, read_case
from reconciler.conf import Settings
from reconciler.demo import DemoCluster
from reconciler.demo.dubbing import TIME
from reconciler.demo.player import RUN_STARTS_EVERY
from reconciler.demo.tape import OPENING, shipped_tapes
from reconciler.rules import diagnose

STUCK = {
    "payments/schema-migration-5rj8v": ("task-result-incomplete", "safe"),
    "data/warehouse-load-q7m2x": ("task-result-incomplete", "confirm"),
    "reports/month-end-close-h8z2c": ("terminal-not-finalized", "safe"),
    "media/video-transcode-b6x9f": ("finished-with-live-nodes", "safe"),
    "ml/feature-build-k4t7n": ("template-changed-mid-run", "safe"),
    "ml/model-release-c5w8j": ("template-changed-mid-run", "confirm"),
    "reports/ledger-export-t2v5g": ("artifact-gc-finalizer", "safe"),
    "data/db-backup-n9s4l": ("artifact-gc-finalizer", "confirm"),
    "reports/weekly-digest-j5b9x": ("shutdown-not-honoured", "safe"),
    "data/crm-export-x7k2d": ("completed-label-on-running", "confirm"),
    "data/catalog-publish-e6t3k": ("lock-self-deadlock", "advice"),
    "payments/fraud-scoring-g3n7w": ("pod-cannot-start", "advice"),
    "ml/embedding-index-m8r4c": ("pod-unschedulable", "advice"),
    "media/licence-audit-s4w6h": ("unresolved-reference-loop", "advice"),
}
WARNED = "ml/model-training-r2d6m"
UNAPPROVED = "payments/checkout-rollout-y9f3n"
TAPES = {f"{tape.header.namespace}/{tape.header.workflow}": tape for tape in shipped_tapes()}
COPIES = [f"{tape.header.namespace}/{name}" for tape in TAPES.values() for name in tape.header.copies]
LOOPS = tuple(name.rpartition("-")[0] for name, tape in TAPES.items() if tape.header.still_for_minutes is None)


@pytest.fixture
def demo(clock):
    clock.stop_at(datetime(2031, 3, 4, 5, 6, 7, tzinfo=UTC))
    return DemoCluster()


def diagnosis_of(demo, full_name):
    return diagnose(read_case(demo, tuple(full_name.split("/")), Settings()).case, demo.now())


def cases_over_a_loop(demo, clock):
    for _ in range(RUN_STARTS_EVERY.seconds):
        clock.advance(timedelta(seconds=1))
        inventory = read_all(demo, [""], Settings()).inventory
        yield from map(inventory.case, inventory.workflows)


@pytest.mark.parametrize("name", STUCK)
def test_a_stuck_tape_is_diagnosed_as_its_kind_and_has_its_first_remedy(demo, name):
    (finding,) = diagnosis_of(demo, name).stuck
    remedy = finding.remedies[0]

    assert (finding.kind, remedy.safety) == STUCK[name]
    assert not finding.doubts
    assert remedy.safety == "advice" or remedy.name in TAPES[name].actions_after(OPENING)
    age = timedelta(minutes=TAPES[name].header.still_for_minutes)
    assert age <= demo.now() - finding.since < age + timedelta(minutes=5)


def test_a_template_edited_under_a_running_pod_is_only_a_warning(demo):
    diagnosis = diagnosis_of(demo, WARNED)

    assert not diagnosis.matches
    assert [warning.kind for warning in diagnosis.warnings] == ["template-changed-mid-run"]


def test_healthy_runs_never_give_a_finding(demo, clock):
    for case in cases_over_a_loop(demo, clock):
        if case.workflow.full_name not in (*STUCK, *COPIES, WARNED, UNAPPROVED):
            diagnosis = diagnose(case, clock.now())
            assert not case.workflow.problem
            assert not diagnosis.matches + diagnosis.warnings, case.workflow.full_name


def test_a_renamed_run_keeps_its_nodes_and_pods_together(demo, clock):
    compressed = False
    for case in cases_over_a_loop(demo, clock):
        workflow = case.workflow
        compressed |= bool(workflow.status.compressed_nodes)
        for key, node in workflow.nodes.items():
            assert key == node.id in (workflow.name, f"{workflow.name}-{name_hash(node.name)}")
        if workflow.is_completed:
            assert case.step_pods.keys() == {key for key, node in workflow.nodes.items() if node.type == "Pod"}
    assert compressed


def test_no_time_lies_in_the_future(demo, clock):
    for _ in range(RUN_STARTS_EVERY.seconds // 3):
        clock.advance(timedelta(seconds=3))
        text = b"".join(raw for kind in Kind for raw in demo.list(kind, "").items).decode()
        assert datetime.fromisoformat(max(TIME.findall(text))) <= clock.now()


@pytest.mark.parametrize("loops", [2, 10_000])
def test_old_runs_make_way_for_new_ones(demo, clock, loops):
    def runs():
        workflows = map(Workflow.parse, demo.list(Kind.WORKFLOW, "").items)
        return {each.name: each.meta.uid for each in workflows if each.full_name.startswith(LOOPS)}

    clock.advance(RUN_STARTS_EVERY * 2)
    demo.list(Kind.WORKFLOW, "")
    clock.advance(RUN_STARTS_EVERY)
    before, pods_before = runs(), demo.names(Kind.POD, "")
    clock.advance(RUN_STARTS_EVERY * loops)
    after = runs()

    assert 0 < len(after) <= len(before)
    assert len(demo.names(Kind.POD, "")) <= len(pods_before)
    assert before.keys().isdisjoint(after)
    assert set(before.values()).isdisjoint(after.values())


def test_a_watch_leads_from_one_list_to_the_next(demo, clock):
    first = demo.list(Kind.WORKFLOW, "payments")
    known = {Workflow.parse(raw).name: raw for raw in first.items}
    clock.advance(RUN_STARTS_EVERY)
    demo.list(Kind.WORKFLOW, "")
    clock.run_at(5)
    for event in demo.watch(Kind.WORKFLOW, "payments", first.version, seconds=1):
        if event.type == "DELETED":
            del known[Workflow.parse(event.raw).name]
        elif event.type != "BOOKMARK":
            known[Workflow.parse(event.raw).name] = event.raw

    assert set(known.values()) == set(demo.list(Kind.WORKFLOW, "payments").items) != set(first.items)


@pytest.mark.slow
def test_a_watch_from_long_ago_is_told_to_list_again(demo, clock):
    version = demo.list(Kind.WORKFLOW, "").version
    for _ in range(5):
        clock.advance(RUN_STARTS_EVERY)
        demo.list(Kind.WORKFLOW, "")

    with pytest.raises(ExpiredError):
        next(demo.watch(Kind.WORKFLOW, "", version))
