import re

import pytest
from playwright.sync_api import expect

from tests.support import recordings
from tests.support.browser import messages_to, open_run
from tests.support.shapes import dag, fan_out, node_id, set_phase


@pytest.fixture
def show(page, serve, refloat, kube):
    def start(workflow):
        kube.create(workflow)
        refloat.use(kube.kubeconfig)
        serve()
        open_run(page, workflow["metadata"]["name"])

    return start


def box(page, name, task):
    return page.locator(f'.box[data-node="{node_id(name, task)}"]')


def places(page):
    return page.locator(".box").evaluate_all(
        "boxes => boxes.map(box => box.querySelector('rect').getBoundingClientRect().toJSON())"
    )


@pytest.mark.slow
def test_a_live_change_moves_nothing_and_keeps_the_selection_and_the_dialog(page, show, kube):
    messages = messages_to(page)
    show(fan_out("wide", 1000, {"shard-5": "Running", "shard-6": "Running"}))
    box(page, "wide", "split").click()
    expect(page.locator("#node h2")).to_have_text("split")
    page.get_by_role("button", name="Zoom in").click()
    page.get_by_role("link", name="Stop").click()
    page.get_by_label("Reason").fill("half-typed")
    before = places(page)
    messages.clear()

    set_phase(kube, "wide", "shard-5", "Succeeded")
    expect(page.locator(".counts").last).to_contain_text("999")
    assert places(page) == before
    expect(box(page, "wide", "split")).to_contain_class("selected")
    expect(page.get_by_label("Reason")).to_have_value("half-typed")
    assert 0 < sum(map(len, messages)) < 2000


@pytest.mark.slow
def test_dragging_pans_and_fit_brings_everything_back(page, show):
    show(dag("run", {"a": ["b"], "b": []}))
    start = places(page)[0]
    page.mouse.move(500, 750)
    page.mouse.down()
    page.mouse.move(400, 700)
    page.mouse.up()
    assert (places(page)[0]["x"], places(page)[0]["y"]) == pytest.approx((start["x"] - 100, start["y"] - 50))
    page.get_by_role("button", name="Zoom out").click()
    assert places(page)[0]["width"] == pytest.approx(start["width"] * 0.8)
    page.get_by_role("button", name="Fit").click()
    assert places(page)[0] == pytest.approx(start)


@pytest.mark.slow
def test_a_fan_out_opens_and_its_address_keeps_it_open(page, show, kube):
    show(fan_out("wide", 300, {"shard-77": "Failed"}))
    expect(page.locator("#node h2")).to_have_text("shard-77")
    expect(box(page, "wide", "shard-78")).to_have_count(0)
    page.locator(".box[data-fold=shut] .fold").click()
    expect(page.locator(".box")).to_have_count(304)
    page.reload()
    expect(page.locator(".box")).to_have_count(304)
    set_phase(kube, "wide", "shard-78", "Running")
    expect(box(page, "wide", "shard-78")).to_contain_class("running")


@pytest.mark.slow
def test_the_page_opens_on_the_first_failure_of_a_long_run(page, show):
    tasks = [f"step-{index}" for index in range(40)]
    show(dag("long", {task: tasks[index + 1 : index + 2] for index, task in enumerate(tasks)}, {"step-30": "Failed"}))
    expect(box(page, "long", "step-30")).to_be_in_viewport(ratio=1)
    expect(box(page, "long", "step-0")).not_to_be_in_viewport()


@pytest.mark.slow
def test_a_folded_step_can_be_found_and_the_keyboard_moves_on(page, show):
    show(fan_out("wide", 300))
    page.keyboard.press("f")
    page.keyboard.type("shard-250")
    page.keyboard.press("Enter")
    expect(box(page, "wide", "shard-250")).to_be_in_viewport()
    expect(page.locator("#node h2")).to_have_text("shard-250")
    expect(page.locator("#canvas")).to_be_focused()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#node h2")).to_have_text("join")
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("ArrowUp")
    expect(page.locator("#node h2")).to_have_text("shard")
    expect(page.locator("#node .states > span")).to_have_text(["Succeeded 300"])
    page.keyboard.press("Enter")
    expect(page.locator(".box")).to_have_count(304)


@pytest.mark.slow
def test_the_timeline_draws_bars_and_leads_back_to_the_step(page, serve, refloat, kube):
    name = kube.load("healthy-run-diamond-with-failure.v4.1.2")
    refloat.use(kube.kubeconfig)
    serve()
    open_run(page, name)
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator(".timeline tbody tr")).to_have_count(3)
    assert page.locator(".timeline .critical .bar rect").last.bounding_box()["width"] > 20
    page.get_by_role("link", name="roads").click()
    expect(page.locator("#node h2")).to_have_text("roads")


@pytest.mark.slow
def test_a_dump_is_diagnosed_and_drawn_and_not_stored(page, serve, refloat, kube):
    refloat.use(kube.kubeconfig)
    serve()
    page.get_by_role("link", name="Inspect").click()
    page.get_by_label("Paste YAML or JSON").fill("kind: [Workflow")
    page.get_by_role("button", name="Diagnose").click()
    expect(page.get_by_role("alert")).to_contain_text("The pasted text")

    both = map(recordings.path, ("healthy-run-compressed-fan-out.v4.1.2", "stopped-before-exit-hook.v3.5.2"))
    page.get_by_label("Paste YAML or JSON").fill("\n".join(path.read_text() for path in both))
    page.get_by_role("button", name="Diagnose").click()
    expect(page.locator(".finding")).to_contain_text("is still recorded as Running")
    expect(page.locator(".box.blamed")).to_be_visible()

    page.get_by_label("Workflow, the stuck ones first").select_option(index=1)
    expect(page.locator("#result")).to_contain_text("It is not stuck")
    page.locator(".box[data-fold=shut] .fold").click()
    page.locator(".box", has_text=re.compile(r"\(0:0\)")).click()
    expect(page.locator("#node h2")).to_contain_text("(0:0)")
    assert refloat.rows("workflow") == []
