"""Finding the cluster as kubectl does. The official client supplies the many ways to authenticate."""

import hashlib
import logging
import os
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from kubernetes.client import Configuration
from kubernetes.config import incluster_config, kube_config

from reconciler.cluster.client.oidc_tokens import saving_tokens
from reconciler.cluster.errors import ClusterError
from reconciler.utils.background import in_background
from reconciler.utils.phrases import shortened

T = TypeVar("T")

PLUGIN_SECONDS = 60
IN_CLUSTER = "in-cluster"  # as a context: the service account of the pod that this runs in
_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_failures: ContextVar[list[str] | None] = ContextVar("failures", default=None)


@dataclass(frozen=True)
class Credentials:
    configuration: Any
    context: str
    cluster_name: str
    user_name: str
    namespace: str
    impersonation: tuple[tuple[str, str], ...] = ()

    @property
    def server(self) -> str:
        return str(self.configuration.host)

    def fingerprint(self) -> str:
        authority = self.configuration.ssl_ca_cert
        certificate = Path(authority).read_bytes().strip() if authority else b""
        return hashlib.sha256(self.server.encode() + b"\n" + certificate).hexdigest()[:32]

    def headers(self) -> list[tuple[str, str]]:
        """Asked for each request, since tokens are renewed as they expire."""
        settings = _in_time(self.configuration.auth_settings)
        given = [*((each["key"], each["value"]) for each in settings.values() if each["value"]), *self.impersonation]
        fields = [(key, str(value).strip()) for key, value in given]  # a token file ends with a line break
        # Left to the HTTP library, the error would quote the token.
        if not all(value.isascii() and value.isprintable() for key, value in fields if key.lower() == "authorization"):
            raise ClusterError("The kubeconfig's token has a line break or another stray character; sign in again.")
        return fields


def load_credentials(context: str | None) -> Credentials:
    paths = os.environ.get("KUBECONFIG") or "~/.kube/config"
    try:
        if context == IN_CLUSTER and os.environ.get("KUBERNETES_SERVICE_HOST"):
            return _from_service_account()
        if _files(paths):
            return _in_time(lambda: _from_kubeconfig(paths, context))
        if os.environ.get("KUBERNETES_SERVICE_HOST") and not context and not os.environ.get("KUBECONFIG"):
            return _from_service_account()
    except ClusterError:
        raise
    except Exception as error:  # the client lets through whatever a malformed file provokes
        raise ClusterError(
            f"The kubeconfig {paths} cannot be used ({_cause(error)}); check it with `kubectl config view`."
        ) from None
    raise ClusterError(f"There is no kubeconfig at {paths}; set KUBECONFIG, or try `refloat serve --demo`.")


def _files(paths: str) -> list[Path]:
    return [file for path in paths.split(os.pathsep) if (file := Path(path).expanduser()).is_file()]


def _from_kubeconfig(paths: str, context: str | None) -> Credentials:
    # kubectl passes over an empty file; the client would refuse them all.
    merged = kube_config.KubeConfigMerger(os.pathsep.join(str(file) for file in _files(paths) if file.stat().st_size))
    # kubectl takes the current context from the first file that names one; the client would take the last.
    named = (merged.config_files[path].get("current-context") for path in merged.paths)
    context = context or next(filter(None, named), None)
    contexts = [each["name"] for each in merged.config["contexts"]] if merged.paths else []
    if context not in contexts:
        problem = f"has no context {context!r}" if context else "has no current context"
        raise ClusterError(
            f"The kubeconfig {paths} {problem}; pass --context with one of: {', '.join(contexts) or 'none'}."
        )
    loader = kube_config.KubeConfigLoader(merged.config, active_context=context, config_base_path=None)
    configuration = Configuration()
    chosen, user = loader.current_context["context"], loader._user.value if loader._user else {}
    with saving_tokens(user, chosen.get("user", ""), Path(loader._user.path if loader._user else "")):
        _load(loader, configuration, has_plugin="exec" in user)
    if not hasattr(loader, "host"):
        raise ValueError(f"context {context!r} names no server")
    # The client ignores these, and would act with the wider rights of the user underneath.
    impersonation = [("Impersonate-User", user["as"])] if user.get("as") else []
    impersonation += [("Impersonate-Uid", user["as-uid"])] if user.get("as-uid") else []
    impersonation += [("Impersonate-Group", group) for group in user.get("as-groups") or []]
    namespace = chosen.get("namespace") or "default"
    return Credentials(
        configuration, str(context), chosen["cluster"], chosen.get("user", ""), namespace, tuple(impersonation)
    )


def _load(loader: Any, configuration: Any, has_plugin: bool) -> None:
    """The client only logs a plugin's failure, and would go on without credentials."""
    failures: list[str] = []
    token = _failures.set(failures)
    logging.root.addFilter(_keep_failure)
    try:
        loader.load_and_set(configuration)
    finally:
        _failures.reset(token)
    if has_plugin and failures:
        raise ClusterError(f"The kubeconfig's credential plugin failed ({shortened(failures[0])}); sign in again.")


def _keep_failure(record: logging.LogRecord) -> bool:
    """Only what the loading thread logs, since several clusters load at once."""
    if (failures := _failures.get()) is not None:
        failures.append(record.getMessage())
    return failures is None


def _from_service_account() -> Credentials:
    configuration = Configuration()
    incluster_config.load_incluster_config(configuration)
    namespace = _POD_NAMESPACE.read_text().strip() if _POD_NAMESPACE.is_file() else "default"
    return Credentials(configuration, IN_CLUSTER, IN_CLUSTER, "service account", namespace)


def _in_time(work: Callable[[], T]) -> T:
    """The client runs credential plugins with no timeout."""
    try:
        return in_background(work).result(PLUGIN_SECONDS)
    except TimeoutError:
        raise ClusterError(
            f"The kubeconfig's credential plugin gave no answer in {PLUGIN_SECONDS} s; try it with `kubectl get ns`."
        ) from None


def _cause(error: Exception) -> str:
    # A YAML error quotes the offending line, which may hold a token.
    if mark := getattr(error, "problem_mark", None):
        return f"it is not YAML at line {mark.line + 1}"
    return shortened(str(error)).rstrip(".")
