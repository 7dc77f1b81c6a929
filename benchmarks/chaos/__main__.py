import argparse
import os
import shutil
import signal
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import msgspec

from benchmarks import chaos
from benchmarks.chaos import judging
from benchmarks.chaos.judging import Story
from benchmarks.chaos.trial import VERSIONS, Trial
from benchmarks.errors import BenchmarkError
from benchmarks.running import leave, require_programs
from tests.support import namespaces

_CHECKS = {
    "False alarms": judging.false_alarms,
    "Misses": judging.misses,
    "Broken words": judging.broken_words,
    "Harm": judging.harms,
    "Harm by a move": judging.harms_of_a_move,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=chaos.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, help="default: 1,000, or 100 with --node")
    parser.add_argument("--at-once", type=int, help="how many runs work at a time (default: 16, or 3 with --node)")
    parser.add_argument("--moves", type=float, default=0.15, help="the share of runs that get an action for a fault")
    parser.add_argument("--node", action="store_true", help="run real containers, on a real kubelet")
    parser.add_argument("--keep", type=Path, help="a folder for Refloat's database, and the story of each faulted run")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, leave)
    try:
        _require_all(options.node)
    except BenchmarkError as error:
        print(error, file=sys.stderr)
        return 2
    if options.node and not namespaces.are_entered():
        return namespaces.run_inside([sys.executable, "-m", "benchmarks.chaos", *sys.argv[1:]])
    size, at_once = options.runs or (100 if options.node else 1000), options.at_once or (3 if options.node else 16)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="refloat-chaos-")))
        stories = Trial(stack, folder, options.node).run(size, options.seed, at_once, options.moves)
        if options.keep:
            shutil.copytree(folder, options.keep, dirs_exist_ok=True)
    print(f"Seed {options.seed}, on {'a real node' if options.node else 'the scripted kubelet'}")
    return int(_report(stories, options.keep))


def _require_all(is_on_a_node: bool) -> None:
    require_programs("etcd", "kube-apiserver", "kube-controller-manager", *(["kubelet", "containerd"] * is_on_a_node))
    names = [
        f"{name}-{version}" for name in ["workflow-controller", *["argoexec"] * is_on_a_node] for version in VERSIONS
    ]
    if missing := [name for name in names if not Path(os.environ.get("REFLOAT_TEST_CONTROLLERS", "."), name).is_file()]:
        raise BenchmarkError(f"Not in REFLOAT_TEST_CONTROLLERS: {', '.join(missing)}.")
    if is_on_a_node and (why := namespaces.obstacle()):
        raise BenchmarkError(f"It cannot run, since {why}.")


def _report(stories: list[Story], keep: Path | None) -> bool:
    """Returns whether a check failed."""
    unaided, helped = sum(each.was_sound_unaided for each in stories), sum(each.needed_help for each in stories)
    late = len(stories) - unaided - helped
    print(
        f"{len(stories):,} runs: Argo finished {unaided:,} unaided and {late:,} at its resync; {helped:,} needed help"
    )
    _tally("Faults", Counter(each.run.fault or "none (it ended first)" for each in stories))
    _tally("Findings", Counter(kind for each in stories for kind in each.kinds))
    _tally(
        "Actions",
        Counter(f"{deed.name}{' (safe)' * deed.is_safe} {deed.outcome}" for each in stories for deed in each.deeds),
    )
    verdicts = [
        judging.is_kept(line, each.run, deed.at) for each in stories for deed in each.deeds for line in deed.effects
    ]
    print(f"Sentences of previews that were checked: {sum(each is not None for each in verdicts):,}")
    has_failed = False
    for title, check in _CHECKS.items():
        found = [(story, line) for story in stories for line in check(story)]
        print(f"{title}: {len(found):,}")
        for story, line in found:
            has_failed = True
            print(f"  {story.run.namespace}/{story.run.name} ({story.run.fault}): {line}")
            if keep:
                (keep / f"{story.run.name}.json").write_bytes(msgspec.json.encode(story))
    return has_failed


def _tally(title: str, counts: Counter[str]) -> None:
    print(f"{title}: " + (", ".join(f"{name} {number:,}" for name, number in counts.most_common()) or "none"))


sys.exit(main())
