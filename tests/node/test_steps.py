"""Restarting, skipping, failing and approving one step, with real containers and Kubernetes' own grace period."""

import json

import pytest

from tests.support.containers import EVERY_LINE, running
from tests.support.node import BUSYBOX
from tests.support.waiting import until
from tests.support.work import OUT, in_rows, use

pytestmark = pytest.mark.parametrize("stage", EVERY_LINE, indirect=True)
shapes = pytest.mark.parametrize("shape", ["dag", "steps"])
DEAF = "trap '' TERM;"
POLITE = "trap 'exit 0' TERM;"  # Argo would take this for a success
LOOP = {"trace": "item_{{item}}", "withItems": ["a", "b"]}


def submit(stage, work, shape, rows, *templates, **fields):
    usual = [
        work.template("work", outputs=OUT),
        work.template("retried", outputs=OUT, retryStrategy={"limit": 1}),
        work.noting(),
    ]
    stage.submit("job", in_rows(shape, rows, *usual, *templates, volumes=work.volumes, **fields))


def ends_as(stage, work):
    work.release()
    stage.wait_for_end()
    assert not stage.live_nodes()
    assert "suspend" not in stage.workflow()["spec"]
    assert "refloat/hold" not in stage.workflow()["metadata"].get("annotations", {})
    return stage.status()["phase"]


@shapes
def test_restarting_never_runs_a_step_twice_at_once_and_leaves_its_siblings(stage, work, act, shape):
    mutex = {"mutex": {"name": "one"}} if stage.controller.version < "v3.6" else {"mutexes": [{"name": "one"}]}
    templates = [work.template("deaf", DEAF), work.template("polite", POLITE, outputs=OUT, synchronization=mutex)]
    first = [use("polite", "polite"), use("deaf", "deaf"), use("each", "work", **LOOP), use("retried", "retried")]
    last = [use("last", "note", "{{@.polite.outputs.parameters.out}} {{@.retried.outputs.parameters.out}}")]
    submit(stage, work, shape, [first, last], *templates, podGC={"strategy": "OnPodCompletion"})
    work.await_runs(polite=1, deaf=1, item_a=1, item_b=1, retried=1)

    act("step restart", "polite")
    act("step restart", "each(0:a)")
    assert "That uses up no retry" in act("step restart", "retried", "--memory", "300Mi")
    # Meanwhile, any kill that Argo had queued for the first three would hit their new pods.
    assert "killed after 30 s" in act("step restart", "deaf")

    work.await_runs(deaf=2)
    assert stage.pod(".retried(0)")["spec"]["containers"][1]["resources"]["limits"] == {"memory": "300Mi"}
    assert ends_as(stage, work) == "Succeeded"
    assert [work.runs(trace) for trace in ("polite", "deaf", "item_a", "item_b", "retried")] == [2, 2, 2, 1, 2]
    assert "retried(1)" not in stage.phases()
    assert work.notes("last") == ["real real"]


@shapes
def test_skipping_gives_later_steps_the_values_that_were_supplied(stage, work, act, refloat, shape):
    exported = {"parameters": [OUT["parameters"][0] | {"globalName": "shared"}]}
    first = [use("plain", "exports"), use("each", "work", **LOOP), use("retried", "retried")]
    read = ["plain.outputs.result", "retried.outputs.parameters.out", "each.outputs.parameters.out"]
    text = " ".join(f"{{{{@.{name}}}}}" for name in read) + " {{workflow.outputs.parameters.shared}}"
    submit(stage, work, shape, [first, [use("last", "note", text)]], work.template("exports", outputs=exported))
    work.await_runs(plain=1, item_a=1, item_b=1, retried=1)

    refused = refloat("step", "skip", f"{stage.kube.namespace}/job", "plain", "--yes")
    assert (refused.returncode, 'Step "last" reads "result"' in refused.stderr) == (2, True)
    act("step skip", "plain", "--output", "result=said", "--output", "out=for all")
    act("step skip", "retried", "--output", "out=given")
    assert "the loop's other items alone" in act("step skip", "each(1:b)")

    assert ends_as(stage, work) == "Succeeded"
    assert work.notes("last") == ['said given ["real"] for all']
    assert [work.runs(trace) for trace in ("plain", "item_a", "item_b", "retried")] == [1, 1, 1, 1]


@shapes
def test_failing_hands_a_step_to_its_retry_strategy_or_to_the_exit_handler(stage, work, act, shape):
    first = [use("plain", "polite"), use("each", "work", **LOOP), use("retried", "retried")]
    handler = {"name": "handler", "steps": [[use("exit", "note", "{{workflow.status}}")]]}
    submit(
        stage, work, shape, [first, [use("last", "note")]], work.template("polite", POLITE), handler, onExit="handler"
    )
    work.await_runs(plain=1, item_a=1, item_b=1, retried=1)

    assert 'starts retry 1 of 1 of "retried"' in act("step fail", "retried")
    work.await_runs(retried=2)
    act("step fail", "each(0:a)")
    assert "with its exit handler" in act("step fail", "plain")

    assert ends_as(stage, work) == "Failed"
    phases = stage.phases()
    assert [phases[name] for name in ("plain", "each(0:a)", "each(1:b)", "retried")] == ["Failed"] * 2 + [
        "Succeeded"
    ] * 2
    assert (work.notes("exit"), work.notes("last")) == (["Failed"], [])


def test_a_container_set_restarts_and_a_persons_suspension_is_kept(stage, work, act):
    member = work.template("set")
    mounts = member["container"].pop("volumeMounts")
    members = [running(name="first"), member.pop("container") | {"name": "main", "dependencies": ["first"]}]
    member["containerSet"] = {"containers": members, "volumeMounts": mounts}
    submit(stage, work, "dag", [[use("set", "set")], [use("last", "note")]], member)
    work.await_runs(set=1)
    act("suspend")

    assert "stays suspended" in act("step restart")

    assert stage.workflow()["spec"]["suspend"] is True
    assert not stage.kube.list("Pod")
    act("resume")
    work.await_runs(set=2)
    assert ends_as(stage, work) == "Succeeded"


def test_a_command_that_is_killed_after_each_write_is_finished_by_the_next_process(stage, work, refloat):
    submit(stage, work, "dag", [[use("step", "work")]])
    refloat.use(stage.kube.kubeconfig)
    name = f"{stage.kube.namespace}/job"
    work.await_runs(step=1)
    refloat("archive", "prune")

    def writes():
        return [len(json.loads(row["writes"])) for row in refloat.rows("action")]

    for round_, sent in enumerate((1, 2, 4)):
        command = refloat.start("step", "restart", name, "--yes")
        until(lambda round_=round_, sent=sent: sum(writes()[round_:]) >= sent, "the write", seconds=60)
        until(lambda: stage.workflow()["spec"].get("suspend"), "the suspension")
        command.process.kill()
        command.process.wait()
        refloat.expire_claims()
        refloat(*(("reconcile", "--apply") if round_ else ("repair", name, "--yes")))
        work.await_runs(step=round_ + 2)

    assert [row["outcome"] for row in refloat.rows("action")] == ["verified"] * 3
    assert (ends_as(stage, work), work.runs("step")) == ("Succeeded", 4)


@shapes
def test_a_bad_image_is_corrected_while_the_run_waits_for_it(stage, work, act, shape):
    wrong = work.noting("wrong", container={"image": "example.test/busybox:typo"}, retryStrategy={"limit": 1})
    spec = in_rows(
        shape, [[use("first", "note")], [use("each", "wrong", **LOOP)]], work.noting(), wrong, volumes=work.volumes
    )
    stage.kube.create({"kind": "WorkflowTemplate", "metadata": {"name": "library"}, "spec": spec})
    stage.submit("job", {"workflowTemplateRef": {"name": "library"}})
    until(lambda: str(stage.nodes()).count("ImagePull") >= 2, "both pulls to fail", seconds=90)

    assert f"example.test/busybox:typo -> {BUSYBOX}" in act("correct-image", BUSYBOX)

    assert ends_as(stage, work) == "Succeeded"
    assert [len(work.notes(trace)) for trace in ("first", "item_a", "item_b")] == [1, 1, 1]


@shapes
def test_each_waiting_step_is_approved_or_rejected_by_itself(stage, work, act, shape):
    asked = [{"name": "env", "default": "staging", "enum": ["staging", "prod"], "description": "Where to"}]
    supplied = [{"name": "env", "valueFrom": {"supplied": {}}, "globalName": "env"}]
    gate = {"name": "gate", "suspend": {}, "inputs": {"parameters": asked}, "outputs": {"parameters": supplied}}
    gates = [{"name": "go", "template": "gate"}, {"name": "audit", "template": "gate", "continueOn": {"failed": True}}]
    last = use("last", "note", "{{@.go.outputs.parameters.env}} {{workflow.outputs.parameters.env}}")
    submit(stage, work, shape, [gates, [last]], gate)
    until(lambda: [stage.phases().get(name) for name in ("go", "audit")] == ["Running"] * 2, "both to wait")

    act("reject", "audit", "--reason", "Not today")
    assert stage.phases()["go"] == "Running"
    act("approve", "-p", "env=prod")

    assert ends_as(stage, work) == "Succeeded"
    assert (work.notes("last"), stage.phases()["audit"]) == (["prod prod"], "Failed")
