from datetime import datetime, timedelta

from reconciler.argo import Case
from reconciler.plans import advice
from reconciler.plans.remedies import shutdown
from reconciler.rules import Finding, rule
from reconciler.rules.facts import kubectl
from reconciler.rules.waits import On, finding_of, overdue, pods_of, steps_of


@rule("A daemon never gets ready", grace=timedelta(minutes=20), rank=35, remedies=("check-probe", "terminate-run"))
def daemon_not_ready(case: Case, now: datetime) -> Finding | None:
    """A daemon's pod runs but does not pass its readiness probe, so the steps that use it never start.

    ## Why it happens

    Argo keeps a daemon step Pending until every container of its pod is ready, and has no timeout for that. The probe
    may name the wrong port or path, or the server may wait for something itself.

    ## How Refloat knows

    The step is a daemon and still Pending, and a container has not been ready for 15 minutes beyond the delays that
    its own probes allow.

    ## What to do

    - **Find out why the probe fails** (`check-probe`). Once it passes, the run goes on by itself.
    - **Terminate the run** (`terminate-run`) if the probe itself is wrong, and submit a corrected one.
    """
    if not (waits := overdue(case, now, On.READINESS)):
        return None
    pod = pods_of(waits)[0].meta.name
    check = advice(
        "check-probe",
        "Find out why the probe fails",
        f"The kubelet's events give the probe's error: {kubectl(case, 'describe', 'pod', pod)}",
        f"The server's log may say what it waits for: {kubectl(case, 'logs', pod, '-c', waits[0].reason)}",
        "Once the probe passes, the run goes on by itself.",
    )
    summary = f"Daemon {steps_of(waits)} runs, but is not ready, so the steps after it do not start."
    return finding_of(waits, "A readiness probe fails", summary, check, *shutdown.way_out(case))
