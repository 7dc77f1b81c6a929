"""Namespaces captured from real Argo controllers. A name looks like `resource-step-deadline.v4.1.2`."""

import csv
import json
from datetime import datetime
from pathlib import Path

FOLDER = Path(__file__).parent.parent / "recordings"


def names() -> list[str]:
    return sorted(file.stem for file in FOLDER.glob("*.json"))


def path(name: str) -> Path:
    return FOLDER / f"{name}.json"


def load(name: str) -> list[dict]:
    """The recording's objects, which the caller is free to change."""
    return _read(name)["items"]


def captured_at(name: str) -> datetime:
    return datetime.fromisoformat(_read(name)["metadata"]["capturedAt"])


def workflow_name(name: str) -> str:
    """The workflow that the scenario is about; some recordings also hold its neighbours."""
    return _read(name)["metadata"]["workflow"]


def expected() -> list[dict]:
    """The rows of expected.tsv: recording, group, kind, safe_remedy and minutes_later (an int)."""
    with (FOLDER / "expected.tsv").open(encoding="utf-8", newline="") as table:
        return [row | {"minutes_later": int(row["minutes_later"])} for row in csv.DictReader(table, delimiter="\t")]


def _read(name: str) -> dict:
    return json.loads(path(name).read_bytes())
