"""The checks. Each holds what Refloat stored against what the cluster did."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from benchmarks.chaos.clock import SPEED
from benchmarks.chaos.record import PodRecord, RunRecord
from reconciler.argo import Json, keys

CATCH_ALL = "unexplained-stall"
_QUEUED = "behind-stuck-run"
_IGNORED_STOP, _ITS_GRACE = "shutdown-not-honoured", 120
_BAD = ("Failed", "Error")
_QUOTED = re.compile(r'"([^"]+)"')


@dataclass(frozen=True)
class Deed:
    """An action of Refloat's."""

    name: str
    kind: str  # of the finding
    at: float
    is_safe: bool
    outcome: str
    effects: Sequence[str]
    detail: str = ""


@dataclass(frozen=True)
class Story:
    run: RunRecord
    kinds: Sequence[str]  # of all its incidents
    kinds_when_left: Sequence[str]  # of those that were open when Argo had had its time
    was_sound_unaided: bool  # even before the resync
    needed_help: bool  # it was not sound after the resync either
    was_written_to: bool
    deeds: Sequence[Deed]


def false_alarms(story: Story) -> Iterator[str]:
    # Argo ignores a stop while the run queues. If that outlasted the grace period, the finding was true meanwhile.
    was_true = {_IGNORED_STOP} if story.run.queued_after_stop * SPEED >= _ITS_GRACE else set()
    kinds = set(story.kinds) - was_true
    if story.was_sound_unaided and kinds:
        yield f"Argo finished it unaided, yet it had {', '.join(sorted(kinds))}"
    if story.was_written_to and not story.run.move and (story.was_sound_unaided or not story.kinds):
        yield "Refloat wrote to it"
    # What was neither there when Argo had had its time, nor repaired later, went away by itself.
    passing = kinds - {*story.kinds_when_left, *(deed.kind for deed in story.deeds), _QUEUED}
    if passing and not story.was_sound_unaided and story.deeds:
        yield f"Argo got past {', '.join(sorted(passing))} unaided"


def misses(story: Story) -> Iterator[str]:
    if story.needed_help and not set(story.kinds_when_left) - {CATCH_ALL}:
        yield "it had no named finding"
    if not story.run.is_sound:
        yield f"it is still not sound after {', '.join(deed.name for deed in story.deeds) or 'no remedy'}"


def broken_words(story: Story) -> Iterator[str]:
    for deed in story.deeds:
        # A move can lose the race with its step, and a retry that was killed is not known to have worked.
        is_excused = "by itself first" in deed.detail or (deed.name == "retry" and story.run.was_killed)
        if deed.outcome in ("unverified", "failed", "") and not is_excused:
            yield f"{deed.name} was {deed.outcome or 'never ended'}. {deed.detail}".strip(". ")
        for effect in deed.effects if deed.outcome == "verified" else ():
            if is_kept(effect, story.run, deed.at) is False:
                yield f"{deed.name} said: {effect}"


def harms(story: Story) -> Iterator[str]:
    run = story.run
    for deed in (each for each in story.deeds if each.is_safe and each.outcome != "skipped"):
        by_node: dict[str, PodRecord] = {}
        for pod in run.pods.values():
            was_asked_for = run.move == "retry" or pod.node_id == run.moved_node
            if pod.created_at > deed.at and pod.node_id in by_node and not was_asked_for:
                yield f"after {deed.name}, pod {pod.name} ran a second time"
            by_node[pod.node_id] = pod
        for key, pod in by_node.items():
            is_its_doing = (
                key != run.moved_node
                and pod.created_at < deed.at < run.ended_at.get(key, 0)
                and deed is _last_before(story, key)
            )
            truth, phase = _has_succeeded(pod), run.nodes.get(key, {}).get("phase")
            # Argo stops a daemon with a signal once it is no longer needed, and calls that a success.
            was_dismissed = _is_daemon(run, key) and (pod.ended_at is None or pod.ended_at > deed.at)
            if is_its_doing and not was_dismissed and truth is not None and truth != (phase == "Succeeded"):
                yield f"after {deed.name}, {key} is {phase}, but its containers ended with {pod.exit_codes}"


def harms_of_a_move(story: Story) -> Iterator[str]:
    run = story.run
    if not run.move:
        return
    if run.workflow["spec"].get("suspend") or keys.HOLD in run.workflow["metadata"].get("annotations", {}):
        yield "it was left suspended"
    worked = [deed for deed in story.deeds if deed.outcome == "verified" and not deed.kind]
    by_node = defaultdict(list)
    for pod in run.pods.values():
        by_node[pod.node_id].append(pod)
    for key, pods in by_node.items():
        node = run.nodes.get(key, {})
        is_target = key == run.moved_node
        may_repeat = run.move == "retry" or (is_target and run.move not in ("skip", "fail"))
        if len(pods) > 1 + may_repeat:
            yield f"{key} had {len(pods)} pods"
        if any(later.created_at < (earlier.ended_at or later.created_at + 1) for earlier, later in pairwise(pods)):
            yield f"{key} ran twice at once"
        # Nothing but the move has touched this run, so each other pod's end is its own.
        was_stopped = (
            is_target
            and "deletionTimestamp" in pods[-1].pod["metadata"]
            and keys.STOPPING in pods[-1].pod["metadata"]["labels"]
        )
        if node and not (was_stopped or _is_daemon(run, key)):
            if pods[-1].exit_codes.get("main") in (137, 143) and run.workflow["spec"].get("shutdown") is None:
                yield f"{key} was killed"
            elif (truth := _has_succeeded(pods[-1])) is not None and truth != (node["phase"] == "Succeeded"):
                yield f"{key} is {node['phase']}, but its containers ended with {pods[-1].exit_codes}"
    if worked and (unmet := _unmet(run, by_node[run.moved_node])):
        yield f"{run.move} worked, yet {unmet}"


def _unmet(run: RunRecord, pods: Sequence[PodRecord]) -> str:
    phase = run.nodes.get(run.moved_node, {}).get("phase")
    if run.move in ("skip", "fail"):
        return "" if phase == {"skip": "Skipped", "fail": "Failed"}[run.move] else f"its step is {phase}"
    if run.move in ("approve", "reject", "retry"):
        phases = {node["phase"] for node in _named(run, "first")}
        return "" if phases == {"Failed" if run.move == "reject" else "Succeeded"} else f"its first step is {phases}"
    if len(pods) != 2:
        return f"its step had {len(pods)} pods"
    has_memory = "200Mi" in str(pods[-1].pod["spec"]["containers"])
    return "" if has_memory == (run.move == "restart-with-memory") else "its new pod has the wrong memory"


def is_kept(effect: str, run: RunRecord, at: float) -> bool | None:
    """None for a sentence that promises nothing that can be checked."""
    names = _QUOTED.findall(effect)
    if "No pod starts" in effect or effect.startswith("Nothing starts"):
        return all(pod.created_at < at for pod in run.pods.values())
    if found := re.fullmatch(r'"[^"]+" becomes (\w+)\.|Argo records .* as (Error), with "pod deleted"\.', effect):
        return all(
            any(node["phase"] == (found[1] or found[2]) for node in _named(run, name))
            for name in names[: 1 if found[1] else -1]
        )
    if found := re.fullmatch(r'Argo then starts retry (\d+)[ of\d]* of "[^"]+"(?:, after its backoff)?\.', effect):
        return bool(_named(run, f"{names[0]}({found[1]})"))
    if "is not retried" in effect or "has used up its retries" in effect:
        return any(node["phase"] in _BAD for node in _named(run, names[0]))
    if effect.startswith(("These steps will not run", "A failure keeps")):
        return not any(_has_run(run, name, at) for name in names)
    if effect.startswith("Steps that have not run yet can then start"):
        later_failures = [key for key, node in run.nodes.items() if node["type"] == "Pod" and node["phase"] in _BAD]
        is_excused = any(pod.node_id in later_failures and pod.created_at > at for pod in run.pods.values())
        return is_excused or any(_has_run(run, name, at) for name in names)
    if effect.endswith("with its exit handler."):
        return bool(_named(run, f"{run.name}.onExit"))
    if "result stays" in effect:
        return [phase for seen_at, phase in run.phases if seen_at < at][-1] == run.phases[-1][1]
    return None


def _named(run: RunRecord, name: str) -> list[Json]:
    return [node for node in run.nodes.values() if node["displayName"] == name]


def _has_run(run: RunRecord, step: str, since: float) -> bool:
    started = (key for key, node in run.nodes.items() if node["displayName"].partition("(")[0] == step)
    return any(
        run.nodes[key]["phase"] not in ("Omitted", "Skipped") and run.ended_at.get(key, since) >= since
        for key in started
    )


def _is_daemon(run: RunRecord, node_id: str) -> bool:
    name = run.nodes.get(node_id, {}).get("templateName")
    return any(each["name"] == name and each.get("daemon") for each in run.workflow["spec"]["templates"])


def _last_before(story: Story, node_id: str) -> Deed:
    return [deed for deed in story.deeds if deed.at < story.run.ended_at[node_id]][-1]


def _has_succeeded(pod: PodRecord) -> bool | None:
    """By its exit codes alone. None where they leave it open, as when the work succeeded and `wait` did not."""
    codes = {name: code for name, code in pod.exit_codes.items() if name != "proxy"}
    if any(code for name, code in codes.items() if name != "wait"):
        return False
    return True if codes and all(code == 0 for code in codes.values()) else None
