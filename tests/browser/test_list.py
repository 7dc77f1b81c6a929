import re

import pytest
from playwright.sync_api import expect

from tests.support.shapes import dag


def labelled(name, **labels):
    workflow = dag(name, {"a": []})
    workflow["metadata"]["labels"] |= labels
    return workflow


@pytest.mark.slow
def test_filters_apply_as_they_are_typed_and_live_in_the_address(page, serve, refloat, kube):
    for workflow in (labelled("train", team="ml"), labelled("score", team="ml"), labelled("invoice", team="pay")):
        kube.create(workflow)
    refloat.use(kube.kubeconfig)
    serve()
    page.keyboard.press("g")
    page.keyboard.press("w")
    names = page.locator("tbody .run")
    expect(names).to_have_count(3)
    page.get_by_label("Labels").fill("team in (ml")
    expect(page.locator("#about-selector")).to_contain_text("is not a label selector")
    page.get_by_label("Labels").fill("team in (ml)")
    expect(names).to_have_count(2)
    expect(page.locator("#about-selector")).to_be_empty()
    page.get_by_role("link", name="Workflow", exact=True).click()
    expect(names).to_have_text(["score", "train"])
    page.reload()
    page.keyboard.press("/")
    page.keyboard.type("TRA")
    expect(names).to_have_text(["train"])
    expect(page).to_have_url(re.compile(r"\?q=TRA&selector=team\+in\+%28ml%29&sort=name$"))


@pytest.mark.slow
def test_rows_change_in_place_and_none_moves_under_the_pointer(page, serve, refloat, kube):
    kube.create(dag("first", {"a": []}))
    refloat.use(kube.kubeconfig)
    page.goto(serve().url + "/workflows/")
    row = page.locator("tbody tr", has_text="first")
    row.hover()
    place = row.bounding_box()
    kube.create(dag("second", {"a": []}))
    kube.patch("Workflow", "first", {"status": {"phase": "Failed", "message": "out of memory " * 30}})
    expect(row).to_contain_text("Failed")
    expect(page.get_by_role("button", name="The list has changed")).to_be_visible()
    page.wait_for_timeout(1500)  # long enough for it to have moved, were it going to
    assert row.bounding_box() == place
    page.mouse.move(5, 5)
    expect(page.locator("tbody .run")).to_have_text(["second", "first"])
