import io
import json

import pytest

from console import cli
from console.access import passwords, tokens
from reconciler.errors import RefloatError


@pytest.fixture
def run(transactional_db, monkeypatch, capfd):
    """In this process, whose database is open already."""
    monkeypatch.setattr("reconciler.cli.base.open_database", lambda _: None)
    monkeypatch.setattr("console.management.commands.audit.open_known_database", lambda _: None)

    def command(line, typed=b""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(typed)))
        status, said = cli.main(line.split()), capfd.readouterr()
        return said.out if status == 0 else f"{status} {said.err}"

    return command


@pytest.mark.parametrize("typed", [b"correct horse battery\n", b"\xef\xbb\xbfcorrect horse battery\r\n"])
def test_a_users_life(run, typed):
    assert "Added ana" in run("user add ana --group sre", typed)
    assert passwords.checked("ana", "correct horse battery", "").groups == ["sre"]
    assert run("role list") == ""
    assert run("role grant operator ana -n a -n b --cluster prod").count("ana is operator in") == 2
    assert "Revoked" in run("role revoke ana -n b --cluster prod")
    assert json.loads(run("role list -o json"))["roles"] == [
        {"subject": "ana", "role": "operator", "cluster": "prod", "namespace": "a"}
    ]
    secret = run("token create ci --user ana --for 1h").strip()
    assert "viewer in every namespace" in run("token list")
    assert tokens.find(secret)
    run("user disable ana")
    assert tokens.find(secret) is None
    assert run("user list") == "ana: by password, in sre, disabled\n"
    run("user enable ana")
    run(f"token revoke {json.loads(run('token list -o json'))['tokens'][0]['id']}")
    assert tokens.find(secret) is None
    run("user password ana", b"another long password")
    with pytest.raises(RefloatError):
        passwords.checked("ana", "correct horse battery", "")
    run("user remove ana")
    assert run("user list") + run("role list") + run("token list") == ""
    assert run("audit --action grant-role").count("grant-role: done") == 2
    assert json.loads(run("audit -o jsonl").splitlines()[0])["action"] == "remove-user"


@pytest.mark.parametrize(
    ("line", "typed", "words"),
    [
        ("user add ana", b"", "No password"),
        ("user add ana", b"password1234\n", "too common"),
        ("user add ana", b"long enough but \xff\n", "one line"),
        ("user add group:sre --no-password", b"", "not a user name"),
        ("user disable nobody", b"", "no user"),
        ("role grant root ana", b"", "invalid choice"),
        ("role grant admin ana --cluster=", b"", "not a name"),
        ("role revoke ana", b"", "no role"),
        ("token revoke 99999999999999999999", b"", "no token"),
        ("token create ci --for soon", b"", "not a duration"),
        ("audit --since soon", b"", "Write a time"),
    ],
)
def test_a_mistake_is_named(run, line, typed, words):
    said = run(line, typed)
    assert (said[0], words in said) == ("2", True), said
