"""What to send a tab, given what it says it has. The server keeps nothing about a tab, so a reconnect needs no care."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import msgspec
from django.http import Http404, QueryDict
from django.urls import Resolver404, get_script_prefix, resolve

from console import site
from console.graph.drawing import Drawing
from console.live.memo import Memo
from console.live.regions import CLOCKED, PAINTERS, Picture, Region, View
from console.pages import chrome
from reconciler import Actor
from reconciler.models import Workflow
from reconciler.utils import clock

LARGEST_PATCH = 200_000  # characters; daphne drops a socket on a message over 1 MiB, so more goes by HTTP

_FRAME_SECONDS = 2
_REPAINT_SECONDS = 30  # for what changes with time alone

_frames = Memo[Mapping[str, Region]](256)
_pictures = Memo[Picture](150_000, weigh=lambda picture: 500 + len(picture.graph.fragments if picture.graph else ()))
_drawings = Memo[Drawing](100_000, weigh=lambda drawing: len(drawing.fragments) + 100)


class Held(msgspec.Struct, frozen=True):
    """A tab's message: its address, and the digest of each thing that it shows."""

    page: str
    regions: dict[str, str] = {}
    graph: str = ""


class Update(msgspec.Struct, omit_defaults=True):
    """With nothing in it, it is a heartbeat."""

    html: str = ""
    svg: str = ""
    was: str = ""  # the digest of the graph that `svg` applies to
    graph: str = ""  # its digest once `svg` is applied
    redraw: bool = False  # fetch the whole graph
    reload: bool = False  # fetch the whole page


def remember(drawing: Drawing) -> Drawing:
    """Keep a drawing that a tab is given, so that it can be sent only what changes."""
    return _drawings.get(drawing.digest, lambda: drawing)


class Message(NamedTuple):
    text: str
    is_heartbeat: bool
    answer: Held  # what a tab that has applied it says


def message_for(actor: Actor, held: Held, revision: int) -> Message:
    """Tabs with the same rights and address share the work."""
    shared = (id(site.current()), actor.rights)
    frame = _frames.get((*shared, revision, clock.monotonic() // _FRAME_SECONDS), lambda: chrome.regions(actor))
    picture = _picture(actor, held, shared, revision)
    regions = {**frame, **picture.regions}
    changed = [region for key, region in regions.items() if held.regions.get(key, region.digest) != region.digest]
    # A row can be parsed only inside a template element.
    html = "".join(f"<template>{region.html}</template>" for region in changed)
    update = Update(html) if len(html) <= LARGEST_PATCH else Update(reload=True)
    if picture.graph and held.graph and remember(picture.graph).digest != held.graph:
        earlier = _drawings.find(held.graph)
        fragments = picture.graph.changes_since(earlier) if earlier else None
        if fragments is None or sum(map(len, fragments)) > LARGEST_PATCH:
            update.redraw = True
        else:
            update.svg = "".join(fragments)
            update.was = held.graph
            update.graph = picture.graph.digest
    digests = held.regions | {region.id: region.digest for region in changed if update.html}
    answer = Held(held.page, digests, update.graph or held.graph)
    return Message(msgspec.json.encode(update).decode(), update == Update(), answer)


def _picture(actor: Actor, held: Held, shared: Hashable, revision: int) -> Picture:
    try:
        address = urlsplit(held.page)
        match = resolve("/" + unquote(address.path).removeprefix(get_script_prefix()))
        painter = PAINTERS[match.url_name or ""]
    except (ValueError, Resolver404, KeyError):
        return Picture.of()
    shown = tuple(held.regions)
    uid = match.kwargs.get("uid")
    # A run's page follows that run's own changes at once, and the rest, such as its template's trend, now and then.
    stamp = (Workflow.objects.revision_of(uid), _now_and_then(uid)) if uid else (revision, _now_and_then(held.page))
    tick = clock.monotonic() // _FRAME_SECONDS if match.url_name in CLOCKED else 0
    try:
        return _pictures.get(
            (shared, held.page, shown, stamp, tick),
            lambda: painter(View(actor, QueryDict(address.query), match.kwargs, shown)),
        )
    except Http404:
        return Picture.of()


def _now_and_then(page: str) -> float:
    """It moves on at another moment for each page, so that they are not all painted at once."""
    return (clock.monotonic() + hash(page) % _REPAINT_SECONDS) // _REPAINT_SECONDS
