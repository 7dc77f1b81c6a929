"""Walks a text from top to bottom, reading each JSON value and YAML block and skipping what surrounds them."""

import gc
import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from reconciler.argo import Json
from reconciler.dumps import layout, limits
from reconciler.dumps.encoding import to_utf8
from reconciler.dumps.errors import EXPORT_AGAIN, DumpError, Fault, NotADumpError
from reconciler.dumps.json_values import read_json
from reconciler.dumps.objects import objects_in
from reconciler.dumps.wrappers import ErrorReply, WrongForm

if TYPE_CHECKING:
    from reconciler.dumps.yaml_values import YamlReader

TABLE_HEADER = re.compile(rb"(?:NAMESPACE|NAME)\s+[A-Z]{3}|Name: {2}")


@dataclass(frozen=True)
class Dump:
    source: str
    objects: list[Json]


def read_bytes(data: bytes, source: str, *, max_bytes: int | None = None) -> Dump:
    """`source` names the input in messages. `max_bytes` bounds its size both before and after decompression."""
    reader = _Reader(to_utf8(data, source, max_bytes), source)
    # Parsed data has no cycles, and searching it for them as it grows takes longer than parsing it.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return Dump(source, reader.read())
    finally:
        if was_collecting:
            gc.enable()


class _Reader:
    def __init__(self, text: bytes, source: str) -> None:
        self.text = text
        self.source = source
        self.objects: list[Json] = []
        self.saw_empty_result = False
        self.saw_command_error = False
        self.why_no_objects = ""
        self.skipped_lines = 0
        self.is_in_fence = False
        # Where the last object ended, until a fence or a prompt shows that nothing more of it can follow.
        self.open_object_end: int | None = None

    def read(self) -> list[Json]:
        position = 0
        while (position := self._skip_blank(position)) < len(self.text):
            try:
                position = self._read_piece(position)
            except Fault as fault:
                raise DumpError(self._describe(fault, position)) from None
        if self.objects or (self.saw_empty_result and not self.saw_command_error):
            return self.objects
        if self._skip_blank(0) == len(self.text):
            raise NotADumpError(f"{self.source} is empty; {EXPORT_AGAIN}.")
        raise NotADumpError(self.why_no_objects or f"{self.source} holds no Kubernetes objects; {EXPORT_AGAIN}.")

    def _read_piece(self, start: int) -> int:
        text = self.text
        if layout.JSON_START.match(text, start):
            return self._read_json(start)
        if marker := layout.DOCUMENT_MARKER.match(text, start):
            self._count_skipped()
            return marker.end()
        if layout.FENCE.match(text, start) or layout.PROMPT.match(text, start):
            self.open_object_end = None
            self.is_in_fence ^= bool(layout.FENCE.match(text, start))
        elif layout.NOTHING_FOUND.match(text, start):
            self.saw_empty_result = True
        elif error := layout.COMMAND_ERROR.match(text, start):
            self.saw_command_error = True
            message = error[0][:200].decode(errors="replace").strip()
            self._note(Fault(f"the command failed with {message!r}", "fix that and export again"), start)
        elif not layout.WARNING.match(text, start):
            if layout.YAML_START.match(text, start):
                return self._read_yaml(start)
            self._check_prose(start)
        self._count_skipped()
        return layout.end_of_line(text, start)

    def _read_json(self, start: int) -> int:
        value, end = read_json(self.text, start)
        try:
            self._keep(value, end)
        except Fault as fault:
            # Commands can log in JSON too.
            if isinstance(fault, WrongForm) or layout.OBJECT_HINT.search(self.text, start, end):
                raise
            if isinstance(fault, ErrorReply):
                self._note(fault, start)
            self._count_skipped()
        return end

    def _read_yaml(self, start: int) -> int:
        indent = layout.indent_at(self.text, start)
        end = layout.end_of_yaml(self.text, start, indent)
        block = self.text[start - indent : end]
        content_end = start - indent + len(block.rstrip())
        if layout.PYTHON.match(self.text, start) and layout.PYTHON_ONLY.search(block):
            raise Fault("this is a Python dict, and neither JSON nor YAML", "print it with `json.dumps` instead")
        if self.is_in_fence and block.rstrip().endswith(b"```"):
            cause = "the closing Markdown fence stands right after the last value"
            raise Fault(cause, "put it on a line of its own", lines_in=block.rstrip().count(b"\n"))
        try:
            for lines_in, value in self._yaml_reader.read(block):
                try:
                    self._keep(value, content_end)
                except Fault as fault:
                    fault.lines_in = lines_in
                    raise
        except Fault as fault:
            # Prose such as "note: it hangs" looks like YAML too.
            is_about_a_run = isinstance(fault, WrongForm) or layout.OBJECT_HINT.search(self.text, start, end)
            if self.open_object_end is not None or is_about_a_run:
                raise
            self._note(fault, start)
            self._count_skipped()
        return end

    def _keep(self, value: Any, end: int) -> None:
        found = objects_in(value)
        self.objects += found
        self.saw_empty_result |= not found
        self.open_object_end = end

    def _check_prose(self, start: int) -> None:
        line = self.text[start : layout.end_of_line(self.text, start)]
        if layout.PROSE_HINT.search(line) or self._interrupts_object(start, line):
            if layout.NO_BREAK_SPACE in line:
                raise Fault("this line has no-break spaces, as web pages add", "replace them with ordinary spaces")
            if line.startswith(b">"):
                raise Fault("this line is in a Markdown quote", "remove the `>` from the start of each line")
            raise Fault("this line is not valid YAML or JSON here", "fix or remove it, or export the dump again")
        if TABLE_HEADER.match(line):
            self._note(Fault("this is output for reading, not the objects", "run `get` again with `-o json`"), start)

    def _interrupts_object(self, start: int, line: bytes) -> bool:
        if self.open_object_end is None:
            return False
        gap = self.text[self.open_object_end : min(start, self.open_object_end + 200)]
        is_adjacent = gap.count(b"\n") < 2 and not gap.strip()
        return is_adjacent or bool(layout.REST_OF_OBJECT.match(line))

    def _count_skipped(self) -> None:
        self.skipped_lines += 1
        if self.skipped_lines > limits.MAX_SKIPPED_LINES + len(self.objects):
            raise Fault(f"more than {limits.MAX_SKIPPED_LINES:,} lines so far belong to no Kubernetes object")

    def _skip_blank(self, position: int) -> int:
        blank = layout.BLANK.match(self.text, position)
        return blank.end() if blank else position

    def _note(self, fault: Fault, start: int) -> None:
        self.why_no_objects = self.why_no_objects or self._describe(fault, start)

    def _describe(self, fault: Fault, start: int) -> str:
        line = self.text.count(b"\n", 0, start) + fault.lines_in + 1
        return f"{self.source}, line {line}: {fault.cause}; {fault.next_step}."

    @cached_property
    def _yaml_reader(self) -> "YamlReader":
        # Imported late, so that JSON input does not wait for PyYAML to load.
        from reconciler.dumps.yaml_values import YamlReader

        return YamlReader()
