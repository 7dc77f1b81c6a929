"""Diagnosing a dump that someone pastes or uploads.

Nothing is kept between requests: for another fold, node or workflow, the browser sends the dump again.
"""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from console.graph import drawing, scene
from console.pages.workflow import node_panel, node_search
from console.services.dumps import diagnose_dumps
from console.services.runs import Run, blamed_in, folds_in
from reconciler.dumps import DumpError
from reconciler.rules import Diagnosis, FindingRecord, warnings_of
from reconciler.rules.why.why import why_of
from reconciler.utils import shortened

_MOST_CHOICES = 500


class DumpForm(forms.Form):
    text = forms.CharField(
        label="Paste YAML or JSON",
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 7, "spellcheck": "false"}),
    )
    file = forms.FileField(label="Or choose a file", required=False)
    complete = forms.BooleanField(label="It is complete: what it leaves out does not exist", required=False)


@never_cache
@require_http_methods(["GET", "POST"])
def page(request: HttpRequest) -> HttpResponse:
    if request.method == "GET":
        return _answer(request, {})
    form = DumpForm(request.POST, request.FILES, label_suffix="")
    diagnoses, problems = _diagnose(form)
    context: dict[str, Any] = {"form": form, "problems": [shortened(problem, 600) for problem in problems[:10]]}
    if not diagnoses:
        return _answer(request, context)
    wanted = request.POST.get("workflow")
    chosen = next((diagnosis for diagnosis in diagnoses if diagnosis.case.workflow.full_name == wanted), diagnoses[0])
    findings = [FindingRecord.of(finding) for finding in chosen.stuck]
    run = Run(chosen.case.workflow, chosen.case.step_pods)
    part = request.GET.get("part")
    if part == "matches":
        return render(request, "workflow/matches.html", node_search.matches_in(run.tree, request.GET.get("find", "")))
    if part == "node":
        return render(request, "workflow/node.html", node_panel.describe_node(run, request.GET.get("node", "")))
    context["graph"] = drawing.draw(scene.compose(run.tree, blamed_in(findings), folds_in(request.GET)))
    if part == "scene":
        return render(request, "workflow/scene.html", context)
    context |= node_panel.describe_node(run, context["graph"].focus) | {
        "workflow": chosen.case.workflow,
        "findings": findings,
        "warnings": warnings_of(chosen),
        "unknowns": chosen.unknowns,
        "why": why_of(chosen),
        "choices": diagnoses[:_MOST_CHOICES],
        "examined": len(diagnoses),
        "stuck": sum(bool(diagnosis.stuck) for diagnosis in diagnoses),
    }
    return _answer(request, context)


def _diagnose(form: DumpForm) -> tuple[list[Diagnosis], list[str]]:
    if not form.is_valid():
        return [], [str(error) for errors in form.errors.values() for error in errors]
    given = form.cleaned_data
    sources = [("The pasted text", given["text"].encode())] if given["text"].strip() else []
    sources += [(given["file"].name, given["file"].read())] if given["file"] else []
    if not sources:
        return [], ["Paste a dump, or choose a file."]
    try:
        return diagnose_dumps(sources, given["complete"])
    except DumpError as error:
        return [], [str(error)]


def _answer(request: HttpRequest, context: dict[str, Any]) -> HttpResponse:
    template = "paste/result.html" if "HX-Request" in request.headers else "paste/page.html"
    return render(request, template, {"form": DumpForm(label_suffix="")} | context)
