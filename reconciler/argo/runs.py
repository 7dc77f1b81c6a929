"""What one workflow means to the others. It is small, so that one can be kept of every run."""

from dataclasses import dataclass
from datetime import datetime

from reconciler.argo import keys
from reconciler.argo.workflow import Workflow


@dataclass(frozen=True, slots=True)
class Run:
    namespace: str
    name: str
    uid: str
    phase: str
    instance: str
    cron: str
    is_completed: bool
    created_at: datetime | None
    finished_at: datetime | None

    @classmethod
    def of(cls, workflow: Workflow) -> "Run":
        meta, status = workflow.meta, workflow.status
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
        )
