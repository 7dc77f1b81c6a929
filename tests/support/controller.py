"""One real Argo workflow controller, confined to a namespace."""

import errno
import json
import os
import signal
import socket
from contextlib import contextmanager

from tests.support.programs import Child

CONFIG_MAP = "workflow-controller-configmap"
_ENVIRONMENT = {
    "LEADER_ELECTION_DISABLE": "true",
    "DEFAULT_REQUEUE_TIME": "1s",
    # Argo waits minutes before it gives up on a pod or a task result by itself.
    # In seconds, a workflow that stays stuck is one that Argo would never free.
    "RECENTLY_STARTED_POD_DURATION": "2s",
    "RECENTLY_DELETED_POD_DURATION": "4s",
    "TASK_RESULT_TIMEOUT_DURATION": "4s",
}


class Controller:
    def __init__(self, kube, binary, env=None):
        self.kube, self.binary = kube, binary
        self.version = binary.name.rpartition("-")[2]
        self.env = _ENVIRONMENT | (env or {})
        self.log = kube.plane.folder / f"controller-{kube.namespace}.log"
        self.settings = {}  # for every start
        self.flags = []
        self._child = None

    def start(self, **settings):
        """Start or restart it. The settings are merged into its ConfigMap."""
        self.stop()
        # The metrics server would listen on every interface.
        settings = {"podGCDeleteDelayDuration": "1s", **self.settings, **settings, "metricsConfig": {"enabled": False}}
        data = {key: value if isinstance(value, str) else json.dumps(value) for key, value in settings.items()}
        if self.kube.get("ConfigMap", CONFIG_MAP):
            self.kube.patch("ConfigMap", CONFIG_MAP, {"data": data})
        else:
            self.kube.create({"kind": "ConfigMap", "metadata": {"name": CONFIG_MAP}, "data": data})
        flags = [
            f"--kubeconfig={self.kube.kubeconfig}",
            "--namespaced",
            f"--namespace={self.kube.namespace}",
            f"--executor-image={self.kube.plane.executor_image(self.version)}",
            *self.flags,
        ]
        self._health_port = _occupy_health_port()
        self._child = Child(self.binary, flags, self.log, os.environ | self.env)

    def stop(self):
        if self._child:
            self._child.stop()
            self._health_port.close()
            self._child = None

    @contextmanager
    def paused(self):
        self.stop()
        yield
        self.start()

    @contextmanager
    def frozen(self):
        """Unlike `paused`, it keeps its memory, and does not look at every run again when it goes on."""
        os.kill(self._child.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            self.thaw()

    def thaw(self):
        os.kill(self._child.pid, signal.SIGCONT)

    def output(self):
        self._child.check()
        return self._child.output()


def _occupy_health_port():
    """The controller binds :6060 on every interface, with no flag against it, but carries on if that fails."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)  # so that parallel test runs can each hold it
    try:
        holder.bind(("127.0.0.1", 6060))
        holder.listen()
    except OSError as error:
        if error.errno != errno.EADDRINUSE:  # another program's hold does just as well
            raise
    return holder
