import json

import pytest
import yaml

from tests.support import until
from tests.support.fleets import config_map, deployment, install, lease
from tests.support.programs import free_port

INSTANCE = "workflows.argoproj.io/controller-instanceid"


@pytest.fixture
def doctor(here, kube):
    def run(*flags, kubeconfig=kube.kubeconfig):
        done = here("doctor", "-o", "json", *flags, kubeconfig=kubeconfig)
        return done.returncode, json.loads(done.stdout)

    return run


def brief(report, *keys):
    return [tuple(each[key] for key in keys) for each in report["controllers"]]


def submit(kube, account, **template):
    spec = {"serviceAccountName": account, "templates": [{"name": "main", **template}]}
    kube.create({"kind": "Workflow", "metadata": {"name": f"by-{account}"}, "spec": spec})


def apply(kube, manifest):
    for each in yaml.safe_load_all(manifest):
        kube.create(each)


def test_a_healthy_cluster_is_fine_and_unchanged(here, kube):
    install(kube)
    before = kube.versions()
    done = here("doctor", kubeconfig=kube.kubeconfig)
    assert done.returncode == 0, done.stdout
    assert f"{kube.namespace}/workflow-controller: alive" in done.stdout
    assert "artifact-gc-finalizer (fixed in 3.5.11)" in done.stdout
    assert kube.versions() == before


def test_it_follows_a_helm_deployment_to_its_settings_and_lease(doctor, kube):
    args = ["--configmap", "tuning", "--namespaced", "--managed-namespace=team", "--executor-image", "argoexec:v3.6.4"]
    settings = config_map("tuning", config="instanceID: blue\nworkflowRestrictions: {templateReferencing: Secure}")
    stale = lease("workflow-controller-blue", minutes_ago=9)
    install(kube, deployment("ci-argo-workflows-workflow-controller", "latest", args=args), settings, stale)
    status, report = doctor()
    assert status == 1
    assert brief(report, "instance_id", "manages", "version", "state") == [("blue", "team", "3.6.4", "down")]
    assert "template-changed-mid-run" in [each["kind"] for each in report["controllers"][0]["exposures"]]


def test_the_version_can_come_from_a_pod(doctor, kube):
    install(kube, lease())
    kube.add_workflow("run")
    metadata = {"name": "step", "labels": {"workflows.argoproj.io/workflow": "run"}}
    kube.create({"kind": "Pod", "metadata": metadata, "spec": {"containers": [{"name": "wait", "image": "x:v3.7.2"}]}})
    assert brief(doctor()[1], "version", "version_from") == [("3.7.2", "executor")]


def test_the_lease_of_a_removed_controller_is_no_alarm(doctor, kube):
    install(kube, lease(), lease("workflow-controller-old", minutes_ago=9000))
    assert doctor()[0] == 0
    kube.add_workflow("left", labels={INSTANCE: "old"})
    assert doctor()[0] == 1


def test_its_rbac_grants_all_that_is_lacking(here, doctor, kube):
    install(kube)
    nobody = kube.kubeconfig_for([])
    done = here("doctor", "-n", kube.namespace, kubeconfig=nobody)
    assert done.returncode == 2
    assert "forbidden to list workflows" in done.stderr
    assert "patch workflows cluster-wide" in done.stdout
    assert "secrets" not in done.stdout

    apply(kube, doctor(kubeconfig=nobody)[1]["rbac"])
    until(lambda: doctor(kubeconfig=nobody)[0] == 0, "the new rights")
    assert {each["state"] for each in doctor(kubeconfig=nobody)[1]["rights"]} == {"granted"}


def test_read_only_asks_for_no_right_to_write(doctor, kube):
    rule = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}
    install(kube)
    reader = kube.kubeconfig_for([rule])
    assert doctor("-n", kube.namespace, kubeconfig=reader)[0] == 1
    status, report = doctor("-n", kube.namespace, "--read-only", kubeconfig=reader)
    assert (status, brief(report, "state")) == (0, [("alive",)])
    assert "patch" not in report["rbac"]


def test_it_finds_an_account_that_may_not_write_task_results(doctor, kube):
    install(kube)
    submit(kube, "builder", container={})
    status, report = doctor()
    (risk,) = report["risks"]
    assert (status, risk["kind"], risk["is_certain"]) == (1, "task-result-incomplete", True)
    apply(kube, risk["rbac"])
    until(lambda: doctor()[0] == 0, "the account's rights")


@pytest.mark.parametrize(("tag", "risks"), [("v3.4.17", 0), ("v3.5.10", 1)])
def test_an_old_executor_may_patch_its_pod_instead(doctor, kube, tag, risks):
    install(kube, lease(), deployment(tag=tag))
    kube.kubeconfig_to("patch", "pods")
    submit(kube, kube.list("ServiceAccount")[0]["metadata"]["name"], container={})
    assert len(doctor()[1]["risks"]) == risks


def test_what_it_may_not_check_is_unknown(doctor, kube):
    install(kube)
    submit(kube, "builder", container={})
    _, report = doctor("-n", kube.namespace, kubeconfig=kube.kubeconfig_to("list", "workflows"))
    assert report["controllers"] == []
    assert [(each["kind"], each["is_certain"]) for each in report["risks"]] == [
        ("never-picked-up", False),
        ("task-result-incomplete", False),
    ]


def test_it_finds_an_instance_id_that_no_controller_has(doctor, kube):
    install(kube)
    kube.add_workflow("stray", labels={INSTANCE: "green"})
    status, report = doctor()
    assert (status, [each["kind"] for each in report["risks"]]) == (1, ["never-picked-up"])


def test_only_a_failed_mount_proves_a_token_missing(doctor, kube):
    def about_the_token():
        return [each["is_certain"] for each in doctor()[1]["risks"] if "service-account-token" in each["summary"]]

    submit(kube, "caller", http={})
    assert about_the_token() == [False]
    about = {"kind": "Pod", "namespace": kube.namespace}
    event = {"kind": "Event", "metadata": {"name": "mount"}, "type": "Warning", "involvedObject": about}
    kube.create(event | {"reason": "FailedMount", "message": 'secret "caller.service-account-token" not found'})
    assert about_the_token() == [True]


def test_it_says_when_it_could_not_look(here, kube):
    done = here("doctor", kubeconfig=kube.kubeconfig_for([], server=f"https://127.0.0.1:{free_port()}"))
    assert (done.returncode, done.stdout) == (2, "")
    assert "Cannot reach the cluster" in done.stderr
