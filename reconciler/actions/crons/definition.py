"""What an action on a CronWorkflow is."""

from dataclasses import replace
from datetime import datetime
from typing import Any

import msgspec

from reconciler import Role
from reconciler.actions.definition import BaseDefinition, BaseParams, Done, NotOfferedError, Offer, Progress, Send, Wait
from reconciler.argo import CronCase
from reconciler.plans import Plan

PREFIX = "cron-"  # of an action's name, as the audit log has it


class CronDefinition(BaseDefinition):
    role = Role.OPERATOR
    title = ""  # on its button
    success = ""

    @property
    def verb(self) -> str:
        return self.name.removeprefix(PREFIX)

    def plan(self, case: CronCase, params: Any, now: datetime) -> Plan:
        """Return what the preview shows, with the first writes. It may raise `self.refusal(...)`."""
        raise NotImplementedError

    def next_step(self, case: CronCase, params: Any, progress: Progress) -> Send | Wait | Done:
        return Done()

    def refusal(self, case: CronCase, reason: str) -> NotOfferedError:
        return NotOfferedError(f"Cannot {self.verb} CronWorkflow {case.cron.full_name}. {reason}")

    def offer(self, case: CronCase, params: BaseParams, now: datetime) -> Offer:
        if case.cron.meta.deletion_timestamp:
            raise self.refusal(case, "It is being deleted.")
        plan = self.plan(case, params, now)
        return Offer(replace(plan, name=self.name, params=plan.params or msgspec.to_builtins(params), is_routine=True))
