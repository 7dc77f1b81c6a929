"""Argo's labels, annotations and finalizers, and Refloat's one."""

_PREFIX = "workflows.argoproj.io/"

ARCHIVING = _PREFIX + "workflow-archiving-status"
CLUSTER_TEMPLATE = _PREFIX + "cluster-workflow-template"
COMPLETED = _PREFIX + "completed"
COMPONENT = _PREFIX + "component"
CRON = _PREFIX + "cron-workflow"
GC_FINALIZER = _PREFIX + "artifact-gc"
INSTANCE = _PREFIX + "controller-instanceid"
NODE_ID = _PREFIX + "node-id"
NODE_NAME = _PREFIX + "node-name"
PHASE = _PREFIX + "phase"
REPORTED = _PREFIX + "report-outputs-completed"
TEMPLATE = _PREFIX + "workflow-template"
WORKFLOW = _PREFIX + "workflow"

EXEMPT = "refloat/exempt"
