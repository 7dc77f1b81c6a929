"""The known faults of Argo's releases, and which of them a controller has."""

from collections.abc import Callable
from dataclasses import dataclass

from reconciler.argo import Controller, release


@dataclass(frozen=True)
class Exposure:
    kind: str
    when: str
    fixed_in: str  # the nearest release with the fix; empty when none has it
    is_certain: bool  # false when it takes a setting that was not seen


@dataclass(frozen=True)
class _Fault:
    kind: str
    when: str
    fixes: str = ""  # in order, one for each release line that got the fix
    since: str = "0"
    setting: Callable[[Controller], bool | None] = lambda _: True

    def is_in(self, version: str) -> bool:
        own = release(version)
        fixes = list(map(release, self.fixes.split()))
        decisive = next((fix for fix in fixes if fix[:2] == own[:2]), max(fixes, default=None))
        return own >= release(self.since) and (decisive is None or own < decisive)


FAULTS = (
    _Fault(
        "template-changed-mid-run",
        "A template is edited during a run, with `templateReferencing: Secure`.",
        since="3.5.3",
        setting=lambda controller: controller.is_secure,
    ),
    _Fault("terminal-not-finalized", "A run ends while a task result is open.", "3.5.6", since="3.5.3"),
    _Fault("task-result-incomplete", "A service account may not write task results.", "3.6.0", since="3.5.3"),
    _Fault("task-result-incomplete", "A resource step is killed by its deadline.", since="4.0.0"),
    _Fault(
        "task-result-incomplete",
        "A resource step is killed by its deadline. It is back in 4.0.",
        "3.7.1",
        since="3.5.5",
    ),
    _Fault("finished-with-live-nodes", "A run ends before a DAG task's exit hook.", "3.4.17 3.5.3", since="3.4.11"),
    _Fault("artifact-gc-finalizer", "Artifact collection ends, and its finalizer stays.", "3.5.11", since="3.4.0"),
    _Fault("completed-label-on-running", "A run is labelled completed too early.", "3.5.6"),
    _Fault("parent-not-closed", "A loop's group stays open after its last task.", "3.7.17 4.0.8"),
    _Fault("unresolved-reference-loop", "A DAG task reads an output of a skipped task.", "3.7.13", since="3.7.11"),
    _Fault("unresolved-reference-loop", "A DAG task reads an output of a skipped task.", "4.0.4", since="4.0.2"),
    _Fault("unresolved-reference-loop", "A step or task reads an output of a skipped loop.", since="4.1.0"),
    _Fault("hook-blocks-parent", "A step's exit hook has an expression that fails.", "3.5.14 3.6.3"),
    _Fault("lock-leaked", "A holder ends without releasing its lock.", "3.7.17 4.0.8"),
    _Fault("lock-self-deadlock", "The controller restarts while a template holds a mutex.", "3.5.11"),
    _Fault("lock-free-not-granted", "A semaphore's limit is raised while runs wait.", "3.4.17 3.5.3"),
    _Fault("lock-free-not-granted", "A waiter leaves a lock's queue.", "3.7.18 4.0.9 4.1.1"),
    _Fault(
        "parallelism-slot-leak",
        "A finished run keeps its artifact finalizer, under the controller's `parallelism`.",
        setting=lambda controller: controller.has_parallelism,
    ),
    _Fault("sidecar-outlives-main", "An injected sidecar runs on after the main container.", "3.6.11 3.7.1"),
    _Fault("container-death-unnoticed", "An init container fails.", "3.6.11"),
    _Fault("container-death-unnoticed", "The pod of a container set is deleted.", "3.5.14 3.6.3"),
    _Fault("agent-not-working", "The agent pod of an HTTP or plugin step fails.", "3.5.11"),
    _Fault("shutdown-not-honoured", "A run is stopped while a pod is pending.", "3.5.9"),
    _Fault("shutdown-not-honoured", "A run is stopped while a step waits for a lock.", "4.0.10 4.1.2"),
    _Fault("shutdown-not-honoured", "A run is stopped while it is suspended or queued."),
    _Fault("pod-outlives-workflow", "A run is deleted while its pods have a finalizer.", "3.6.16 3.7.7", since="3.6.0"),
    _Fault("archive-or-ttl-stalled", "The archive's database fails for a while.", "4.0.9"),
)


def exposures_of(controller: Controller) -> list[Exposure]:
    """Nothing when its version is not known."""
    version = controller.version
    found = []
    for fault in FAULTS if version else ():
        if fault.is_in(version) and (applies := fault.setting(controller)) is not False:
            fix = next((fixed for fixed in fault.fixes.split() if release(fixed) > release(version)), "")
            found.append(Exposure(fault.kind, fault.when, fix, is_certain=bool(applies)))
    return found
