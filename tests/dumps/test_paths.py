import gzip
import io
import os
import threading
from pathlib import Path

import pytest

from reconciler.dumps import Dump, DumpError, limits, read_paths

POD = b'{"kind": "Pod", "metadata": {}}'
PODS = [{"kind": "Pod", "metadata": {}}]


def test_it_reads_the_dumps_in_a_folder_in_order(tmp_path):
    (tmp_path / "a").mkdir()
    dumps = {"a/z.json.gz": gzip.compress(POD), "b.YAML": POD, "c.txt": POD, "d": POD}
    others = {".hidden.json": b"{", "notes.txt": b"It hangs.", "run.log": b"{", "tool": b"\x7fELF\0\0\0\0"}
    for name, content in (dumps | others).items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "a/up").symlink_to(tmp_path)
    (tmp_path / "loop").symlink_to("loop")
    os.mkfifo(tmp_path / "pipe.json")
    assert read_paths([str(tmp_path)]) == [Dump(str(tmp_path / name), PODS) for name in dumps]


@pytest.mark.parametrize(("name", "content"), [("a.json", b"{"), ("a.yaml", b""), ("a.txt", POD[:-1])])
def test_it_refuses_a_folder_with_a_broken_dump(tmp_path, name, content):
    (tmp_path / "good.json").write_bytes(POD)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DumpError, match=name):
        read_paths([str(tmp_path)])


def test_it_reads_a_pipe_that_is_named_directly(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[POD], daemon=True).start()
    assert read_paths([str(pipe)]) == [Dump(str(pipe), PODS)]


def test_it_reads_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(POD)))
    assert read_paths(["-"]) == [Dump("standard input", PODS)]


def test_it_does_not_wait_on_a_terminal(monkeypatch):
    leader, follower = os.openpty()
    with os.fdopen(leader), os.fdopen(follower) as terminal:
        monkeypatch.setattr("sys.stdin", terminal)
        with pytest.raises(DumpError, match="Nothing is piped"):
            read_paths(["-"])


@pytest.mark.parametrize(("name", "message"), [("gone.yaml", "gone.yaml does not exist"), ("", "no YAML or JSON")])
def test_it_refuses_a_path_with_nothing_to_read(tmp_path, name, message):
    with pytest.raises(DumpError, match=message):
        read_paths([str(tmp_path / name)])


def test_it_explains_a_denied_permission(monkeypatch):
    # File modes would not stop a test run by root.
    def deny(path, mode):
        raise PermissionError(13, "Permission denied", str(path))

    monkeypatch.setattr(Path, "open", deny)
    with pytest.raises(DumpError, match=r"a\.yaml cannot be read \(permission denied\)"):
        read_paths(["a.yaml"])


@pytest.mark.parametrize("path", ["a.json", "-"])
def test_it_refuses_input_over_the_size_limit(tmp_path, monkeypatch, path):
    (tmp_path / "a.json").write_bytes(POD)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(POD)))
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10)
    with pytest.raises(DumpError, match="limit of 10 bytes"):
        read_paths([path])
