"""Running a kubeconfig's credential plugin as kubectl does.

The `kubernetes` package would run it with no time limit, again for each request in a token's last five minutes, and
never for an expired certificate. It would also go on without credentials when the plugin fails.
"""

import os
import subprocess
import sys
from datetime import datetime

import msgspec

from reconciler.argo import Json, mappings
from reconciler.cluster.errors import ClusterError
from reconciler.utils import shortened

PLUGIN_SECONDS = 60
_INTERACTIVE_SECONDS = 600
_CLUSTER_KEYS = ("server", "tls-server-name", "insecure-skip-tls-verify", "certificate-authority-data", "proxy-url")
_EXTENSION = "client.authentication.k8s.io/exec"


class Issued(msgspec.Struct, frozen=True, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _ExecCredential(msgspec.Struct):
    status: Issued


def run_plugin(plugin: Json, cluster: Json) -> Issued:
    mode = plugin.get("interactiveMode") or "IfAvailable"
    is_interactive = mode != "Never" and bool(sys.stdin) and sys.stdin.isatty()
    if mode == "Always" and not is_interactive:
        raise _failure("it needs a terminal")
    spec: Json = {"interactive": is_interactive}
    if plugin.get("provideClusterInfo"):
        extensions = {entry.get("name"): entry.get("extension") for entry in mappings(cluster.get("extensions"))}
        spec["cluster"] = {key: cluster[key] for key in _CLUSTER_KEYS if key in cluster}
        spec["cluster"]["config"] = extensions.get(_EXTENSION)
    asked = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    env = {entry["name"]: str(entry["value"]) for entry in mappings(plugin.get("env"))}
    seconds = _INTERACTIVE_SECONDS if is_interactive else PLUGIN_SECONDS
    try:
        done = subprocess.run(
            [plugin["command"], *map(str, plugin.get("args") or [])],
            env=os.environ | env | {"KUBERNETES_EXEC_INFO": msgspec.json.encode(asked).decode()},
            stdin=None if is_interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if is_interactive else subprocess.PIPE,  # a person must see its prompts
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise ClusterError(
            f"The kubeconfig's credential plugin gave no answer in {seconds} s; try it with `kubectl get ns`."
        ) from None
    except OSError as error:
        raise _failure(f"{plugin['command']}: {error.strerror}. {plugin.get('installHint', '')}") from None
    if done.returncode:
        raise _failure((done.stderr or b"").decode(errors="replace") or f"its exit status is {done.returncode}")
    try:
        issued = msgspec.json.decode(done.stdout, type=_ExecCredential).status
    except (msgspec.DecodeError, UnicodeError):
        raise _failure("what it printed is not an ExecCredential") from None
    if not (issued.token or (issued.client_certificate_data and issued.client_key_data)):
        raise _failure("it gave neither a token nor a certificate with its key")
    return issued


def _failure(cause: str) -> ClusterError:
    cause = shortened(" ".join(cause.split())).rstrip(".")
    return ClusterError(f"The kubeconfig's credential plugin failed ({cause}); sign in again.")
