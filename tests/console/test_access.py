import re
from datetime import timedelta

import pytest
from django.test import Client
from django.urls import URLResolver, get_resolver
from django.utils import timezone

from console.access.models import SignInLink
from reconciler.models import Incident
from tests.support.console import url_of

OPEN_TO_ALL = {"sign-in", "asset", "openapi-json", "api-root"}


def routes(patterns, prefix="/"):
    for each in patterns:
        path = prefix + re.sub(r"<[^>]+>", "1", str(each.pattern))
        yield from routes(each.url_patterns, path) if isinstance(each, URLResolver) else [(each.name, path)]


def test_it_lets_nobody_in_without_signing_in(console):
    guarded = [path for name, path in routes(get_resolver().url_patterns) if name not in OPEN_TO_ALL]
    assert len(guarded) > 20
    for path in guarded:
        answers = [Client().get(path), Client().post(path)]
        if path.startswith("/api/"):
            assert 401 in (codes := {answer.status_code for answer in answers}) and codes <= {401, 405}, path  # noqa: PT018
        else:
            assert all(answer["Location"].startswith("/sign-in/") for answer in answers), path


def test_it_answers_a_health_check_under_any_host_name(console):
    assert Client().get("/healthz", headers={"Host": "pod.example.test"}).status_code == 200
    assert Client().get("/sign-in/", headers={"Host": "pod.example.test"}).status_code == 400


def test_it_accepts_a_link_once(console):
    link = f"/sign-in/?token={SignInLink.issue('operator')}"
    assert Client().get(link, follow=True).wsgi_request.path == "/"
    assert "has been used" in Client().get(link).text


def test_it_refuses_an_expired_link(console):
    token = SignInLink.issue("operator")
    SignInLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert Client().get(f"/sign-in/?token={token}").status_code == 403


def test_it_gives_no_user_a_password(console):
    assert not SignInLink.redeem(SignInLink.issue("newcomer")).has_usable_password()


@pytest.mark.parametrize(("wanted", "reached"), [("/audit/", "/audit/"), ("//example.test/", "/"), ("triage", "/")])
def test_it_returns_to_the_page_asked_for_if_it_is_ours(console, wanted, reached):
    visitor = Client()
    visitor.get("/sign-in/", {"next": wanted})
    assert visitor.get("/sign-in/", {"token": SignInLink.issue("operator")})["Location"] == reached


def test_it_refuses_a_write_without_the_csrf_token(console, django_user_model):
    row = console.load("stopped-before-exit-hook.v3.5.2")
    browser, before = Client(enforce_csrf_checks=True), console.kube.versions()
    browser.force_login(django_user_model.objects.get())
    assert browser.post(url_of(row, "actions/close-nodes/")).status_code == 403
    api = browser.post(f"/api/v1/workflows/{row.uid}/actions", {"name": "repair"}, "application/json")
    assert api.status_code == 403
    assert console.kube.versions() == before


def test_it_shows_only_the_namespaces_that_it_serves(console):
    other = console.kube.another()
    hidden = console.load("stopped-before-exit-hook.v3.5.2", other)
    console.reopen(namespaces=[console.kube.namespace])
    for path in ("/", "/workflows/", "/api/v1/workflows", "/api/v1/incidents"):
        assert hidden.name not in console.client.get(path).text
    direct = [
        url_of(hidden),
        url_of(hidden, "graph/"),
        url_of(hidden, "actions/repair/"),
        url_of(hidden, "manifest.yaml"),
    ]
    for path in [*direct, f"/api/v1/workflows/{hidden.uid}", f"/api/v1/incidents/{Incident.objects.get().pk}"]:
        assert console.client.get(path).status_code == 404


def test_it_withholds_evidence_from_a_namespace_that_it_does_not_serve(console):
    row = console.load("secure-template-edited.v4.1.2")
    console.kube.another("argo").create(console.kube.get("ConfigMap", "workflow-controller-configmap"))
    console.kube.delete("ConfigMap", "workflow-controller-configmap")
    console.mirror()
    assert "argo/workflow-controller-configmap" in console.client.get(url_of(row)).text
    console.reopen(namespaces=[row.namespace])
    page = console.client.get(url_of(row)).text
    assert "Template weekly-report changed" in page
    assert "workflow-controller-configmap" not in page
