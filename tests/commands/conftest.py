from subprocess import CompletedProcess

import pytest

from console import cli


@pytest.fixture
def here(capsys, monkeypatch):
    """Run a command that needs no database in this process, which saves importing the client each time."""

    def run(*arguments, kubeconfig=None):
        if kubeconfig:
            monkeypatch.setenv("KUBECONFIG", str(kubeconfig))
        status = cli.main(list(map(str, arguments)))
        return CompletedProcess(arguments, status, *capsys.readouterr())

    return run
