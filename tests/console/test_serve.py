import re
import socket
import threading
import urllib.request
from contextlib import suppress
from http.client import HTTPException
from http.cookiejar import CookieJar
from pathlib import Path

import pytest

from tests.support import until
from tests.support.browser import Console


def signed_in(console):
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(CookieJar())
    )
    opener.open(console.link).close()
    return lambda path: opener.open(console.url + path).read().decode()


def test_it_says_what_it_serves_and_ends_cleanly(refloat, kube):
    console = Console(running := refloat.use(kube.kubeconfig).start("serve", "--port", 0))
    assert signed_in(console)("/healthz") == "ok\n"
    assert re.search(r"Cluster: +\S+ \(https://127\.0\.0\.1:\d+\)\nIdentity: +admin", running.output)
    assert f"Data folder:  {refloat.home}" in running.output
    assert running.stop() == 0


def test_it_prints_another_link_for_a_running_console(refloat, kube):
    console = Console(refloat.use(kube.kubeconfig).start("serve", "--port", 0))
    console.link = refloat("sign-in-link", "--url", console.url).stdout.strip()
    assert "Users and roles" in signed_in(console)("/")


def test_it_names_a_port_that_is_in_use(refloat):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = refloat("serve", "--demo", "--port", port)
    assert (done.returncode, done.stderr) == (
        2,
        f"refloat: Port {port} is already in use; choose another with --port.\n",
    )


@pytest.mark.parametrize(("flags", "words"), [([], "no kubeconfig"), (["--apply", "--read-only"], "give only one")])
def test_it_refuses_to_start_in_one_sentence(refloat, flags, words):
    done = refloat("serve", "--port", 0, *flags)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert words in done.stderr


def test_the_demo_leaves_the_data_folder_alone_and_nothing_behind(refloat):
    Console(running := refloat.start("serve", "--demo", "--port", 0))
    folder = Path(re.search(r"Data folder: +(\S+)", running.output)[1])
    assert folder.is_dir()
    assert running.stop() == 0
    assert not refloat.home.exists()
    assert not folder.exists()


@pytest.mark.slow
def test_it_ends_cleanly_with_requests_in_flight(refloat):
    get = signed_in(Console(running := refloat.start("serve", "--demo", "--port", 0)))
    answered = []

    def keep_asking():
        with suppress(OSError, HTTPException):
            for _ in range(2000):
                answered.append(len(get("/audit/")))

    for _ in range(6):
        threading.Thread(target=keep_asking, daemon=True).start()
    until(lambda: len(answered) > 20, "answers")
    assert running.stop() == 0
