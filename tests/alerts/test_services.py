"""Each payload against its service's documentation, which docs/unattended/alerts.md lists."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from console import cli
from reconciler.alerts.answers import Answer
from reconciler.alerts.message import Message
from reconciler.alerts.posting import Endpoint, endpoint_of
from reconciler.alerts.receivers import checked_policy, send
from reconciler.alerts.scrubbing import defused
from reconciler.conf import Settings
from reconciler.policy.policy import Receiver, Scope
from tests.support.receivers import unused_port

KEY = "0123456789abcdef" * 2
MARKUP = "<!channel> @here <at>Ana</at> [x](https://example.com) *bold* <b>&amp;\r\nBcc: eve@example.com\r\n"
LONGEST = Message(
    about="incident",
    key="refloat-0123",
    at=datetime(2026, 1, 1, tzinfo=UTC),
    cluster="c" * 253,
    title=f"{'n' * 63}/{'w' * 253} is stuck in {'c' * 253}: node-lost",
    summary=defused(MARKUP) + "&" * 600,
    reason="r" * 700,
    kind="node-lost",
    namespace="n" * 63,
    workflow="w" * 253,
    link="https://refloat.example.com/workflows/n/w/u/",
    command="refloat repair n/w --remedy evict",
)
ENDED = replace(LONGEST, event="ended", summary="It was repaired.", reason="", command="", link="")


def to(url, message=LONGEST):
    return send(Receiver("it", Scope(), url), message)


@pytest.fixture
def both(hooks):
    def post(service, key=""):
        for message in (LONGEST, ENDED):
            assert to(f"{service}+http://{key and key + '@'}{hooks.host}/it", message).is_taken
        for each in hooks.taken["it"]:
            assert each.headers["Content-Type"] == "application/json"
            assert not re.search(r"<!|@here|<at>|\]\(|<b>|\*bold", json.dumps(each.body))
        return hooks.taken["it"]

    return post


def test_slack(both):
    opened, ended = (each.body for each in both("slack"))
    for body in (opened, ended):
        header, *sections, context = body["blocks"]
        assert (header["type"], context["type"], body["mrkdwn"]) == ("header", "context", False)
        assert len(header["text"]["text"]) <= 150
        for block in (header, *sections):
            assert block["text"]["type"] == "plain_text"
            assert 1 <= len(block["text"]["text"]) <= 3000
    link = {"type": "mrkdwn", "text": f"<{LONGEST.link}|Open in Refloat>", "verbatim": True}
    assert (opened["blocks"][-1]["elements"][0], opened["blocks"][2]["text"]["text"]) == (link, LONGEST.command)
    assert ended["text"].startswith("Resolved: ")


def test_teams(both):
    for received, message in zip(both("teams"), (LONGEST, ENDED), strict=True):
        [attachment] = received.body["attachments"]
        assert (received.body["type"], attachment["contentType"]) == (
            "message",
            "application/vnd.microsoft.card.adaptive",
        )
        card = attachment["content"]
        assert (card["type"], card["version"]) == ("AdaptiveCard", "1.2")
        assert {block["type"] for block in card["body"]} == {"RichTextBlock"}
        runs = [run for block in card["body"] for run in block["inlines"]]
        assert {run["type"] for run in runs} == {"TextRun"}
        assert {key for run in runs for key in run} <= {
            "type",
            "text",
            "color",
            "fontType",
            "isSubtle",
            "size",
            "weight",
        }
        assert [run["text"] for run in runs[:2]] == [message.headline, message.prose]
        assert "".join(action["url"] for action in card["actions"]) == message.link


def test_pagerduty(both):
    trigger, resolve = both("pagerduty", KEY)
    identity, payload = {"routing_key": KEY, "dedup_key": LONGEST.key}, trigger.body["payload"]
    assert trigger.path == resolve.path == "/it/v2/enqueue"
    assert trigger.body.items() >= (identity | {"event_action": "trigger"}).items()
    assert resolve.body == identity | {"event_action": "resolve"}
    assert payload.keys() == {"summary", "source", "severity", "component", "group", "class", "custom_details"}
    assert (len(payload["summary"]), payload["severity"], payload["source"]) == (1024, "error", LONGEST.cluster)
    assert (trigger.body["links"][0]["href"], payload["custom_details"]["command"]) == (LONGEST.link, LONGEST.command)


def test_a_slack_workflow_gets_flat_strings(hooks):
    assert to(f"slack+http://{hooks.host}/triggers/T1/2/s3cr3t").is_taken
    [body] = hooks.bodies("triggers")
    assert all(isinstance(value, str) for value in body.values())
    assert (body["title"], body["command"], body["link"]) == (LONGEST.title, LONGEST.command, LONGEST.link)


def test_jira_service_management_is_at_atlassians_address():
    assert endpoint_of(f"jsm://{KEY}").address == "https://api.atlassian.com/jsm/ops/integration"


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("https://prod-1.westeurope.logic.azure.com/workflows/1", "copy the new address"),
        ("https://example.webhook.office.com/webhookb2/1", "make a Workflows webhook"),
        (f"opsgenie://{KEY}", "jsm://KEY"),
    ],
)
def test_a_failure_at_a_retired_address_says_what_replaces_it(monkeypatch, url, advice):
    monkeypatch.setattr(Endpoint, "_post", lambda *_: Answer(False, "It answered 404 Not Found."))
    assert advice in endpoint_of(url).send(LONGEST).text


@pytest.mark.parametrize("service", ["opsgenie", "jsm"])
def test_opsgenie_and_its_successor(both, service):
    create, close = both(service, KEY)
    assert create.headers["Authorization"] == close.headers["Authorization"] == f"GenieKey {KEY}"
    assert (create.path, close.path) == ("/it/v2/alerts", f"/it/v2/alerts/{LONGEST.key}/close?identifierType=alias")
    assert (len(create.body["message"]), create.body["alias"]) == (130, LONGEST.key)
    assert LONGEST.command in create.body["description"][:15_000]
    assert sum(len(key + value) for key, value in create.body["details"].items()) <= 8000
    assert close.body == {"source": "Refloat", "note": "It was repaired."}


def test_the_json_webhook_is_as_the_manual_shows(both):
    manual = (Path(__file__).parents[2] / "docs/unattended/alerts.md").read_text()
    example = json.loads(re.search(r"```json\n(.*?)```", manual, re.DOTALL)[1])
    for received in both("json", "user:p%40ss"):
        assert {key: type(value) for key, value in received.body.items()} == {k: type(v) for k, v in example.items()}
        assert received.headers["Authorization"] == "Basic dXNlcjpwQHNz"


@pytest.mark.parametrize("option", ["", "&format=html"])
def test_mail_gains_no_header_and_no_markup(mailbox, option):
    assert to(mailbox.url + option, replace(LONGEST, title=defused(MARKUP))).is_taken
    [(recipients, mail)] = mailbox.mails
    assert (recipients, mail["Bcc"], mail["Subject"].split()) == (["ops@example.com"], None, defused(MARKUP).split())
    assert "<b>" not in mail.get_body().get_content()
    if not option:
        assert (mail.get_content_type(), mail.get_content().splitlines()) == ("text/plain", LONGEST.text.splitlines())


def test_another_service_goes_through_apprise(hooks):
    assert to(f"json://{hooks.host}/it").is_taken
    assert hooks.bodies("it")[0]["message"] == LONGEST.text


def test_a_failure_is_explained_without_the_url(hooks, mailbox, capfd):
    hooks.answers |= {"moved": (302, ""), "old": (410, "channel_is_archived"), "echo": (404, "/echo/s3cr3t")}
    mailbox.answer, closed = "554 No, s3cr3t", f"127.0.0.1:{unused_port()}"
    expected = {
        hooks.url("moved"): "It answered 302 Found.",
        "slack+" + hooks.url("old"): "It answered 410 Gone (channel_is_archived).",
        "slack+" + hooks.url("echo"): "It answered 404 Not Found.",
        f"http://{closed}/s3cr3t": "It could not be reached (Connection refused).",
        f"mailto://me:s3cr3t@{closed}?from=a@a.example&to=b@a.example": "It could not be reached (Connection refused).",
        mailbox.url: "It answered 554.",
    }
    assert {url: to(url) for url in expected} == {url: Answer(False, text) for url, text in expected.items()}
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("url", "service", "address"),
    [
        ("https://hooks.slack.com/services/T/B/x", "slack", None),
        ("https://a.environment.api.powerplatform.com:443/powerautomate/x?sp=%2Ftriggers&sig=y", "teams", None),
        ("https://prod-1.westeurope.logic.azure.com/workflows/x", "teams", None),
        ("https://nothooks.slack.com.example.com/x", "json", None),
        (f"pagerduty://{KEY}", "pagerduty", "https://events.pagerduty.com"),
        (f"opsgenie://{KEY}?region=eu", "opsgenie", "https://api.eu.opsgenie.com"),
    ],
)
def test_the_url_says_which_service_it_is(url, service, address):
    assert (endpoint_of(url).service, endpoint_of(url).address) == (service, address or url)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("REFLOAT_HOME", str(tmp_path))

    def command(policy, *arguments):
        (tmp_path / "policy.toml").write_text(policy)
        return cli.main(arguments), *capsys.readouterr()

    return command


@pytest.mark.parametrize(
    "url",
    [
        "s3cr3t",
        "htps://127.0.0.1/s3cr3t",
        "http://127.0.0.1:s3cr3t/",
        "http://[s3cr3t",
        "http://127.0.0.1/s3cr3t x",
        "slak+http://127.0.0.1/s3cr3t",
        "slack://s3cr3t/b/c",
        "pagerduty://s3cr3t",
        "opsgenie://s3cr3t/@team",
        "opsgenie+http://127.0.0.1/s3cr3t",
        "mailto://s3cr3t",
    ],
)
def test_an_unusable_url_refuses_the_policy_and_is_not_repeated(run, url):
    for command in ("doctor", "reconcile"):
        status, out, error = run(f'[[alert]]\nname = "ops"\nurl = "{url}"', command)
        assert (status, out, "alert ops: " in error, "s3cr3t" in error, error.count("\n")) == (2, "", True, False, 1)


def test_an_unusable_url_holds_a_reload(hooks, tmp_path, monkeypatch):
    monkeypatch.setattr("reconciler.targets.policy_file.SETTLE_SECONDS", 0)
    (path := tmp_path / "policy.toml").write_text(hooks.table("ops"))
    policy = checked_policy(Settings(home=tmp_path))
    path.write_text('[[alert]]\nname = "ops"\nurl = "pagerduty://short"')
    policy.refresh()
    assert ("32 characters" in policy.problem, policy.current.receivers[0].url) == (True, hooks.url("ops"))


def test_the_test_command_says_what_each_receiver_answered(run, hooks):
    policy, hooks.answers["down"] = hooks.table("ops") + hooks.table("down"), (403, "")
    answers = "ops: sent. It answered 202 Accepted.\n", "down: NOT sent. It answered 403 Forbidden.\n"
    assert run(policy, "alert", "test") == (1, "".join(answers), "")
    assert run(policy, "alert", "test", "ops") == (0, answers[0], "")
    assert hooks.told("ops") == [("opened", "test")] * 2
    assert "the policy has ops and down" in run(policy, "alert", "test", "opps")[2]
    assert "nobody to alert" in run('default = "report"', "alert", "test")[2]
