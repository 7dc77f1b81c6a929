"""What a `retryStrategy` makes Argo do after an attempt has failed."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from reconciler.argo.objects import BAD, Json, Node, Workflow, mapping, text
from reconciler.argo.spec.templates import template_of
from reconciler.utils import parse_duration

_COVERED = {"Always": BAD, "OnFailure": {"Failed"}, "OnError": {"Error"}}
_BACKOFF_PART = re.compile(r"\b(\d{1,9}) ([dhms])")  # as in "Backoff for 2 minutes 30 seconds"


@dataclass(frozen=True)
class Retries:
    node: Node
    attempts: tuple[Node, ...]
    strategy: Json

    @classmethod
    def of(cls, workflow: Workflow, retry: Node) -> "Retries":
        attempts: list[Node] = []
        while attempt := workflow.nodes_by_name.get(f"{retry.name}({len(attempts)})"):
            attempts.append(attempt)
        template = template_of(workflow, retry) or (template_of(workflow, attempts[0]) if attempts else None)
        strategy = mapping(workflow.effective_spec, "templateDefaults", "retryStrategy") | mapping(
            template, "retryStrategy"
        )
        return cls(retry, tuple(attempts), strategy or mapping(workflow.effective_spec, "retryStrategy"))

    @property
    def limit(self) -> int | None:
        """None when there is none, or it comes from a parameter."""
        written = str(self.strategy.get("limit", ""))
        return int(written[:9]) if written.isdecimal() else None

    @property
    def is_used_up(self) -> bool:
        return self.limit is not None and len(self.attempts) > self.limit

    @property
    def policy(self) -> str:
        return text(self.strategy.get("retryPolicy")) or ("Always" if self.strategy.get("expression") else "OnFailure")

    def covers(self, phase: str) -> bool:
        """False only where the policy rules the phase out for certain."""
        return not self.strategy or phase in _COVERED.get(self.policy, BAD)

    @property
    def is_conditional(self) -> bool:
        """Whether the answer also depends on something that only the controller evaluates."""
        has_open_limit = "limit" in self.strategy and self.limit is None
        has_condition = self.strategy.get("expression") or mapping(self.strategy, "backoff").get("maxDuration")
        return not self.strategy or self.policy not in _COVERED or has_open_limit or bool(has_condition)

    def is_out_of_time(self, now: datetime) -> bool:
        allowed = argo_duration(mapping(self.strategy, "backoff").get("maxDuration"))
        started_at = self.attempts[0].started_at if self.attempts else None
        return allowed is not None and started_at is not None and now - started_at > allowed

    @property
    def backoff(self) -> tuple[timedelta, timedelta] | None:
        """The length in the node's message, and how much longer it can be, since Argo leaves out the small units."""
        parts = _BACKOFF_PART.findall(self.node.message[:200])
        length = argo_duration("".join(number + unit for number, unit in parts))
        return None if length is None else (length, parse_duration(f"1{parts[-1][1]}"))


def argo_duration(written: object) -> timedelta | None:
    """A bare number is seconds. None for what cannot be read, such as a parameter."""
    source = str(written or "")[:100]
    with suppress(ValueError):
        return parse_duration(f"{source}s" if source.isdecimal() else source)
    return None
