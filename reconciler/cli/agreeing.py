"""Showing a preview, asking for agreement, and saying what came of it, alike here and through a console."""

from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from reconciler import RefloatError
from reconciler.actions.previews import Preview
from reconciler.bulk.summary import Group, Summary
from reconciler.cli.terminal import ask, say, say_sections
from reconciler.models import OUTCOMES, Action
from reconciler.utils import count, listed


class Ended(Protocol):
    @property
    def outcome(self) -> str: ...

    @property
    def detail(self) -> str: ...


def print_preview(shown: Preview) -> None:
    say(f"{shown.title} ({shown.safety}): {shown.namespace}/{shown.workflow} in cluster {shown.cluster}", "bold")
    if shown.is_from_archive:
        say(f"  From the archive: the run with UID {shown.uid}.")
    if shown.problem:
        say(f"  {shown.problem}")
    alternatives = [
        f"{remedy.title}: refloat repair {shown.namespace}/{shown.workflow} --remedy {remedy.name}"
        for remedy in shown.instead
    ]
    sections = (
        ("Caution", shown.cautions, "yellow"),
        ("What can help", alternatives, "cyan"),
        ("What changes", list(map(str, shown.changes)), "yellow"),
        ("What happens", shown.effects, ""),
        ("What it costs", [*shown.costs, *shown.losses] or (["Nothing is lost."] if shown.writes else []), ""),
        ("Writes", [f"{write.kind} {write.name}: {write.description}" for write in shown.writes], "dim"),
    )
    say_sections(sections)


def why_not_started(shown: Preview, options: Namespace) -> int | None:
    """Show the preview and ask, unless the flags have answered. Return the exit status if it is not to be run.

    One that is refused goes on, so that the attempt is audited.
    """
    print_preview(shown)
    if options.dry_run:
        say(f"Dry run: nothing was changed. {shown.refusal}".strip())
        return 0
    if not (shown.refusal or options.yes or _agrees_to_one(shown)):
        say("Nothing was changed.")
        return 1
    return None


def report(titled: Sequence[tuple[str, Ended]]) -> bool:
    """Print an action and its follow-ups. Return whether all worked."""
    if titled[0][1].outcome == Action.Outcome.FAILED:
        raise RefloatError(titled[0][1].detail)
    return report_each(titled)


def report_each(titled: Iterable[tuple[str, Ended]]) -> bool:
    worked = []
    for title, ended in titled:
        worked.append(ended.outcome == Action.Outcome.VERIFIED)
        say(f"{title}: {OUTCOMES[ended.outcome]}. {ended.detail}", "green" if worked[-1] else "red")
    return all(worked)


def report_still_stuck(findings: Iterable[tuple[str, str]]) -> None:
    for kind, summary in findings:
        say(f"Still stuck ({kind}): {summary}", "red")


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{number:,} {OUTCOMES[name].lower()}" for name, number in counts.items() if number)


def selection_of(options: Namespace) -> str:
    parts = (
        f"namespace {options.namespace}" if options.namespace else "all namespaces",
        options.selector and f"selector {options.selector}",
        options.kind and f"stuck kind {options.kind}",
        options.cause and f"cause {options.cause}",
    )
    return ", ".join(filter(None, parts))


def print_summary(summary: Summary, action: str, cluster: str, selection: str) -> None:
    say(f"{action}: {count(summary.size, 'workflow')} in cluster {cluster} ({selection})", "bold")

    def counted(groups: list[Group]) -> list[str]:
        return [f"{len(group.workflows):,} × {group.text}" for group in groups]

    costs = [f"{len(cost.workflows):,} × {cost.text} ({listed(cost.workflows)})" for cost in summary.costs]
    sections = (
        ("Workflows", [f"{name}: {group.text}" for group in summary.plans for name in group.workflows], ""),
        ("Left out", [f"{name}: {group.text}" for group in summary.left_out for name in group.workflows], "dim"),
        ("Caution", counted(summary.cautions), "yellow"),
        ("What changes", counted(summary.changes), "yellow"),
        ("What happens", counted(summary.effects), ""),
        ("What it costs", [*costs, *summary.losses] or (["Nothing is lost."] if summary.size else []), ""),
    )
    say_sections(sections)


def why_not_run(summary: Summary, refusals: list[str], options: Namespace) -> int | None:
    """Ask, unless the flags have answered. Return the exit status if the batch is not to be run."""
    if options.dry_run:
        say("Dry run: nothing was changed.")
        return 0
    if not summary.size:
        if refusals:
            raise RefloatError(refusals[0])
        say("There is nothing to do.")
        return 0
    if not options.yes and not _agrees_to_many(summary):
        say("Nothing was changed.")
        return 1
    return None


def _agrees_to_one(shown: Preview) -> bool:
    if not shown.needs_its_name:
        return ask("Go ahead? [y/N] ").lower() in ("y", "yes", shown.workflow)
    return ask(f"Type its name, {shown.workflow}, to go ahead: ") == shown.workflow


def _agrees_to_many(summary: Summary) -> bool:
    if not summary.costs:
        return ask(f"Go ahead with {count(summary.size, 'workflow')}? [y/N] ").lower() in ("y", "yes")
    return ask(f"Type the number of workflows, {summary.size}, to go ahead: ").replace(",", "") == str(summary.size)
