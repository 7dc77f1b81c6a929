import pytest
from playwright.sync_api import expect

from tests.support.held import hold


@pytest.mark.slow
def test_a_storm_is_held_until_someone_lets_it_through(page, serve, refloat, kube):
    def submit(opener, button, text=None):
        page.get_by_role("link", name=opener, exact=True).click()
        if text:
            page.locator("#change-text").fill(text)
        page.locator("#dialog").get_by_role("button", name=button).click()
        expect(page.locator("#dialog")).to_be_hidden()

    hold(kube, 3)
    refloat.use(kube.kubeconfig).env["REFLOAT_BREAKER_STUCK"] = "2"
    serve("--apply", "--grace", "0s")
    expect(page.locator("#brakes")).to_contain_text("The circuit breaker is open")
    expect(page.locator("#causes .verdict").first).to_contain_text("Held back")

    page.get_by_role("link", name="held-0").click()
    submit("Acknowledge", "Acknowledge", "checking the bucket")
    expect(page.locator("#handling")).to_contain_text("is on it, so it is not repaired unattended")
    expect(page.locator("#handling")).to_contain_text("checking the bucket")

    page.get_by_role("link", name="Automation").click()
    submit("Pause", "Pause unattended repair", "upgrading Argo")
    expect(page.locator("#brakes")).to_contain_text("upgrading Argo")
    submit("Close it", "Close the breaker")
    expect(page.locator("#switches")).to_contain_text("None is open")
    assert len(kube.list("Workflow")) == 3

    submit("End the pause", "End the pause")
    expect(page.locator("#stuck_count")).to_have_text("1")
    assert [each["metadata"]["name"] for each in kube.list("Workflow")] == ["held-0"]
