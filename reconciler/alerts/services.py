"""The request that each service wants.

Apprise does not serve for these. It sends Teams Markdown, closes an Opsgenie alert only by an ID that it must have
remembered, wants a second key for PagerDuty, and has no address of one's own for those two or Slack.
"""

from collections.abc import Callable, Mapping
from html import escape
from typing import NamedTuple

from reconciler.alerts.message import ENDED, Message
from reconciler.argo import Json
from reconciler.utils import shortened

_DETAILS = ("cluster", "namespace", "workflow", "cron", "kind", "command", "link")


class Post(NamedTuple):
    body: object
    path: str = ""  # after the receiver's address
    authorization: str = ""


def _slack(message: Message, _: str) -> Post:
    def plain(text: str, most: int = 3000) -> Json:
        return {"type": "plain_text", "text": shortened(escape(text, quote=False), most), "emoji": False}

    link = {"type": "mrkdwn", "text": f"<{escape(message.link, quote=False)}|Open in Refloat>", "verbatim": True}
    blocks = [
        {"type": "header", "text": plain(message.headline, 150)},
        *({"type": "section", "text": plain(part)} for part in (message.prose, message.command) if part),
        {"type": "context", "elements": [link, plain(message.footer)] if message.link else [plain(message.footer)]},
    ]
    return Post({"text": escape(message.headline, quote=False), "mrkdwn": False, "blocks": blocks})


def _slack_workflow(message: Message, _: str) -> Post:
    """Workflow Builder takes flat strings, and the workflow names those that it uses."""
    variables = {"title": message.headline, "text": message.prose, "event": message.event, "key": message.key}
    return Post(variables | {name: getattr(message, name) for name in _DETAILS})


def _teams(message: Message, _: str) -> Post:
    # A TextRun, unlike a TextBlock, is not read as Markdown.
    runs: list[Json] = [
        {"text": message.headline, "weight": "Bolder", "color": "Good" if message.event == ENDED else "Attention"},
        {"text": message.prose},
        {"text": message.command, "fontType": "Monospace"},
        {"text": message.footer, "isSubtle": True, "size": "Small"},
    ]
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", **run}]} for run in runs if run["text"]],
        "actions": [{"type": "Action.OpenUrl", "title": "Open in Refloat", "url": message.link}] * bool(message.link),
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    return Post({"type": "message", "attachments": [attachment]})


def _pagerduty(message: Message, key: str) -> Post:
    event: Json = {"routing_key": key, "dedup_key": message.key, "event_action": "resolve"}
    if message.event != ENDED:
        payload = {
            "summary": shortened(f"{message.title}. {message.summary}", 1024),
            "source": message.cluster or "Refloat",
            "severity": "error",
            "custom_details": _details(message, "summary", "reason", "next_step"),
        }
        optional = {"component": message.workflow, "group": message.namespace, "class": message.kind}
        event |= {
            "event_action": "trigger",
            "payload": payload | {name: value for name, value in optional.items() if value},
            "client": "Refloat",
            "links": [{"href": message.link, "text": "Open in Refloat"}] * bool(message.link),
        }
    return Post(event, "/v2/enqueue")


def _opsgenie(message: Message, key: str) -> Post:
    if message.event == ENDED:
        path = f"/v2/alerts/{message.key}/close?identifierType=alias"
        return Post({"source": "Refloat", "note": message.summary}, path, f"GenieKey {key}")
    alert = {
        "message": shortened(message.title, 130),
        "alias": message.key,
        "description": escape(message.text, quote=False),  # it is shown as HTML
        "details": _details(message),
        "source": "Refloat",
    }
    return Post(alert, "/v2/alerts", f"GenieKey {key}")


def _details(message: Message, *more: str) -> dict[str, str]:
    return {name: value for name in (*more, *_DETAILS) if (value := getattr(message, name))}


SERVICES: Mapping[str, Callable[[Message, str], Post]] = {
    "slack": _slack,
    "slack-workflow": _slack_workflow,
    "teams": _teams,
    "pagerduty": _pagerduty,
    "opsgenie": _opsgenie,
    "jsm": _opsgenie,  # Jira Service Management has taken over its API
    "json": lambda message, _: Post(message),
}
