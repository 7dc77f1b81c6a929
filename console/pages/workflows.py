"""The list of live and archived runs."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from console.live.regions import Picture, Region, View, paints, region
from console.search import WorkflowSearch
from reconciler.models import Workflow

PAGE_SIZE = 50
_ROW = "row_"


@require_GET
def page(request: HttpRequest) -> HttpResponse:
    view = View.of(request)
    form = WorkflowSearch(view.query)
    found = form.page(view.actor, PAGE_SIZE)
    rows = list(map(_row, found.rows)) if found else []
    context = {"form": form, "page": found, "rows": rows, "news": _news(False), "is_filtered": any(view.query.values())}
    return render(request, "workflows/page.html", context)


@paints("workflows")
def paint(view: View) -> Picture:
    """The rows that the tab has change in place. That others now belong there is only announced."""
    numbers = (name.removeprefix(_ROW) for name in view.shown or () if name.startswith(_ROW))
    shown = [int(number) for number in numbers if number.isdecimal() and len(number) < 18][:PAGE_SIZE]
    found = WorkflowSearch(view.query).page(view.actor, PAGE_SIZE)
    has_news = found is not None and [row.pk for row in found.rows] != shown
    rows = Workflow.objects.visible_to(view.actor).filter(pk__in=shown).select_related("cluster")
    return Picture.of(*map(_row, rows), _news(has_news))


def _row(row: Workflow) -> Region:
    return region(f"{_ROW}{row.pk}", "workflows/row.html", {"row": row}, "tr")


def _news(has_news: bool) -> Region:
    return region("news", "workflows/news.html", {"has_news": has_news})
