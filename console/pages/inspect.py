"""Diagnosing a dump that someone pastes or uploads.

Nothing is kept between requests: for another fold, node or workflow, the browser sends the dump again.
"""

from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from console.graph import drawing, scene
from console.pages.workflow import node_panel, node_search
from console.services.dumps import diagnose_dumps
from console.services.runs import Run, blamed_in, folds_in
from console.services.search import MomentField, problems_in, text_field
from reconciler import RefloatError
from reconciler.argo import Case, latest
from reconciler.cli.files import Judgement
from reconciler.rules import FindingRecord, warnings_of
from reconciler.rules.why.why import why_of
from reconciler.utils import shortened

_MOST_PROBLEMS = 10
_OLD = timedelta(minutes=10)


class DumpForm(forms.Form):
    text = forms.CharField(
        label="Paste YAML or JSON",
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 7, "spellcheck": "false"}),
    )
    file = forms.FileField(label="Or choose a file", required=False)
    complete = forms.BooleanField(label="It is complete: what it leaves out does not exist", required=False)
    at = MomentField(**text_field("Judge it as of", "Now, or when it was dumped"))


@never_cache
@require_http_methods(["GET", "POST"])
def page(request: HttpRequest) -> HttpResponse:
    if request.method == "GET":
        return _answer(request, {})
    form = DumpForm(request.POST, request.FILES, label_suffix="")
    part = request.GET.get("part")
    try:
        judged = _judge(form)
    except RefloatError as error:
        context: dict[str, Any] = {"form": form, "problems": [shortened(str(error), 600)]}
        return HttpResponseBadRequest() if part else _answer(request, context)
    report, diagnoses = judged.report, judged.diagnoses
    context = {
        "form": form,
        "problems": [shortened(problem, 600) for problem in judged.problems[:_MOST_PROBLEMS]],
        "more_problems": len(judged.problems[_MOST_PROBLEMS:]),
        "notes": report.notes[len(judged.problems) :],
        "report": report,
        "crons": [(cron, finding) for cron, finding in (*report.findings, *report.warnings) if cron.is_cron],
    }
    if not diagnoses:
        return HttpResponseBadRequest() if part else _answer(request, context)
    wanted = request.POST.get("workflow")
    chosen = next((diagnosis for diagnosis in diagnoses if diagnosis.case.workflow.full_name == wanted), diagnoses[0])
    findings = [FindingRecord.of(finding) for finding in chosen.stuck]
    run = Run(chosen.case.workflow, chosen.case.step_pods)
    if part == "matches":
        return render(request, "workflow/matches.html", node_search.matches_in(run, request.GET, blamed_in(findings)))
    if part == "node":
        return render(request, "workflow/node.html", node_panel.describe_node(run, request.GET.get("node", "")))
    context["graph"] = drawing.draw(scene.compose(run.tree, blamed_in(findings), folds_in(request.GET)))
    if part == "scene":
        return render(request, "workflow/scene.html", context)
    why = why_of(chosen)
    changed_at = _last_change(chosen.case)
    context |= node_panel.describe_node(run, context["graph"].focus) | {
        "workflow": chosen.case.workflow,
        "findings": findings,
        "warnings": warnings_of(chosen),
        "unknowns": chosen.unknowns,
        "sentence": why.sentence(report.now) if why else "",
        "choices": diagnoses,
        "changed_at": changed_at if changed_at and not judged.is_dated and report.now - changed_at > _OLD else None,
    }
    return _answer(request, context)


def _judge(form: DumpForm) -> Judgement:
    if not form.is_valid():
        raise RefloatError(problems_in(form, by_label=True))
    given = form.cleaned_data
    sources = [("The pasted text", given["text"].encode())] if given["text"].strip() else []
    sources += [(given["file"].name, given["file"].read())] if given["file"] else []
    if not sources:
        raise RefloatError("Paste a dump, or choose a file.")
    return diagnose_dumps(sources, given["complete"], given["at"])


def _last_change(case: Case) -> datetime | None:
    """It was dumped no earlier than this."""
    times = (time for node in case.workflow.nodes.values() for time in (node.started_at, node.finished_at))
    return latest(case.workflow.meta.creation_timestamp, *times)


def _answer(request: HttpRequest, context: dict[str, Any]) -> HttpResponse:
    template = "paste/result.html" if "HX-Request" in request.headers else "paste/page.html"
    return render(request, template, {"form": DumpForm(label_suffix="")} | context)
