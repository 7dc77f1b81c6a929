"""Finding an action by its name, and asking it for a plan."""

import importlib
import pkgutil
from dataclasses import replace
from datetime import datetime
from functools import cache

from reconciler.actions import catalogue
from reconciler.actions.definition import Arguments, Definition, NotOfferedError, Offer
from reconciler.actions.remedy import Remedy
from reconciler.plans import within_reach
from reconciler.rules import Diagnosis

ON_A_STEP = "-step"  # an action whose name ends so is a verb of `refloat step`


@cache
def definitions() -> dict[str, Definition]:
    """Return the catalogue by name, in the order in which people see it."""
    found: list[Definition] = [
        importlib.import_module(f"{catalogue.__name__}.{module.name}").Action(module.name.replace("_", "-"))
        for module in pkgutil.iter_modules(catalogue.__path__)
    ]
    return {definition.name: definition for definition in sorted(found, key=lambda definition: definition.order)}


def with_own_commands() -> dict[str, Definition]:
    return {name: definition for name, definition in definitions().items() if not name.endswith(ON_A_STEP)}


def definition_of(name: str) -> Definition:
    """Any name that is not in the catalogue is taken for a remedy's."""
    return definitions().get(name) or Remedy(name)


def offer(diagnosis: Diagnosis, name: str, arguments: Arguments = "", *, now: datetime) -> Offer:
    definition = definition_of(name)
    workflow = diagnosis.case.workflow
    try:
        chosen = definition.offer(diagnosis, definition.parse(arguments), now)
    except RecursionError:
        raise NotOfferedError(
            f"{workflow.full_name} is nested too deeply to plan this; look at it with kubectl."
        ) from None
    return replace(chosen, plan=within_reach(chosen.plan, workflow))
