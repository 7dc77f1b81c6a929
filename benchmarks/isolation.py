"""Running a benchmark in a network namespace that has only loopback."""

import os
import shutil
import socket
import struct
import subprocess
import sys
from typing import NoReturn

from benchmarks.errors import BenchmarkError

_INSIDE = "REFLOAT_BENCHMARK_ISOLATED"
_WHY = "`argo server` listens on every interface with no login, so this runs only in a network namespace of its own"
_GET_FLAGS, _SET_FLAGS, _UP = 0x8913, 0x8914, 1  # SIOCGIFFLAGS, SIOCSIFFLAGS and IFF_UP
_IFREQ = struct.Struct("16sH22x")


def isolate(module: str) -> None:
    """Run `module` again, with the same arguments, inside the namespace. Returns only there."""
    if _INSIDE not in os.environ:
        _enter(module)
    # The variable proves nothing. Some kernels put tunnels in every new namespace, but leave them down.
    if others := [name for _, name in socket.if_nameindex() if name != "lo" and _flags(name) & _UP]:
        raise BenchmarkError(f"{_WHY}, and this one has {', '.join(others)}.")
    _flags("lo", _SET_FLAGS, _flags("lo") | _UP)


def _enter(module: str) -> NoReturn:
    if not (unshare := shutil.which("unshare")):
        raise BenchmarkError(f"{_WHY}, which needs Linux and `unshare` on PATH.")
    command = [unshare, "-n", *(["-r"] if os.geteuid() else [])]
    trial = subprocess.run([*command, sys.executable, "-c", ""], capture_output=True, text=True, timeout=30)
    if trial.returncode:
        raise BenchmarkError(f"{_WHY}, which this system does not allow ({trial.stderr.strip()}).")
    env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    os.execve(unshare, [*command, sys.executable, "-m", module, *sys.argv[1:]], env | {_INSIDE: "1"})


def _flags(interface: str, request: int = _GET_FLAGS, value: int = 0) -> int:
    import fcntl  # Windows has none, and must get as far as the refusal

    with socket.socket() as handle:
        return _IFREQ.unpack(fcntl.ioctl(handle, request, _IFREQ.pack(interface.encode(), value)))[1]
