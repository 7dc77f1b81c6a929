"""Argo's labels, annotations and finalizers, and Refloat's own."""

_PREFIX = "workflows.argoproj.io/"

ARCHIVING = _PREFIX + "workflow-archiving-status"
CLUSTER_TEMPLATE = _PREFIX + "cluster-workflow-template"
COMPLETED = _PREFIX + "completed"
COMPONENT = _PREFIX + "component"
CREATORS = tuple(_PREFIX + name for name in ("creator-preferred-username", "creator-email", "creator"))
CRON = _PREFIX + "cron-workflow"
DESCRIPTION = _PREFIX + "description"
GC_FINALIZER = _PREFIX + "artifact-gc"
INSTANCE = _PREFIX + "controller-instanceid"
LAST_USED_SCHEDULE = "cronworkflows.argoproj.io/last-used-schedule"
NODE_ID = _PREFIX + "node-id"
NODE_NAME = _PREFIX + "node-name"
PARALLELISM_LIMIT = _PREFIX + "parallelism-limit"
PHASE = _PREFIX + "phase"
REPORTED = _PREFIX + "report-outputs-completed"
SCHEDULED_TIME = _PREFIX + "scheduled-time"
STATUS_FINALIZER = _PREFIX + "status"
TEMPLATE = _PREFIX + "workflow-template"
TITLE = _PREFIX + "title"
WORKFLOW = _PREFIX + "workflow"

DONE_BY = "refloat/done-by"
LIMIT = "refloat/limit"
EXEMPT = "refloat/exempt"
HOLD = "refloat/hold"
STOPPING = "refloat/stopping"  # a label on a pod that Refloat has hidden from the controller
KEEP_RESULT = "refloat/keep-result"  # a finalizer that holds a deleted pod until Argo has read how it ended

KUBEFLOW_NAME = "pipelines.kubeflow.org/run_name"
# Kubeflow Pipelines deletes a run that has the first, or whose second names a run that it no longer knows.
KUBEFLOW_PERSISTED = "pipeline/persistedFinalState"
KUBEFLOW_RUN = "pipeline/runid"


def is_argos(key: str) -> bool:
    return key.startswith(_PREFIX)
