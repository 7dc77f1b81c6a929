"""Seeded damage to recordings. Each way of doing it changes plain objects in place."""

import base64
import gzip
import json
import re
from random import Random

from hypothesis import settings
from hypothesis import strategies as st

from tests.support.cases import Scene

DROP = object()
JUNK = [DROP, None, "", "x", "{0}(²)", 0, -1, 10**18, 1.5, True, False, [], {}, [None], ["x"], [{}], [[{}]], {"x": 1}]
NUMBERS = [0, -1, 2**31, 10**12, 2**63, -(2**63), 10**30, 10**400, 1e308, "9" * 5000, "²"]
TEXTS = ["\0", "<script>", "/", "..", "\n", "`", "é" * 300, "n" * 5000, "(²)", f"({'9' * 5000})", "[0]", ".onExit"]
TIMES = ["0001-01-01T00:00:00Z", "0001-01-01T00:00:01Z", "0001-01-01T00:00:00+23:59", "1970-01-01T00:00:00Z"]
TIMES += ["9999-12-31T23:59:59Z", "9999-12-31T23:59:59-23:59"]
NUMERIC_FIELDS = ["activeDeadlineSeconds", "parallelism", "priority", "terminationGracePeriodSeconds"]
PHASES = ["", "Pending", "Running", "Succeeded", "Failed", "Error", "Skipped", "Omitted"]
TYPES = ["Pod", "Container", "DAG", "Steps", "StepGroup", "TaskGroup", "Retry", "Suspend", "Skipped", "HTTP"]

# The failing seed is all that is needed to replay a case, and it does not shrink to anything simpler.
SEEDS = st.integers(0, 2**32)


def seeded(examples):
    return settings(derandomize=True, database=None, deadline=None, max_examples=examples)


def places(value):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield value, key
        yield from places(item)


def nested(value, depth):
    for _ in range(depth):
        value = {"inner": value}
    return value


def retype(objects, random, edits):
    for holder, key in _some(objects, random, edits):
        junk = random.choice(JUNK)
        if junk is DROP and isinstance(holder, dict):
            del holder[key]
        else:
            holder[key] = None if junk is DROP else json.loads(json.dumps(junk))


def stretch_times(objects, random, edits):
    for holder, key in _some(objects, random, edits, r"\d{4}-\d\d-\d\dT.*"):
        holder[key] = random.choice(TIMES)


def inflate_numbers(objects, random, edits):
    for each in objects:
        if isinstance(each.get("spec"), dict) and random.random() < 0.5:
            each["spec"][random.choice(NUMERIC_FIELDS)] = 1
    for holder, key in _some(objects, random, edits, r"\d+"):
        number = random.choice(NUMBERS)
        holder[key] = str(number) if isinstance(holder[key], str) else number


def garble_texts(objects, random, edits):
    for holder, key in _some(objects, random, edits, r"[A-Za-z].*"):
        odd = "\ud800" if random.random() < 0.02 else random.choice(TEXTS)  # rare, since it spoils the whole object
        holder[key] = random.choice([odd, f"{holder[key]}{odd}", re.sub(r"\d+", "9" * 5000, str(holder[key]), count=1)])


def rename(objects, random, edits):
    """The same change wherever a name occurs, so that the objects still refer to each other."""
    for holder, key in _some(objects, random, 1, r"[a-z][\w.()\[\]-]{3,80}"):
        old = holder[key]
        new = old + random.choice(TEXTS)
        for each, place in _spots(objects):
            if isinstance(each[place], str):
                each[place] = each[place].replace(old, new)
            if isinstance(place, str) and place.startswith(old) and "-" in old:
                each[place.replace(old, new)] = each.pop(place)


def tangle(objects, random, edits):
    """Cycles, dangling IDs, and nodes that pass for others."""
    for holder, key in _spots(objects):
        if key != "nodes" or not isinstance(holder[key], dict):
            continue
        nodes = [each for each in holder[key].values() if isinstance(each, dict)]
        ids = [*holder[key], "dangling", ""]
        for node in random.choices(nodes, k=edits) if nodes else ():
            changes = {
                "children": random.choices(ids, k=3),
                "outboundNodes": random.choices(ids, k=2),
                "boundaryID": random.choice(ids),
                "name": f"{random.choice(nodes).get('name')}{random.choice(['', '(0)', '(1:a)', '.onExit', '[0]'])}",
                "type": random.choice(TYPES),
                "phase": random.choice(PHASES),
            }
            node.update(random.sample(sorted(changes.items()), 2))
        if nodes and random.random() < 0.2:
            del holder[key][random.choice(ids[:-2])]


WAYS = [retype, stretch_times, inflate_numbers, garble_texts, rename, tangle]


def odd_scene(recording, seed):
    """Its workflow may have lost its name, so look for Cases in `inventory()`."""
    scene, random = Scene(recording), Random(f"{recording} {seed}")
    for status in (each.get("status", {}) for each in scene.all("Workflow")):
        if packed := status.pop("compressedNodes", None):
            nodes = json.loads(gzip.decompress(base64.b64decode(packed)))
            status["nodes"] = dict(list(nodes.items())[:40])  # few enough to be quick
    if scene.workflow and "status" in scene.workflow and random.random() < 0.2:
        scene.status["phase"] = random.choice(PHASES)
    for way in random.sample(WAYS, random.randint(1, 2)):
        way(scene.objects, random, random.randint(1, 8))
    if scene.workflow and "nodes" in scene.workflow.get("status", {}) and random.random() < 0.1:
        scene.compressed("gzip")
    return scene


def _spots(objects):
    return [(holder, key) for each in objects for holder, key in places(each) if holder is not each]


def _some(objects, random, number, pattern=None):
    spots = _spots(objects)
    if pattern:
        spots = [(at, key) for at, key in spots if type(at[key]) in (str, int) and re.fullmatch(pattern, str(at[key]))]
    return random.sample(spots, min(number, len(spots)))
