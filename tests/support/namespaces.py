"""Private Linux namespaces for a real node: `python -m tests.support.namespaces COMMAND...`, as root.

Inside, the network has only loopback, the host's cgroups and kernel settings cannot be changed, and every process
ends with the command. So a kubelet can run there without touching the host.
"""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

API_ADDRESS = "10.96.0.1"  # the first of the service range, where pods look for the API server
HOST_NAME = "worker-1"
_MARK = "REFLOAT_TEST_IN_NAMESPACES"
_PREPARE = f"""
mount --make-rshared /
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /var/log
for shared in /proc/sys/kernel /proc/sys/vm /sys/fs/cgroup/*/; do mount -o bind,ro "$shared" "$shared"; done
hostname {HOST_NAME}
ip link set lo up
ip address add {API_ADDRESS}/32 dev lo
"""


def are_entered():
    return _MARK in os.environ


def obstacle():
    """Why they cannot be made here, or nothing."""
    if sys.platform != "linux" or os.geteuid():
        return "a real node needs root on Linux"
    missing = [name for name in ("unshare", "ip") if not shutil.which(name)]
    return f"a real node needs {' and '.join(missing)} on PATH" if missing else ""


def run_inside(command):
    """Returns the command's exit status."""
    # The shell does not `exec` the command: as process 1, it reaps what containers leave behind.
    first_process = ["sh", "-ec", _PREPARE + '"$@" && exit', "sh", *command]
    others = ["unshare", "--mount", "--net", "--uts", "--ipc", "--pid", "--kill-child", "--mount-proc"]
    # Only a process outside a user namespace can give it more than one ID, so the child stops until that is done.
    paused = ["unshare", "--user", "sh", "-c", 'kill -STOP $$; exec "$@"', "sh"]
    env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    child = subprocess.Popen([*paused, *others, *first_process], env=env | {_MARK: "1"})
    signal.signal(signal.SIGTERM, lambda *_: child.kill())
    try:
        os.waitid(os.P_PID, child.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        for table in ("uid_map", "gid_map"):
            Path("/proc", str(child.pid), table).write_text("0 0 65536")
        child.send_signal(signal.SIGCONT)
        return child.wait()
    finally:
        child.kill()


if __name__ == "__main__":
    # Without the namespaces, the tests that need them skip by name.
    sys.exit(subprocess.call(sys.argv[1:]) if obstacle() else run_inside(sys.argv[1:]))
