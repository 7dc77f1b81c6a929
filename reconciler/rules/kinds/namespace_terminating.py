from datetime import datetime, timedelta

from reconciler.argo import Case, Kind, uncollected
from reconciler.plans.remedies import finalizers
from reconciler.rules import Finding, evidence, facts, rule
from reconciler.utils import count, listed


@rule("Namespace stuck in Terminating", grace=timedelta(minutes=5), rank=5, remedies=("release",))
def namespace_terminating(case: Case, now: datetime) -> Finding | None:
    """A deleted namespace stays Terminating, because finalizers still hold its workflows.

    ## Why it happens

    Argo collects a deleted workflow's artifacts with a new pod, and Kubernetes creates nothing in a namespace that is
    being deleted. The workflow waits for the pod, and the namespace for the workflow.

    ## How Refloat knows

    The namespace and the workflow both have a deletion time, the workflow has a finalizer, and no collection pod is
    working. Reading a namespace takes a cluster-wide right; without it these are reported as `artifact-gc-finalizer`.

    ## What to do

    - **Release it** (`release`) first adds the bucket and key of each artifact that stays in storage to
      `left-behind/NAMESPACE.jsonl` in Refloat's data folder, and then removes the finalizers that the preview names.
      Triage does so for the whole namespace with one confirmation, as does
      `refloat repair --kind namespace-terminating -n NAMESPACE`.

    Kubernetes deletes the namespace's RoleBindings too, so this needs a ClusterRoleBinding that may patch workflows.

    ## What does not help

    Anything that creates an object, such as running the collection again. Removing the namespace's own finalizer hides
    the workflows, and they come back when a namespace of that name is next created.
    """
    workflow = case.workflow
    namespace = case.fleet.plain(Kind.NAMESPACE).get(("", workflow.namespace))
    if not (namespace and namespace.meta.deletion_timestamp and workflow.is_deleting and workflow.meta.finalizers):
        return None
    if any(not pod.has_ended for pod in case.gc_pods):
        return None
    left = uncollected(case)
    return Finding(
        since=facts.since(case, namespace.meta.deletion_timestamp, workflow.meta.deletion_timestamp),
        cause=f"Namespace {workflow.namespace}",
        summary=f"Namespace {workflow.namespace} was deleted, and finalizers on its workflows keep it Terminating.",
        evidence=evidence(
            f"This workflow is held by {listed(workflow.meta.finalizers)}.",
            f"It has {count(len(left), 'artifact')} to collect, and no pod can be created here." if left else None,
        ),
        remedies=(finalizers.release(case),),
        is_shared=True,
        explains_all=True,  # every other remedy needs Argo to create something
    )
