import pytest

from reconciler.cluster import Cursor, Line, TransientError
from reconciler.cluster.log_lines import Bookmark, LineSplitter

LOG = [
    Line(f"2026-01-05T10:00:{second}Z", f"line {index}")
    for index, second in enumerate(["00.5", "01.0", "01.0", "00.9", "01.2", "01.2", "01.2", "04.0"])
]


@pytest.mark.parametrize("seen", range(len(LOG) + 1))
def test_reading_goes_on_from_any_line_though_times_repeat_and_cross(seen):
    first = Bookmark(Cursor())
    first.unseen(LOG[:seen])
    assert Bookmark(Cursor.parse(str(first.cursor))).unseen(LOG) == LOG[seen:]


def test_reading_goes_on_when_its_place_has_been_rotated_away():
    assert Bookmark(Cursor("2026-01-05T09:00:00Z", 2)).unseen(LOG) == LOG


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_lines_are_plain_text_however_the_bytes_arrive(size):
    texts = ["é\x1b]0;title\x07\x1b[1;31m!\x00\r".encode(), b"", b"1%\r2%\xff", b"y" * 200]
    raw = b"\n".join(b"2026-01-05T11:00:00.000000001+01:00 " + text for text in texts)
    lines = LineSplitter(30).read(raw[start : start + size] for start in range(0, len(raw), size))
    assert [line.text for line in lines] == ["é!", "", "1% 2%�", "y" * 30 + " … (cut)"]


def test_the_kubelets_own_complaint_is_not_taken_for_the_log():
    with pytest.raises(TransientError, match="unable to retrieve container logs"):
        list(LineSplitter().read([b"unable to retrieve container logs for containerd://1"]))
