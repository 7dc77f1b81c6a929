import json

import pytest
from playwright.sync_api import expect

from tests.support import recordings
from tests.support.plane import ApiError


def hold_up_a_namespace(kube, size):
    """Each workflow has one artifact. No namespace controller runs, so the workflows are deleted as it would."""
    workflow = next(
        each for each in recordings.load("healthy-finalizer-waiting-for-deletion.v4.1.2") if each["kind"] == "Workflow"
    )
    (artifact,) = next(iter(workflow["status"]["nodes"].values()))["outputs"]["artifacts"]
    for index in range(size):
        artifact["s3"]["key"] = f"ledger/{index}.tgz"
        kept = {key: workflow["metadata"][key] for key in ("labels", "finalizers")}
        kube.create(workflow | {"metadata": kept | {"name": f"export-{index}"}})
    kube.plane.request("DELETE", f"/api/v1/namespaces/{kube.namespace}")
    kube.plane.request("DELETE", f"/apis/argoproj.io/v1alpha1/namespaces/{kube.namespace}/workflows")
    with pytest.raises(ApiError):
        kube.create({"kind": "ConfigMap", "metadata": {"name": "refused"}})


@pytest.mark.timeout(600)
@pytest.mark.parametrize("size", [12, pytest.param(400, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_one_confirmation_releases_them_all_and_saves_their_artifacts(page, serve, refloat, kube, size):
    hold_up_a_namespace(kube, size)
    refloat.use(kube.kubeconfig)
    serve("--grace", "0s")
    expect(page.locator("#causes")).to_contain_text(f"{size} runs")
    page.get_by_role("button", name=f"Repair all {size}").click()
    expect(page.locator("main")).to_contain_text("cluster-wide rights")
    assert len(kube.list("Workflow")) == size
    page.locator("input[name=count]").fill(str(size))
    page.get_by_role("button", name=str(size)).click()
    expect(page.locator("#progress")).to_contain_text("Finished", timeout=480_000)

    assert kube.list("Workflow") == []
    assert [action["outcome"] for action in refloat.rows("action")] == ["verified"] * size
    saved = map(json.loads, (refloat.home / "left-behind" / f"{kube.namespace}.jsonl").read_text().splitlines())
    expected = [(f"export-{index}", "exports", f"ledger/{index}.tgz") for index in range(size)]
    assert sorted((each["workflow"], each["bucket"], each["key"]) for each in saved) == sorted(expected)


def test_nothing_is_released_when_the_list_cannot_be_saved(refloat, kube):
    hold_up_a_namespace(kube, 1)
    refloat.home.mkdir()
    (refloat.home / "left-behind").write_text("in the way")
    done = refloat.use(kube.kubeconfig)("repair", "export-0", "--yes", "--grace", "0s")
    assert done.returncode == 2
    assert "cannot be written" in done.stderr
    assert kube.get("Workflow", "export-0")
