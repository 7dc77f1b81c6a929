import gzip

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from console.server.limits import LARGEST_DUMP
from tests.support import recordings

DUMP = recordings.path("resource-step-deadline.v4.1.2").read_bytes()


def upload(console, data):
    return console.client.post("/inspect/", {"file": SimpleUploadedFile("dump.json", data)})


@pytest.mark.parametrize(
    "data", [DUMP, gzip.compress(DUMP), DUMP.decode().encode("utf-16")], ids=["plain", "gzip", "utf-16"]
)
def test_it_diagnoses_an_upload(console, data):
    answer = upload(console, data)
    assert "Argo still waits for that report" in answer.text
    assert "no-store" in answer["Cache-Control"]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        pytest.param(b"", "is empty", id="empty"),
        pytest.param(DUMP[:900], "dump.json", id="cut short"),
        pytest.param(bytes(range(256)), "dump.json", id="binary"),
        pytest.param(b'{"kind": "Service", "metadata": {"name": "a"}}', "no Workflow", id="another kind"),
        pytest.param(
            b'{"kind": "Workflow", "metadata": {"name": "a"}, "status": 3}', "cannot be read", id="unreadable"
        ),
        pytest.param(gzip.compress(b" " * (LARGEST_DUMP + 1)), "limit of 20 MiB", id="too large unpacked"),
    ],
)
def test_it_says_what_is_wrong_with_an_upload(console, data, words):
    answer = upload(console, data)
    assert answer.status_code == 200
    assert words in answer.text.partition('role="alert"')[2]
    assert "It is not stuck" not in answer.text


def test_it_checks_the_csrf_token(console, django_user_model):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(django_user_model.objects.get())
    assert browser.post("/inspect/", {"text": DUMP.decode()}).status_code == 403
