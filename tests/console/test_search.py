from datetime import timedelta
from operator import attrgetter

import pytest
from django.utils import timezone

from console.services.search import SORTS
from reconciler.argo import Kind
from reconciler.cluster import ClusterError
from reconciler.models import Workflow
from reconciler.utils import parse_selector
from tests.support.console import url_of
from tests.support.shapes import dag

LABELS = {
    "train": {"team": "ml", "tier": "1", "example.test/owner": "Ops_2"},
    "score": {"team": "ml", "tier": "12", "draft": ""},
    "invoice": {"team": "pay", "tier": "gold"},
    "bare": {},
}
SELECTORS = ["team=ml", "team==pay", "team!=ml", "team", "!team", "team in (ml, pay),!draft", "team notin (ml)"]
SELECTORS += [
    "draft=",
    "tier>1",
    "tier<12",
    " example.test/owner = Ops_2 ",
    "team=ML",
    "team=ml,team=pay",
    "draft in ()",
]
MALFORMED = ["team in (ml", "=ml", "team=ml,", "a b", "team===ml", "tier>x", "équipe=ml", "team=" + "x" * 64, "a/b/c"]


def names(console, **query):
    answer = console.client.get("/api/v1/workflows", query)
    assert answer.status_code == 200, answer.text
    return [each["name"] for each in answer.json()["items"]]


def finished(name, seconds, phase="Succeeded", template="nightly"):
    workflow = dag(name, {"a": []}, phase=phase)
    workflow["status"]["finishedAt"] = f"2026-01-05T10:00:{seconds:02}Z"
    workflow["metadata"]["labels"]["workflows.argoproj.io/workflow-template"] = template
    return workflow


def test_it_reads_selectors_as_the_api_server_does(console):
    for name, labels in LABELS.items():
        console.kube.create(dag(name, {"a": []}) | {"metadata": {"name": name, "labels": labels}})
    console.mirror()
    for selector in SELECTORS:
        listing = console.target.cluster.list(Kind.WORKFLOW, console.kube.namespace, selector)
        expected = {
            name for name in LABELS if any(f'"name":"{name}","namespace"'.encode() in raw for raw in listing.items)
        }
        assert len(expected) == len(listing.items)
        assert set(names(console, selector=selector)) == expected, selector
        terms = parse_selector(selector)
        assert {name for name, labels in LABELS.items() if all(term.matches(labels) for term in terms)} == expected
    for selector in MALFORMED:
        with pytest.raises(ClusterError):
            console.target.cluster.list(Kind.WORKFLOW, console.kube.namespace, selector)
        assert "is not a label selector" in console.client.get("/workflows/", {"selector": selector}).text, selector


def test_it_follows_a_label_that_changes(console):
    console.kube.create(
        dag("train", {"a": []}) | {"metadata": {"name": "train", "labels": {"team": "ml", "draft": ""}}}
    )
    console.mirror()
    console.kube.patch("Workflow", "train", {"metadata": {"labels": {"team": "pay", "draft": None}}})
    console.mirror()
    assert (names(console, selector="team=ml"), names(console, selector="team=pay,!draft")) == ([], ["train"])


def test_it_filters_live_and_archived_runs_together(console):
    other = console.kube.another()
    stuck = console.load("resource-step-deadline.v4.1.2", other).name
    from_cron = finished("from-cron", 5, "Failed", template="")
    from_cron["metadata"]["labels"]["workflows.argoproj.io/cron-workflow"] = "hourly"
    from_cron["status"]["message"] = "Disk Full"
    for workflow in (finished("old", 9), from_cron):
        console.kube.create(workflow)
    console.mirror()
    console.kube.delete("Workflow", "old")
    console.mirror()
    week_ago = timezone.now() - timedelta(days=7)
    Workflow.objects.filter(name="old").update(created_at=week_ago)
    expectations = [
        ({}, ["from-cron", stuck, "old"]),
        ({"where": "archived"}, ["old"]),
        ({"where": "live", "phase": "Failed"}, ["from-cron"]),
        ({"namespace": other.namespace}, [stuck]),
        ({"kind": "any"}, [stuck]),
        ({"kind": "artifact-gc-finalizer"}, []),
        ({"template": "nightly"}, ["old"]),
        ({"cron": "hourly"}, ["from-cron"]),
        ({"cluster": "elsewhere"}, []),
        ({"cluster": console.target.cluster.identity.name, "since": "2d"}, ["from-cron", stuck]),
        ({"until": f"{week_ago + timedelta(hours=1):%Y-%m-%d %H:%M}"}, ["old"]),
        ({"q": "disk full"}, ["from-cron"]),
        ({"q": f"{other.namespace}/schema"}, [stuck]),
        ({"q": "%"}, []),
    ]
    assert [(query, names(console, **query)) for query, _ in expectations] == expectations


def test_it_sorts_over_every_page(console):
    for index, seconds in enumerate([7, 3, 3, 40, 3, 11, 7]):
        console.kube.create(finished(f"run-{index}", seconds, "Failed" if index % 2 else "Succeeded"))
    console.kube.create(dag("going", {"a": []}))
    console.mirror()
    for sort, column in SORTS.items():
        for sign in ("", "-"):
            found, cursor = [], ""
            while cursor is not None:
                page = console.client.get(
                    "/api/v1/workflows", {"sort": sign + sort, "limit": 3, "cursor": cursor}
                ).json()
                found, cursor = found + [each["name"] for each in page["items"]], page["next_cursor"]
            rows = sorted(Workflow.objects.all(), key=attrgetter(*column.split(","), "pk"), reverse=bool(sign))
            assert found == [row.name for row in rows], sign + sort


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({"since": "last tuesday"}, "Write a time like"),
        ({"until": "0001-01-01T00:00+14:00"}, "Write a time like"),
        ({"since": "1h", "until": "2h"}, "before the start of the range"),
        ({"cursor": "!!"}, "This cursor does not belong"),
        ({"cursor": "WyItY3JlYXRlZF9hdCIsIDUsIDFd"}, "This cursor does not belong"),
        ({"sort": "colour"}, "cannot be sorted that way"),
        ({"q": "a\0b"}, "Null characters"),
        ({"selector": "a," * 30 + "a"}, "more than 20 terms"),
    ],
)
def test_it_says_what_is_wrong_with_a_filter(console, query, words):
    answer = console.client.get("/workflows/", query)
    assert answer.status_code == 200
    assert words in answer.text


def test_it_charts_the_recent_runs_of_the_same_template(console):
    for workflow in (
        finished("a", 10),
        finished("b", 20, "Failed"),
        finished("c", 50),
        finished("d", 1, template="other"),
    ):
        console.kube.create(workflow)
    console.mirror()
    page = console.client.get(url_of(Workflow.objects.get(name="a"))).text
    assert "Last 3 runs: median 30 s, 1 failed" in page  # of the two that succeeded
    assert "<title>b: Failed, 20 s</title>" in page
