"""Records the demo's tapes: `python -m tests.support.record_demo [WORKFLOW...]`, by default all of them.

It needs etcd, kube-apiserver and kube-controller-manager on PATH, and the controllers in $REFLOAT_TEST_CONTROLLERS.
Each action is a take of its own: a real controller is driven into the same state, and `refloat` is run against it.
"""

import json
import re
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec
import urllib3

from reconciler.demo.tape import OPENING, Header
from tests.support import demo_catalogue as catalogue
from tests.support import demo_loops as loops
from tests.support import demo_scenes as scenes
from tests.support import demo_series as series
from tests.support import programs
from tests.support.commands import Refloat
from tests.support.demo_cutting import Change, cut, zero_of
from tests.support.kinds import KINDS
from tests.support.kube import Kube
from tests.support.plane import ControlPlane
from tests.support.stage import Stage
from tests.support.waiting import until

TAPES = Path(__file__).parents[2] / "reconciler" / "demo" / "tapes"
_RECORDED = (
    "Workflow",
    "Pod",
    "WorkflowTaskResult",
    "WorkflowArtifactGCTask",
    "WorkflowTemplate",
    "CronWorkflow",
    "ConfigMap",
)
_COMMANDS = (
    "stop",
    "terminate",
    "resume",
    "approve",
    "remove-finalizer",
    "correct-image",
)  # any other action is a remedy
_SUFFIX = re.compile(r"-(?=\w*\d)\w{5}$")  # of a run's name; a cron's has none
_TAKES_AT_ONCE = 3
_QUIET_SECONDS = 3


@dataclass(frozen=True)
class Script:
    full_name: str
    controller: str
    scene: Callable
    still_for_minutes: int | None = None
    actions: tuple[str, ...] = ()
    ripe_after_seconds: int = 0  # some rules overlook a young state, whatever the grace
    copies: dict[str, int] = field(default_factory=dict)
    has_ticks: bool = False  # its runs' names differ from take to take, so it can have only one action
    image: str = ""  # that `correct-image` is given

    @property
    def header(self):
        return Header(
            *self.full_name.split("/"), self.controller, self.still_for_minutes, self.copies, image=self.image
        )

    @property
    def file(self):
        return TAPES / f"{_SUFFIX.sub('', self.header.workflow)}.jsonl"


_SETTLE, _SHUT_DOWN = ("mark-reported", "stop-and-settle"), ("stop", "terminate")
_UNFREEZE = ("let-it-fail", "finish-on-stored-template")
_LIFT = ("lift-suspension",)
_RELEASE = ("remove-gc-finalizer", "remove-finalizer")
_features = partial(scenes.template_edited, steps=("sample", "aggregate", "publish"))
_release = partial(scenes.template_edited, steps=("fetch", "evaluate", "promote"), exit_handler=True)
_training = partial(scenes.template_edited, steps=("split", "train", "register"), still_running=True)
SCRIPTS = (
    Script("payments/schema-migration-5rj8v", "v4.1.2", scenes.migration_killed_at_its_deadline, 14, _SETTLE),
    Script("data/route-planning-d3hw8", "v4.1.2", loops.dag_with_a_failure),
    Script("ml/feature-build-k4t7n", "v4.1.2", _features, 22, _UNFREEZE),
    Script("payments/invoice-batch-w5c6p", "v4.1.2", loops.nested_steps),
    Script("reports/month-end-close-h8z2c", "v3.5.4", scenes.failed_but_never_finalized, 41, ("mark-reported",)),
    Script("media/video-transcode-b6x9f", "v4.1.2", scenes.stopped_before_its_exit_hook, 31, ("close-nodes",)),
    Script("reports/ledger-export-t2v5g", "v3.5.10", scenes.deleted_with_nothing_to_collect, 6, _RELEASE),
    Script(
        "data/db-backup-n9s4l", "v4.1.2", scenes.deleted_but_collection_failed, 54, (*_RELEASE, "rerun-artifact-gc")
    ),
    Script("data/warehouse-load-q7m2x", "v3.6.0", scenes.load_that_never_reported, 3 * 24 * 60, _SETTLE),
    Script("ml/model-release-c5w8j", "v3.7.18", _release, 9, _UNFREEZE),
    Script("ml/model-training-r2d6m", "v4.1.2", _training, 4),
    Script("reports/history-backfill-v7g4q", "v4.1.2", scenes.long_backfill, 18, _SHUT_DOWN),
    Script("media/archive-reencode-f4p9z", "v4.1.2", scenes.long_encode, 47, _SHUT_DOWN),
    Script(
        "payments/fraud-scoring-g3n7w",
        "v4.1.2",
        catalogue.image_that_cannot_be_pulled,
        26,
        ("terminate", "terminate-run", "correct-image"),
        125,
        image="example.test/fraud-model:2026.12",
        copies={"fraud-scoring-t8c4k": 21, "fraud-scoring-w2h6d": 16, "fraud-scoring-n5z9b": 13},
    ),
    Script("ml/embedding-index-m8r4c", "v4.1.2", catalogue.pod_that_fits_no_machine, 95, ("terminate",)),
    Script("reports/weekly-digest-j5b9x", "v3.5.10", catalogue.terminated_while_suspended, 12, _LIFT, 65),
    Script("data/crm-export-x7k2d", "v4.1.2", catalogue.labelled_completed_by_mistake, 67, ("reopen",)),
    Script(
        "media/licence-audit-s4w6h", "v4.1.2", catalogue.task_that_reads_a_skipped_loop, 38, ("terminate-run",), 305
    ),
    Script(
        "data/catalog-publish-e6t3k", "v4.1.2", catalogue.step_that_wants_its_runs_mutex, 17, ("terminate-run",), 125
    ),
    Script(
        "payments/checkout-rollout-y9f3n",
        "v4.1.2",
        catalogue.waiting_for_approval,
        320,
        ("resume", "approve", *_SHUT_DOWN),
    ),
    Script("payments/service-ci-p6y4t", "v4.1.2", loops.dag_of_shared_templates),
    Script("media/tile-render-z8e5u", "v4.1.2", loops.compressed_fan_out),
    Script(
        "reports/usage-rollup", "v4.1.2", series.cron_held_by_a_hung_step, 105, ("restart-step",), 300, has_ticks=True
    ),
    Script("data/cache-warmup", "v4.1.2", series.cron_suspended_after_some_runs, 45, has_ticks=True),
    Script("data/retention-sweep", "v4.1.2", series.cron_without_its_template, 6 * 60),
    Script("media/thumbnail-resize-q3j8n", "v4.1.2", series.out_of_memory_after_an_edit, 11),
)


class Camera:
    """Watches every namespace of a control plane."""

    def __init__(self, plane):
        self._plane, self._seen = plane, []
        for kind in _RECORDED:
            threading.Thread(target=self._watch, args=[KINDS[kind]], daemon=True).start()

    def once_quiet(self, namespace):
        """Every change there so far, in the order in which it was stored."""

        def changes():
            seen = [change for change in self._seen if change.obj["metadata"]["namespace"] == namespace]
            return seen if time.time() - seen[-1].at > _QUIET_SECONDS else None

        time.sleep(_QUIET_SECONDS)
        return sorted(until(changes, f"quiet in {namespace}", seconds=90), key=lambda change: change.version)

    def _watch(self, kind):
        http = urllib3.PoolManager(ca_certs=self._plane.ca, headers={"Authorization": f"Bearer {self._plane.token}"})
        url = f"{self._plane.url}{kind.path()}?watch=true&resourceVersion=0"
        with suppress(urllib3.exceptions.ProtocolError):  # the plane ends first
            for line in http.request("GET", url, preload_content=False, timeout=None):
                event = json.loads(line)
                self._seen.append(Change(time.time(), event["type"] == "DELETED", event["object"]))


def record(script, plane, camera):
    header = script.header
    frames = []
    for action in script.actions or [None]:
        segments = _take(script, action, plane, camera)
        zero = zero_of(segments, step=60 if script.has_ticks else 1)
        if script.has_ticks:
            header = msgspec.structs.replace(header, zero_tick=zero)
        take = cut(segments, header.namespace, bool(script.still_for_minutes), zero)
        frames += [frame for frame in take if frame.after] if frames else take
    file = script.file
    file.write_bytes(msgspec.json.Encoder().encode_lines([header, *frames]))
    print(f"{file.name}: {file.stat().st_size:,} bytes", flush=True)


def _take(script, action, plane, camera):
    with Kube(plane) as kube:
        stage = Stage(kube, programs.controller(script.controller))
        try:
            script.scene(stage, script.header.workflow)
            opening = camera.once_quiet(kube.namespace)
            segments = {OPENING: [change for change in opening if _is_shown(change)]}
            if action:
                time.sleep(script.ripe_after_seconds)
                # The kubelet would run a pod that is meant to be unschedulable. And a collection pod that ended at
                # once, as no real one does, would race with the follow-up check.
                keeps_still = action == "rerun-artifact-gc" or script.scene is catalogue.pod_that_fits_no_machine
                with nullcontext() if keeps_still else stage.play():
                    done = _act(stage, action, script.image)
                with stage.play():
                    after = camera.once_quiet(kube.namespace)[len(opening) :]
                segments |= _by_action(after, done)
            return segments
        finally:
            stage.controller.stop()


def _is_shown(change):
    """A controller's ConfigMap matters only where it turns on Secure."""
    return change.obj["kind"] != "ConfigMap" or "workflowRestrictions" in change.obj["data"]


def _act(stage, action, image):
    """Returns the rows of the action and its follow-ups."""
    kube = stage.kube
    refloat = Refloat(kube.plane.folder / f"home-{kube.namespace}").use(kube.kubeconfig)
    if action == "restart-step":  # a step hangs only by comparison with the runs that a pass has stored
        refloat("reconcile", "--namespace", kube.namespace)
    command = [action] if action in _COMMANDS else ["repair", "--remedy", action]
    ran = refloat(
        *command, f"{kube.namespace}/{stage.name}", *[image] * (action == "correct-image"), "--yes", "--grace", "0s"
    )
    assert ran.returncode == 0, f"{action} on {stage.name}:\n{ran.stdout}{ran.stderr}"
    return refloat.rows("action")


def _by_action(changes, done):
    segments, actions = {}, OPENING
    for row, follow_up in zip(done, [*done[1:], None], strict=True):
        actions = (*actions, row["name"])
        last = _guarded_version(follow_up) if follow_up else changes[-1].version
        segments[actions] = [change for change in changes if change.version <= last]
        changes = changes[len(segments[actions]) :]
    return segments


def _guarded_version(row):
    """Of the workflow as this action found it: whatever is newer came after its write."""
    body = next(each["body"] for each in json.loads(row["writes"]) if each["result"] == "applied")
    if isinstance(body, list):  # a JSON patch
        return int(next(each["value"] for each in body if each["path"] == "/metadata/resourceVersion"))
    return int(body["metadata"]["resourceVersion"])


def main(names):
    chosen = [script for script in SCRIPTS if not names or script.header.workflow.startswith(tuple(names))]
    with ControlPlane() as plane, plane.garbage_collector(), ThreadPoolExecutor(_TAKES_AT_ONCE) as pool:
        camera = Camera(plane)
        recordings = {script.full_name: pool.submit(record, script, plane, camera) for script in chosen}
        failures = [f"{name}: {error!r}" for name, each in recordings.items() if (error := each.exception())]
    return "\n".join(failures) or 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
