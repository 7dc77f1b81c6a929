import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.fleets import add_troubles, ago, install


def open_fleet(page):
    page.get_by_role("navigation", name="Main").get_by_role("link", name="Fleet").click()


@pytest.mark.slow
def test_it_shows_the_fleet_and_keeps_it_fresh(page, serve, refloat, kube):
    install(kube)
    add_troubles(kube)
    rule = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}
    refloat.use(kube.kubeconfig_for([rule]))
    serve("-n", kube.namespace)
    open_fleet(page)
    for word in ("LEAKED", "DEADLOCK", "CYCLE", "2 more"):
        expect(page.locator("#locks")).to_contain_text(word)
    expect(page.locator("#crons")).to_contain_text("Blocked by billing")
    for summary in page.locator("#fleet summary").all():
        summary.click()
    expect(page.locator("#rbac pre")).to_contain_text("kind: RoleBinding")

    kube.patch("Lease", "workflow-controller", {"spec": {"renewTime": ago(minutes=9)}})
    expect(page.locator("#controllers")).to_contain_text("Down")
    expect(page.locator("#controllers").get_by_text("Fixed in 3.5.11").first).to_be_visible()
    for scheme, width in (("light", 1400), ("dark", 375)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        faults = Axe().run(page).response["violations"]
        assert [each["id"] for each in faults if each["impact"] in ("serious", "critical")] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width

    kube.plane.stop_api_server()
    expect(page.locator("#fleet-fault")).to_contain_text("Cannot reach the cluster")
    expect(page.locator("#locks")).to_contain_text("LEAKED")


@pytest.mark.slow
def test_it_works_in_the_demo(page, serve):
    serve("--demo")
    open_fleet(page)
    expect(page.locator("#controllers")).to_contain_text("Alive")
    expect(page.locator("#doctor")).to_contain_text("every right")
