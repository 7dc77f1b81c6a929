"""Objects that are not watched, since few matter, and that a Case needs looked up."""

from collections.abc import Iterator

from reconciler.argo.analysis.standstill import unnoticed_endings
from reconciler.argo.case import Case
from reconciler.argo.fleet.fleet import Need, template_reference
from reconciler.argo.fleet.runs import is_postponed
from reconciler.argo.objects import Kind, Pod, keys, mapping, mappings, text
from reconciler.conf import Settings


def needs_of(case: Case) -> Iterator[Need]:
    workflow = case.workflow
    if workflow.is_gone or is_settled(case):
        return
    is_in_doubt = not workflow.is_completed and _may_be_unattended(case)
    has_calls = any(node.type in ("HTTP", "Plugin") for node in workflow.live_nodes)
    if is_in_doubt or has_calls or template_reference(workflow):
        for namespace in controller_namespaces(workflow.namespace, case.fleet.settings):
            yield Need(Kind.DEPLOYMENT, namespace)
            yield Need(Kind.CONFIG_MAP, namespace)
            if is_in_doubt:
                yield Need(Kind.LEASE, namespace)
    if workflow.is_deleting or is_postponed(workflow):
        yield Need(Kind.NAMESPACE, "", workflow.namespace)
    if has_calls:
        yield Need(Kind.TASK_SET, workflow.namespace, workflow.name)
    for pod in case.pods:
        if pod.phase == "Pending" and pod.host:
            yield Need(Kind.EVENT, workflow.namespace)
        if pod.host and not pod.has_ended and _may_be_on_a_lost_node(case, pod):
            yield Need(Kind.KUBE_NODE, "", pod.host)
    for entry in mappings(mapping(workflow.status.synchronization, "semaphore").get("waiting")):
        yield from filter(None, [limit_of(text(entry.get("semaphore")))])


def limit_of(lock: str) -> Need | None:
    """The ConfigMap that holds the limit of a semaphore."""
    namespace, source, name, *_ = f"{lock}//".split("/")
    return Need(Kind.CONFIG_MAP, namespace, name) if source == "ConfigMap" and name else None


def depends_on_other_runs(case: Case) -> bool:
    workflow = case.workflow
    is_queued = workflow.status.phase in ("", "Pending") or any(node.awaited_lock for node in workflow.live_nodes)
    return is_queued and not workflow.is_gone


def controller_namespaces(namespace: str, settings: Settings) -> set[str]:
    """Where the controller of a workflow in this namespace is looked for."""
    return set(settings.controller_homes) | (set() if settings.controller_configmap else {namespace})


def _may_be_on_a_lost_node(case: Case, pod: Pod) -> bool:
    """Reading the node of every pod would cost too much. Kubernetes marks those of a silent node as not ready."""
    node = case.workflow.nodes.get(pod.node_id)
    is_overdue = pod.meta.deletion_timestamp is not None or (node is not None and not node.is_live)
    return is_overdue or pod.is_unready or pod.phase != "Running"


def _may_be_unattended(case: Case) -> bool:
    """It waits for its controller to act, and so its controller's settings and health matter."""
    return bool(unnoticed_endings(case) or case.workflow.shutdown) or not case.is_at_work or depends_on_other_runs(case)


def is_settled(case: Case) -> bool:
    """Nothing more can go wrong with it until it changes, so a watcher need not keep it."""
    workflow = case.workflow
    is_awaited = workflow.meta.labels.get(keys.ARCHIVING) == "Pending" or "ttlStrategy" in workflow.effective_spec
    has_pod = any(not pod.has_ended or pod.meta.finalizers for pod in case.pods)
    return workflow.is_completed and not (workflow.meta.finalizers or workflow.live_nodes or has_pod or is_awaited)
