"""The dialog of every change within Refloat itself: to a pause, an incident, a user, a role or a token.

The form carries a digest of what it showed, and is refused if that no longer holds. Since each change alters its own
state, that also stops a second submit.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.crypto import salted_hmac
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods
from django.views.decorators.vary import vary_on_headers
from django_htmx.http import trigger_client_event

from console.access.identity import public_address
from console.pages.errors import status_for
from reconciler import RefloatError
from reconciler.models import exclusive

CHANGED = "This has changed since you opened it, or you have sent it already. Read it again before you confirm."


class Done(NamedTuple):
    text: str
    secret: str = ""  # shown this once
    link: str = ""  # likewise; a path on this console


@dataclass(frozen=True)
class Change:
    title: str
    about: str
    carry_out: Callable[[Mapping[str, Any]], Done]
    back: str
    state: object  # what it alters, and whatever else must be as it was shown
    fields: Mapping[str, forms.Field] = field(default_factory=dict)
    subject: str = ""
    is_dangerous: bool = False
    is_possible: bool = True  # otherwise `about` says why not

    @property
    def digest(self) -> str:
        """Keyed, since the state can hold what the reader may not see."""
        return salted_hmac(__name__, ascii((self.title, self.about, self.state)), algorithm="sha256").hexdigest()[:24]

    def form(self, data: Any = None) -> forms.Form:
        form = forms.Form(data, auto_id="change-%s", label_suffix="")
        form.fields.update(self.fields)
        return form


@never_cache
@require_http_methods(["GET", "POST"])
@vary_on_headers("HX-Request")
def dialog(request: HttpRequest, describe: Callable[[], Change]) -> HttpResponse:
    """`describe` reads the present state each time that it is called."""
    change = describe()
    if request.method == "GET":
        return _render(request, {"change": change, "form": change.form()})
    # An error is caught inside the transaction, so that the record of a refusal is kept.
    with exclusive():
        change = describe()
        context: dict[str, Any] = {"change": change, "form": (form := change.form(request.POST))}
        try:
            if request.POST.get("shown") != change.digest or not change.is_possible:
                raise RefloatError(CHANGED)
            if not form.is_valid():
                return _render(request, context)
            done = change.carry_out(form.cleaned_data)
        except RefloatError as error:
            return _render(request, context | {"problem": str(error)}, status_for(error))
    context |= {"done": done, "secret": done.secret or (done.link and public_address(request, done.link))}
    if "HX-Request" not in request.headers:
        return _render(request, context)
    if context["secret"]:
        return trigger_client_event(_render(request, context), "changed")
    return trigger_client_event(HttpResponse(status=204), "changed", {"text": done.text})


def line(label: str, longest: int, is_required: bool = True, **attributes: str) -> forms.CharField:
    widget = forms.TextInput({"autocomplete": "off", **attributes})
    return forms.CharField(label=label, max_length=longest, required=is_required, widget=widget)


def choice(label: str, choices: Mapping[str, str]) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices=list(choices.items()), required="" not in choices)


def password(label: str, purpose: str = "new-password", is_required: bool = True) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": purpose}, render_value=True)
    return forms.CharField(label=label, strip=False, required=is_required, widget=widget)


def _render(request: HttpRequest, context: dict[str, Any], status: int = 200) -> HttpResponse:
    template = "changes/dialog.html" if "HX-Request" in request.headers else "changes/page.html"
    return render(request, template, context, status=status)
