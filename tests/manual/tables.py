"""The manual's reference tables, made from the code. `python -m tests.manual.tables` writes them again."""

import os
import re
from dataclasses import fields
from pathlib import Path

from reconciler.conf import Settings
from reconciler.conf.settings import variable
from reconciler.doctor.rights import ABILITIES, Where
from reconciler.rules import every_kind
from reconciler.utils import format_duration

PROJECT = Path(__file__).parents[2]
PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
_MARKED = re.compile(r"<!-- (\w+) -->\n.*?<!-- end -->", re.DOTALL)


def kinds():
    yield "Kind", "What you see", "Grace", "Remedies"
    for kind, rule in every_kind().items():
        yield f"`{kind}`", rule.synopsis, format_duration(rule.grace), ", ".join(f"`{name}`" for name in rule.remedies)


def settings():
    yield "Variable", "Default", "Meaning"
    for each in fields(Settings):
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


TABLES = {each.__name__: each for each in (kinds, settings, rights, routes)}


def current(text):
    def table(found):
        head, *rows = ("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in TABLES[found[1]]())
        return "\n".join([f"<!-- {found[1]} -->", head, "|---" * (head.count("|") - 1) + "|", *rows, "<!-- end -->"])

    return _MARKED.sub(table, text)


if __name__ == "__main__":
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    django.setup()
    for page in PAGES:
        page.write_text(current(page.read_text()))
