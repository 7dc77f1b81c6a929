"""The settings of a workflow controller, from its ConfigMap."""

from dataclasses import dataclass
from typing import Any

import msgspec

from reconciler.argo.objects import ConfigMap, Json, UnreadableError, mapping, text

STOCK_NAME = "workflow-controller-configmap"  # Helm puts the release's name in front
LEASE_PREFIX = "workflow-controller"  # then the instance ID; Deployments have it in their names too
USUAL_PREFIXES = ("", "argo-workflows-", "argo-argo-workflows-")  # stock, and Helm's for the usual release names
MAX_ALIASES = 30
_READ = (
    "disableAgentPodCreation",
    "instanceID",
    "namespaceParallelism",
    "parallelism",
    "workflowDefaults",
    "workflowRestrictions",
)


@dataclass(frozen=True)
class ControllerConfig:
    namespace: str
    name: str
    instance_id: str
    referencing: str
    default_spec: Json
    parallelism: int = 0  # 0 for no limit
    namespace_parallelism: int = 0
    creates_agents: bool = True  # otherwise another program answers HTTP and plugin steps

    @staticmethod
    def settings_in(config_map: ConfigMap) -> Json:
        """Those that Refloat reads, from either layout."""
        data = config_map.data
        if "config" in data:
            return {key: value for key, value in mapping(_parsed(data["config"])).items() if key in _READ}
        settings = {key: _parsed(data[key]) for key in _READ if key in data}
        # YAML like the rest, so it may be in quotes; but it is text even where it looks like a number.
        return settings | {"instanceID": text(settings.get("instanceID")) or data.get("instanceID")}

    @classmethod
    def of(cls, config_map: ConfigMap) -> "ControllerConfig":
        settings = cls.settings_in(config_map)
        return cls(
            namespace=config_map.meta.namespace,
            name=config_map.meta.name,
            instance_id=str(settings.get("instanceID") or "").strip(),
            referencing=text(mapping(settings, "workflowRestrictions").get("templateReferencing")),
            default_spec=mapping(settings, "workflowDefaults", "spec"),
            parallelism=_limit(settings.get("parallelism")),
            namespace_parallelism=_limit(settings.get("namespaceParallelism")),
            creates_agents=settings.get("disableAgentPodCreation") is not True,
        )

    @property
    def requires_templates(self) -> bool:
        return self.referencing in ("Strict", "Secure")

    @property
    def is_secure(self) -> bool:
        return self.referencing == "Secure"


def lease_name(instance: str) -> str:
    return f"{LEASE_PREFIX}-{instance}" if instance else LEASE_PREFIX


def is_controller_config(name: str) -> bool:
    return name.endswith(STOCK_NAME)


def _limit(value: object) -> int:
    return max(0, value) if isinstance(value, int) else 0


def _parsed(source: object) -> Any:
    import yaml

    try:
        # Each alias can double the size of what is merged and compared later.
        if sum(isinstance(token, yaml.AliasToken) for token in yaml.scan(text(source))) > MAX_ALIASES:
            raise ValueError(f"it has more than {MAX_ALIASES} aliases")
        return msgspec.to_builtins(yaml.safe_load(text(source)), str_keys=True)
    except (yaml.YAMLError, RecursionError, TypeError, ValueError) as error:
        raise UnreadableError(f"a setting cannot be read as YAML ({' '.join(str(error).split())})") from None
