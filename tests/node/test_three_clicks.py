"""From the home page, in Chromium, on a real node: each fix takes three clicks at most."""

import pytest
from playwright.sync_api import expect

from tests.support.node import BUSYBOX
from tests.support.runs import OUT_OF_MEMORY
from tests.support.waiting import until
from tests.support.work import in_rows, use

pytestmark = pytest.mark.parametrize("stage", ["v4.1.2"], indirect=True)


@pytest.fixture
def open_home(stage, refloat, serve, page):
    """It counts the clicks."""

    def start():
        refloat.use(stage.kube.kubeconfig)
        serve("-n", stage.kube.namespace, "--grace", "0s")
        page.evaluate("window.clicks = 0; addEventListener('click', (event) => (clicks += event.detail), true)")
        page.set_default_timeout(180_000)  # a failing pull gets two minutes to pass by itself
        return page

    yield start
    assert page.evaluate("clicks") <= 3


def agree(page, title):
    dialog = page.get_by_role("dialog")
    button = dialog.get_by_role("button", name=title)
    expect(button).to_be_enabled()
    if (name := dialog.locator("#typed-name")).count():
        name.click()
        page.keyboard.type("job")
    button.click()
    expect(page.locator("#recent")).to_contain_text("Worked", timeout=90_000)


def test_a_hung_step(stage, work, open_home):
    limited = work.template("work", metadata={"annotations": {"refloat/limit": "5s"}})
    stage.submit("job", in_rows("dag", [[use("step", "work")]], limited, volumes=work.volumes))

    home = open_home()
    home.get_by_role("link", name="Restart the step").click()
    agree(home, "Restart the step")

    work.await_runs(step=2)
    work.release()
    stage.wait_for_end()
    assert stage.status()["phase"] == "Succeeded"


def test_a_run_that_ran_out_of_memory(stage, work, open_home):
    """The node has no cgroups, so the step looks at its own limit, and the test words its end."""
    limit = {"name": "LIMIT", "valueFrom": {"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}}}
    container = {"resources": {"limits": {"memory": "100Mi"}}, "env": [limit]}
    script = "[ $LIMIT -gt 150 ] || exit 137"
    hungry = work.template("hungry", script=script, container=container)
    rows = [[use("first", "note")], [use("step", "hungry")]]
    stage.submit("job", in_rows("steps", rows, work.noting(), hungry, volumes=work.volumes))
    stage.wait_for_end()
    [failed] = [key for key, node in stage.nodes().items() if node["displayName"] == "step"]
    stage.patch({"status": {"nodes": {failed: {"message": OUT_OF_MEMORY}}}})

    home = open_home()
    home.get_by_role("link", name="Retry with more memory").click()
    agree(home, "Retry")

    until(lambda: stage.status().get("phase") == "Succeeded", "the retry to succeed", seconds=90)
    assert len(work.notes("first")) == 1


def test_a_bad_image(stage, work, open_home):
    wrong = work.noting(container={"image": "example.test/busybox:typo"})
    stage.submit("job", in_rows("dag", [[use("step", "note")]], wrong, volumes=work.volumes))

    home = open_home()
    home.get_by_role("link", name="Correct the image").click()
    expect(home.get_by_label("The right image")).to_be_focused()
    home.keyboard.type(BUSYBOX + "\n")
    agree(home, "Correct the image")

    stage.wait_for_end()
    assert stage.status()["phase"] == "Succeeded"
