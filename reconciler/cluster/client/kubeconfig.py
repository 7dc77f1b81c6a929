"""Finding the cluster as kubectl does. The official client supplies the many ways to authenticate."""

import hashlib
import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import yaml
from kubernetes.client import Configuration
from kubernetes.config import load_incluster_config, load_kube_config_from_dict

from reconciler.argo import Json, mapping, mappings
from reconciler.cluster.client.oidc_tokens import saving_tokens
from reconciler.cluster.client.plugins import Issued, run_plugin
from reconciler.cluster.errors import ClusterError
from reconciler.utils import clock, shortened
from reconciler.utils.background import in_background

IN_CLUSTER = "in-cluster"  # as a context: the service account of the pod that this runs in
_OIDC_SECONDS = 60
_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


@dataclass(frozen=True)
class Credentials:
    configuration: Any
    context: str
    cluster_name: str
    user_name: str
    namespace: str
    impersonation: tuple[tuple[str, str], ...] = ()
    proxy_url: str = ""
    issued: Issued = field(default_factory=Issued)  # by a plugin
    compresses: bool = True

    @property
    def has_expired(self) -> bool:
        return self.issued.expiration_timestamp is not None and self.issued.expiration_timestamp < clock.now()

    @property
    def server(self) -> str:
        return str(self.configuration.host)

    def fingerprint(self) -> str:
        authority = self.configuration.ssl_ca_cert
        certificate = Path(authority).read_bytes().strip() if authority else b""
        return hashlib.sha256(self.server.encode() + b"\n" + certificate).hexdigest()[:32]


def load_credentials(context: str | None) -> Credentials:
    paths = os.environ.get("KUBECONFIG") or "~/.kube/config"
    try:
        if context == IN_CLUSTER and os.environ.get("KUBERNETES_SERVICE_HOST"):
            return _from_service_account()
        if _files(paths):
            return _from_kubeconfig(paths, context)
        if os.environ.get("KUBERNETES_SERVICE_HOST") and not context and not os.environ.get("KUBECONFIG"):
            return _from_service_account()
    except ClusterError:
        raise
    except TimeoutError:
        raise ClusterError(
            f"The kubeconfig's OIDC issuer gave no answer in {_OIDC_SECONDS} s; sign in again."
        ) from None
    except Exception as error:  # the client lets through whatever a malformed file provokes
        raise ClusterError(
            f"The kubeconfig {paths} cannot be used ({_cause(error)}); check it with `kubectl config view`."
        ) from None
    raise ClusterError(f"There is no kubeconfig at {paths}; set KUBECONFIG, or try `refloat serve --demo`.")


def _files(paths: str) -> list[Path]:
    return [file for path in paths.split(os.pathsep) if (file := Path(path).expanduser()).is_file()]


def _from_kubeconfig(paths: str, context: str | None) -> Credentials:
    files = {file: msgspec.convert(yaml.safe_load(file.read_bytes()), Json | None) or {} for file in _files(paths)}
    context = context or next(filter(None, (config.get("current-context") for config in files.values())), None)
    contexts = _entries(files, "context")
    if context not in contexts:
        problem = f"has no context {context!r}" if context else "has no current context"
        raise ClusterError(
            f"The kubeconfig {paths} {problem}; pass --context with one of: {', '.join(contexts) or 'none'}."
        )
    chosen, _ = contexts[context]
    user_name = chosen.get("user", "")
    cluster, _ = _entries(files, "cluster").get(chosen.get("cluster", ""), ({}, Path()))
    user, user_file = _entries(files, "user").get(user_name, ({}, Path()))
    if not cluster.get("server"):
        raise ValueError(f"context {context!r} names no server")
    issued = Issued()
    plugin = user.pop("exec", None)
    if plugin and not any(map(user.get, ("token", "tokenFile", "username", "client-key", "client-key-data"))):
        if os.sep in plugin["command"]:
            plugin["command"] = str(user_file.parent.absolute() / plugin["command"])
        issued = run_plugin(plugin, cluster)
        user |= {"token": issued.token} if issued.token else {}
    with saving_tokens(user, user_name, user_file):
        configuration = in_background(partial(_configure, cluster, user)).result(_OIDC_SECONDS)
    # The client ignores these, and would act with the wider rights of the user underneath.
    impersonation = [("Impersonate-User", user["as"])] if user.get("as") else []
    impersonation += [("Impersonate-Uid", user["as-uid"])] if user.get("as-uid") else []
    impersonation += [("Impersonate-Group", group) for group in user.get("as-groups") or []]
    namespace = chosen.get("namespace") or "default"
    proxy_url = cluster.get("proxy-url") or ""
    names = (str(context), chosen["cluster"], user_name, namespace)
    return Credentials(
        configuration, *names, tuple(impersonation), proxy_url, issued, not cluster.get("disable-compression")
    )


def _entries(files: dict[Path, Json], kind: str) -> dict[str, tuple[Json, Path]]:
    """Merge as kubectl does: the first file that has a name wins, and a path is relative to its own file."""
    found: dict[str, tuple[Json, Path]] = {}
    for file, config in files.items():
        for named in mappings(config.get(f"{kind}s")):
            entry = mapping(named, kind)
            resolved = {key: str(file.parent.absolute() / entry[key]) for key in _PATHS if entry.get(key)}
            found.setdefault(named["name"], (entry | resolved, file))
    return found


def _configure(cluster: Json, user: Json) -> Any:
    """The client may renew an OIDC token here, and sets no time limit on that."""
    config = {
        "clusters": [{"name": "chosen", "cluster": cluster}],
        "users": [{"name": "chosen", "user": user}],
        "contexts": [{"name": "chosen", "context": {"cluster": "chosen", "user": "chosen"}}],
    }
    configuration = Configuration()
    load_kube_config_from_dict(config, "chosen", configuration, persist_config=False)
    return configuration


def _from_service_account() -> Credentials:
    configuration = Configuration()
    load_incluster_config(configuration)
    namespace = _POD_NAMESPACE.read_text().strip() if _POD_NAMESPACE.is_file() else "default"
    return Credentials(configuration, IN_CLUSTER, IN_CLUSTER, "service account", namespace)


def _cause(error: Exception) -> str:
    # A YAML error quotes the offending line, which may hold a token.
    if mark := getattr(error, "problem_mark", None):
        return f"it is not YAML at line {mark.line + 1}"
    return shortened(str(error)).rstrip(".")
