import json
import logging
import sys

import pytest

from console import cli
from reconciler.conf import Settings, log_format
from reconciler.targets.policy_file import PolicyFile

SECRET = "s3cr3t" + "Value"  # in two parts, since a traceback shows source lines


@pytest.fixture(autouse=True)
def _nothing_known(monkeypatch):
    monkeypatch.setattr(log_format, "_known", frozenset())


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://refloat:{}@db:5432/refloat",
        "mysql://argo:a/{}@db/argo",
        "postgres://db/refloat?password={}",
        "host=db password={} user=refloat",
        "https://hooks.slack.com/services/T0/B0/{}",
        "pagerduty://{}@key",
        "opsgenie://{}",
        "Max retries exceeded with url: /services/{} (Caused by a timeout)",
        "GET /sign-in/?token={}&next=/",
        "GET /sign-in/?next=/sign-in/%3Ftoken%3D{}",
        "<QueryDict: {{'token': ['{}']}}>",
        "{{'Authorization': 'Bearer {}'}}",
        "Authorization: Basic {}",
    ],
)
def test_no_format_shows_a_secret_in_a_message_or_a_traceback(text):
    try:
        raise ValueError(text.format(SECRET))
    except ValueError as error:
        record = logging.LogRecord("a.b", logging.ERROR, "", 0, "Failed:\n%s", (error,), sys.exc_info())
    plain, line = log_format.PlainFormatter().format(record), log_format.JsonFormatter().format(record)
    assert SECRET not in plain + line
    assert "ValueError" in plain
    assert "\n" not in line
    assert (json.loads(line)["level"], json.loads(line)["exception"][:9]) == ("error", "Traceback")


def test_it_keeps_what_is_needed_to_understand_a_fault():
    line = "Cannot reach the cluster at https://10.0.0.1:6443 (no answer in time); the token has expired."
    assert log_format.masked(line) == line


def test_it_masks_a_part_of_a_receivers_url_wherever_it_stands(tmp_path):
    (tmp_path / "policy.toml").write_text(
        f'[[alert]]\nname = "a"\nurl = "https://hooks.slack.com/services/T0/B0/{SECRET}"'
    )
    PolicyFile(Settings(home=tmp_path))
    assert log_format.masked(f"hooks.slack.com refused {SECRET}") == "hooks.slack.com refused ***"


def test_errors_of_a_command_take_the_format_too(monkeypatch, capsys):
    monkeypatch.setenv("REFLOAT_LOG_FORMAT", "json")
    assert cli.main(["reconcile", "--nonsense"]) == 2
    assert "--nonsense" in json.loads(capsys.readouterr().err)["message"]
    monkeypatch.setenv("REFLOAT_LOG_FORMAT", "xml")
    assert cli.main(["reconcile"]) == 2
    assert "write plain or json" in capsys.readouterr().err
