"""The manual against the code. `python -m tests.test_docs` writes the table of kinds again."""

import re
from pathlib import Path

import pytest

from console.cli import COMMANDS
from reconciler.config import PARSERS
from reconciler.durations import format_duration
from reconciler.rules.rule import catalogue

PROJECT = Path(__file__).parents[1]
KINDS = PROJECT / "docs" / "kinds.md"
_TABLE = re.compile(r"\| Kind \|.*?\n\n", re.DOTALL)


def table_of_kinds():
    rows = ["| Kind | What you see | Grace | Remedies |", "|---|---|---|---|"]
    for kind, rule in catalogue().items():
        remedies = ", ".join(f"`{name}`" for name in rule.remedies)
        rows.append(f"| `{kind}` | {rule.synopsis} | {format_duration(rule.grace)} | {remedies} |")
    return "\n".join(rows) + "\n\n"


def test_the_table_of_kinds_is_current():
    assert _TABLE.search(KINDS.read_text())[0] == table_of_kinds(), "run: python -m tests.test_docs"


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_is_in_the_manual(command):
    assert f"`{command}" in (PROJECT / "docs" / "commands.md").read_text()


@pytest.mark.parametrize("setting", PARSERS)
def test_each_setting_is_in_the_manual(setting):
    assert f"`REFLOAT_{setting.upper()}`" in (PROJECT / "docs" / "settings.md").read_text()


def test_the_readme_lists_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", (PROJECT / "README.md").read_text()))
    assert linked == {page.name for page in (PROJECT / "docs").glob("*.md")}


if __name__ == "__main__":
    KINDS.write_text(_TABLE.sub(lambda _: table_of_kinds(), KINDS.read_text(), count=1))
