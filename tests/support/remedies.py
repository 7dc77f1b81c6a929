"""Refloat's commands on one run, as someone would use them an hour later: `with Desk(refloat, kube) as desk`.

The rules ignore a state that has only just begun. The proxy moves the API server's clock, which Refloat judges by.
"""

import re
import shlex
import subprocess
from datetime import UTC, datetime, timedelta

from tests.support.programs import require
from tests.support.proxy import Proxy


class Desk:
    def __init__(self, refloat, kube):
        self.refloat, self.kube = refloat, kube
        self.proxy = Proxy(kube.plane, kube.namespace)

    def __enter__(self):
        self.proxy.__enter__()
        self.refloat.use(self.proxy.kubeconfig)
        return self

    def __exit__(self, *_):
        self.proxy.refuse()

    def report(self, minutes=60):
        at = (datetime.now(UTC) + timedelta(minutes=minutes)).isoformat()
        return self.refloat.json("diagnose", "-n", self.kube.namespace, "--at", at)

    def finding(self, name, minutes=60):
        """The root cause, or None."""
        return next((each for each in self.report(minutes)["findings"] if each["workflow"] == name), None)

    def act(self, command, name, *flags, minutes=60, env=None):
        """Returns what was printed."""
        self.proxy.clock_offset = minutes * 60
        try:
            done = self.refloat(command, f"{self.kube.namespace}/{name}", "--yes", *flags, env=env)
        finally:
            self.proxy.clock_offset = 0
        return done.stdout + done.stderr

    def repair(self, name, kind, remedy, minutes=60):
        """Run a remedy, which must be seen to work. Returns what was printed."""
        earlier = len(self.refloat.rows("action")) if self.refloat.home.exists() else 0
        said = self.act("repair", name, "--remedy", remedy, minutes=minutes)
        assert "Worked." in said, said
        action = self.refloat.rows("action")[earlier]
        assert (action["kind"], action["name"], action["outcome"]) == (kind, remedy, "verified")
        return said

    def follow(self, finding, remedy):
        """Run each kubectl command in a piece of advice, as it is printed. Returns what they printed."""
        [advice] = [each for each in finding["remedies"] if each["name"] == remedy]
        commands = re.findall(r"`kubectl ([^`]+)`", " ".join(advice["effects"]))
        assert commands, advice
        return "".join(self.kubectl(*shlex.split(command)) for command in commands)

    def kubectl(self, *arguments):
        command = [require("kubectl"), f"--kubeconfig={self.kube.kubeconfig}", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        # `auth can-i` answers no with 1, and a command that kills its own container is killed too.
        assert done.returncode == 0 or done.stdout == "no\n" or "exit code 137" in done.stderr, done.stderr
        return done.stdout
