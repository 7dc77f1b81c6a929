"""Cutting what a watch saw into a tape's frames: trimmed, as differences, and alike from one take to the next."""

import json
import math
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime

from reconciler.argo import unpack
from reconciler.demo.dubbing import TIME, UID
from reconciler.demo.tape import OPENING, ZERO, Frame
from reconciler.plans import timestamp

_NOISE = {"managedFields", "resourceVersion", "generation", "example.test/poke"}


@dataclass(frozen=True)
class Change:
    at: float  # by the wall clock
    is_deletion: bool
    obj: dict

    @property
    def version(self):
        return int(self.obj["metadata"]["resourceVersion"])

    @property
    def subject(self):
        return self.obj["kind"], self.obj["metadata"]["name"]


def zero_of(segments, step):
    """The Unix time that becomes ZERO: the first multiple of `step` seconds after the opening."""
    return math.ceil(_without_repeats(segments[OPENING])[-1].at / step) * step


def cut(segments, namespace, holds_still, zero):
    """Frames from one take's {actions: changes}. An opening that holds still is cut down to how it ends."""
    opening = _without_repeats(segments[OPENING])
    if holds_still:
        opening = [change for change in {each.subject: each for each in opening}.values() if not change.is_deletion]
    uids = _stable_uids([change for changes in segments.values() for change in changes])
    state, frames = {}, []
    for actions, changes in (segments | {OPENING: opening}).items():
        for change in changes:
            patch = None
            if change.is_deletion:
                del state[change.subject]
            else:
                obj = _normalized(_trimmed(change.obj), namespace, zero, uids)
                patch, state[change.subject] = _difference(state.get(change.subject, {}), obj), obj
            if patch != {}:
                frames.append(Frame(actions, round(change.at - zero, 2), *change.subject, patch))
    return frames


def _without_repeats(changes):
    kept, latest = [], {}
    for change in changes:
        content = None if change.is_deletion else _trimmed(change.obj)
        if content != latest.get(change.subject):
            kept.append(change)
        latest[change.subject] = content
    return kept


def _stable_uids(changes):
    """The same in every take, so that one take's action can follow another's opening."""
    by_subject = {}
    for change in changes:
        by_subject.setdefault(change.subject, {})[change.obj["metadata"]["uid"]] = None
    return {
        uid: str(uuid.uuid5(uuid.NAMESPACE_URL, f"{kind}/{name}/{index}"))
        for (kind, name), uids in by_subject.items()
        for index, uid in enumerate(uids)
    }


def _normalized(obj, namespace, zero, uids):
    shift = ZERO - datetime.fromtimestamp(zero, UTC)
    text = json.dumps(obj).replace(obj["metadata"]["namespace"], namespace)
    text = UID.sub(lambda found: uids.get(found[0], found[0]), text)
    return json.loads(TIME.sub(lambda found: timestamp(datetime.fromisoformat(found[0]) + shift), text))


def _trimmed(obj):
    obj = _without_noise(obj)
    if obj["kind"] == "Pod":
        obj["spec"] = {
            group: [{"name": each["name"], "image": each["image"]} for each in obj["spec"][group]]
            for group in ("initContainers", "containers")
            if group in obj["spec"]
        }
    if packed := obj.get("status", {}).get("compressedNodes"):
        obj["status"]["compressedNodes"] = _without_noise(json.loads(unpack(packed)))
    return obj


def _without_noise(value):
    """Without nulls too, which a merge patch cannot carry."""
    if not isinstance(value, dict):
        return value
    return {key: _without_noise(each) for key, each in value.items() if key not in _NOISE and each is not None}


def _difference(old, new):
    patch = {key: None for key in old if key not in new}
    for key, value in new.items():
        if value != old.get(key):
            both_maps = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = _difference(old[key], value) if both_maps else value
    return patch
