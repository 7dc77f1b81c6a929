"""The manual's reference tables and pages, made from the code. `python -m tests.manual.tables` writes them again."""

import json
import os
import re
from argparse import SUPPRESS
from pathlib import Path

from reconciler.conf.settings import variable, variables
from reconciler.doctor.rights import ABILITIES, Where
from reconciler.rules import every_kind
from reconciler.utils import format_duration, shortened
from tests.support import recordings
from tests.support.cases import Scene

PROJECT = Path(__file__).parents[2]
PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").rglob("*.md"))]
KIND_PAGES = PROJECT / "docs/reference/kinds"
_MARKED = re.compile(r"<!-- (\w+) -->\n.*?<!-- end -->", re.DOTALL)


def kinds():
    yield "Kind", "What you see", "Grace", "Remedies"
    for kind, rule in every_kind().items():
        remedies = ", ".join(f"`{name}`" for name in rule.remedies)
        yield f"[`{kind}`](kinds/{kind}.md)", rule.synopsis, format_duration(rule.grace), remedies


def settings():
    yield "Variable", "Default", "Meaning"
    for each in variables():
        default = each.metadata["default"]
        yield f"`{variable(each.name)}`", default and f"`{default}`", each.metadata["meaning"]


def rights():
    yield "To", "Resources", "Verbs", "Where"
    places = {
        Where.SERVED: "Served namespaces",
        Where.CONTROLLER: "The controller's namespace",
        Where.CLUSTER: "Cluster-wide",
    }
    for each in ABILITIES:
        resources = ", ".join(f"`{name}`" for name in each.resources.split())
        yield each.purpose, resources, ", ".join(each.verbs.split()), places[each.where]


def routes():
    from console.api.routes import api

    yield "Route", "Does"
    for path, operations in api.get_openapi_schema()["paths"].items():
        for method, operation in operations.items():
            said = f"{operation['summary'].capitalize()}. {operation.get('description', '')}"
            yield f"`{method.upper()} {path.removeprefix('/api/v1')}`", said.strip().rstrip(".")


def flags():
    from tests.support.commands import every_command, parser_of

    yield "Command", "Argument", "Meaning"
    for command in every_command():
        name, _, verb = command.partition(" ")
        parser = parser_of(name)._verbs.choices[verb] if verb else parser_of(name)
        formatter = parser._get_formatter()
        own = [each for each in parser._actions if each.help and each.help != SUPPRESS and each.dest != "help"]
        for number, action in enumerate(own):
            written = formatter._format_action_invocation(action).rpartition(", ")[2]
            meaning = formatter._expand_help(action).replace("*", "\\*")
            yield f"`{command}`" * (not number), f"`{written}`", meaning


def kind_pages():
    """By path. Each is its rule's help, with the messages that real controllers left on runs of that kind."""
    pages = {}
    for kind, rule in every_kind().items():
        facts = f"Kind `{kind}`, one of [these](../kinds.md). Its grace period is {format_duration(rule.grace)}."
        pages[KIND_PAGES / f"{kind}.md"] = f"# {rule.title}\n\n{facts}\n\n{rule.help}\n"
        if messages := _messages_of(kind):
            quoted = "\n".join(messages)
            seen = "Recorded runs of this kind had these messages, on the workflow or on its steps."
            pages[KIND_PAGES / f"{kind}.md"] += f"\n## What Argo shows\n\n{seen}\n\n```text\n{quoted}\n```\n"
    return pages


def _messages_of(kind):
    found = {}
    for row in recordings.expected():
        if row["kind"].split("|")[0] == kind:
            workflow = Scene(row["recording"]).case().workflow
            conditions = json.loads(workflow.raw).get("status", {}).get("conditions") or ()
            said = [workflow.status.message, *(node.message for node in workflow.nodes.values())]
            said += [condition.get("message", "") for condition in conditions]
            # Those that differ only in names and numbers are given once.
            found |= {re.sub(r"\S*[\d/]\S*", "", text): text for text in said if text and "child '" not in text}
    return sorted(shortened(text, 300) for text in found.values())


TABLES = {each.__name__: each for each in (kinds, settings, rights, routes, flags)}


def current(text):
    def table(found):
        head, *rows = ("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in TABLES[found[1]]())
        return "\n".join([f"<!-- {found[1]} -->", head, "|---" * (head.count("|") - 1) + "|", *rows, "<!-- end -->"])

    return _MARKED.sub(table, text)


if __name__ == "__main__":
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    django.setup()
    KIND_PAGES.mkdir(exist_ok=True)
    for page, text in kind_pages().items():
        page.write_text(text)
    for page in PAGES:
        page.write_text(current(page.read_text()))
