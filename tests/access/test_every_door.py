"""Every route and the socket, as each kind of visitor. A route that is not in DOORS fails the test."""

import json
import re
from enum import IntEnum

from django.apps import apps
from django.test import Client
from django.urls import URLResolver, get_resolver
from django.utils import timezone

from console.access import tokens
from console.access.models import Binding
from console.api.routes import api
from console.live.regions import PAINTERS
from reconciler.actors import Actor, Door
from reconciler.bulk import batches
from reconciler.models import Action, Batch, Breaker, Coverage, CronWorkflow, Failure, Incident, Occurrence, Workflow
from tests.support import recordings, until
from tests.support.console import client_of, confirm, user_with
from tests.support.held import hold
from tests.support.runs import add_cron, add_failure
from tests.support.sockets import tab_of

STUCK = "stopped-before-exit-hook.v3.5.2"


class Who(IntEnum):
    NOBODY = 0
    NO_ROLE = 1
    OUTSIDER = 2  # a viewer of another namespace
    OTHER_ADMIN = 3  # an admin of another namespace, and of this one in another cluster
    VIEWER = 4
    OPERATOR = 5
    ADMIN = 6  # of the namespace
    OVERALL = 7


ANYONE, SIGNED_IN, ANY_ROLE, _, VIEWER, OPERATOR, ADMIN, OVERALL = Who
_OF_A_RUN = ("", "-by-name", "-graph", "-manifest", "-dump", "-logs", "-log-stream", "-log-download", "-link")
_OF_A_RUN += ("-events", "-node-events", "-compare")
_WITH_ANY_ROLE = "triage workflows failures crons fleet fleet-report automation audit audit-export kinds kind live"
_API_WITH_ANY_ROLE = """list_workflows list_incidents get_trend list_batches get_policy get_brakes list_audit
    export_audit list_actions list_clusters get_fleet list_kinds diagnose list_tokens create_token list_causes
    list_failures list_crons list_findings get_overview"""
_API_OF_VIEWERS = """get_workflow get_graph list_events get_log get_dump get_incident get_batch list_batch_items
    get_action get_case_before get_failure_group get_failure_log get_cron compare_workflows get_named_incident"""
_API_OF_OVERALL = """pause unpause close_breaker list_users add_user change_user remove_user list_roles grant_role
    revoke_role revoke_token"""
# The least who gets through, by method.
DOORS = {
    **{name: {"GET": ANYONE} for name in ("oidc-begin", "oidc-callback", "asset", "api-docs", "openapi-json")},
    "api-root": {"GET": ANYONE},
    "sign-in": {"GET": ANYONE},  # its POST has tests of its own
    "sign-out": {"POST": SIGNED_IN},
    **{name: {"GET": ANY_ROLE} for name in _WITH_ANY_ROLE.split()},
    **{name: {"GET": ANY_ROLE, "POST": ANY_ROLE} for name in ("paste", "create-token")},
    "account": {"GET": ANY_ROLE},
    "change-password": {"GET": ANY_ROLE, "POST": OVERALL},  # the others have no password to give
    **{f"workflow{rest}": {"GET": VIEWER} for rest in _OF_A_RUN},
    **{name: {"GET": VIEWER} for name in ("action", "action-case", "batch-losses")},
    **{name: {"GET": VIEWER} for name in ("cause", "failure-group", "failure-log", "cron", "cron-by-name")},
    **{
        name: {"GET": VIEWER, "POST": OPERATOR}
        for name in ("workflow-action", "batch", "incident-remark", "cron-action")
    },
    **{name: {"POST": OPERATOR} for name in ("batch-preview", "batch-cancel", "cancel-backfill")},
    "close-breaker": {"GET": ANY_ROLE, "POST": OVERALL},
    "people": {"GET": OVERALL},
    **{name: {"GET": OVERALL, "POST": OVERALL} for name in ("change-people", "revoke-token", "pause", "unpause")},
    "api:get_me": SIGNED_IN,
    "api:change_password": OVERALL,  # the others have no password to give
    **{f"api:{name}": ANY_ROLE for name in _API_WITH_ANY_ROLE.split()},
    **{f"api:{name}": VIEWER for name in _API_OF_VIEWERS.split()},
    **{f"api:{name}": OPERATOR for name in ("act", "remark", "preview_batch", "confirm_batch", "cancel_batch")},
    **{f"api:{name}": OPERATOR for name in ("act_on_cron", "cancel_cron_backfill")},
    **{f"api:{name}": OVERALL for name in _API_OF_OVERALL.split()},
}
# For these a 404 is what anyone would get here, and these answer an outsider that nothing matches.
NOTHING_THERE = {"oidc-begin", "oidc-callback", "asset", "api-root"}
SELECTS_NOTHING = {"batch-preview", "api:preview_batch"}
PASSWORD = "correct horse battery"


def page_routes(patterns=None, prefix="/"):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        path = prefix + str(each.pattern)
        if isinstance(each, URLResolver):
            yield from page_routes(each.url_patterns, path)
        elif not path.startswith("/api/v1/") or each.name in ("api-docs", "openapi-json", "api-root"):
            yield each.name, re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", path)


def api_routes():
    for path, operations in api.get_openapi_schema()["paths"].items():
        for method, operation in operations.items():
            yield "api:" + re.sub(r"^console_api_[a-z]+_", "", operation["operationId"]), path, method.upper()


class Scene:
    """One namespace with something behind every door."""

    def __init__(self, console):
        self.console, self.kube, self.other = console, console.kube, console.kube.another()
        self.other.add_workflow("theirs")
        repaired = console.load("deleted-with-no-artifacts.v3.5.10")
        self.kube.delete("ConfigMap", "workflow-controller-configmap")
        add_failure(self.kube, "out-of-memory")
        hold(self.kube, 1, minutes_ago=60)
        add_cron(self.kube, "broken-cron", timezone="Nowhere")
        self.row, owner = console.load(STUCK), Actor("operator", Door.API)
        self.batch = batches.preview(console.target, owner, Workflow.objects.filter(pk=repaired.pk), "repair")
        assert console.client.post(f"/bulk/{self.batch.pk}/").status_code == 302
        until(lambda: Batch.objects.get().ended_at, "the batch")
        self.secrets = [self.kube.namespace, self.row.name, self.row.uid, repaired.name, repaired.uid]
        self.lasting_cause = Incident.objects.get(workflow__name="held-0").cause_key  # nobody repairs it
        self.cron = CronWorkflow.objects.get()
        self.secrets += [self.cron.name, self.cron.uid, "OOMKilled"]
        now, self.pod = timezone.now(), self.kube.list("Pod")[0]["metadata"]
        breaker = Breaker.objects.create(
            cluster=self.row.cluster, kind="node-lost", reason=self.row.name, opened_at=now, cooling_since=now
        )
        spare = user_with("spare", "viewer", "spare")
        self.ids = {
            "/audit/": Action.objects.get().pk,
            "/actions/": Action.objects.get().pk,
            "/incidents/": Incident.objects.roots().get(workflow=self.row).pk,
            "/breakers/": breaker.pk,
            "/tokens/": tokens.issue(owner, spare, "spare", "viewer", "1d")[0].pk,
            "/roles/": Binding.objects.create(subject="group:spare", role="viewer").pk,
            "": self.batch.pk,
        }

    def visitor(self, who):
        name, here = who.name.lower(), self.kube.namespace
        if who is Who.NOBODY:
            return Client()
        if who is Who.OTHER_ADMIN:
            Binding.objects.create(subject=name, role="admin", cluster_name="elsewhere", namespace=here)
        roles = {
            Who.NO_ROLE: (),
            Who.OUTSIDER: ("viewer", self.other.namespace),
            Who.OTHER_ADMIN: ("admin", self.other.namespace),
            Who.OVERALL: ("admin",),
        }
        user = user_with(f"{name}-user" if who is Who.OPERATOR else name, *roles.get(who, (name, here)))
        if who is Who.OVERALL:
            user.set_password(PASSWORD)
            user.save()
        # Only its maker confirms a batch.
        Batch.objects.update(actor=user.username)
        return client_of(user)

    def url(self, path):
        row, pk = self.row, next(pk for part, pk in self.ids.items() if part in path)
        values = {"namespace": row.namespace, "name": "spare" if "/users/" in path else row.name, "uid": row.uid}
        values |= {"pk": pk, "pod_uid": self.pod["uid"], "container": "main", "action": "close-nodes", "verb": "note"}
        values["key"] = Incident.objects.get(pk=self.ids["/incidents/"]).cause_key
        if "/people/" in path:
            values["verb"] = "add"
        if "/failures/" in path:
            values["key"] = Failure.objects.get(workflow__name="out-of-memory").key
        if "/crons/" in path:
            values |= {
                "name": self.cron.name,
                "uid": self.cron.uid,
                "cron_uid": self.cron.uid,
                "action": "cron-suspend",
            }
        queries = {
            "link/": "?to=Docs",
            "/named": f"?name={self.lasting_cause}",
            "compare/": f"?with={row.uid}",
        }
        query = "".join(query for ending, query in queries.items() if path.endswith(ending))
        return path.format(**values, kind="node-lost", ending="csv", other=row.uid) + query

    def ask(self, client, name, path, method):
        if name == "api:list_findings":  # it refuses a stale view, and no watcher runs here
            Coverage.objects.update(fresh_at=timezone.now())
        if method == "GET":
            return client.get(self.url(path))
        if not name.startswith("api:"):
            form = {"text": "a note", "do": "repair", "uid": self.row.uid, "label": "x", "role": "admin", "life": "1d"}
            form |= {"name": "newcomer", "old_password": PASSWORD, "password": PASSWORD}
            return confirm(client, self.url(path), **form, length="1h")
        bodies = {
            "api:act": {"name": "close-nodes"},
            "api:act_on_cron": {"name": "cron-suspend"},
            "api:remark": {"what": "note", "text": "a note"},
            "api:preview_batch": {"name": "repair", "uids": [self.row.uid]},
            "api:pause": {"reason": "a test"},
            "api:add_user": {"name": "another"},
            "api:grant_role": {"subject": "another", "role": "admin"},
            "api:create_token": {"label": "x", "role": "admin"},
            "api:change_password": {"old": PASSWORD, "new": PASSWORD + "!"},
            "api:diagnose": {"kind": "List", "items": recordings.load("resource-step-deadline.v4.1.2")},
        }
        return client.generic(method, self.url(path), json.dumps(bodies.get(name, {})), "application/json")

    def state(self):
        """All that a refused request could have changed, other than the record of its refusal."""
        models = [*apps.get_app_config("reconciler").get_models(), *apps.get_app_config("access").get_models()]
        kept = [each for each in models if each.__name__ not in ("Occurrence", "Revision", "Guess")]
        return [list(each.objects.order_by("pk").values_list()) for each in kept]


def is_refused(answer):
    return answer.status_code in (401, 403, 404) or answer.get("Location", "").startswith("/sign-in/?next=")


def test_every_route_is_known():
    found = {name for name, _ in page_routes()} | {name for name, _, _ in api_routes()}
    assert found == set(DOORS)


def test_each_visitor_gets_through_exactly_their_doors_and_learns_nothing_of_the_others(console):
    console.reopen(links="Docs=https://example.test/${name}")
    scene = Scene(console)
    tries = [(name, path, method, least) for name, path in page_routes() for method, least in DOORS[name].items()]
    tries += [(name, path, method, DOORS[name]) for name, path, method in api_routes()]
    # Reads come first, and what ends the session or the user comes last.
    last = ("api:remove_user", "api:change_password", "sign-out")
    tries.sort(key=lambda each: (each[2] != "GET", each[0] in last and 1 + last.index(each[0])))
    untouched, wrong = scene.kube.versions(), []
    for who in Who:
        client = scene.visitor(who)
        for name, path, method, least in tries:
            if name == "sign-out" and who is Who.OVERALL:
                client = client_of(user_with("overall"))
            before = scene.state() if method != "GET" and who < least else None
            answer = scene.ask(client, name, path, method)
            text = "" if answer.streaming else answer.text
            is_empty = name in SELECTS_NOTHING and "No workflow in the cluster matches" in text
            is_empty |= name == "api:get_named_incident" and "has no open incident" in text
            if (is_refused(answer) or is_empty) != (who < least) and name not in NOTHING_THERE:
                wrong.append(f"{who.name} {method} {name}: {answer.status_code}")
            if answer.status_code >= 500 and name != "api:get_log":  # the pod is on no node
                wrong.append(f"{who.name} {method} {name}: {answer.status_code}")
            if who < Who.VIEWER and (leaked := [each for each in scene.secrets if each in text]):
                wrong.append(f"{who.name} {method} {name} shows {leaked}")
            if before is not None and scene.state() != before:
                wrong.append(f"{who.name} {method} {name} changed something")
            until(lambda: not Action.objects.under_way().exists(), "the action")
        if who is Who.VIEWER:
            assert scene.kube.versions() == untouched
    assert wrong == []
    assert scene.kube.versions() != untouched
    refused = set(Occurrence.objects.filter(outcome="refused").values_list("actor", "name"))
    assert {("viewer", "close-nodes"), ("outsider", "close-nodes"), ("admin", "pause"), ("no_role", "act")} <= refused


def test_no_route_takes_a_method_that_is_not_listed(console):
    scene = Scene(console)
    for name, path in page_routes():
        for method in {"GET", "POST", "PUT", "PATCH", "DELETE"} - set(DOORS[name]):
            if name not in (*NOTHING_THERE, "sign-in", "openapi-json"):
                assert console.client.generic(method, scene.url(path)).status_code == 405, (name, method)
    assert {method for _, path, method in api_routes() if re.match("/api/v1/(audit|actions)", path)} == {"GET"}


def test_every_write_needs_the_csrf_token(console):
    scene, browser = Scene(console), client_of(user_with("operator"), enforce_csrf_checks=True)
    writes = [(name, path, "POST") for name, path in page_routes() if "POST" in DOORS[name]]
    writes += [each for each in api_routes() if each[2] != "GET"]
    before = scene.state()
    assert {scene.ask(browser, *each).status_code for each in writes} == {403}
    assert Client(enforce_csrf_checks=True).post("/sign-in/").status_code == 403
    assert scene.state() == before


def test_the_socket_shows_each_visitor_only_what_their_pages_would(console):
    scene = Scene(console)
    urls = [scene.url(path) for name, path in page_routes() if name in PAINTERS]
    pages = {url: re.findall(r'id="([^"]+)" data-live', console.client.get(url).text) for url in urls}
    assert len(pages) == len(PAINTERS)
    for who in reversed(Who):  # so that a picture kept for an admin would be there to leak
        with tab_of(scene.visitor(who)) as tab:
            assert tab.is_open == (who >= ANY_ROLE), who
            for url, regions in pages.items() if tab.is_open else ():
                message = tab.show(url, regions)
                is_shown = any(each in message for each in scene.secrets)
                assert is_shown == (who >= (OVERALL if url == "/automation/" else VIEWER)), (who, url)
