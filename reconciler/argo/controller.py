"""The settings of a workflow controller, from its ConfigMap."""

from dataclasses import dataclass
from typing import Any

import msgspec

from reconciler.argo.decoding import UnreadableError
from reconciler.argo.resources import ConfigMap
from reconciler.argo.types import Json, mapping, text

STOCK_NAME = "workflow-controller-configmap"  # Helm puts the release's name in front
USUAL_NAMESPACE = "argo"
MAX_ALIASES = 30


@dataclass(frozen=True)
class ControllerConfig:
    namespace: str
    name: str
    instance_id: str
    referencing: str
    default_spec: Json

    @classmethod
    def of(cls, config_map: ConfigMap) -> "ControllerConfig":
        data = config_map.data
        if "config" in data:
            settings = mapping(_parsed(data["config"]))
        else:
            settings = {key: _parsed(data.get(key)) for key in ("workflowRestrictions", "workflowDefaults")}
            instance = _parsed(data.get("instanceID"))  # YAML like the rest, so it may be in quotes
            settings["instanceID"] = text(instance) or data.get("instanceID")
        return cls(
            namespace=config_map.meta.namespace,
            name=config_map.meta.name,
            instance_id=str(settings.get("instanceID") or "").strip(),
            referencing=text(mapping(settings, "workflowRestrictions").get("templateReferencing")),
            default_spec=mapping(settings, "workflowDefaults", "spec"),
        )

    @property
    def is_secure(self) -> bool:
        return self.referencing == "Secure"


def is_controller_config(name: str) -> bool:
    return name.endswith(STOCK_NAME)


def _parsed(source: object) -> Any:
    import yaml

    try:
        # Each alias can double the size of what is merged and compared later.
        if sum(isinstance(token, yaml.AliasToken) for token in yaml.scan(text(source))) > MAX_ALIASES:
            raise ValueError(f"it has more than {MAX_ALIASES} aliases")
        return msgspec.to_builtins(yaml.safe_load(text(source)), str_keys=True)
    except (yaml.YAMLError, RecursionError, TypeError, ValueError) as error:
        raise UnreadableError(f"a setting cannot be read as YAML ({' '.join(str(error).split())})") from None
