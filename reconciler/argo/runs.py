"""What one workflow means to the others. It is small, so that one can be kept of every run."""

from dataclasses import dataclass

from reconciler.argo import keys
from reconciler.argo.claims import Hold, Wait, holds_of, only_waits_for_locks, waits_of
from reconciler.argo.nodes import TERMINAL
from reconciler.argo.types import Time
from reconciler.argo.workflow import Workflow

_POSTPONED = "Workflow processing has been postponed"


@dataclass(frozen=True, slots=True)
class Run:
    namespace: str
    name: str
    uid: str
    phase: str
    instance: str
    cron: str
    is_completed: bool
    created_at: Time | None
    finished_at: Time | None
    started_at: Time | None = None
    priority: int = 0
    is_paused: bool = False  # by `spec.suspend`
    is_postponed: bool = False  # by its controller's parallelism
    has_gc_finalizer: bool = False
    holds: tuple[Hold, ...] = ()
    waits: tuple[Wait, ...] = ()
    idle_since: Time | None = None  # set while it does nothing but wait for locks

    @classmethod
    def of(cls, workflow: Workflow) -> "Run":
        meta, status = workflow.meta, workflow.status
        has_ended, is_paused = workflow.is_completed and workflow.is_terminal, workflow.spec.get("suspend") is True
        waits = () if workflow.is_terminal else waits_of(workflow)
        priority = workflow.spec.get("priority")
        return cls(
            namespace=meta.namespace,
            name=meta.name,
            uid=meta.uid,
            phase=status.phase,
            instance=meta.labels.get(keys.INSTANCE, ""),
            cron=workflow.cron,
            is_completed=workflow.is_completed,
            created_at=meta.creation_timestamp,
            finished_at=status.finished_at,
            started_at=status.started_at,
            priority=priority if type(priority) is int else 0,
            is_paused=is_paused,
            is_postponed=is_postponed(workflow),
            has_gc_finalizer=keys.GC_FINALIZER in meta.finalizers,
            holds=() if has_ended else holds_of(workflow),
            waits=waits,
            idle_since=workflow.last_step_at if waits and not is_paused and only_waits_for_locks(workflow) else None,
        )

    @property
    def key(self) -> tuple[str, str]:
        return self.namespace, self.name

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def has_ended(self) -> bool:
        """Argo is done with it, and so should have released its locks."""
        return self.is_completed and self.phase in TERMINAL


def is_postponed(workflow: Workflow) -> bool:
    return workflow.status.phase == "Pending" and workflow.status.message.startswith(_POSTPONED)
