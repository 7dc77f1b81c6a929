"""Users and roles, for admins."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from console.access import accounts, middleware
from console.access.models import Binding, User
from reconciler import ROLES, Actor, RefloatError
from reconciler.conf import subjects
from reconciler.models import Cluster


@require_http_methods(["GET", "POST"])
def page(request: HttpRequest) -> HttpResponse:
    actor = middleware.actor_of(request)
    problem = ""
    accounts.require_admin(actor, "manage-users")
    if request.method == "POST":
        try:
            _carry_out(actor, request.POST)
            return redirect("people")
        except RefloatError as error:
            problem = str(error)
    context = {
        "problem": problem,
        "typed": request.POST,
        "given": settings.REFLOAT,
        "roles": ROLES,
        "bindings": Binding.objects.all(),
        "users": User.objects.order_by("username"),
        "cluster_names": Cluster.objects.order_by("name").values_list("name", flat=True).distinct(),
    }
    return render(request, "access/people.html", context)


def _carry_out(actor: Actor, form: QueryDict) -> None:
    def typed(name: str) -> str:
        return form.get(name, "").strip()

    name = typed("name")
    password = form.get("password", "")
    groups = subjects(typed("groups"))
    if "subject" in form:
        accounts.grant(actor, typed("subject"), typed("role"), typed("cluster"), typed("namespace"))
    elif typed("revoke").isdecimal():
        for binding in Binding.objects.filter(pk=int(typed("revoke")[:18])):
            accounts.revoke(actor, binding)
    elif "enable" in form or "disable" in form:
        accounts.change(actor, typed("enable") or typed("disable"), is_active="enable" in form)
    elif typed("do") == "remove":
        accounts.remove(actor, name)
    elif typed("do") == "groups":
        accounts.change(actor, name, groups=groups)
    elif typed("do") == "password":
        if not password:
            raise RefloatError("Type the new password.")
        accounts.change(actor, name, password=password)
    else:
        accounts.add(actor, name, password, groups)
