"""A recording of one workflow or a series of them, as JSON lines: a header, then a frame for each change seen."""

from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files

import msgspec

from reconciler.argo import Json, Kind

ZERO = datetime(2025, 1, 1, tzinfo=UTC)  # on every tape, the opening ends here and actions come after
OPENING: tuple[str, ...] = ()
RECORDED_SCHEDULE = "* * * * *"  # of every cron that started a run


class Header(msgspec.Struct, frozen=True, omit_defaults=True):
    namespace: str
    workflow: str  # or the CronWorkflow
    controller: str  # the version that was recorded
    still_for_minutes: int | None  # how long ago the opening ended; None for a tape that loops
    copies: dict[str, int] = {}  # more names to play it under, each with its own `still_for_minutes`
    zero_tick: int | None = None  # on a tape of a cron's runs, the Unix time of the tick that became ZERO
    image: str = ""  # the right one, where `correct-image` was recorded


class Frame(msgspec.Struct, frozen=True):
    after: tuple[str, ...]  # the actions that led here, which name the segment
    at: float  # seconds from ZERO
    kind: Kind
    name: str
    patch: Json | None  # a JSON merge patch on the object as it was; None deletes it


@dataclass(frozen=True)
class Tape:
    header: Header
    segments: dict[tuple[str, ...], list[Frame]]

    @classmethod
    def parse(cls, text: bytes) -> "Tape":
        header, _, frames = text.partition(b"\n")
        segments: dict[tuple[str, ...], list[Frame]] = {}
        for frame in msgspec.json.Decoder(Frame).decode_lines(frames):
            segments.setdefault(frame.after, []).append(frame)
        return cls(msgspec.json.decode(header, type=Header), segments)

    def actions_after(self, played: tuple[str, ...]) -> list[str]:
        return [actions[-1] for actions in self.segments if actions and actions[:-1] == played]


def shipped_tapes() -> list[Tape]:
    found = sorted((files("reconciler.demo") / "tapes").iterdir(), key=lambda file: file.name)
    return [Tape.parse(file.read_bytes()) for file in found if file.name.endswith(".jsonl")]
