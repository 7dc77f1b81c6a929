"""What the doctor makes of a survey, for one actor. These fields are the keys of its JSON."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Literal

from reconciler.actors import Actor
from reconciler.argo.controllers.installations import Controller
from reconciler.argo.objects.kinds import Kind
from reconciler.argo.objects.rbac import Access
from reconciler.doctor.exposure import Exposure, exposures_of
from reconciler.doctor.reading import Survey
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
class Checkup:
    user: str
    read_at: datetime
    problems: list[str]  # why workflows could not be listed
    needs_attention: bool
    controllers: list[ControllerReport]
    is_search_complete: bool
    rights: list[Right]
    rbac: str
    risks: list[Risk]


def check_up(survey: Survey, actor: Actor) -> Checkup:
    controllers = [_report(each, survey, actor) for each in survey.controllers if _concerns(each, actor)]
    abilities = {
        ability: None if lacking is None else _as_seen(ability, lacking, actor)
        for ability, lacking in survey.lacking.items()
        if not (actor.is_read_only and ability.writes)
    }
    rights = [_right(ability, lacking, survey) for ability, lacking in abilities.items()]
    risks = sorted((each for each in survey.risks if actor.sees(each.namespace)), key=lambda each: not each.is_certain)
    alarms = [each.needs_attention for each in controllers] + [each.needs_attention for each in rights]
    return Checkup(
        user=survey.user,
        read_at=survey.read_at,
        problems=gaps_in(survey, Kind.WORKFLOW, actor),
        needs_attention=any(alarms)
        or any(each.is_certain for each in risks)
        or (survey.is_search_complete and not survey.controllers),
        controllers=controllers,
        is_search_complete=survey.is_search_complete,
        rights=rights,
        rbac="\n".join(rbac_for((access for each in abilities.values() for access in each or ()), survey.user)),
        risks=risks,
    )


def gaps_in(survey: Survey, kind: Kind, actor: Actor) -> list[str]:
    return [why for (each, place), why in survey.gaps.items() if each is kind and (not place or actor.sees(place))]


def _concerns(controller: Controller, actor: Actor) -> bool:
    return actor.sees(controller.namespace) or not controller.manages or actor.sees(controller.manages)


def _report(controller: Controller, survey: Survey, actor: Actor) -> ControllerReport:
    # A Lease outlives its controller. One that is down matters only if something still counts on it.
    runs = (run for run in survey.fleet.runs.values() if not run.is_completed and actor.sees(run.namespace))
    alive = [each for each in survey.controllers if each.state == "alive"]
    is_missed = controller.state == "down" and (
        bool(controller.deployment)
        or not alive
        or any(
            controller.may_run(*place) and not any(each.may_run(*place) for each in alive)
            for place in {(run.namespace, run.instance) for run in runs}
        )
    )
    report = ControllerReport(**asdict(controller), needs_attention=is_missed, exposures=exposures_of(controller))
    if actor.sees(controller.namespace):
        return report
    return replace(report, namespace="", name="", deployment="", lease="", config_map="")


def _as_seen(ability: Ability, lacking: list[Access], actor: Actor) -> list[Access]:
    seen = [each for each in lacking if not each.namespace or actor.sees(each.namespace)]
    if ability.where is not Where.CONTROLLER:
        return seen
    return seen + sorted({each._replace(namespace=_UNSEEN_NAMESPACE) for each in lacking if each not in seen})


def _right(ability: Ability, lacking: list[Access] | None, survey: Survey) -> Right:
    verbs = defaultdict(list)
    for access in lacking or ():
        verbs[access.resource, access.namespace].append(access.verb)
    lacks = [
        f"{', '.join(wanted)} {resource} {f'in {place}' if place else 'cluster-wide'}"
        for (resource, place), wanted in verbs.items()
    ]
    is_cluster_wide = ability.where is Where.CLUSTER
    # Whoever is confined to some namespaces is not expected to have rights beyond them.
    is_optional = ability.is_optional or (ability.where is not Where.SERVED and "" not in survey.served)
    if lacking is None:
        return Right(ability.purpose, "unknown", [], is_cluster_wide, needs_attention=False)
    return Right(
        ability.purpose, "lacking" if lacks else "granted", lacks, is_cluster_wide, bool(lacks) and not is_optional
    )
