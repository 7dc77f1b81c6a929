import pytest

from tests.support.browser import Console


@pytest.fixture
def open_console(serve, refloat, kube):
    def start(*flags):
        refloat.use(kube.kubeconfig)
        return serve("-n", kube.namespace, *flags, env={"REFLOAT_VERIFY_TIMEOUT": "20s"})

    return start


@pytest.fixture
def dialog(page):
    return page.locator("#dialog")


@pytest.fixture
def sign_in_as(refloat, chromium):
    """Return a tab of another person's browser."""
    contexts = []

    def start(console: Console, name, role):
        refloat("user", "add", name, "--no-password")
        refloat("role", "grant", role, name)
        contexts.append(chromium.new_context())
        tab = contexts[-1].new_page()
        tab.goto(refloat("sign-in-link", "--user", name, "--url", console.url).stdout.strip())
        return tab

    yield start
    for context in contexts:
        context.close()
