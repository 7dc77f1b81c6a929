import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from reconciler.argo import BAD, Case, Node, Retries, mapping
from reconciler.plans.remedies import shutdown
from reconciler.rules import Finding, evidence, facts, rule
from reconciler.utils import quoted, shortened

_ALIKE = 10
_AS_GOOD_AS_NONE = 1000  # a limit that people write to mean "for ever"
_FLOOR = timedelta(hours=1)
_PARTICULARS = re.compile(r"(?<!exit code )\b\d+\b")  # IDs, addresses and times differ between attempts


@rule("A step retries without end", grace=timedelta(hours=1), rank=59, remedies=("stop-run",))
def retries_without_end(case: Case, now: datetime) -> Finding | None:
    """A step has no retry limit and keeps failing in the same way, so the run never ends.

    ## Why it happens

    A `retryStrategy` without a `limit` retries for ever, and each attempt looks like healthy work.

    ## How Refloat knows

    At least the last ten attempts have failed with the same message, over an hour or more, and no limit below 1,000,
    `maxDuration` or workflow deadline will stop them. Some workflows poll this way on purpose, so the finding is only
    ever likely. Mute it for those, or give them a deadline.

    ## What to do

    - **Stop the run** (`stop-run`). Its exit handlers still run. Then fix the failure, and set a `limit`. If the cause
      lies outside the workflow, fixing that lets the next attempt succeed instead.
    """
    workflow = case.workflow
    if workflow.is_terminal or workflow.shutdown or workflow.effective_spec.get("activeDeadlineSeconds") is not None:
        return None
    loops = [(retry, alike) for retry, alike in _loops(case) if now - facts.since(case, alike[0].started_at) >= _FLOOR]
    if not loops or workflow.spec.get("suspend") is True:
        return None
    return Finding(
        since=min(facts.since(case, alike[0].started_at) for _, alike in loops),
        cause="Retries have no limit",
        summary=f"Step {quoted(retry.label for retry, _ in loops)} keeps failing in the same way, with no retry limit.",
        evidence=evidence(
            *(
                f'The last {len(alike):,} attempts of "{retry.label}" ended with: {shortened(alike[-1].message)}'
                for retry, alike in loops[:5]
            )
        ),
        nodes=tuple(retry.id for retry, _ in loops),
        remedies=(shutdown.stop_as_remedy(case),),
        doubts=("It may be polling on purpose, until something outside is ready.",),
    )


def _loops(case: Case) -> Iterator[tuple[Node, list[Node]]]:
    """Each endless Retry node, with its latest attempts that failed alike."""
    for node in case.workflow.live_nodes:
        if node.type != "Retry" or len(node.children) < _ALIKE:
            continue
        retries = Retries.of(case.workflow, node)
        is_limited = "limit" in retries.strategy and (retries.limit or 0) < _AS_GOOD_AS_NONE
        has_deadline = mapping(retries.strategy, "backoff").get("maxDuration") or retries.strategy.get("expression")
        if is_limited or has_deadline:
            continue
        alike: list[Node] = []
        for attempt in (attempt for attempt in retries.attempts if attempt.phase in BAD):
            alike = alike if alike and _gist(alike[-1]) == _gist(attempt) else []
            alike.append(attempt)
        if len(alike) >= _ALIKE:
            yield node, alike


def _gist(attempt: Node) -> str:
    return _PARTICULARS.sub("", attempt.message[:500])
