"""The help pages: each is its rule's docstring."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.safestring import mark_safe
from django.views.decorators.http import require_GET
from markdown_it import MarkdownIt

from reconciler.rules import every_kind
from reconciler.utils import format_duration


@require_GET
def index(request: HttpRequest) -> HttpResponse:
    return render(request, "help/index.html", {"rules": every_kind().values()})


@require_GET
def page(request: HttpRequest, kind: str) -> HttpResponse:
    if not (rule := every_kind().get(kind)):
        raise Http404
    text = mark_safe(MarkdownIt("commonmark", {"html": False}).render(rule.help))
    return render(request, "help/kind.html", {"rule": rule, "text": text, "grace": format_duration(rule.grace)})
