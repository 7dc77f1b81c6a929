"""Settings, each read from the environment variable REFLOAT_ and its name. The manual's table is made from these.

Importing pydantic-settings would about double the time of `refloat diagnose FILE`.
"""

import hashlib
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields, replace
from datetime import datetime, timedelta
from functools import partial
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from reconciler import RefloatError
from reconciler.conf import parsers as values
from reconciler.conf.database_urls import POSTGRESQL, DatabaseAddress, parse_address
from reconciler.utils import parse_duration


@dataclass(frozen=True)
class Retention:
    """How long the archive keeps things. None is for ever."""

    runs: timedelta | None
    failed_runs: timedelta | None
    audit: timedelta | None

    @property
    def is_set(self) -> bool:
        return bool(self.runs or self.failed_runs or self.audit)

    def is_past(self, phase: str, ended_at: datetime | None, now: datetime) -> bool:
        age = self.runs if phase == "Succeeded" else self.failed_runs
        return bool(age and ended_at and now - ended_at > age)


def _default_home() -> Path:
    from platformdirs import user_data_path

    return user_data_path("refloat", appauthor=False)


def _setting(parse: Callable[[str], Any], default: str | None, meaning: str, **options: Any) -> Any:
    """The default is written as a user would write it. None stands for no value."""
    about = {"parse": parse, "default": default or "", "meaning": meaning}
    value = None if default is None else parse(default) if default or parse in _LISTS else ""
    return field(metadata=about, **(options if "default_factory" in options else options | {"default": value}))


_workflow_links = partial(values.links, values.OF_A_WORKFLOW)
_pod_links = partial(values.links, values.OF_A_POD)
_LISTS = (values.words, values.subjects, values.networks, values.clusters, _workflow_links, _pod_links)


@dataclass(frozen=True)
class Settings:
    home: Path = _setting(
        values.path,
        None,
        "The data folder, by default the user's, such as `~/.local/share/refloat`. It holds the database, the secret "
        "key and `left-behind/`, and only its owner can read it",
        default_factory=_default_home,
    )
    database_url: DatabaseAddress | None = _setting(
        partial(parse_address, engines=(POSTGRESQL,)),
        None,
        "Instead of SQLite: `postgresql://USER:PASSWORD@HOST:PORT/DATABASE`. Needs the `postgresql` extra",
    )
    redis_url: str = _setting(
        values.redis_address,
        "",
        "Tells [other replicas](../deploy/scale.md#several-replicas) of changes at once. Needs the `redis` extra",
        repr=False,
    )
    log_format: str = _setting(
        partial(values.one_of, ("plain", "json")),
        "plain",
        "`json` for [one object a line](../unattended/monitoring.md#logs)",
    )

    clusters: tuple[values.NamedCluster, ...] = _setting(
        values.clusters,
        "",
        "[Several clusters](../deploy/scale.md#several-clusters), as `NAME=CONTEXT [NS ...], ...`",
    )
    cluster_name: str = _setting(
        str,
        "",
        "A single cluster's name in pages, roles and the database. Without it a cluster is known by its server and CA, "
        "so set it if either can change",
    )
    controller_namespaces: tuple[str, ...] = _setting(
        values.namespaces,
        "argo argo-workflows kubeflow",
        "Where Argo's controller is looked for, in this order, if there is none in the workflow's own namespace",
    )
    controller_configmap: tuple[str, str] | None = _setting(
        values.object_name,
        None,
        "The controller's ConfigMap, as `NAMESPACE/NAME`. Without it, Refloat takes the one that the controller's "
        "Deployment names, or whose name ends in `workflow-controller-configmap`",
    )
    policy: Path | None = _setting(
        values.path,
        None,
        "The [policy file](../unattended/policy.md). By default `policy.toml` in the data folder, if it exists",
    )
    wake_window: timedelta = _setting(
        parse_duration, "2h", "A repair that starts new pods is `safe` only while the run is stuck for less than this"
    )
    verify_timeout: timedelta = _setting(parse_duration, "2m", "How long to watch for an action's effect")

    server: str = _setting(
        values.console_address, "", "A console through which [the on-call commands work](commands.md#through-a-console)"
    )
    token: str = _setting(values.token, "", "An [API token](api.md#tokens) for that console", repr=False)

    public_url: str = _setting(
        values.public_address,
        "",
        "The console's address [behind a proxy](../deploy/access.md#behind-a-proxy), with any sub-path. Alerts link "
        "to it",
    )
    allowed_hosts: tuple[str, ...] = _setting(
        values.words, "", "Further host names of the console, besides loopback, `--host` and the public URL's"
    )
    admins: tuple[str, ...] = _setting(
        values.subjects, "", "Who is admin everywhere, whatever else is granted: `ana@example.com, group:sre`"
    )
    roles_from: str = _setting(
        partial(values.one_of, ("refloat", "kubernetes")),
        "refloat",
        "`kubernetes` to take [roles from its RoleBindings](../deploy/access.md#roles-from-kubernetes)",
    )
    kubernetes_user_prefix: str = _setting(str, "", "What the API server puts before users' names, such as `oidc:`")
    kubernetes_group_prefix: str = _setting(str, "", "What the API server puts before groups' names")
    oidc_issuer: str = _setting(values.issuer, "", "Turns on [OIDC](../deploy/access.md#oidc). Needs the `oidc` extra")
    oidc_client_id: str = _setting(str, "", "The ID of the client that is registered with the issuer")
    oidc_client_secret: str = _setting(str, "", "That client's secret. A public client has none", repr=False)
    oidc_scopes: tuple[str, ...] = _setting(
        values.words, "openid profile email", "The scopes to ask for. Some providers need `groups` too"
    )
    oidc_name_claim: str = _setting(str, "email", "The claim that holds the user's name")
    oidc_groups_claim: str = _setting(
        str, "groups", "The claim that holds the user's groups. A dot leads into an object"
    )
    trusted_proxies: tuple[IPv4Network | IPv6Network, ...] = _setting(
        values.networks, "", "Addresses or networks whose `X-Forwarded-For`, and the next two headers, are believed"
    )
    proxy_user_header: str = _setting(
        values.header_name, "", "Turns on [sign-in by a proxy](../deploy/access.md#a-proxy-that-signs-people-in)"
    )
    proxy_groups_header: str = _setting(values.header_name, "", "The header with the user's groups")
    proxy_groups_separator: str = _setting(
        str, ",", "What separates the groups in that header. Set another for LDAP's names, which hold commas"
    )

    mask_values: bool = _setting(
        values.switch, "false", "[Mask values](../deploy/security.md#masking) of workflows before they are stored"
    )
    keep_log_lines: int = _setting(
        values.line_count,
        "0",
        "How many [last lines](../on-call/logs.md#keeping-the-logs-of-failed-pods) to keep of each container of a "
        "failed pod, up "
        f"to {values.MOST_LOG_LINES}",
    )
    keep_runs: timedelta | None = _setting(
        values.age, "forever", "[Retention](../deploy/archive.md#retention) of runs in the archive, such as `90d`"
    )
    keep_failed_runs: timedelta | None = _setting(
        values.age, None, "Retention of runs that did not succeed, if it differs"
    )
    keep_audit: timedelta | None = _setting(values.age, "forever", "Retention of audit records")

    argo_url: str = _setting(values.base_address, "", "The address of Argo's UI. Workflows and steps then link to it")
    workflow_links: tuple[values.Link, ...] = _setting(
        _workflow_links, "", "[Links](../on-call/logs.md#links) from a workflow to other tools, as `LABEL=URL`"
    )
    pod_links: tuple[values.Link, ...] = _setting(_pod_links, "", "Links from a pod, in the same form")
    argo_database_url: DatabaseAddress | None = _setting(
        parse_address,
        None,
        "[Argo's own database](../deploy/argo-database.md), which is only read: `postgresql://…` or `mysql://…`",
    )
    argo_cluster_name: str = _setting(str, "default", "`clusterName` of the controller's `persistence` settings")
    argo_offload_table: str = _setting(
        values.table_name, "argo_workflows", "`tableName` of the controller's `persistence` settings"
    )

    # By cluster, the settings that differ from those above.
    of_clusters: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False, hash=False)

    def of_cluster(self, name: str) -> "Settings":
        return replace(self, **self.of_clusters[name]) if name in self.of_clusters else self

    @property
    def controller_homes(self) -> tuple[str, ...]:
        return (self.controller_configmap[0],) if self.controller_configmap else self.controller_namespaces

    @property
    def retention(self) -> Retention:
        ages = (self.keep_runs, self.keep_failed_runs or self.keep_runs, self.keep_audit)
        return Retention(*(None if age == values.FOR_EVER else age for age in ages))

    @property
    def sub_path(self) -> str:
        return urlsplit(self.public_url).path

    @property
    def has_single_sign_on(self) -> bool:
        return bool(self.oidc_issuer or self.proxy_user_header)

    @property
    def session_cookie_name(self) -> str:
        """Browsers share cookies between ports, so two consoles on one host would sign each other out."""
        return f"refloat-{hashlib.sha256(str(self.database_url or self.home).encode()).hexdigest()[:8]}"


# The first does nothing without the second, or would be unsafe.
_NEEDS = (
    ("redis_url", "database_url"),
    ("oidc_issuer", "oidc_client_id"),
    ("oidc_client_id", "oidc_issuer"),
    ("proxy_user_header", "trusted_proxies"),
    ("proxy_groups_header", "proxy_user_header"),
)


# Each cluster can have its own of these.
BY_CLUSTER = (
    "argo_url",
    "argo_database_url",
    "argo_cluster_name",
    "argo_offload_table",
    "controller_namespaces",
    "controller_configmap",
)


def variable(name: str, cluster: str = "") -> str:
    suffix = re.sub(r"\W", "_", f"__{cluster}") if cluster else ""
    return f"REFLOAT_{name}{suffix}".upper()


def variables() -> list[Field[Any]]:
    return [setting for setting in fields(Settings) if setting.metadata]


def _given(cluster: str = "") -> dict[str, Any]:
    given = {}
    for setting in variables():
        name = variable(setting.name, cluster)
        if (not cluster or setting.name in BY_CLUSTER) and (text := os.environ.get(name, "").strip()):
            try:
                given[setting.name] = setting.metadata["parse"](text)
            except ValueError as error:
                raise RefloatError(f"{name}: {error}.") from None
    return given


def _of_clusters(clusters: Sequence[values.NamedCluster]) -> dict[str, dict[str, Any]]:
    """A misspelt name is refused, or that cluster would be given another's database."""
    known = {variable(name, cluster.name) for name in BY_CLUSTER for cluster in clusters}
    beginnings = tuple(f"{variable(name)}__" for name in BY_CLUSTER)
    if unknown := sorted(name for name in os.environ if name.startswith(beginnings) and name not in known):
        raise RefloatError(f"{unknown[0]} is for no cluster of REFLOAT_CLUSTERS; end it with one, in capitals.")
    return {cluster.name: _given(cluster.name) for cluster in clusters}


def load_settings() -> Settings:
    given = _given()
    for name, needed in _NEEDS:
        if name in given and not given.get(needed):
            raise RefloatError(f"{variable(name)} needs {variable(needed)}; set that too.")
    if given.get("clusters") and "cluster_name" in given:
        raise RefloatError("REFLOAT_CLUSTERS names every cluster; leave out REFLOAT_CLUSTER_NAME.")
    return Settings(**given, of_clusters=_of_clusters(given.get("clusters", ())))
