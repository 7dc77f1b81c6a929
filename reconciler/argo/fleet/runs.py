"""What one workflow means to the others. It is small, so that one can be kept of every run."""

from dataclasses import dataclass

from reconciler.argo.fleet.claims import Hold, LockWait, holds_of, lock_waits_of, only_waits_for_locks
from reconciler.argo.objects import TERMINAL, Kind, Time, Workflow, keys
from reconciler.argo.spec.children import awaited_children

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
    waits: tuple[LockWait, ...] = ()
    idle_since: Time | None = None  # set while it does nothing but wait for locks
    parent: str = ""  # the workflow that owns it
    children: tuple[str, ...] = ()  # how the names begin of the workflows for which alone it waits
    stalled_since: Time | None = None  # set from its diagnosis, while it is stuck and none of its containers works

    @classmethod
    def of(cls, workflow: Workflow) -> "Run":
        meta = workflow.meta
        has_ended = workflow.is_completed and workflow.is_terminal
        is_paused = workflow.spec.get("suspend") is True
        waits = () if workflow.is_terminal else lock_waits_of(workflow)
        priority = workflow.spec.get("priority")
        return cls(
            namespace=meta.namespace,
            name=meta.name,
            uid=meta.uid,
            phase=workflow.status.phase,
            instance=workflow.instance,
            cron=workflow.cron,
            is_completed=workflow.is_completed,
            created_at=meta.creation_timestamp,
            finished_at=workflow.status.finished_at,
            started_at=workflow.status.started_at,
            priority=priority if type(priority) is int else 0,
            is_paused=is_paused,
            is_postponed=is_postponed(workflow),
            has_gc_finalizer=keys.GC_FINALIZER in meta.finalizers,
            holds=() if has_ended else holds_of(workflow),
            waits=waits,
            idle_since=workflow.last_step_at if waits and not is_paused and only_waits_for_locks(workflow) else None,
            parent=owner.name if (owner := meta.owner(Kind.WORKFLOW)) else "",
            children=awaited_children(workflow),
        )

    def is_parent_of(self, run: "Run") -> bool:
        if run.namespace != self.namespace or run.key == self.key or run.parent not in ("", self.name):
            return False
        is_younger = not (run.created_at and self.created_at) or run.created_at >= self.created_at
        is_named = any(prefix and run.name.startswith(prefix) for prefix in self.children)
        return bool(run.parent) or (is_named and is_younger)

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
