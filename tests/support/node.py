"""A control plane with one real node: `with NodePlane() as plane`, inside `tests.support.namespaces`.

A scheduler, a kubelet, containerd and runc run real containers. There are no cgroups, so no memory limit bites, and
no kube-proxy, DNS or volume provisioner.
"""

import json
import re
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from tests.support import namespaces, programs
from tests.support.images import import_image
from tests.support.kinds import KINDS
from tests.support.plane import ApiError, ControlPlane
from tests.support.programs import Child, require
from tests.support.waiting import until

NODE = namespaces.HOST_NAME
BUSYBOX = "example.test/busybox:1"
_PAUSE = "example.test/pause:1"
_STATE = Path("/run/node")  # on the namespaces' own tmpfs
_SOCKET = Path("/run/containerd/containerd.sock")
_CONTROLLERS = (
    "garbagecollector,serviceaccount,serviceaccount-token,root-ca-cert-publisher,resourcequota,"
    "deployment,replicaset,job,cronjob,persistentvolume-binder"
)
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": f"unix://{_SOCKET}",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "containerLogMaxSize": "1Mi",
    "maxPods": 250,
    # The rest turn off what a kubelet cannot do in a user namespace, or would do to the host.
    "featureGates": {"KubeletInUserNamespace": True},
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "evictionHard": {"memory.available": "0%"},
    "failSwapOn": False,
    "imageGCHighThresholdPercent": 100,
    "makeIPTablesUtilChains": False,
    "resolvConf": "",
    "volumePluginDir": str(_STATE / "volume-plugins"),
}


class NodePlane(ControlPlane):
    def __init__(self, **options):
        super().__init__(address=(namespaces.API_ADDRESS, 443), **options)
        self._kubelet = None
        self._executors = set()

    def __enter__(self):
        if not namespaces.are_entered():
            programs.give_up(namespaces.obstacle() or "a real node runs only under `make test-node`")
        for name in ("containerd", "containerd-shim-runc-v2", "runc", "kubelet", "kube-scheduler"):
            require(name)
        super().__enter__()
        try:
            self._start_node()
        except BaseException:
            self.__exit__()
            raise
        return self

    @contextmanager
    def garbage_collector(self):
        """Here it always runs."""
        yield

    @contextmanager
    def kubelet_stopped(self):
        """Containers run on meanwhile, as they do when a kubelet crashes."""
        self._kubelet.stop()
        try:
            yield
        finally:
            self._start_kubelet()

    @contextmanager
    def node_lost(self):
        """The kubelet is stopped, and the node and its pods are marked as Kubernetes marks them a minute later."""
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        with self.kubelet_stopped():
            silent = {"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown", "lastTransitionTime": now}
            self.request("PATCH", KINDS["Node"].path(None, NODE, "status"), {"status": {"conditions": [silent]}})
            for pod in self.request("GET", KINDS["Pod"].path())["items"]:
                others = [each for each in pod["status"].get("conditions", []) if each["type"] != "Ready"]
                unready = {"type": "Ready", "status": "False", "lastTransitionTime": now}
                path = KINDS["Pod"].path(pod["metadata"]["namespace"], pod["metadata"]["name"], "status")
                self.request("PATCH", path, {"status": {"conditions": [*others, unready]}})
            yield
        until(self._is_node_ready, "the node to be ready", seconds=120)

    def executor_image(self, version):
        name = f"example.test/argoexec:{version}"
        if name not in self._executors:
            import_image(name, {"argoexec": programs.argo_binary("argoexec", version), "kubectl": require("kubectl")})
            self._executors.add(name)
        return name

    def is_running(self, pod, container):
        """By containerd, which knows even when the kubelet and the API server do not."""
        tasks = (line.split() for line in _ctr("tasks", "list").splitlines())
        key = self._container_id(pod, container)
        return any(task[0] == key and task[-1] == "RUNNING" for task in tasks)

    def signal(self, pod, container, name):
        """From outside the container, where its process 1 cannot ignore it."""
        _ctr("tasks", "kill", f"--signal={name}", self._container_id(pod, container))

    def _container_id(self, pod, container):
        labels = {"io.kubernetes.pod.uid": pod["metadata"]["uid"], "io.kubernetes.container.name": container}
        wanted = ",".join(f'labels."{key}"=="{value}"' for key, value in labels.items())
        return _ctr("containers", "list", "--quiet", wanted).strip()

    def _server_flags(self):
        flags = super()._server_flags() | {"kubelet-preferred-address-types": "InternalIP"}
        return flags | {"disable-admission-plugins": "StorageObjectInUseProtection"}

    def _start_node(self):
        unelected = [f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        keys = [f"--root-ca-file={self.ca}", f"--service-account-private-key-file={self.folder / 'accounts.key'}"]
        self._start("kube-controller-manager", *unelected, *keys, f"--controllers={_CONTROLLERS}")
        self._start("kube-scheduler", *unelected)
        self._start("containerd", f"--config={self._containerd_config()}")
        until(_SOCKET.exists, "containerd")
        import_image(_PAUSE, command=["sleep", "inf"])
        import_image(BUSYBOX)
        (self.folder / "kubelet.json").write_text(json.dumps(_kubelet_config()))
        self._start_kubelet()
        self._cleanup.callback(lambda: self._kubelet.stop())
        until(self._is_node_ready, "the node to be ready", seconds=120)
        # No controller here lifts the taint that a node is born with.
        self.request("PATCH", KINDS["Node"].path(name=NODE), {"spec": {"taints": None}})

    def _start(self, name, *arguments):
        self._cleanup.callback(Child(require(name), arguments, self.folder / f"{name}.log").stop)

    def _start_kubelet(self):
        flags = [
            f"--config={self.folder / 'kubelet.json'}",
            f"--kubeconfig={self.kubeconfig}",
            f"--root-dir={_STATE / 'kubelet'}",
            f"--cert-dir={_STATE / 'certificates'}",
            f"--node-ip={namespaces.API_ADDRESS}",
        ]
        self._kubelet = Child(require("kubelet"), flags, self.folder / "kubelet.log")

    def _containerd_config(self):
        networks = _STATE / "networks"
        networks.mkdir(parents=True)
        addresses = {"type": "host-local", "subnet": "10.244.0.0/22", "dataDir": str(_STATE / "addresses")}
        bridge = {"type": "bridge", "isDefaultGateway": True, "ipam": addresses}
        (networks / "pods.conflist").write_text(
            json.dumps({"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]})
        )
        lines = [
            "version = 2",
            f'root = "{_STATE / "containerd"}"',
            'disabled_plugins = ["io.containerd.monitor.v1.cgroups", "io.containerd.internal.v1.opt"]',
            '[plugins."io.containerd.grpc.v1.cri"]',
            f'sandbox_image = "{_PAUSE}"',
            "disable_apparmor = true",
            "disable_cgroup = true",
            "restrict_oom_score_adj = true",
            f'cni.bin_dir = "{require("host-local").resolve().parent}"',
            f'cni.conf_dir = "{networks}"',
        ]
        (self.folder / "containerd.toml").write_text("\n".join(lines))
        return self.folder / "containerd.toml"

    def _is_node_ready(self):
        self._kubelet.check()
        try:
            conditions = self.request("GET", KINDS["Node"].path(name=NODE))["status"].get("conditions", [])
        except ApiError:
            return False
        return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


def _kubelet_config():
    """Without cgroups, a kubelet now and then crashes as it resizes a pod that has a memory limit."""
    version = subprocess.check_output([require("kubelet"), "--version"], text=True)
    can_turn_off = re.search(r"v1\.(33|34)\.", version)  # it is on from 1.33, and fixed on from 1.35
    gates = {"InPlacePodVerticalScaling": False} if can_turn_off else {}
    return _KUBELET | {"featureGates": _KUBELET["featureGates"] | gates}


def _ctr(*arguments):
    command = [require("ctr"), "--namespace=k8s.io", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout
