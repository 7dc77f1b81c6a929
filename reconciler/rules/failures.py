"""Why a run failed, in a form that is the same for every run that failed that way."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from inspect import cleandoc

import msgspec

from reconciler.argo import Node, Pod, Workflow, mapping, step_path, text
from reconciler.rules.rule import Category, Description
from reconciler.rules.why.failed import first_failure
from reconciler.utils import shortened

OUT_OF_MEMORY = "OOMKilled"
FEWEST_FAILURES = 3
QUIET_TIME = timedelta(hours=24)

RUNS_FAILING = Description(
    "runs-failing",
    "Runs keep failing",
    timedelta(),
    Category.FAILING,
    cleandoc(
        """Runs have failed in one and the same way, and none has succeeded since. They are not stuck.

        ## Why it happens

        Most often something changed: the image, the template, a parameter, the data, or a node.

        ## How Refloat knows

        Three runs failed within a day in the same step, with the same reason, exit code and message. Of a CronWorkflow,
        two are enough after an hour, and one if the cause is new. It ends when each template has succeeded, or after a
        quiet day. A CronWorkflow's failures count until it succeeds, or is suspended or deleted.

        ## What to do

        - **See what changed** (`see-failures`) since the last success, on the group's page, and correct it.
        - Then retry the whole group from that page, with more memory, another image or parameter, or the template as it
          is now. The steps that succeeded are kept.

        ## What does not help

        Retrying with nothing changed, unless the cause has passed.
        """
    ),
    ("see-failures",),
)

_EXIT = re.compile(r"(?:(?:main|([\w.-]+)): )?(\w+) \(exit code (-?\d{1,9})\):? ?")
_VARYING = (
    (re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*(?:Z|[+-]\d\d:?\d\d)?"), "<time>"),
    (re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", re.IGNORECASE), "<id>"),
    (re.compile(r"\b(?:0x)?(?=[a-f]*\d)[0-9a-f]{7,}\b|\b(?=[a-z]*\d[a-z\d]*\d)[a-z\d]{12,}\b", re.IGNORECASE), "<id>"),
    # The ending that Kubernetes draws for a generated name has no vowel.
    (re.compile(r"(?<=\w-)(?:[b-df-hj-np-tv-xz24-9]{5}|[b-df-hj-np-tv-xz24-9]{8,10})\b"), "<id>"),
    (re.compile(r"(?:\d+(?:[.,:]\d+)*(?:(?:[KMGT]i?B?|[nuµm]?s|[mh])(?![a-zA-Z]))?)+"), "<n>"),
)
_LONGEST_MESSAGE = 300


@dataclass(frozen=True)
class FailureCause:
    step: str  # its path; empty when the run failed as a whole
    reason: str  # such as OOMKilled
    exit_code: int | None
    pattern: str  # the message, with what differs from run to run taken out

    def key_in(self, namespace: str) -> str:
        return hashlib.blake2s(msgspec.json.encode((namespace, self)), digest_size=8).hexdigest()

    @property
    def ending(self) -> str:
        reason = self.reason if self.exit_code is None else f"{self.reason or 'Error'} (exit code {self.exit_code})"
        return ": ".join(filter(None, (reason, self.pattern))) or "no reason given"

    @property
    def is_out_of_memory(self) -> bool:
        return self.reason == OUT_OF_MEMORY

    @property
    def title(self) -> str:
        return f'Step "{self.step}": {self.ending}' if self.step else self.ending


def failure_of(workflow: Workflow, pods: Mapping[str, Pod]) -> tuple[FailureCause, Node | None]:
    """Return the cause, and the node that failed. `pods` is by node ID."""
    node = first_failure(workflow)
    if node is None:
        return FailureCause("", "", None, _pattern(workflow, workflow.status.message, None)), None
    pod = pods.get(node.id)
    message = shortened(node.message, 2000)
    reason = ""
    exit_code = None
    # The node's message comes first, since a run that was imported or seen late has no pod, and must group alike.
    if found := _EXIT.match(message):
        reason = " in ".join(filter(None, (found[2], found[1])))[:64]
        exit_code = int(found[3])
        message = message[found.end() :]
    elif message == "pod deleted" and pod and pod.disruption:
        reason = "Evicted"
        message = pod.disruption
    elif re.fullmatch(r"[1-9]\d{0,8}", code := text(mapping(node.outputs).get("exitCode")), re.ASCII) and not message:
        exit_code = int(code)
    return FailureCause(step_path(workflow, node), reason, exit_code, _pattern(workflow, message, node, pod)), node


def _pattern(workflow: Workflow, message: str, node: Node | None, pod: Pod | None = None) -> str:
    message = shortened(message, 2000)
    if host := (node.host_node_name if node else "") or (pod.host if pod else ""):
        message = re.sub(rf"\b{re.escape(host)}\b", "<node>", message)
    message = re.sub(rf"(?<![\w-]){re.escape(workflow.name)}(?:-[\w-]+)?(?!\w)", "<run>", message)
    message = re.sub(r"\(\d+:[^()]*\)", "(<item>)", message)
    return shortened(without_numbers(message), _LONGEST_MESSAGE)


def without_numbers(message: str) -> str:
    for pattern, placeholder in _VARYING:
        message = pattern.sub(placeholder, message)
    return message
