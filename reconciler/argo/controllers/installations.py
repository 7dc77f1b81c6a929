"""Controllers, pieced together from whichever of their Leases, Deployments and ConfigMaps could be read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from reconciler.argo.controllers import liveness, releases
from reconciler.argo.fleet.controller_config import LEASE_PREFIX, ControllerConfig
from reconciler.argo.fleet.deployments import config_name, controller_in, elects_a_leader, flags_of, managed_by
from reconciler.argo.objects import Plain, text


@dataclass(frozen=True)
class Controller:
    namespace: str
    name: str
    instance_id: str | None = None  # None when it is not known
    manages: str | None = None  # one namespace, empty for all, or None when it is not known
    version: str = ""
    version_from: Literal["image", "executor", ""] = ""
    state: Literal["alive", "down", "unknown"] = "unknown"
    reason: str = "No Lease of it was seen."
    renewed_at: datetime | None = None
    deployment: str = ""
    lease: str = ""
    config_map: str = ""
    is_secure: bool | None = None  # whether templateReferencing is Secure
    has_parallelism: bool | None = None

    def may_run(self, namespace: str, instance_id: str) -> bool:
        return self.instance_id in (None, instance_id) and self.manages in (None, "", namespace)

    def in_view_of(self, worked_at: datetime | None) -> "Controller":
        """Given when it was last seen to take a run. A Lease that lapsed before then says nothing."""
        if self.state == "down" and self.renewed_at and liveness.is_leftover(self.renewed_at, worked_at):
            return replace(self, state="unknown", reason="It has taken runs since its Lease lapsed, so it uses none.")
        return self


def is_controller_lease(name: str) -> bool:
    return name == LEASE_PREFIX or name.startswith(f"{LEASE_PREFIX}-")


def is_held_by(lease: Plain, deployment: str) -> bool:
    """The holder is a pod, whose name is its Deployment's with at most two parts added."""
    holder = text(lease.spec.get("holderIdentity"))
    return holder.startswith(f"{deployment}-") and holder.removeprefix(deployment).count("-") <= 2


def controllers_among(
    leases: Sequence[Plain], deployments: Sequence[Plain], configs: Sequence[ControllerConfig], now: datetime
) -> Iterator[Controller]:
    """The objects are those of one namespace. A Lease or ConfigMap that no Deployment claims stands for one too."""
    by_instance = {lease.meta.name.removeprefix(LEASE_PREFIX)[1:]: lease for lease in leases}
    claimed: set[str | None] = set()
    for deployment in filter(controller_in, deployments):
        config = next((config for config in configs if config.name == config_name(deployment)), None)
        held = [key for key, lease in by_instance.items() if is_held_by(lease, deployment.meta.name)]
        instance = config.instance_id if config else held[0] if len(held) == 1 else None
        claimed.add(instance)
        lease = None if instance is None else by_instance.get(instance)
        yield _deployed(_configured(_named(deployment, instance), config), deployment, lease, now)
    for instance, lease in by_instance.items():
        if instance not in claimed:
            config = next((config for config in configs if config.instance_id == instance), None)
            claimed.add(instance)
            yield _leased(_configured(_named(lease, instance), config), lease, now)
    for config in configs:
        if config.instance_id not in claimed:
            yield _configured(Controller(config.namespace, config.name, config.instance_id), config)


def _named(after: Plain, instance: str | None) -> Controller:
    return Controller(after.meta.namespace, after.meta.name, instance)


def _configured(controller: Controller, config: ControllerConfig | None) -> Controller:
    if config is None:
        return controller
    is_limited = bool(config.parallelism or config.namespace_parallelism)
    return replace(controller, config_map=config.name, is_secure=config.is_secure, has_parallelism=is_limited)


def _leased(controller: Controller, lease: Plain, now: datetime) -> Controller:
    controller = replace(controller, lease=lease.meta.name)
    if (pulse := liveness.pulse_in(lease, now)) is None:
        return replace(controller, reason="Its Lease does not say when it was renewed.")
    if pulse.is_alive:
        return replace(controller, state="alive", reason="It renews its Lease.", renewed_at=pulse.renewed_at)
    return replace(controller, state="down", reason="It has stopped renewing its Lease.", renewed_at=pulse.renewed_at)


def _deployed(controller: Controller, deployment: Plain, lease: Plain | None, now: datetime) -> Controller:
    container = controller_in(deployment)
    flags = flags_of(container)
    controller = replace(controller, deployment=deployment.meta.name, manages=managed_by(deployment))
    if version := releases.version_of_image(text(container.get("image"))):
        controller = replace(controller, version=version, version_from="image")
    elif version := releases.version_of_image(flags.get("executor-image", "")):
        controller = replace(controller, version=version, version_from="executor")

    elects = elects_a_leader(deployment)
    if deployment.spec.get("replicas") == 0:
        return replace(
            controller, state="down", reason="Its Deployment is scaled to 0.", lease=lease.meta.name if lease else ""
        )
    if lease and elects:
        return _leased(controller, lease, now)
    if deployment.status.get("readyReplicas"):
        return controller if elects else replace(controller, state="alive", reason="Its pod is ready; it has no Lease.")
    if deployment.status.get("unavailableReplicas"):
        return replace(controller, state="down", reason="None of its pods is ready.")
    return controller
