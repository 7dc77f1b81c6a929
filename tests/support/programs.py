"""Finding the programs that tests need, and running them so that none outlives the run."""

import os
import random
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

# The subshell waits for the end of its input, which comes even if the test run is killed,
# then kills its own process group: itself and the program.
_TETHER = 'exec 3<&0; (read -r _ <&3; kill -KILL 0) & exec "$@" </dev/null 3<&-'


def give_up(why: str):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(why)


def require(name: str) -> Path:
    return Path(shutil.which(name) or give_up(f"{name} is not on PATH"))


def controller(version: str) -> Path:
    return argo_binary("workflow-controller", version)


def argo_binary(program: str, version: str) -> Path:
    """Argo publishes its controller and its executor only as images, so even CI may be without them."""
    name = f"{program}-{version}"
    folder = os.environ.get("REFLOAT_TEST_CONTROLLERS")
    if not folder or not Path(folder, name).is_file():
        pytest.skip(f"{name} is not in $REFLOAT_TEST_CONTROLLERS")
    return Path(folder, name).absolute()


def free_port() -> int:
    """A port below the kernel's ephemeral range, so no client takes it while its server restarts."""
    while True:
        port = random.SystemRandom().randrange(12000, 32000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


class Child:
    """A running program, with its output appended to `log`."""

    def __init__(self, program, arguments, log, env=None, user=None):
        self.log = log
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                ["sh", "-c", _TETHER, "sh", program, *arguments],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=env,
                user=user,
                cwd=log.parent if user else None,
                start_new_session=True,
            )

    @property
    def pid(self):
        return self._process.pid

    def output(self):
        return self.log.read_text(errors="replace")

    def check(self):
        if (code := self._process.poll()) is not None:
            raise RuntimeError(f"{self.log.stem} exited with {code}:\n{self.output()[-2000:]}")

    def stop(self):
        self._process.stdin.close()
        self._process.wait()
