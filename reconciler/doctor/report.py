"""What the doctor makes of a reading, for one actor. These fields are the keys of its JSON."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Literal

from reconciler import Actor
from reconciler.argo import Access, Controller, Kind
from reconciler.doctor.exposure import Exposure, exposures_of
from reconciler.doctor.reading import DoctorReading
from reconciler.doctor.rights import Ability, Where, rbac_for
from reconciler.doctor.risks import Risk

_UNSEEN_NAMESPACE = "CONTROLLER-NAMESPACE"


@dataclass(frozen=True)
class ControllerReport(Controller):
    """Its namespace and names are empty when the actor may not see them."""

    needs_attention: bool = False
    exposures: list[Exposure] = field(default_factory=list)


@dataclass(frozen=True)
class Right:
    purpose: str
    state: Literal["granted", "lacking", "unknown"]
    lacks: list[str]
    is_cluster_wide: bool
    needs_attention: bool


@dataclass(frozen=True)
class DoctorReport:
    user: str
    read_at: datetime
    problems: list[str]  # why workflows could not be listed
    needs_attention: bool
    controllers: list[ControllerReport]
    is_search_complete: bool
    rights: list[Right]
    rbac: str
    risks: list[Risk]


def report_on(reading: DoctorReading, actor: Actor) -> DoctorReport:
    controllers = [
        _report(controller, reading, actor) for controller in reading.controllers if _concerns(controller, actor)
    ]
    abilities = {
        ability: None if lacking is None else _as_seen(ability, lacking, actor)
        for ability, lacking in reading.lacking.items()
        if not (actor.is_read_only and ability.writes)
    }
    rights = [_right(ability, lacking, reading) for ability, lacking in abilities.items()]
    risks = sorted((risk for risk in reading.risks if actor.sees(risk.namespace)), key=lambda risk: not risk.is_certain)
    alarms = [controller.needs_attention for controller in controllers] + [right.needs_attention for right in rights]
    return DoctorReport(
        user=reading.user,
        read_at=reading.read_at,
        problems=gaps_in(reading, Kind.WORKFLOW, actor),
        needs_attention=any(alarms)
        or any(risk.is_certain for risk in risks)
        or (reading.is_search_complete and not reading.controllers),
        controllers=controllers,
        is_search_complete=reading.is_search_complete,
        rights=rights,
        rbac="\n".join(rbac_for((access for ability in abilities.values() for access in ability or ()), reading.user)),
        risks=risks,
    )


def gaps_in(reading: DoctorReading, kind: Kind, actor: Actor) -> list[str]:
    return [why for (gap, place), why in reading.gaps.items() if gap is kind and (not place or actor.sees(place))]


def _concerns(controller: Controller, actor: Actor) -> bool:
    return actor.sees(controller.namespace) or not controller.manages or actor.sees(controller.manages)


def _report(controller: Controller, reading: DoctorReading, actor: Actor) -> ControllerReport:
    # A Lease outlives its controller. One that is down matters only if something still counts on it.
    runs = (run for run in reading.fleet.runs.values() if not run.is_completed and actor.sees(run.namespace))
    alive = [controller for controller in reading.controllers if controller.state == "alive"]
    is_missed = controller.state == "down" and (
        bool(controller.deployment)
        or not alive
        or any(
            controller.may_run(*place) and not any(controller.may_run(*place) for controller in alive)
            for place in {(run.namespace, run.instance) for run in runs}
        )
    )
    report = ControllerReport(**asdict(controller), needs_attention=is_missed, exposures=exposures_of(controller))
    if actor.sees(controller.namespace):
        return report
    return replace(report, namespace="", name="", deployment="", lease="", config_map="")


def _as_seen(ability: Ability, lacking: list[Access], actor: Actor) -> list[Access]:
    seen = [access for access in lacking if not access.namespace or actor.sees(access.namespace)]
    if ability.where is not Where.CONTROLLER:
        return seen
    return seen + sorted({access._replace(namespace=_UNSEEN_NAMESPACE) for access in lacking if access not in seen})


def _right(ability: Ability, lacking: list[Access] | None, reading: DoctorReading) -> Right:
    verbs = defaultdict(list)
    for access in lacking or ():
        verbs[access.resource, access.namespace].append(access.verb)
    lacks = [
        f"{', '.join(wanted)} {resource} {f'in {place}' if place else 'cluster-wide'}"
        for (resource, place), wanted in verbs.items()
    ]
    is_cluster_wide = ability.where is Where.CLUSTER
    # Whoever is confined to some namespaces is not expected to have rights beyond them.
    is_optional = ability.is_optional or (ability.where is not Where.SERVED and "" not in reading.served)
    if lacking is None:
        return Right(ability.purpose, "unknown", [], is_cluster_wide, needs_attention=False)
    return Right(
        ability.purpose, "lacking" if lacks else "granted", lacks, is_cluster_wide, bool(lacks) and not is_optional
    )
