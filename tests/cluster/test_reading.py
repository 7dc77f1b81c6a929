from datetime import timedelta

import pytest

from reconciler.cluster import UnreachableError, read_all, read_case
from reconciler.conf import Settings
from reconciler.plans import Safety
from reconciler.rules import diagnose
from tests.support.proxy import lists

STOCK = "workflow-controller-configmap"
SECURE = {"workflowRestrictions": "templateReferencing: Secure"}
SECURE_IN_ONE_KEY = {"config": "workflowRestrictions:\n  templateReferencing: Secure\n"}
ARGO = "workflows workflowtaskresults workflowartifactgctasks workflowtemplates cronworkflows"


def read_in_a_pass(cluster, name, settings):
    return read_all(cluster, [name[0]], settings).inventory.case(name)


def read_alone(cluster, name, settings):
    return read_case(cluster, name, settings).case


@pytest.fixture(params=[read_in_a_pass, read_alone])
def findings(request, kube):
    def found(cluster, name, **settings):
        case = request.param(cluster, (kube.namespace, name), Settings(**settings))
        return diagnose(case, cluster.now(), timedelta()).stuck

    return found


@pytest.fixture
def edited(kube):
    """A run whose template was edited, with no sign yet of whether Secure is on."""
    name = kube.load("secure-template-edited.v4.1.2")
    kube.delete("ConfigMap", STOCK)
    return name


def configure(kube, name, data):
    kube.create({"kind": "ConfigMap", "metadata": {"name": name}, "data": data})


def certainties(found):
    return [each.certainty for each in found]


@pytest.mark.parametrize(
    ("namespace", "name", "data"),
    [(None, STOCK, SECURE_IN_ONE_KEY), ("argo", STOCK, SECURE), ("argo", f"prod-argo-workflows-{STOCK}", SECURE)],
)
def test_it_finds_the_controllers_settings(connect, kube, findings, edited, namespace, name, data):
    cluster = connect(kube.kubeconfig)
    assert certainties(findings(cluster, edited)) == ["likely"]
    configure(kube.another(namespace) if namespace else kube, name, data)
    assert certainties(findings(cluster, edited)) == ["confirmed"]


def test_it_prefers_the_configmap_that_a_setting_names(connect, kube, findings, edited):
    cluster, elsewhere = connect(kube.kubeconfig), kube.another()
    configure(kube, STOCK, {})
    configure(elsewhere, "ours", SECURE)
    assert [finding.kind for finding in findings(cluster, edited)] == ["status-not-advancing"]
    assert certainties(findings(cluster, edited, controller_configmap=(elsewhere.namespace, "ours"))) == ["confirmed"]


def test_it_tries_the_usual_names_when_it_may_not_list_configmaps(connect, kube, findings, edited):
    helm = f"argo-workflows-{STOCK}"
    configure(kube, helm, SECURE)
    rules = [
        {"apiGroups": ["", "argoproj.io"], "resources": [*ARGO.split(), "pods"], "verbs": ["get", "list"]},
        {"apiGroups": [""], "resources": ["configmaps"], "resourceNames": [helm], "verbs": ["get"]},
    ]
    assert certainties(findings(connect(kube.kubeconfig_for(rules)), edited)) == ["confirmed"]


def test_it_never_takes_another_controllers_settings_for_those_it_failed_to_read(
    connect, kube, proxy, findings, edited, monkeypatch
):
    monkeypatch.setattr("reconciler.cluster.client.transport._LONGEST_PAUSE", 0)
    configure(kube, STOCK, {})
    configure(kube.another("argo"), STOCK, SECURE)
    proxy.answer(500, 10, when=lambda method, path: f"{kube.namespace}/configmaps" in path)
    with pytest.raises(UnreachableError):
        findings(connect(proxy.kubeconfig), edited)


def test_it_offers_no_safe_remedy_when_pods_are_forbidden(connect, kube, findings):
    name = kube.load("resource-step-deadline.v4.1.2")
    (finding,) = findings(connect(kube.kubeconfig_to("get list", ARGO)), name)
    assert (finding.kind, finding.certainty) == ("task-result-incomplete", "likely")
    assert {plan.safety for plan in finding.remedies} == {Safety.CONFIRM}


def test_it_does_not_judge_one_run_on_a_read_that_failed_in_passing(connect, kube, proxy, monkeypatch):
    monkeypatch.setattr("reconciler.cluster.client.transport._LONGEST_PAUSE", 0)
    kube.add_workflow("a")
    proxy.answer(500, 10, when=lists("pods"))
    with pytest.raises(UnreachableError):
        read_case(connect(proxy.kubeconfig), (kube.namespace, "a"), Settings())


def test_it_reads_a_run_whose_name_is_too_long_for_a_label(connect, kube):
    uid = kube.add_workflow("a" * 100)
    assert read_alone(connect(kube.kubeconfig), (kube.namespace, "a" * 100), Settings()).workflow.meta.uid == uid


def test_it_keeps_other_runs_and_other_configmaps_out_of_a_case(connect, kube):
    name = kube.load("secure-template-edited.v4.1.2")
    kube.create({"kind": "Pod", "metadata": {"name": "other"}, "spec": {"containers": [{"name": "a", "image": "a"}]}})
    configure(kube, "other", {"password": "secret"})
    items = read_case(connect(kube.kubeconfig), (kube.namespace, name), Settings()).as_list()["items"]
    assert {"Workflow", "Pod", "WorkflowTemplate", "ConfigMap"} <= {item["kind"] for item in items}
    assert "other" not in {item["metadata"]["name"] for item in items}
