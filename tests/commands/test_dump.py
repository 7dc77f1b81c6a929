import json

import pytest


def gist(report):
    return [(each["workflow"], each["kind"], each["certainty"], each["remedies"]) for each in report["findings"]]


@pytest.mark.parametrize(
    "recording",
    [
        "secure-template-edited.v4.1.2",
        "pod-deleted-without-reporting.v3.5.10",
        "lock-holder-closed-by-hand-injected.v4.1.2",
    ],
)
def test_diagnose_reads_a_dump_to_the_same_finding(here, kube, tmp_path, recording):
    name = kube.load(recording)
    live = json.loads(here("diagnose", "-o", "json", kubeconfig=kube.kubeconfig).stdout)
    (tmp_path / "dump.json").write_text(here("dump", f"{kube.namespace}/{name}").stdout)
    from_file = json.loads(here("diagnose", tmp_path / "dump.json", "-o", "json").stdout)
    assert gist(from_file) == gist(live) != []
    assert from_file["examined"] == 1


def test_it_masks_unless_told_not_to(here, kube):
    name = kube.load("secure-template-edited.v4.1.2")
    assert "make report" not in here("dump", name, kubeconfig=kube.kubeconfig).stdout
    assert "make report" in here("dump", name, "--unmasked").stdout
