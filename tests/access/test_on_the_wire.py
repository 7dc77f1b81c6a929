"""A real server, sent what no browser would send."""

import json
import re
import socket
import stat
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
import websocket

from console.server.limits import LARGEST_BODY, LARGEST_DUMP, LARGEST_SOCKET_MESSAGE
from tests.support import recordings, until
from tests.support.browser import Console
from tests.support.commands import Refloat
from tests.support.kube import Kube


@pytest.fixture(scope="module")
def served(plane, tmp_path_factory):
    refloat = Refloat(tmp_path_factory.mktemp("wire") / "home")
    with Kube(plane) as kube:
        kube.load("stopped-before-exit-hook.v3.5.2")
        refloat.use(kube.kubeconfig).env |= {"REFLOAT_VERIFY_TIMEOUT": "1s"}
        console = Console(refloat.start("serve", "--port", 0, "-n", kube.namespace))
        console.home, console.token = (
            refloat.home,
            refloat("token", "create", "tests", "--role", "admin").stdout.strip(),
        )
        yield console
        console.running.stop()
        assert "Traceback" not in console.running.output, console.running.output


def ask(served, method, path, body=None, **headers):
    with closing(HTTPConnection("127.0.0.1", served.port, timeout=30)) as link:
        link.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
        answer = link.getresponse()
        return answer.status, answer.read(), answer.headers


@pytest.mark.parametrize(("path", "limit"), [("/api/v1/batches", LARGEST_BODY), ("/api/v1/diagnoses", LARGEST_DUMP)])
@pytest.mark.parametrize("sent", [lambda body: body, lambda body: iter([body])], ids=["whole", "chunked"])
def test_a_body_is_measured_before_sign_in(served, path, limit, sent):
    assert ask(served, "POST", path, sent(b"x" * limit))[0] == 401
    status, body, _ = ask(served, "POST", path, sent(b"x" * (limit + 1)))
    assert (status, f"limit of {limit >> 20} MiB" in json.loads(body)["error"]["message"]) == (413, True)


@pytest.mark.parametrize(
    "headers", [{"Cookie": "x" * 200_000}, {f"X-{n}": "x" * 1000 for n in range(17)}], ids=["one", "many"]
)
def test_long_headers_get_an_answer_that_names_the_limit(served, headers):
    assert ask(served, "GET", "/api/v1/batches", Cookie="x" * 16_000)[0] == 401
    status, body, _ = ask(served, "GET", "/api/v1/batches", **headers)
    assert (status, "limit of 16 KiB" in json.loads(body)["error"]["message"]) == (431, True)


def test_a_huge_upload_is_refused_before_a_byte_of_it(served):
    with socket.create_connection(("127.0.0.1", served.port), 10) as link:
        link.sendall(b"POST /inspect/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\n")
        assert link.recv(12) == b"HTTP/1.1 413"


def test_a_socket_is_closed_on_a_frame_over_the_limit_and_no_header_moves_a_link(served):
    cookies = ask(served, "GET", served.link.removeprefix(served.url))[2].get_all("Set-Cookie")
    cookie = "; ".join(each.partition(";")[0] for each in cookies)
    assert b"/elsewhere" not in ask(served, "GET", "/", Cookie=cookie, Daphne_Root_Path="/elsewhere")[1]
    with closing(websocket.create_connection(f"ws://127.0.0.1:{served.port}/live/", 10, cookie=cookie)) as tab:
        tab.send(json.dumps({"page": "/"}))
        assert tab.recv() == "{}"
        tab.sock.sendall(b"\x81\xff" + (LARGEST_SOCKET_MESSAGE + 1).to_bytes(8) + b"mask")
        with pytest.raises((ConnectionResetError, websocket.WebSocketConnectionClosedException)):
            tab.recv()


def test_the_secret_key_is_private(served):
    key = served.home / "secret-key"
    assert (stat.S_IMODE(key.stat().st_mode), len(key.read_text()) >= 50) == (0o600, True)


def test_a_dump_is_diagnosed_as_curl_sends_it(served):
    dump, form = recordings.path("resource-step-deadline.v4.1.2").read_bytes(), "application/x-www-form-urlencoded"
    body = ask(served, "POST", "/api/v1/diagnoses", dump, Authorization=f"Bearer {served.token}", Content_Type=form)[1]
    assert json.loads(body)["workflows"][0]["namespace"]


@pytest.mark.slow
def test_schemathesis_finds_no_fault(served, tmp_path):
    def listed(path):
        return json.loads(ask(served, "GET", f"/api/v1/{path}", Authorization=f"Bearer {served.token}")[1])["items"]

    until(lambda: listed("incidents"), "the incident")
    # Real records, or most routes would only ever answer 404.
    uid = listed("workflows")[0]["uid"]
    (tmp_path / "schemathesis.toml").write_text(f'[parameters]\n"path.uid" = "{uid}"\n')
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{served.url}/api/v1/openapi.json"]
    command += ["--header", f"Authorization: Bearer {served.token}", "--checks", checks, "--seed", "1", "--no-color"]
    command += ["--phases", "fuzzing", "--max-examples", "8", "--generation-database", "none"]
    # It would revoke the token that it runs with, or its owner's role.
    command += ["--exclude-operation-id-regex", "revoke_(token|role)"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"Tested: (\d+)", done.stdout)[1]) > 35
