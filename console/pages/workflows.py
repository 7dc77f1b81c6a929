"""The list of live and archived runs."""

from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.views.decorators.http import require_GET

from console import site
from console.live.memo import Memo
from console.live.regions import Picture, Region, View, paints, region
from console.services.pace import Pace, paces_of
from console.services.search import DEFAULT_SORT, WorkflowSearch
from reconciler import Actor, Role
from reconciler.db.paging import PAGE_SIZE
from reconciler.models import Cluster, Workflow
from reconciler.policy.authority import why_not_allowed

_ROW = "row_"
_EVERYDAY_FILTERS = ("q", "namespace", "phase", "kind", "selector")
_COLUMNS = {
    "name": "Workflow",
    "namespace": "Namespace",
    "phase": "State",
    "": "Progress",
    "created": "Created",
    "duration": "Duration",
}
_LARGEST_FIRST = ("created", "duration")
_MOST_SUGGESTIONS = 200

_rows = Memo[Region](2000)


@dataclass(frozen=True)
class Column:
    label: str
    link: str  # the query that sorts by it, or the other way round if it is the present order
    order: str  # as aria-sort takes it


@require_GET
def page(request: HttpRequest) -> HttpResponse:
    view = View.of(request)
    form = WorkflowSearch(view.query, label_suffix="")
    found = form.page(view.actor, PAGE_SIZE)
    form.offer_present_kinds(view.actor)
    filters = [field for field in form.visible_fields() if field.name != "cursor"]
    further = [field for field in filters if field.name not in _EVERYDAY_FILTERS]
    visible = Workflow.objects.visible_to(view.actor)
    places = visible.live().values_list("cluster", "namespace").distinct()  # as the index of live runs has them
    context = {
        "form": form,
        "filters": [field for field in filters if field.name in _EVERYDAY_FILTERS],
        "further": further,
        "uses_further": any(field.value() for field in further),
        "is_filtered": any(field.value() for field in filters),
        "namespaces": sorted({namespace for _, namespace in places[:_MOST_SUGGESTIONS]}),
        "clusters": [entry.name for entry in Cluster.objects.all() if visible.filter(cluster=entry).exists()],
        "columns": [_column(view.query, name, label) for name, label in _COLUMNS.items()],
        "page": found,
        "rows": _rows_of(found.rows, view.actor) if found else [],
        "news": _news(has_news=False),
    }
    return render(request, "workflows/page.html", context)


@paints("workflows")
def paint(view: View) -> Picture:
    """The rows that the tab has change in place. That others now belong there is only announced."""
    shown = view.rows_shown(_ROW)[:PAGE_SIZE]
    found = WorkflowSearch(view.query).page(view.actor, PAGE_SIZE)
    has_news = found is not None and [row.pk for row in found.rows] != shown
    as_shown = Workflow.objects.visible_to(view.actor).filter(pk__in=shown).select_related("cluster")
    rows = found.rows if found and not has_news else list(as_shown)
    return Picture.of(*_rows_of(rows, view.actor), _news(has_news))


def _column(query: QueryDict, name: str, label: str) -> Column:
    if not name:
        return Column(label, "", "")
    order = {name: "ascending", f"-{name}": "descending"}.get(query.get("sort") or DEFAULT_SORT, "")
    descends = order == "ascending" if order else name in _LARGEST_FIRST
    sorted_query = query.copy()
    sorted_query.pop("cursor", None)
    sorted_query["sort"] = "-" * descends + name
    return Column(label, "?" + sorted_query.urlencode(), order)


def _rows_of(rows: list[Workflow], actor: Actor) -> list[Region]:
    paces = paces_of(rows)
    return [_row(row, actor, paces.get(row.pk)) for row in rows]


def _row(row: Workflow, actor: Actor, pace: Pace | None) -> Region:
    is_elsewhere = row.cluster_id not in site.current().cluster_ids
    is_theirs = not why_not_allowed(actor.at(row.cluster_id), Role.OPERATOR, row.namespace)
    context = {"row": row, "may_act": is_theirs and not is_elsewhere, "why": row.why_for(actor), "pace": pace}
    return _rows.get(
        (row.uid, row.pk, row.revision, actor.rights, pace),
        lambda: region(f"{_ROW}{row.pk}", "workflows/row.html", context, "tr"),
    )


def _news(has_news: bool) -> Region:
    return region("news", "workflows/news.html", {"has_news": has_news})
