"""What an action is. Each file in `catalogue` defines one, and pages, the API and commands are built from them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, ClassVar

import msgspec

from reconciler import RefloatError, Role
from reconciler.argo import Case, Workflow
from reconciler.plans import Plan, Write
from reconciler.rules import Diagnosis, Finding

Arguments = str | Mapping[str, Any]  # parameters as they were given; bare text is the first one
UNREADABLE = "It cannot be read; look at it with kubectl."


class NotOfferedError(RefloatError):
    """The action does not apply to the workflow as it is now."""


class NotStuckError(NotOfferedError):
    pass


class BaseParams(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base of an action's parameters. Annotate each field with `param`."""


def param(description: str, flag: str = "") -> msgspec.Meta:
    """Describe a parameter. Without a flag, the command takes it after the workflow's name."""
    return msgspec.Meta(description=description, extra={"flag": flag})


@dataclass(frozen=True)
class Offer:
    plan: Plan
    finding: Finding | None = None  # what it repairs


@dataclass(frozen=True)
class Progress:
    sent: tuple[str, ...]  # the names of the steps that were sent after the plan's own writes
    is_overdue: bool  # the action's time is up, so it should undo what it must not leave behind


@dataclass(frozen=True)
class Send:
    name: str
    writes: tuple[Write, ...]


@dataclass(frozen=True)
class Wait:
    reason: str  # completes "It waited until ..."


@dataclass(frozen=True)
class Done:
    """Nothing is left to write, so the plan's goal is checked."""


class BaseDefinition:
    """What the actions on workflows and on crons share. A subclass's docstring is its command's help."""

    Params: ClassVar[type[BaseParams]] = BaseParams
    summary = ""  # its line in `refloat --help`
    role = Role.ADMIN
    order = 100  # among buttons, commands and bulk actions
    has_follow_ups = False  # once it has worked, safe repairs of what it left may run unasked
    timeout: timedelta | None = None  # how long `next_step` may wait; None for an action of one step
    poll_seconds = 1.0

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def verb(self) -> str:
        return self.name.replace("-", " ")

    @cached_property
    def fields(self) -> dict[str, dict[str, Any]]:
        """Return the JSON Schema of each parameter, with `flag` added."""
        schema = msgspec.json.schema(self.Params)["$defs"][self.Params.__name__]["properties"]
        return {
            field.name: schema[field.name] | field.type.__metadata__[0].extra
            for field in msgspec.structs.fields(self.Params)
        }

    def parse(self, given: Arguments) -> BaseParams:
        if isinstance(given, str):
            given = dict.fromkeys(self.Params.__struct_fields__[:1], given) if given else {}
        try:
            return msgspec.convert(given, self.Params, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise RefloatError(f"The parameters of {self.name} are wrong: {error}.") from None


class Definition(BaseDefinition):
    """An action on a workflow."""

    is_button = False  # otherwise it is under "More"
    is_in_bulk_bar = True
    needs_stuck_run = False
    reaches_archive = False
    closes_incidents = True
    success = "Argo took it up, and the run went on."

    def why_not(self, workflow: Workflow) -> str:
        """Say why it does not apply to this workflow, or return nothing."""
        return ""

    def plan(self, diagnosis: Diagnosis, params: Any, now: datetime) -> Plan:
        """Return what the preview shows, with the first writes. It may raise `self.refusal(...)`."""
        raise NotImplementedError

    def next_step(self, case: Case, params: Any, progress: Progress) -> Send | Wait | Done:
        """Decide what follows the plan's writes. It is asked again after each step, conflict and restart."""
        return Done()

    def outcome(self, workflow: Workflow) -> str:
        """Return the sentence that reports that it worked."""
        if workflow.is_deleting and workflow.is_completed:
            return "The write took effect, and the workflow is still being deleted."
        return f"The workflow has finished as {workflow.status.phase}." if workflow.is_completed else self.success

    def afterwards(self, case: Case, now: datetime) -> Case:
        """Add what the rules should know of this action when they next judge the run."""
        return case

    def suggestions(self, workflow: Workflow) -> list[str]:
        """Return values of the first parameter that each get a link of their own."""
        return []

    def refusal(self, workflow: Workflow, reason: str) -> NotOfferedError:
        return NotOfferedError(f"Cannot {self.verb} {workflow.full_name}. {reason}")

    def check(self, diagnosis: Diagnosis, params: Any) -> None:
        """Raise unless it applies."""
        if reason := self.why_not(diagnosis.case.workflow):
            raise self.refusal(diagnosis.case.workflow, reason)

    def offer(self, diagnosis: Diagnosis, params: BaseParams, now: datetime) -> Offer:
        workflow = diagnosis.case.workflow
        if workflow.is_archived and not self.reaches_archive:
            raise NotOfferedError("This run has left the cluster, so it can only be repaired, retried or resubmitted.")
        if workflow.is_gone:
            raise NotOfferedError(f"{workflow.full_name} has been deleted, so there is nothing to act on.")
        self.check(diagnosis, params)
        plan = self.plan(diagnosis, params, now)
        needs_admin = plan.needs_admin or self.role is Role.ADMIN
        given = plan.params or msgspec.to_builtins(params)
        return Offer(replace(plan, name=self.name, params=given, is_routine=True, needs_admin=needs_admin))
