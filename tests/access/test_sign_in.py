from datetime import timedelta
from ipaddress import ip_network

import pytest
from django.contrib.sessions.models import Session
from django.http import HttpResponse
from django.test import Client
from django.utils import timezone

from console.access import accounts, oidc, passwords
from console.access.models import Binding, Guess, SignInLink, User
from reconciler.actors import Actor, Door
from reconciler.conf import load_settings, subjects
from reconciler.errors import RefloatError
from reconciler.models import Occurrence
from tests.support.console import client_of, confirm, user_with
from tests.support.sockets import tab_of

pytestmark = pytest.mark.usefixtures("empty_console")
ROOT, PASSWORD = Actor("root", Door.COMMAND), "correct horse battery"


def attempt(name, password, address="10.0.0.1", **headers):
    return Client(REMOTE_ADDR=address, headers=headers).post("/sign-in/", {"username": name, "password": password})


def name_of(client, **options):
    return client.get("/api/v1/me", **options).json().get("name")


def test_it_answers_a_health_check_under_any_host_name():
    assert Client().get("/healthz", headers={"Host": "pod.example.test"}).status_code == 200
    assert Client().get("/sign-in/", headers={"Host": "pod.example.test"}).status_code == 400


def test_it_accepts_a_link_once():
    link = f"/sign-in/?token={SignInLink.issue(user_with('ana'))}"
    assert Client().get(link, follow=True).wsgi_request.path == "/"
    assert "has been used" in Client().get(link).text


def test_it_refuses_an_expired_link():
    token = SignInLink.issue(user_with("ana"))
    SignInLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert Client().get(f"/sign-in/?token={token}").status_code == 403


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/audit/?person=a", "/audit/?person=a"), ("//example.test/", "/"), ("/\\example.test", "/"), ("triage", "/")],
)
def test_it_returns_to_the_page_asked_for_if_it_is_ours(wanted, reached):
    user, visitor = accounts.add(ROOT, "ana", PASSWORD), Client()
    visitor.get("/sign-in/", {"next": wanted})
    assert visitor.get("/sign-in/", {"token": SignInLink.issue(user)})["Location"] == reached
    form = {"username": "ana", "password": PASSWORD}
    assert Client().post("/sign-in/", form, query_params={"next": wanted})["Location"] == reached


def test_a_wrong_name_looks_like_a_wrong_password_and_is_not_recorded():
    accounts.add(ROOT, "ana", PASSWORD)
    user_with("linked")
    for name, password in (("ana", "wrong"), (PASSWORD, "ana"), ("linked", ""), ("a\0", "\0")):
        assert "do not match" in attempt(name, password).text
    assert set(Occurrence.objects.filter(outcome="refused").values_list("actor", flat=True)) == {"ana", "linked", ""}


def test_guesses_are_throttled_without_locking_the_owner_out():
    accounts.add(ROOT, "ana", PASSWORD)
    assert [attempt("ana", "wrong").status_code for _ in range(6)] == [403] * 5 + [429]
    assert attempt("ana", PASSWORD, **{"X-Forwarded-For": "10.9.9.9"}).status_code == 429
    assert attempt("ana", PASSWORD, "10.0.0.2").status_code == 302
    Guess.objects.update(made_at=timezone.now() - passwords.WINDOW)
    assert attempt("ana", PASSWORD).status_code == 302


@pytest.mark.parametrize("varied", ["name", "address"])
def test_guesses_spread_over_names_or_addresses_are_throttled_too(varied):
    tries = ({"name": "ana", "address": "10.0.0.1"} | {varied: f"10.0.1.{number}"} for number in range(51))
    assert [attempt(**each, password="wrong").status_code for each in tries] == [403] * 50 + [429]


def test_a_new_password_ends_the_other_sessions():
    user = accounts.add(ROOT, "ana", PASSWORD)
    accounts.grant(ROOT, "ana", "viewer")
    here, there = client_of(user), client_of(user)
    assert "too short" in confirm(here, "/account/password/", old_password=PASSWORD, password="short").text
    assert "is changed" in confirm(here, "/account/password/", old_password=PASSWORD, password=PASSWORD + "!").text
    assert (name_of(here), name_of(there)) == ("ana", None)


def test_enabling_a_user_again_does_not_bring_their_session_back():
    client = client_of(user_with("ana"))
    for is_active in (False, True):
        accounts.change(ROOT, "ana", is_active)
    assert name_of(client) is None


def test_beginning_single_sign_on_does_not_prolong_a_session(configure, monkeypatch):
    configure(oidc_issuer="https://id.example.test")
    monkeypatch.setattr(oidc, "begin", lambda _: HttpResponse())
    client = Client()
    client.get("/sign-in/", {"token": SignInLink.issue(user_with("ana", is_local=False))})
    ends_at = Session.objects.get().expire_date
    client.get("/sign-in/oidc/")
    assert Session.objects.get().expire_date == ends_at < timezone.now() + timedelta(hours=12)


def test_it_does_not_return_to_an_address_that_was_posted_to():
    assert Client().post("/sign-out/")["Location"] == "/sign-in/?next="


def test_an_admin_takes_a_user_out_of_their_last_group():
    user_with("ana", groups=["sre"])
    confirm(client_of(user_with("root", "admin")), "/people/groups/?name=ana", groups="")
    assert User.objects.get(username="ana").groups == []


def test_a_removed_users_roles_do_not_pass_to_a_namesake():
    user_with("ana", "admin")
    accounts.remove(ROOT, "ana")
    assert not Binding.objects.exists()


class TestProxy:
    HEADERS = {
        "X-Forwarded-Email": "ana@example.test",
        "X-Forwarded-Groups": "sre, " + "équipe".encode().decode("latin-1"),
    }

    @pytest.fixture
    def trusting(self, configure):
        headers = {"proxy_user_header": "X-Forwarded-Email", "proxy_groups_header": "X-Forwarded-Groups"}
        configure(trusted_proxies=(ip_network("127.0.0.0/8"),), **headers)

    def test_its_headers_are_ignored_by_default(self):
        assert name_of(Client(headers=self.HEADERS)) is None

    def test_only_a_named_address_is_believed(self, trusting):
        assert name_of(Client(headers=self.HEADERS | {"X-Forwarded-For": "127.0.0.1"}, REMOTE_ADDR="10.0.0.1")) is None
        assert name_of(Client(headers=self.HEADERS, REMOTE_ADDR="::ffff:127.0.0.1")) == "ana@example.test"
        assert User.objects.get().groups == ["sre", "équipe"]

    def test_nothing_outlasts_its_word(self, trusting):
        Binding.objects.create(subject="group:sre", role="viewer")
        client = Client()
        assert client.get("/", headers=self.HEADERS).status_code == 200
        assert client.get("/", headers=self.HEADERS | {"X-Forwarded-Groups": ""}).status_code == 403
        assert client.get("/").status_code == 302
        with tab_of(client, x_forwarded_email="ana@example.test", x_forwarded_groups="sre") as tab:
            assert tab.is_open

    @pytest.mark.parametrize("name", ["local", "a,b", "group:sre", "system:admin"])
    def test_it_cannot_name_a_local_user_or_a_reserved_name(self, trusting, name):
        user_with("local", "admin")
        assert name_of(Client(headers={"X-Forwarded-Email": name})) is None

    @pytest.mark.parametrize(
        ("named", "address"),
        [
            ("10.0.0.7", "10.0.0.7"),
            ("10.0.0.7:5100", "10.0.0.7"),
            ("[fd00::7]:5100", "fd00::7"),
            ("fd00::7", "fd00::7"),
        ],
    )
    def test_the_clients_address_is_the_last_that_is_no_proxy(self, trusting, named, address):
        attempt("ana", "wrong", "127.0.0.1", **{"X-Forwarded-For": f"10.6.6.6, {named}, 127.0.0.2"})
        assert Occurrence.objects.get().address == address

    def test_an_ldap_group_keeps_its_commas(self, trusting, configure):
        configure(proxy_groups_separator="|", admins=subjects('bo, "group:cn=sre,dc=example"'))
        client = Client(headers=self.HEADERS | {"X-Forwarded-Groups": "cn=dev,dc=example|cn=sre,dc=example"})
        assert client.get("/api/v1/me").json()["is_overall_admin"]

    def test_of_too_many_groups_those_with_a_role_are_kept(self, trusting):
        Binding.objects.create(subject="group:zz", role="viewer")
        groups = ",".join([*map(str, range(accounts.MOST_GROUPS)), "zz"])
        assert Client(headers=self.HEADERS | {"X-Forwarded-Groups": groups}).get("/").status_code == 200


class TestClaims:
    ANA = {"iss": "https://id.example.test", "sub": "1", "email": "ana@example.test"}

    @pytest.mark.parametrize(
        ("claim", "claims"),
        [
            ("groups", {"groups": ["sre", 7]}),
            ("groups", {"groups": "sre"}),
            ("realm_access.roles", {"realm_access": {"roles": ["sre"]}}),
            ("https://example.test/groups", {"https://example.test/groups": ["sre"]}),
        ],
    )
    def test_groups_are_read_from_the_chosen_claim(self, configure, claim, claims):
        configure(oidc_groups_claim=claim)
        assert oidc.user_from(self.ANA | claims).groups == ["sre"]
        assert oidc.user_from(self.ANA).groups == []

    @pytest.mark.parametrize(
        ("claims", "why"),
        [({"sub": "2"}, "another account"), ({"email_verified": False}, "not verified"), ({"email": None}, "no claim")],
    )
    def test_nobody_takes_over_an_account(self, claims, why):
        oidc.user_from(self.ANA)
        with pytest.raises(RefloatError, match=why):
            oidc.user_from(self.ANA | claims)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("PROXY_USER_HEADER", "X-User", "needs REFLOAT_TRUSTED_PROXIES"),
        ("TRUSTED_PROXIES", "0.0.0.0/0", "every address"),
        ("OIDC_ISSUER", "http://id.example.test", "https://"),
        ("OIDC_ISSUER", "https://id.example.test", "needs REFLOAT_OIDC_CLIENT_ID"),
        ("PUBLIC_URL", "https://example.test/a/../b", "may hold only"),
        ("MASK_VALUES", "ture", "neither true nor false"),
    ],
)
def test_an_unsafe_setting_is_refused(monkeypatch, name, value, words):
    monkeypatch.setenv(f"REFLOAT_{name}", value)
    with pytest.raises(RefloatError, match=words):
        load_settings()
