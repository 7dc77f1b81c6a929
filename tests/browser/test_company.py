"""As a company runs it: behind nginx with TLS and a sub-path, and with single sign-on."""

import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.nginx import accepts, nginx
from tests.support.programs import Child, free_port, give_up, require
from tests.support.waiting import until

PROJECT = Path(__file__).parents[2]
SUB_PATH = "/tools/refloat"


@contextmanager
def oidc_provider(folder, port, redirect):
    """It requires PKCE, and gives the claims only through its userinfo endpoint."""
    module = PROJECT / ".tools/node_modules/oidc-provider/lib/index.js"
    if not module.exists():
        give_up("oidc-provider is not installed; run `make tools`")
    child = Child(
        require("node"), [PROJECT / "tests/support/oidc_provider.mjs", module, str(port), redirect], folder / "oidc.log"
    )
    try:
        until(lambda: child.check() or accepts(port), "the provider")
        yield
    finally:
        child.stop()


def test_a_newcomer_signs_in_gets_a_role_repairs_and_loses_it(refloat, kube, page, tmp_path):
    name, port, inner, third = kube.load("stopped-before-exit-hook.v3.5.2"), free_port(), free_port(), free_port()
    public, issuer = f"https://127.0.0.1:{port}{SUB_PATH}", f"http://127.0.0.1:{third}"
    oidc = {"ISSUER": issuer, "CLIENT_ID": "refloat", "CLIENT_SECRET": "a-secret", "GROUPS_CLAIM": "teams"}
    refloat.use(kube.kubeconfig).env |= {f"REFLOAT_OIDC_{key}": value for key, value in oidc.items()}
    refloat.env |= {"REFLOAT_PUBLIC_URL": public, "REFLOAT_OIDC_SCOPES": "openid email teams"}
    assert refloat.start("serve", "--port", inner, "--grace", "0s").line_with("Sign in:").split()[-1] == f"{public}/"
    answers, sockets = [], []
    page.on("response", lambda answer: answers.append((answer.url, answer.status)))
    page.on("websocket", lambda socket: sockets.append(socket.url))
    # The provider's own page would fetch a font from the internet.
    page.route(re.compile(r"^(?!https?://127\.0\.0\.1)"), lambda route: route.abort())

    with nginx(tmp_path, port, SUB_PATH, inner), oidc_provider(tmp_path, third, f"{public}/sign-in/oidc/callback/"):
        page.goto(wanted := f"{public}/workflows/?q={name}")
        page.get_by_role("link", name="Sign in with single sign-on").click()
        page.locator("input[name=login]").fill("ana")
        page.locator("input[name=password]").fill("any")
        page.get_by_role("button", name="Sign-in").click()
        page.get_by_role("button", name="Continue").click()
        expect(page.get_by_text("in the groups payments")).to_be_visible()
        assert page.url == wanted
        cookies = [each for each in page.context.cookies() if not each["name"].startswith("_")]  # the provider's
        assert {(each["path"], each["secure"]) for each in cookies} == {(f"{SUB_PATH}/", True)}
        assert [each["httpOnly"] for each in cookies if each["name"].startswith("refloat-")] == [True]

        refloat("role", "grant", "operator", "group:payments", "-n", kube.namespace)
        page.reload()
        page.get_by_role("link", name=name, exact=True).click()
        page.locator("#do-close-nodes").click()
        page.locator("#dialog .go").click()
        expect(page.locator("#activity")).to_contain_text("Worked")
        assert set(sockets) == {f"wss://127.0.0.1:{port}{SUB_PATH}/live/"}

        docs = page.context.new_page()
        docs.goto(f"{public}/api/v1/docs")
        docs.locator("[data-path$='/api/v1/me']").click()
        docs.get_by_role("button", name="Try it out").click()
        docs.get_by_role("button", name="Execute").click()
        expect(docs.locator(".live-responses-table")).to_contain_text("ana@example.test")

        refloat("role", "revoke", "group:payments", "-n", kube.namespace)
        expect(page.get_by_role("heading", name="You have no role yet")).to_be_visible()
        page.get_by_role("button", name="Sign out").click()
        callback = next(url for url, _ in answers if "/callback/" in urlsplit(url).path)
        ours = [(url, status) for url, status in answers if url.startswith("https:")]
        page.goto(callback)
        expect(page.get_by_role("alert")).to_contain_text("Single sign-on failed")
    assert all(url.startswith(f"{public}/") and status in (200, 204, 302, 403) for url, status in ours), ours
    assert {Path(urlsplit(url).path).suffix for url, _ in ours} >= {".css", ".js"}


@pytest.mark.parametrize("sub_path", ["", SUB_PATH])
def test_djangos_deployment_check_is_clean(refloat, sub_path):
    env = refloat._env({"REFLOAT_PUBLIC_URL": f"https://example.test{sub_path}"})
    command = [sys.executable, PROJECT / "manage.py", "check", "--deploy", "--fail-level", "DEBUG"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.stdout == f"System check identified no issues ({2 if sub_path else 0} silenced).\n", done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("name", "shown"), [("busy", "Nothing needs you"), ("denied", "add User.Read")])
def test_groups_that_do_not_fit_in_a_token_are_asked_for(refloat, kube, page, tmp_path, name, shown):
    port, third = free_port(), free_port()
    oidc = {"ISSUER": f"http://127.0.0.1:{third}", "CLIENT_ID": "refloat", "CLIENT_SECRET": "a-secret"}
    oidc |= {"GROUPS_CLAIM": "teams", "SCOPES": "openid email teams"}
    refloat.use(kube.kubeconfig).env |= {f"REFLOAT_OIDC_{key}": value for key, value in oidc.items()}
    refloat.start("serve", "--port", port, "-n", kube.namespace).line_with("Sign in:")
    refloat("role", "grant", "viewer", "group:team-299")
    page.route(re.compile(r"^(?!https?://127\.0\.0\.1)"), lambda route: route.abort())

    with oidc_provider(tmp_path, third, f"http://127.0.0.1:{port}/sign-in/oidc/callback/"):
        page.goto(f"http://127.0.0.1:{port}/sign-in/oidc/")
        page.locator("input[name=login]").fill(name)
        page.locator("input[name=password]").fill("any")
        page.get_by_role("button", name="Sign-in").click()
        page.get_by_role("button", name="Continue").click()
        expect(page.locator("main")).to_contain_text(shown)
