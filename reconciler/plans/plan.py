from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from reconciler.argo import Difference
from reconciler.plans.goals import Goal
from reconciler.plans.writes import Write


class Safety(StrEnum):
    SAFE = "safe"  # may run unattended
    CONFIRM = "confirm"  # a person agrees to what it costs
    ADVICE = "advice"  # words only


@dataclass(frozen=True)
class LeftBehind:
    """Records to add to a file in the data folder before the first write."""

    file: str
    records: tuple[dict[str, str], ...]


@dataclass(frozen=True)
class Plan:
    name: str
    title: str
    effects: tuple[str, ...]  # what happens next
    costs: tuple[str, ...] = ()  # what is lost or risked
    writes: tuple[Write, ...] = ()
    goal: Goal | None = None
    params: dict[str, Any] = field(default_factory=dict)  # the action's, with names resolved
    losses: tuple[str, ...] = ()  # the things that a cost speaks of, one by one
    cautions: tuple[str, ...] = ()  # why it may not do what its name suggests
    left_behind: LeftBehind | None = None
    again: tuple[str, ...] = ()  # IDs of the nodes that run again
    instead: tuple["Plan", ...] = ()  # what would help, when this plan will not
    changes: tuple[Difference, ...] = ()  # to the spec, or values that are supplied
    later_writes: tuple[Write, ...] = ()  # of an action of several steps, as far as they can be told now
    runs_code: bool = False  # it sets an image or a value that the run's service account then acts on
    is_routine: bool = False  # an operator may run it although it has a cost
    is_ordinary: bool = False  # it costs only what anyone who asks for it expects, so nobody must type a name
    needs_admin: bool = False  # it overrides what an administrator or another controller has set

    @property
    def safety(self) -> Safety:
        """Derived, so that a plan cannot state a cost and still run unattended."""
        if not self.writes:
            return Safety.ADVICE
        return Safety.CONFIRM if self.costs else Safety.SAFE

    @property
    def every_write(self) -> tuple[Write, ...]:
        return *self.writes, *self.later_writes

    def costing(self, *costs: str) -> "Plan":
        return replace(self, costs=(*self.costs, *costs), is_ordinary=self.is_ordinary and not costs)


def advice(name: str, title: str, *steps: str) -> Plan:
    return Plan(name, title, effects=steps)


class NoPlanError(Exception):
    """Its text says why the action does not apply, and what can help."""
