"""What an action is. Each file in `catalogue` defines one, and pages, the API and commands are built from them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import msgspec

from reconciler import RefloatError, Role
from reconciler.actions.observed import state_of
from reconciler.argo import Case, Pod, Workflow
from reconciler.plans import NoPlanError, Plan, Write
from reconciler.rules import Diagnosis, Finding
from reconciler.utils import shortened

Arguments = str | Mapping[str, Any]  # parameters as they were given; bare text is the first one
_Text = Annotated[str, msgspec.Meta(max_length=128 * 1024, pattern=r"^[^\x00\ud800-\udfff]*$")]
Values = Annotated[dict[_Text, _Text], msgspec.Meta(max_length=200)]  # by name; under masking, hidden once it has ended
UNREADABLE = "It cannot be read; look at it with kubectl."


class NotOfferedError(RefloatError):
    """The action does not apply to the workflow as it is now."""


class NotStuckError(NotOfferedError):
    code = "not-stuck"


class NothingMatchesError(RefloatError):
    code = "nothing-matches"


class BaseParams(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base of an action's parameters. Annotate each field with `param`."""


def param(description: str, flag: str = "") -> msgspec.Meta:
    """Describe a parameter. Without a flag, the command takes it after the workflow's name.

    Several flags have commas between them.
    """
    return msgspec.Meta(description=description, extra={"flag": flag})


@dataclass(frozen=True)
class Offer:
    plan: Plan
    finding: Finding | None = None  # what it repairs


@dataclass(frozen=True)
class Progress:
    sent: tuple[str, ...]  # the names of the steps that were sent after the plan's own writes
    is_overdue: bool  # the action's time is up, so it should undo what it must not leave behind
    now: datetime  # by the cluster's clock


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


@dataclass(frozen=True)
class Input:
    """A field of an action's form."""

    name: str  # of a parameter, or PARAMETER.KEY for one entry of a mapping
    label: str
    present: str = ""  # what holds if it is left as it is
    hint: str = ""
    choices: tuple[tuple[str, str], ...] = ()  # each a value and its label
    kind: Literal["text", "switch", "pairs", "hidden"] = "text"
    is_required: bool = False


class BaseDefinition:
    """What the actions on workflows and on crons share. A subclass's docstring is its command's help."""

    Params: ClassVar[type[BaseParams]] = BaseParams
    summary = ""  # its line in `refloat --help`
    role = Role.ADMIN
    order = 100  # among buttons, commands and bulk actions
    has_follow_ups = False  # once it has worked, safe repairs of what it left may run unasked
    timeout: timedelta | None = None  # how long `next_step` may wait; None for an action of one step
    poll_seconds = 1.0
    holds_the_run = False  # it keeps the run suspended between its steps, so any process that may write sees it through
    survives_lost_answers = False  # planning it afresh repeats no write on a pod or a task result
    folded_title = ""  # with one, its form is shut under that title until something is filled in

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
            field.name: schema[field.name] | next(meta.extra for meta in field.type.__metadata__ if meta.extra)
            for field in msgspec.structs.fields(self.Params)
        }

    def plain_inputs(self) -> list[Input]:
        """Return its form where no one run is in view."""
        kinds: dict[object, Any] = {"boolean": "switch", "object": "pairs"}
        return [
            Input(
                name,
                field["description"],
                kind=kinds.get(field.get("type"), "text"),
                is_required="default" not in field,
            )
            for name, field in self.fields.items()
        ]

    def holds_values(self, name: str) -> bool:
        """Whether this parameter, or the one of which this is an entry, is a mapping of the user's own values."""
        return self.fields.get(name.partition(".")[0], {}).get("type") == "object"

    def lacks_a_parameter(self, given: Collection[str]) -> bool:
        return any("default" not in field and name not in given for name, field in self.fields.items())

    def parse(self, given: Arguments) -> BaseParams:
        if isinstance(given, str):
            given = dict.fromkeys(self.Params.__struct_fields__[:1], given) if given else {}
        try:
            return msgspec.convert(given, self.Params, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise RefloatError(f"The parameters of {self.name} are wrong: {error}.") from None


class Definition(BaseDefinition):
    """An action on a workflow."""

    is_in_bulk_bar = True
    needs_stuck_run = False
    reaches_archive = False
    closes_incidents = True
    success = ""  # what its goal shows, as a sentence

    def why_not(self, workflow: Workflow) -> str:
        """Say why it does not apply to this workflow, or return nothing."""
        return ""

    def plan(self, diagnosis: Diagnosis, params: Any, now: datetime) -> Plan:
        """Return what the preview shows, with the first writes. It may raise NoPlanError."""
        raise NotImplementedError

    def next_step(self, case: Case, params: Any, progress: Progress) -> Send | Wait | Done:
        """Decide what follows the plan's writes. It is asked again after each step, conflict and restart."""
        return Done()

    def clean_up(self, case: Case, params: Any, now: datetime) -> tuple[Write, ...]:
        """Return the writes that leave the run sound after `next_step` raised NoPlanError, or a write failed."""
        return ()

    def inputs(self, workflow: Workflow, pods: Mapping[str, Pod], given: Mapping[str, Any]) -> list[Input]:
        """Return its form for this run, whose pods are by node ID."""
        return self.plain_inputs()

    def reads_templates(self, params: Any) -> bool:
        """Whether `plan` needs the run's templates and its controller's settings, also for a run that has ended."""
        return False

    def outcome(self, workflow: Workflow) -> str:
        """Report that it worked, from the workflow as it was then seen."""
        return state_of(workflow) if workflow.is_completed else f"{self.success} {state_of(workflow)}".lstrip()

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
        try:
            plan = self.plan(diagnosis, params, now)
        except NoPlanError as error:
            raise self.refusal(workflow, str(error)) from None
        needs_admin = plan.needs_admin or self.role is Role.ADMIN
        given = plan.params or msgspec.to_builtins(params)
        return Offer(replace(plan, name=self.name, params=given, is_routine=True, needs_admin=needs_admin))


def pairs_in(lines: Iterable[str]) -> dict[str, str]:
    """Read entries of a mapping that are written NAME=VALUE."""
    pairs = {}
    for line in lines:
        name, equals, value = line.partition("=")
        if not (equals and (name := name.strip())):
            raise RefloatError(f"{shortened(line, 40)!r} is not written NAME=VALUE.")
        if name in pairs:
            raise RefloatError(f"{shortened(name, 40)!r} was given twice.")
        pairs[name] = value
    return pairs
