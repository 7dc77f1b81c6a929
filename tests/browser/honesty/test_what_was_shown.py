"""A dialog acts on what it showed, once, and loses nothing that was typed."""

import pytest
from playwright.sync_api import expect

from tests.support import until
from tests.support.browser import open_run, press
from tests.support.held import hold
from tests.support.runs import add_running

pytestmark = pytest.mark.slow
PASSWORD = "correct horse battery"


def test_a_pause_or_a_holder_that_has_changed_is_shown_and_not_undone(
    page, dialog, open_console, refloat, kube, sign_in_as
):
    hold(kube, 1)
    console = open_console("--grace", "0s")
    refloat("pause", "--reason", "The first")
    page.goto(f"{console.url}/automation/")
    page.get_by_role("link", name="End the pause").click()
    expect(dialog).to_contain_text("The first")
    refloat("unpause")
    refloat("pause", "--reason", "The second")
    dialog.get_by_role("button", name="End the pause").click()
    expect(dialog.get_by_role("alert")).to_contain_text("has changed since you opened it")
    expect(dialog).to_contain_text("The second")
    assert refloat.json("brakes")["pause"]["reason"] == "The second"

    other = sign_in_as(console, "bo", "operator")
    page.goto(f"{console.url}/workflows/{kube.namespace}/held-0/")
    page.get_by_role("link", name="Acknowledge").click()
    dialog.get_by_role("button", name="Acknowledge").click()
    page.get_by_role("link", name="Hand it back").click()
    expect(dialog.get_by_role("button", name="Hand it back")).to_be_visible()
    expect(page.locator("#take-over")).to_be_hidden()
    other.goto(page.url)
    other.get_by_role("link", name="Take it over").click()
    other.get_by_role("button", name="Take it over").click()
    expect(other.locator("#toast")).to_have_text("It is yours now.")
    dialog.get_by_role("button", name="Hand it back").click()
    expect(dialog).to_contain_text("bo is on it now")
    assert refloat.rows("incident")[0]["acknowledged_by"] == "bo"


def test_a_form_keeps_its_values_and_acts_once_even_if_its_answer_is_lost(page, dialog, open_console, refloat):
    console = open_console()
    page.goto(f"{console.url}/account/")
    page.get_by_role("link", name="Create a token").click()
    dialog.get_by_label("What it is for").fill("dashboard")
    dialog.get_by_label("Lasts").select_option("1 day")
    dialog.get_by_label("Namespaces").fill("not-served")
    dialog.locator(".go").click()
    expect(dialog.get_by_role("alert")).to_contain_text("could do nothing")
    expect(dialog.get_by_label("Lasts")).to_have_value("1d")
    dialog.get_by_label("Namespaces").fill("")

    page.route("**/tokens/new/", lambda route: route.fetch() and route.abort(), times=1)
    dialog.locator(".go").click()
    expect(dialog.get_by_role("alert")).to_contain_text("did not answer")
    expect(dialog.get_by_label("What it is for")).to_have_value("dashboard")
    dialog.locator(".go").click()
    expect(dialog.get_by_role("alert")).to_contain_text("you have sent it already")
    assert len(refloat.sql("SELECT id FROM access_token")) == 1

    dialog.locator(".go").dblclick()
    expect(dialog.locator("#secret")).to_contain_text("refloat_")
    expect(page.locator("#tokens tbody .lead")).to_have_text(["dashboard #2", "dashboard #1"])


def test_an_action_that_has_been_sent_cannot_seem_cancelled_or_run_twice(page, dialog, open_console, refloat, kube):
    add_running(kube, "job", 1)
    open_console()
    open_run(page, "job")
    press(page, "resubmit")
    dialog.locator("#typed-name").fill("jbo")
    dialog.locator(".go").click()
    expect(dialog.get_by_role("alert")).to_contain_text("not this workflow's name")
    expect(dialog.locator("#typed-name")).to_have_value("jbo")
    dialog.locator("#typed-name").fill("job")
    held = []
    page.route("**/actions/resubmit/", lambda route: held.append(route), times=1)

    dialog.locator(".go").click()
    cancel = dialog.get_by_role("link", name="Cancel")
    expect(cancel).to_be_disabled()
    cancel.click(force=True)
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    expect(dialog).to_be_visible()
    held[0].fetch()
    held[0].abort()
    expect(dialog.get_by_role("alert")).to_contain_text("did not answer")
    until(lambda: len(kube.list("Workflow")) == 2, "the new run")
    dialog.locator(".go").click()

    expect(dialog).to_be_hidden()
    expect(page.locator("#more")).to_be_focused()
    assert len(refloat.rows("action")) == 1


def test_users_are_managed_with_a_word_of_each_result_and_the_last_admin_stays(page, dialog, open_console):
    def add_user(name):
        page.get_by_role("link", name="Add a user").click()
        dialog.get_by_label("Name", exact=True).fill(name)
        dialog.locator(".go").click()

    console = open_console()
    page.goto(f"{console.url}/people/")
    page.get_by_role("link", name="Revoke").click()
    dialog.locator(".go").click()
    expect(dialog.get_by_role("alert")).to_contain_text("would leave nobody who is admin")
    page.keyboard.press("Escape")

    add_user("vera")
    expect(dialog.locator("#secret")).to_contain_text(f"{console.url}/sign-in/?token=")
    page.keyboard.press("Escape")
    add_user("Vera")
    expect(dialog.get_by_role("alert")).to_contain_text("already a user vera")
    page.keyboard.press("Escape")

    page.get_by_role("link", name="Grant a role").click()
    dialog.get_by_label("User, or group").fill("vrea")
    dialog.get_by_label("Namespace").fill("nowhere")
    dialog.locator(".go").click()
    expect(page.locator("#toast")).to_contain_text("Now vrea is viewer in nowhere")
    expect(page.locator("tr", has_text="vrea").get_by_text("Never seen")).to_have_count(2)


def test_a_new_password_is_confirmed_and_a_second_sign_in_tab_goes_on(page, dialog, open_console, refloat):
    console = open_console()
    refloat("user", "add", "ana", input=PASSWORD)
    refloat("role", "grant", "viewer", "ana")
    page.context.clear_cookies()
    tabs = [page, page.context.new_page()]
    for tab in tabs:
        tab.goto(f"{console.url}/account/")
        tab.get_by_label("Name").fill("ana")
        tab.get_by_label("Password").fill(PASSWORD)
    for tab in tabs:
        tab.get_by_role("button", name="Sign in", exact=True).click()
        expect(tab.get_by_role("heading", name="ana")).to_be_visible()

    for round_ in range(3):
        page.get_by_role("link", name="Change your password").click()
        dialog.get_by_label("The present one").fill(PASSWORD + "!" * round_)
        dialog.get_by_label("The new one").fill(PASSWORD + "!" * (round_ + 1))
        dialog.locator(".go").click()
        expect(dialog).to_be_hidden()
        expect(page.locator("#toast")).to_contain_text("Your password is changed")
    page.reload()
    expect(page.get_by_role("heading", name="ana")).to_be_visible()
