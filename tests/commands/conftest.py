from subprocess import CompletedProcess

import pytest

from console import cli


@pytest.fixture
def here(capsys, monkeypatch, tmp_path):
    """Run a command that needs no database in this process, which saves importing the client each time."""
    monkeypatch.setenv("REFLOAT_HOME", str(tmp_path / "home"))

    def run(*arguments, kubeconfig=None):
        if kubeconfig:
            monkeypatch.setenv("KUBECONFIG", str(kubeconfig))
        status = cli.main(list(map(str, arguments)))
        return CompletedProcess(arguments, status, *capsys.readouterr())

    return run
