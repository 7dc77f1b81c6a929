"""Searching and exporting the audit log."""

from dataclasses import fields, replace
from itertools import islice

import msgspec
from django import forms
from django.http import Http404, HttpResponse

from console.access.finding import visible_record
from console.services.downloads import attachment
from console.services.search import MomentField, problems_in, text_field
from reconciler import Actor, RefloatError, Role
from reconciler.audit import audit_log, auditing
from reconciler.cluster import as_file
from reconciler.models import Action, decompress

MOST_EXPORTED = 100_000


class AuditSearch(forms.Form):
    person = forms.CharField(max_length=253, **text_field("Person", "Anyone"))
    workflow = forms.CharField(max_length=507, **text_field("Workflow", "NAME, NS/NAME or UID"))
    action = forms.CharField(max_length=200, **text_field("Action", "Stop, Sign in, …"))
    outcome = forms.ChoiceField(choices=[("", "Any"), *audit_log.OUTCOMES.items()], required=False)
    since = MomentField(**text_field("After", "24h, or a UTC time"))
    until = MomentField(is_an_end=True, **text_field("Before", "2026-12-25 03:00"))

    def filters(self, by_label: bool = False) -> audit_log.Filters:
        if not self.is_valid():
            raise RefloatError(problems_in(self, by_label))
        return audit_log.Filters(**{field.name: self.cleaned_data[field.name] for field in fields(audit_log.Filters)})


def exported(actor: Actor, filters: audit_log.Filters, ending: str) -> HttpResponse:
    entries = list(islice(audit_log.every(actor, filters), MOST_EXPORTED + 1))
    if len(entries) > MOST_EXPORTED:
        raise RefloatError(f"More than {MOST_EXPORTED:,} records match; narrow the time, or use `refloat audit`.")
    auditing.done(actor, "export-audit", f"{len(entries):,} records")
    write, content_type = audit_log.EXPORTS[ending]
    return attachment(f"refloat-audit.{ending}", write(entries), content_type)


def dump_before(actor: Actor, pk: int) -> HttpResponse:
    """It holds whole pods and ConfigMaps, which only an admin gets unmasked."""
    action = visible_record(actor, "view", Action.objects, pk)
    if not action.case_before:
        raise Http404
    actor = actor.at(action.cluster_id)
    as_admin = replace(actor, grants=frozenset(grant for grant in actor.grants if grant.role is Role.ADMIN))
    is_admin = as_admin.sees(action.namespace)
    dump = as_file(msgspec.json.decode(decompress(action.case_before)), as_admin if is_admin else actor, not is_admin)
    return attachment(f"{action.subject.name}-before-{action.name}.json", dump, "application/json")
