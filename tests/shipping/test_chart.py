"""The chart in a real API server. No kubelet runs, so the tests start what the pod would, as its service account."""

import json
import subprocess
import tomllib
from contextlib import ExitStack

import pytest
import yaml

from reconciler.argo import METRICS
from reconciler.doctor.rights import ABILITIES, Where
from tests.manual.tables import PROJECT
from tests.support import until
from tests.support.held import hold
from tests.support.kinds import KINDS, Kind
from tests.support.plane import ApiError
from tests.support.programs import require
from tests.support.replicas import Replica

CHART = PROJECT / "deploy/helm/refloat"
MONITOR = Kind("ServiceMonitor", "monitoring.coreos.com/v1")
REPAIRING = {"repairs": {"enabled": True, "unattended": True}}
pytestmark = [pytest.mark.slow, pytest.mark.sqlite]


class Release:
    def __init__(self, kube, tmp_path):
        self.kube, self.work, self.argo, self._folder = kube, kube.another(), kube.another(), tmp_path
        enforced = {"pod-security.kubernetes.io/enforce": "restricted"}
        kube.plane.request("PATCH", f"/api/v1/namespaces/{kube.namespace}", {"metadata": {"labels": enforced}})

    def helm(self, *arguments, values=None):
        command = [require("helm"), f"--kubeconfig={self.kube.kubeconfig}", *arguments]
        text, env = json.dumps(values), {"HOME": str(self._folder)}
        return subprocess.run(command, input=text, env=env, capture_output=True, text=True, timeout=120)

    def install(self, **values):
        values = {"controllerNamespaces": [self.argo.namespace]} | values
        done = self.helm("upgrade", "--install", "refloat", CHART, "--values=-", values=values)
        assert done.returncode == 0, done.stderr
        path = KINDS["ServiceAccount"].path(self.kube.namespace, "refloat", "token")
        self.token = self.kube.plane.request("POST", path, {"spec": {}})["status"]["token"]
        until(lambda: self.rights(self.work.namespace) >= {("list", "workflows")}, "its rights")
        return done.stdout

    def get(self, kind, api_version):
        path = Kind(kind, api_version).path(self.kube.namespace, "refloat").replace("ingresss", "ingresses")
        return self.kube.plane.request("GET", path)

    def rights(self, namespace):
        path, review = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", {"spec": {"namespace": namespace}}
        rules = self.kube.plane.request("POST", path, review, self.token)["status"]["resourceRules"]
        pairs = {
            (verb, METRICS if (rule["apiGroups"], resource) == (["metrics.k8s.io"], "pods") else resource)
            for rule in rules
            for verb in rule["verbs"]
            for resource in rule["resources"]
        }
        return {pair for pair in pairs if not pair[1].startswith("selfsubject")}

    def command(self, refloat, template):
        """Its arguments, with `refloat` set up as the container is. The pod must pass the `restricted` standard."""
        self.kube.create({"kind": "Pod", "metadata": {"generateName": "refloat-"}, "spec": template["spec"]})
        (container,) = template["spec"]["containers"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        env = {each["name"]: each["value"] for each in container["env"] if each["name"] != "REFLOAT_HOME"}
        refloat.use(self.kube.plane.write_kubeconfig(self.kube.namespace, self.token)).env |= env
        return [each.replace("*", "127.0.0.1") for each in container["args"]]


@pytest.fixture
def release(kube, tmp_path):
    with ExitStack() as stack:
        stack.callback((made := Release(kube, tmp_path)).helm, "uninstall", "refloat")
        yield made


def documented(*places, writes):
    abilities = (each for each in ABILITIES if each.where in places and (writes or not each.writes))
    return {(access.verb, access.resource) for each in abilities for access in each.accesses(["x"], ["x"])}


def check_that_secrets_are_closed(release):
    for kube in (release.kube, release.work, release.argo):
        kube.create({"kind": "Secret", "metadata": {"name": "password"}})
        for name in ("password", None):
            with pytest.raises(ApiError, match="forbidden"):
                kube.plane.request("GET", KINDS["Secret"].path(kube.namespace, name), token=release.token)


def test_by_default_it_is_one_console_on_a_volume_that_only_reads(release, refloat):
    assert "refloat sign-in-link" in release.install()
    spec = release.get("Deployment", "apps/v1")["spec"]
    assert (spec["replicas"], spec["strategy"]["type"]) == (1, "Recreate")
    assert spec["template"]["spec"]["volumes"][0]["persistentVolumeClaim"]["claimName"] == "refloat"
    assert release.kube.get("PersistentVolumeClaim", "refloat")
    assert release.rights(release.work.namespace) == documented(Where.SERVED, Where.CLUSTER, writes=False)
    assert release.rights(release.argo.namespace) == documented(*Where, writes=False)
    check_that_secrets_are_closed(release)

    hold(release.work, 1, minutes_ago=60)
    serve, *flags = release.command(refloat, spec["template"])
    assert (serve, "--read-only" in flags) == ("serve", True)
    console = Replica(refloat, *flags, env={"REFLOAT_LOG_FORMAT": "plain"})  # which prints a link
    console.await_banner("held-0")
    console.await_live()
    assert "Findings may be missed" not in console.page()


def test_with_repairs_it_has_every_right_that_the_doctor_asks_for_and_no_other(release, refloat):
    release.install(repairs={"enabled": True})
    assert release.rights(release.argo.namespace) == documented(*Where, writes=True)
    flags = release.command(refloat, release.get("Deployment", "apps/v1")["spec"]["template"])
    assert {"--read-only", "--apply"}.isdisjoint(flags)
    check_that_secrets_are_closed(release)


def test_as_a_cronjob_it_repairs_in_its_namespaces_and_can_do_nothing_elsewhere(release, refloat):
    elsewhere = release.kube.another()
    release.install(mode="cron", namespaces=[release.work.namespace], **REPAIRING)
    spec = release.get("CronJob", "batch/v1")["spec"]
    job = spec["jobTemplate"]["spec"]
    assert (spec["concurrencyPolicy"], job["backoffLimit"], release.kube.list("Deployment")) == ("Forbid", 0, [])
    assert release.rights(release.work.namespace) == documented(Where.SERVED, writes=True)
    assert (release.rights(elsewhere.namespace), release.rights(release.kube.namespace)) == (set(), set())
    check_that_secrets_are_closed(release)

    for kube in (release.work, elsewhere):
        hold(kube, 1, minutes_ago=60)
    release.work.load("image-cannot-be-pulled.v4.1.2")  # it stays stuck
    done = refloat(*release.command(refloat, job["template"]))
    assert (done.returncode, [row["outcome"] for row in refloat.rows("action")]) == (0, ["verified"]), done.stderr
    assert (release.work.get("Workflow", "held-0"), len(elsewhere.list("Workflow"))) == (None, 1)


def test_replicas_behind_an_ingress_take_their_secrets_by_reference(release, plane):
    plane.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", MONITOR.definition())
    until(lambda: "monitoring.coreos.com" in json.dumps(plane.request("GET", "/apis")), "the CRD")
    release.install(
        replicas=3,
        database={"secret": "db"},
        redis={"secret": "cache", "key": "address"},
        secretSettings={"REFLOAT_OIDC_CLIENT_SECRET": {"secret": "oidc", "key": "client"}},
        settings={"REFLOAT_MASK_VALUES": True, "REFLOAT_ADMINS": "group:sre, ana"},
        policy=(policy := '# "quoted": {{ text }}\n[brakes]\n'),
        ingress={"enabled": True, "host": "tools.example.com", "path": "/refloat", "tlsSecret": "tls"},
        metrics={"serviceMonitor": {"enabled": True}},
    )
    (container,) = release.get("Deployment", "apps/v1")["spec"]["template"]["spec"]["containers"]
    env = {each["name"]: each.get("value") or each["valueFrom"]["secretKeyRef"] for each in container["env"]}
    assert env == {
        "REFLOAT_ADMINS": "group:sre, ana",
        "REFLOAT_CLUSTER_NAME": "default",
        "REFLOAT_CONTROLLER_NAMESPACES": release.argo.namespace,
        "REFLOAT_DATABASE_URL": {"name": "db", "key": "url"},
        "REFLOAT_HOME": "/data",
        "REFLOAT_LOG_FORMAT": "json",
        "REFLOAT_MASK_VALUES": "true",
        "REFLOAT_OIDC_CLIENT_SECRET": {"name": "oidc", "key": "client"},
        "REFLOAT_POLICY": "/etc/refloat/policy/policy.toml",
        "REFLOAT_PUBLIC_URL": "https://tools.example.com/refloat",
        "REFLOAT_REDIS_URL": {"name": "cache", "key": "address"},
    }
    assert release.kube.get("ConfigMap", "refloat")["data"] == {"policy.toml": policy}
    assert release.kube.list("PersistentVolumeClaim") == []
    assert release.get("Ingress", "networking.k8s.io/v1")["spec"]["rules"][0]["http"]["paths"][0]["path"] == "/refloat"
    service, monitor = release.get("Service", "v1"), release.get(MONITOR.name, MONITOR.api_version)["spec"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] in [each["name"] for each in service["spec"]["ports"]]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"mode": "cron", "persistence": {"enabled": False}} | REPAIRING, "the brakes are stored there"),
        ({"repairs": {"unattended": True}}, "set repairs.enabled too"),
        ({"replicas": 2}, "need PostgreSQL"),
        ({"settings": {"REFLOAT_DATABASE_URL": "postgresql://…"}}, "would be readable"),
        ({"settings": {"REFLOAT_ARGO_DATABASE_URL__PROD": "postgresql://…"}}, "would be readable"),
        ({"namespace": ["payments"]}, "namespace"),
        ({"namespaces": [""]}, "namespaces"),
    ],
)
def test_it_refuses_values_that_would_do_harm(values, words):
    command = [require("helm"), "template", CHART, "--values=-"]
    done = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)
    assert (done.returncode, words in done.stderr) == (1, True), done.stderr


@pytest.mark.parametrize(
    ("flags", "user"),
    [([], 65532), (["--api-versions=security.openshift.io/v1"], None), (["--set=runAsUser=false"], None)],
)
def test_the_platform_can_choose_its_user(flags, user):
    rendered = subprocess.check_output([require("helm"), "template", CHART, "-s", "templates/console.yaml", *flags])
    [deployment] = [each for each in yaml.safe_load_all(rendered) if each["kind"] == "Deployment"]
    context = deployment["spec"]["template"]["spec"]["securityContext"]
    assert [context.get(key) for key in ("runAsUser", "runAsGroup", "fsGroup", "runAsNonRoot")] == [user] * 3 + [True]


def test_its_image_has_the_projects_version():
    version = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["version"]
    assert f"appVersion: {version}\n" in (CHART / "Chart.yaml").read_text()
