"""The same list, as each side is asked for it, and the stopwatch."""

import json
import re
import time
from dataclasses import dataclass, field

import urllib3

from benchmarks.archive.data import OLD_FAMILY, OLD_TEAM, UNIQUE_LABEL, Run
from benchmarks.console.data import NAMESPACE
from benchmarks.console.sides import Side
from benchmarks.errors import BenchmarkError
from reconciler.argo import keys

API, PAGE = "/api/v1/workflows", "/workflows/"
_METADATA = ("uid", "name", "namespace", "creationTimestamp", "labels", "annotations")
_STATUS = ("phase", "message", "finishedAt", "startedAt", "estimatedDuration", "progress")
_FIELDS = [f"items.metadata.{name}" for name in _METADATA] + [f"items.status.{name}" for name in _STATUS]
_AS_ITS_UI = {
    "listOptions.limit": "50",
    "nameFilter": "Contains",
    "fields": ",".join(["metadata", *_FIELDS, "items.spec.suspend", "items.spec.arguments"]),
}
_POOL = urllib3.PoolManager(retries=False, timeout=300)


@dataclass(frozen=True)
class Query:
    title: str
    ours: dict[str, str] = field(default_factory=dict)
    theirs: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Timing:
    seconds: list[float]
    uids: list[str]


def queries(refloat: Side, count: int) -> list[Query]:
    """Of an archive that began with `count` runs."""
    above, rare = Run(count - count // 2, count), Run(count // 30 * 10, count)
    cursor = json.loads(get(refloat, API, {"until": above.created_at.isoformat(), "limit": "1"}))["next_cursor"]
    labels = {"common": "team=team-3", "rare": f"{UNIQUE_LABEL}={rare.labels[UNIQUE_LABEL]}"}
    labels |= {"old": f"team={OLD_TEAM}", "absent": "team=nobody"}
    # The absent one is made of trigrams that are all common.
    parts = {"common": "sweep", "rare": rare.suffix, "old": OLD_FAMILY, "absent": "traincode"}
    labelled, named = "listOptions.labelSelector", "listOptions.fieldSelector"
    return [
        Query("First page"),
        Query("Deep page", {"cursor": cursor}, {"listOptions.continue": str(count // 2)}),
        Query("Phase", {"phase": "Failed"}, {labelled: f"{keys.PHASE} in (Failed)"}),
        Query("Template", {"template": "render"}, {labelled: f"{keys.TEMPLATE}=render"}),
        *(Query(f"Label, {how}", {"selector": label}, {labelled: label}) for how, label in labels.items()),
        *(
            Query(f"Part of a name, {how}", {"q": part}, {named: f"metadata.name={part}"})
            for how, part in parts.items()
        ),
    ]


def time_argo(argo: Side, query: Query, repeats: int) -> Timing:
    seconds, body = time_request(argo, f"{API}/{NAMESPACE}", _AS_ITS_UI | query.theirs, repeats)
    return Timing(seconds, [each["metadata"]["uid"] for each in json.loads(body).get("items") or []])


def time_api(refloat: Side, query: Query, repeats: int) -> Timing:
    seconds, body = time_request(refloat, API, {"namespace": NAMESPACE} | query.ours, repeats)
    return Timing(seconds, [each["uid"] for each in json.loads(body)["items"]])


def time_page(refloat: Side, query: Query, repeats: int) -> Timing:
    seconds, body = time_request(refloat, PAGE, query.ours, repeats)
    links = re.findall(rf'href="{PAGE}{NAMESPACE}/[^/"]+/([^/"]+)/', body.decode())
    return Timing(seconds, list(dict.fromkeys(links)))


def check_alike(query: Query, one: Timing, other: Timing) -> None:
    """A fast answer counts only if it is the right one. Argo sorts each page again, by its own rule."""
    if set(one.uids) != set(other.uids) or bool(one.uids) == query.title.endswith("absent"):
        raise BenchmarkError(f'The answers to "{query.title}" are wrong or differ: {one.uids[:3]}, {other.uids[:3]}.')


def is_ready(argo: Side) -> bool:
    try:
        return bool(time_argo(argo, Query(""), 0).uids)
    except (BenchmarkError, urllib3.exceptions.HTTPError):
        argo.child.check()
        return False


def time_request(side: Side, path: str, fields: dict[str, str], repeats: int) -> tuple[list[float], bytes]:
    seconds, body = [], get(side, path, fields)
    for _ in range(repeats):
        began = time.perf_counter()
        body = get(side, path, fields)
        seconds.append(time.perf_counter() - began)
    return seconds, body


def get(side: Side, path: str, fields: dict[str, str]) -> bytes:
    headers = {"Cookie": "; ".join(f"{name}={value}" for name, value in side.cookies.items())}
    reply = _POOL.request("GET", side.url + path, fields=fields, headers=headers)
    if reply.status != 200:
        raise BenchmarkError(f"{side.url}{path} answered {reply.status}: {reply.data[:300]!r}")
    return reply.data
