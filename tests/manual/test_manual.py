import re

import pytest

from reconciler.rules import catalogue
from tests.manual.tables import KIND_PAGES, PAGES, PROJECT, TABLES, current, kind_pages
from tests.support.commands import every_command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_tables_are_current(page):
    assert page.read_text() == current(page.read_text()), "run: python -m tests.manual.tables"


def test_every_table_is_in_it():
    assert {name for page in PAGES for name in re.findall(r"<!-- (\w+) -->\n\|", page.read_text())} == set(TABLES)


@pytest.mark.parametrize("command", list(every_command()))
def test_each_command_is_in_it(command):
    assert f"`{command}" in (PROJECT / "docs/reference/commands.md").read_text()


def test_each_kind_has_a_current_page():
    assert {page: page.read_text() for page in KIND_PAGES.iterdir()} == kind_pages(), (
        "run: python -m tests.manual.tables"
    )


def test_every_page_is_reached_from_the_readme():
    reached = [PROJECT / "README.md"]
    for page in reached:
        linked = {(page.parent / name).resolve() for name in re.findall(r"\]\(([\w./-]+\.md)", page.read_text())}
        reached += linked.difference(reached)
    assert set(PAGES) - set(reached) == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], name


@pytest.mark.parametrize("rule", catalogue().values(), ids=catalogue())
def test_a_kinds_help_names_the_remedies_that_it_declares(rule):
    advice = rule.help.partition("## What to do")[2].partition("\n## ")[0]
    assert set(re.findall(r"\*\*\s+\(`([a-z-]+)`\)", advice)) == set(rule.remedies)


def test_no_line_of_a_template_is_too_long_to_read():
    lines = [line for path in (PROJECT / "templates").rglob("*.html") for line in path.read_text().splitlines()]
    assert [line for line in lines if len(line) > 160] == []
