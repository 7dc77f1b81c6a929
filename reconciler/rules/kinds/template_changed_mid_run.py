import json
from collections.abc import Iterator
from datetime import datetime, timedelta

from reconciler.argo import Case, Change, Drift, Kind, OpenReport, drift_of, mapping, reports_for
from reconciler.plans import Plan, advice
from reconciler.plans.remedies import secure
from reconciler.rules import Evidence, Finding, evidence, facts, queues, rule
from reconciler.rules.waits import On, waits_of
from reconciler.utils import listed, shortened

_SYMPTOMS = ("terminal-not-finalized", "task-result-incomplete", "artifact-gc-finalizer", "sidecar-outlives-main")
_MOST_CHANGES = 10
# From 3.7.14 and 4.0.5 the controller refuses a run whose own spec sets any other field.
_OVERRIDABLE = {"activeDeadlineSeconds", "archiveLogs", "arguments", "artifactGC", "entrypoint", "metrics", "podGC"}
_OVERRIDABLE |= {"priority", "shutdown", "ttlStrategy", "volumeClaimGC", "workflowMetadata", "workflowTemplateRef"}
_REFUSED_FOR_GC_PODS = ("podMetadata", "podSpecPatch", "serviceAccountName")


@rule(
    "Template changed mid-run",
    grace=timedelta(minutes=2),
    rank=10,
    remedies=("let-it-fail", "finish-on-stored-template"),
)
def template_changed_mid_run(case: Case, now: datetime) -> Finding | None:
    """Under `templateReferencing: Secure`, the run's template was edited or deleted, and the run is Running for ever.

    ## Why it happens

    Secure means that a run must fail if its template changes. Argo tries to, but it ends no run while a step has yet
    to report, and it gives up on the change before it reads the step's report. A change to the controller's
    `workflowDefaults` or to the run's own spec does the same. Every version from 3.5.3 has this fault.

    ## How Refloat knows

    The controller's ConfigMap says Secure, the spec stored in the run differs from what the template gives today, and
    every step has ended while the run still waits for one. While a step runs, this is only a warning. When the
    ConfigMap cannot be read the finding is only *likely*, since a stopped controller leaves the same traces.

    ## What to do

    - **Let it fail** (`let-it-fail`) ends the run in Error, as Secure intends, and then closes the nodes left open.
      It needs confirmation when that skips something: an exit handler, a hook, the clean-up of volume claims or
      artifacts, or stopping a daemon.
    - **Finish on the stored template** (`finish-on-stored-template`) lets the run end normally, clean-up included. It
      waives an administrator's check, so it always needs confirmation.

    ## What does not help

    Deleting the pods or restarting the controller changes nothing. Stop and Terminate skip the Secure check, and can
    end the run as Succeeded. Restoring the template frees this run, and freezes those that started since the edit.
    """
    workflow = case.workflow
    if workflow.is_completed or not (drift := drift_of(case)):
        return None
    is_secure = case.fleet.controller_of(workflow) is not None
    held = reports_for(case, workflow.unreported)
    passed_over = [report for report in held if _is_passed_over(report)]
    refused = _refused_fields(case) if is_secure and not drift.is_seen else []
    is_possible = drift.is_seen or drift.may_differ or refused or not drift.is_template_known
    if not (drift.is_seen and is_secure) and not (passed_over and is_possible):
        return None

    what = _what_happened(drift, refused)
    steps = listed(json.dumps(report.step) for report in passed_over)
    facts_seen = evidence(
        _about_secure(case),
        *_about_changes(drift),
        f"Argo still waits for {steps}, which has ended." if passed_over else None,
    )
    if _has_running_step(case, held):
        if not (drift.is_seen and is_secure):
            return None
        fate = "hang once its running steps end" if held else "fail or hang"
        summary = f"{what}. Under Secure, this run will {fate}."
        # Argo records no step's end any more, which is no mystery while another step works.
        is_working = any(wait.on is On.CONTAINER for wait in waits_of(case))
        explained = (*_SYMPTOMS, "unexplained-stall") if is_working else _SYMPTOMS
        return Finding(facts.since(case), what, summary, facts_seen, is_warning=True, explains=explained)
    if not held and not any(node.daemoned for node in workflow.live_nodes) and workflow.nodes_known:
        return None  # nothing holds the run, so Argo fails it

    since = facts.since(case)
    return Finding(
        since=since,
        cause=what,
        summary=f"{what} while this run was in progress. Argo will neither continue the run nor end it.",
        evidence=facts_seen,
        nodes=tuple(report.node.id for report in held if report.node),
        remedies=tuple(_remedies(case, drift, since, now, can_waive=not refused)),
        doubts=tuple(_doubts(case, drift, held, is_secure)),
        explains=_SYMPTOMS,
    )


def _is_passed_over(report: OpenReport) -> bool:
    """The step has done its part, and the controller has not taken that in."""
    if report.result:
        return report.result.label == "true"
    return bool(report.pod and report.pod.has_ended and report.node and report.node.is_live)


def _has_running_step(case: Case, held: list[OpenReport]) -> bool:
    unseen_and_open = (
        held_report.result and held_report.result.label == "false" and not held_report.pod for held_report in held
    )
    # Argo stops a sidecar only after the check that it now fails, so such a step has gone as far as it can.
    done = {wait.pod.meta.name for wait in waits_of(case) if wait.on is On.SIDECAR and wait.pod}
    return any(pod.meta.name not in done for pod in case.running_pods) or (
        not case.knows(Kind.POD) and any(unseen_and_open)
    )


def _refused_fields(case: Case) -> list[str]:
    spec = case.workflow.spec
    for_gc_pods = [f"artifactGC.{key}" for key in _REFUSED_FOR_GC_PODS if mapping(spec, "artifactGC").get(key)]
    return sorted(key for key, value in spec.items() if value and key not in _OVERRIDABLE) + for_gc_pods


def _what_happened(drift: Drift, refused: list[str]) -> str:
    if refused:
        return f"The controller may have begun to refuse {listed(refused)} in a run's own spec"
    if drift.is_deleted:
        return f"Template {drift.template} was deleted"
    return f"Template {drift.template} {'changed' if drift.is_seen else 'may have changed'}"


def _remedies(case: Case, drift: Drift, since: datetime, now: datetime, can_waive: bool) -> Iterator[Plan]:
    workflow = case.workflow
    # Once a run has a terminal phase, the controller panics on any other ending.
    is_in_error = workflow.status.phase == "Error"
    if (workflow.unreported or workflow.nodes_known) and (is_in_error or not workflow.is_terminal):
        yield secure.let_it_fail(case)
    if can_waive and not is_in_error:
        yield secure.finish_on_stored_template(case, since, now)
    if not workflow.nodes_known:
        yield advice("restore-template", "Restore the template", f"Put {drift.template} back as it was.")


def _doubts(case: Case, drift: Drift, held: list[OpenReport], is_secure: bool) -> Iterator[str]:
    if not is_secure:
        yield (
            "The controller's ConfigMap was not seen, so Secure may be off and the controller merely down. "
            "Set REFLOAT_CONTROLLER_CONFIGMAP, or add the ConfigMap to the files."
        )
    if not drift.is_template_known:
        yield f"Template {drift.template} was not seen, so it could not be compared with the stored spec."
    elif not drift.is_seen:
        yield "No change to the template is certain. The controller's log says whether it refuses this run."
    nodes = case.workflow.live_nodes
    if any(held_report.pod is None for held_report in held) or any(
        n.type == "Pod" and n.id not in case.step_pods for n in nodes
    ):
        yield from facts.unseen(case, Kind.POD)
    if any(held_report.result is None for held_report in held):
        yield from facts.unseen(case, Kind.TASK_RESULT)
    yield from facts.offloaded(case)


def _about_secure(case: Case) -> Evidence | None:
    if not (controller := case.fleet.controller_of(case.workflow)):
        return None
    seen = f"ConfigMap {controller.namespace}/{controller.name} sets templateReferencing: Secure."
    return queues.about(case, controller.namespace, seen)


def _about_changes(drift: Drift) -> Iterator[str | Evidence]:
    for change in drift.changes[:_MOST_CHANGES]:
        yield Evidence(_describe(change), without_values=f"`{change.path}` differs.")
    if len(drift.changes) > _MOST_CHANGES:
        yield f"{len(drift.changes) - _MOST_CHANGES:,} more fields differ."


def _describe(change: Change) -> str:
    before, after = (json.dumps(value, ensure_ascii=False) for value in (change.before, change.after))
    if change.before is None:
        return f"Added `{change.path}`: `{shortened(after)}`"
    if change.after is None:
        return f"Removed `{change.path}`, which was `{shortened(before)}`"
    # In a long script, start near the first difference.
    pairs = enumerate(zip(before, after, strict=False))
    skipped = max(0, next((index for index, (old, new) in pairs if old != new), 0) - 40)
    before, after = (shortened("…" * bool(skipped) + value[skipped:], 160) for value in (before, after))
    return f"Changed `{change.path}` from `{before}` to `{after}`"
