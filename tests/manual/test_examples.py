"""The commands in the manual's `sh` blocks are run as they stand, against a cluster that has the runs they name."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from reconciler.conf import load_settings
from tests.manual.tables import PAGES, PROJECT
from tests.support import recordings
from tests.support.commands import EXECUTABLE, Running, parser_of
from tests.support.held import hold
from tests.support.programs import free_port
from tests.support.runs import add_approval, add_cron, add_failure, add_running, backdate
from tests.support.specs import call

pytestmark = [pytest.mark.slow, pytest.mark.sqlite]
_BLOCK = re.compile(r"^```sh\n(.*?)^```", re.DOTALL | re.MULTILINE)
_COMMAND = re.compile(r"(?:'[^']*'|\\\n|[^\n])+")
_OURS = re.compile(r"(?:^|\| |\$\()(?:kubectl )?refloat ((?:'[^']*'|[^|>)#])+)")
_ELSEWHERE = re.compile(r"DATABASE_URL=|…")  # it needs a server of the reader's, or a value that is left out


def blocks(page):
    text = page.read_text().replace("NS/NAME", "payments/held-0").replace("--kind KIND", "--kind artifact-gc-finalizer")
    return [_COMMAND.findall(block) for block in _BLOCK.findall(text)]


def parsed(command):
    words = shlex.split(_OURS.search(command)[1])
    return parser_of(words[0]).parse_args(words[1:])


@pytest.fixture
def shell(refloat, kube, tmp_path):
    failed = next(
        each for each in recordings.load("healthy-run-diamond-with-failure.v4.1.2") if each["kind"] == "Workflow"
    )
    payments, ml, data, _ = (kube.another(name) for name in ("payments", "ml", "data", "training"))
    add_cron(data, "nightly", "0 3 * * *")
    backdate(data, "CronWorkflow", "nightly", days=3)
    hold(payments, 1, minutes_ago=60)
    spec = add_failure(ml, "fit-2m8vq", step="fit", parameters={"batch": "128"})["spec"]
    ml.create({"kind": "WorkflowTemplate", "metadata": {"name": "fit"}, "spec": spec})
    made_from_it = dict.fromkeys(spec) | {"workflowTemplateRef": {"name": "fit"}}
    ml.patch("Workflow", "fit-2m8vq", {"spec": made_from_it, "status": {"storedWorkflowTemplateSpec": spec}})
    templates = add_running(ml, "train-9qd4w", 5, step="fit")["spec"]["templates"]
    reading = {"parameters": [{"name": "score", "value": "{{steps.fit.outputs.parameters.score}}"}]}
    templates[0]["steps"].append([call("report", arguments=reading)])
    ml.patch("Workflow", "train-9qd4w", {"spec": {"templates": templates}})
    add_running(ml, "score-7hb2n", 5, {"reason": "ImagePullBackOff"})
    add_approval(payments, "release-4k2xq")
    ml.create(failed | {"metadata": {"name": "train-x7k2p", "labels": failed["metadata"]["labels"]}})
    env = os.environ | refloat.use(kube.kubeconfig).env | {"PATH": f"{EXECUTABLE.parent}:{os.environ['PATH']}"}
    del env["DJANGO_SETTINGS_MODULE"]
    refloat("reconcile", env={"REFLOAT_CLUSTER_NAME": "prod"})
    return {
        "env": env | {"REFLOAT_CLUSTER_NAME": "prod", "REFLOAT_VERIFY_TIMEOUT": "1s"},
        "cwd": tmp_path,
        "text": True,
    }


@pytest.mark.parametrize(
    "page", [each for each in PAGES if "refloat " in str(blocks(each))], ids=lambda each: each.name
)
def test_its_commands_run(page, shell, refloat, monkeypatch):
    for block in blocks(page):
        has_all_it_needs, exported = True, {}
        for command in block:
            has_all_it_needs &= not _ELSEWHERE.search(command)
            if command.startswith("export "):
                exported |= dict(each.split("=", 1) for each in shlex.split(command, comments=True)[1:])
            elif _OURS.search(command) and "…" not in command:
                options = parsed(command)
                if has_all_it_needs:
                    run(command.partition("  #")[0], options, shell, refloat)
        check_the_settings(exported, monkeypatch)


def check_the_settings(exported, monkeypatch):
    with monkeypatch.context() as patch:
        for name, value in exported.items():
            patch.setenv(name, value)
            assert f"`{name.partition('__')[0]}`" in (PROJECT / "docs/reference/settings.md").read_text()
        load_settings()


def run(command, options, shell, refloat):
    command = command.replace("/var/lib/node_exporter/", "")
    if "failures KEY" in command:
        groups = refloat.json("failures", env={"REFLOAT_CLUSTER_NAME": "prod"})["groups"]
        command = command.replace("KEY", groups[0]["key"])
    if "demo" in options:
        command = f"exec {command.replace('9464', str(free_port()))} --port 0"
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        refloat.started.append(Running(subprocess.Popen(["bash", "-c", command], **shell, **streams)))
        refloat.started[-1].line_with("Sign in:")
        return
    if hasattr(options, "yes") and not options.dry_run:
        command += " --dry-run"  # in place of a person who reads the preview
    done = subprocess.run(["bash", "-c", command], input="correct horse battery\n", capture_output=True, **shell)
    assert done.returncode in (0, 1), f"{command}\n{done.stderr}"


def test_the_crontab_line_repairs_in_crons_bare_environment(kube, tmp_path):
    (line,) = re.findall(
        r"^```crontab\n(?:\S+ ){5}(.+)\n```", (PROJECT / "docs/unattended/cron.md").read_text(), re.MULTILINE
    )
    for link, target in {".local/bin/refloat": EXECUTABLE, ".kube/config": kube.kubeconfig}.items():
        (tmp_path / link).parent.mkdir(parents=True)
        (tmp_path / link).symlink_to(target)
    kube.kubeconfig.write_text(
        kube.kubeconfig.read_text().replace('"name": "test", "context"', '"name": "prod", "context"')
    )
    hold(kube, 1, minutes_ago=60)
    bare = {"HOME": str(tmp_path), "LOGNAME": "ops", "PATH": "/usr/bin:/bin", "SHELL": "/bin/sh"}
    first, second = (
        subprocess.run(["/bin/sh", "-c", line], env=bare, cwd=tmp_path, capture_output=True) for _ in range(2)
    )
    assert (first.returncode, b"held-0" in first.stdout, kube.list("Workflow")) == (0, True, [])
    assert (second.returncode, second.stdout, second.stderr) == (0, b"", b"")  # so cron sends no mail
    assert Path(tmp_path, ".local/share/refloat/refloat.sqlite3").exists()
