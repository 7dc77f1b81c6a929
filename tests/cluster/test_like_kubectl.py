"""kubectl and Refloat are given one kubeconfig and one environment, and must do the same."""

import json
import os
import pty
import socket
import ssl
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from reconciler.cluster import ClusterError
from reconciler.cluster.client.proxies import proxy_for
from reconciler.cluster.client.transport import Transport
from tests.support.keys import write_keys
from tests.support.programs import require
from tests.support.tunnels import tunnel_to

NAME = "api.cluster.localhost"
ANY_ADDRESS = "0.0.0.0"  # it leads to this host, yet is not loopback, which kubectl never sends to a proxy


@pytest.fixture
def use(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    resolve = socket.getaddrinfo
    monkeypatch.setattr("socket.getaddrinfo", lambda host, *rest: resolve(host.replace(NAME, "127.0.0.1"), *rest))

    def write(cluster, user):
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": user}],
        }
        (tmp_path / "config").write_text(json.dumps(config))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))

    return write


def kubectl_gets_through(stdin=subprocess.DEVNULL):
    command = [require("kubectl"), "get", "--raw", "/version", "--request-timeout=60s"]
    return subprocess.run(command, stdin=stdin, capture_output=True).returncode == 0


def refloat_gets_through(transport=None):
    try:
        return (transport or Transport(None)).request("GET", "/version", "read the version").status == 200
    except ClusterError:
        return False


@pytest.mark.parametrize(
    ("host", "variables", "proxy_url", "protocol"),
    [
        (NAME, "HTTPS_PROXY=http://{}", "", "http"),
        (NAME, "https_proxy={}", "", "http"),
        (NAME, "HTTPS_PROXY=http://ana:p%40ss%3Aword@{}", "", "http"),
        (NAME, "HTTPS_PROXY=ana:secret@{}", "", "http"),
        (NAME, "HTTPS_PROXY=socks5://{}", "", "socks5"),
        (NAME, "", "socks5://ana:p%40ss@{}", "socks5"),
        (NAME, "NO_PROXY=*", "http://ana:secret@{}", "http"),
        (NAME, "HTTPS_PROXY={} https_proxy=127.0.0.1:1", "", "http"),
        (NAME, f"HTTPS_PROXY={{}} NO_PROXY=.{NAME}", "", "http"),
        (NAME, "HTTPS_PROXY={} NO_PROXY=uster.localhost", "", "http"),
        (NAME, f"HTTPS_PROXY={{}} NO_PROXY={NAME}:1", "", "http"),
        ("127.0.0.1", "", "http://{}", "http"),
        ("127.0.0.1", "HTTPS_PROXY={}", "", None),
        ("localhost", "HTTPS_PROXY={}", "", None),
        (ANY_ADDRESS, "HTTPS_PROXY={} NO_PROXY=10.0.0.0/8", "", "http"),
        (ANY_ADDRESS, "ALL_PROXY=http://{} HTTP_PROXY={}", "", None),
        (ANY_ADDRESS, "HTTPS_PROXY={} NO_PROXY=x,0.0.0.0/8", "", None),
        (ANY_ADDRESS, "HTTPS_PROXY={} no_proxy=0.0.0.0:PORT", "", None),
        (ANY_ADDRESS, "HTTPS_PROXY={} NO_PROXY=x,*", "", None),
    ],
)
def test_it_takes_the_proxy_that_kubectl_takes(use, plane, monkeypatch, host, variables, proxy_url, protocol):
    with tunnel_to((plane.host, plane.port)) as proxy:
        address = f"127.0.0.1:{proxy.server_address[1]}"
        for variable in variables.replace("{}", address).replace("PORT", str(plane.port)).split():
            monkeypatch.setenv(*variable.split("="))
        cluster = {"server": f"https://{host}:{plane.port}", "proxy-url": proxy_url.format(address)}
        use(cluster | {"certificate-authority": str(plane.ca), "tls-server-name": plane.host}, {"token": plane.token})

        assert kubectl_gets_through()
        kubectls = proxy.seen.copy()
        proxy.seen.clear()
        assert refloat_gets_through()

    assert proxy.seen == kubectls
    assert [tunnel[:2] for tunnel in kubectls] == ([(protocol, host)] if protocol else [])


@pytest.mark.parametrize(
    "entry", [NAME, "cluster.localhost", ".cluster.localhost", " *.Cluster.localhost", f"{NAME}:443"]
)
def test_no_proxy_exempts_a_name_in_each_of_its_forms(use, monkeypatch, entry):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", f"other,{entry}")
    assert (proxy_for(f"https://{NAME}", ""), proxy_for("https://elsewhere", "")) == ("", "http://127.0.0.1:1")


@pytest.fixture
def old_cluster(tmp_path, monkeypatch):
    """A TLS server whose authority has no key identifiers. Its `seen` holds each request's token or certificate."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            server.seen.append(self.headers["Authorization"] or self.connection.getpeercert(binary_form=True))
            self.send_response(200)
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"{}")

    write_keys(tmp_path, has_key_identifiers=False)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    context.verify_mode = ssl.CERT_OPTIONAL
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.context = context
        server.seen = []
        server.entry = {"server": f"https://127.0.0.1:{server.server_port}", "certificate-authority": "ca.crt"}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_it_trusts_an_old_authority_and_no_other(use, old_cluster, plane, monkeypatch):
    def as_strict_as_python_3_13(**options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    create = ssl.create_default_context
    monkeypatch.setattr("ssl.create_default_context", as_strict_as_python_3_13)
    use(old_cluster.entry, {"token": "t"})
    assert (kubectl_gets_through(), refloat_gets_through()) == (True, True)
    for wrong in ({"certificate-authority": str(plane.ca)}, {"tls-server-name": "another"}):
        use(old_cluster.entry | wrong, {"token": "t"})
        assert (kubectl_gets_through(), refloat_gets_through()) == (False, False)


@pytest.fixture
def plugin(tmp_path):
    """It prints the status that it was last given, and logs whether it was told that it may ask questions."""
    log = tmp_path / "plugin.log"
    (tmp_path / "plugin").write_text(
        f"#!{sys.executable}\nimport json, os\nasked = json.loads(os.environ['KUBERNETES_EXEC_INFO'])\n"
        f"print(asked['spec']['interactive'] and os.isatty(0), file=open({str(log)!r}, 'a'))\n"
        f"print(json.dumps(asked | {{'status': json.load(open({str(tmp_path / 'status')!r}))}}))"
    )
    (tmp_path / "plugin").chmod(0o700)

    def issuing(minutes, mode="IfAvailable", **status):
        expiry = (datetime.now(UTC) + timedelta(minutes=minutes)).strftime("%Y-%m-%dT%H:%M:%SZ")
        (tmp_path / "status").write_text(json.dumps(status | {"expirationTimestamp": expiry}))
        return {
            "exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", "interactiveMode": mode}
        }

    issuing.runs = lambda: log.read_text().split() if log.exists() else []
    return issuing


def test_a_short_lived_token_is_kept_until_it_expires(use, old_cluster, plugin, clock):
    use(old_cluster.entry, plugin(2, token="first"))
    subprocess.run([require("kubectl"), "get", "pods"], capture_output=True)  # which makes several requests
    assert (len(old_cluster.seen) > 1, len(plugin.runs())) == (True, 1)

    transport = Transport(None)
    assert all(refloat_gets_through(transport) for _ in range(3))
    assert len(plugin.runs()) == 2
    plugin(10, token="second")
    clock.advance(timedelta(minutes=3))
    assert refloat_gets_through(transport)
    assert old_cluster.seen[-2:] == ["Bearer first", "Bearer second"]


def test_a_certificate_is_renewed_when_it_expires(use, old_cluster, plugin, clock, tmp_path):
    def new_certificate(name, minutes):
        (folder := tmp_path / name).mkdir()
        write_keys(folder)
        old_cluster.context.load_verify_locations(folder / "ca.crt")
        pem = (folder / "server.crt").read_text()
        user = plugin(minutes, clientCertificateData=pem, clientKeyData=(folder / "server.key").read_text())
        use(old_cluster.entry, user)
        return ssl.PEM_cert_to_DER_cert(pem)

    first = new_certificate("first", 2)
    transport = Transport(None)
    assert (kubectl_gets_through(), refloat_gets_through(transport)) == (True, True)
    second = new_certificate("second", 10)
    assert refloat_gets_through(transport)
    clock.advance(timedelta(minutes=3))
    assert refloat_gets_through(transport)
    assert (set(old_cluster.seen[:-1]), old_cluster.seen[-1]) == ({first}, second)


@pytest.mark.parametrize("mode", ["Never", "IfAvailable", "Always"])
@pytest.mark.parametrize("has_terminal", [True, False])
def test_a_plugin_gets_the_terminal_when_kubectl_would_give_it(use, old_cluster, plugin, mode, has_terminal):
    use(old_cluster.entry, plugin(10, mode, token="t"))
    code = "from reconciler.cluster.client.transport import Transport; Transport(None).request('GET', '/version', '')"
    keyboard, terminal = pty.openpty()
    stdin = terminal if has_terminal else subprocess.DEVNULL
    kubectls = kubectl_gets_through(stdin)
    ours = subprocess.run([sys.executable, "-c", code], stdin=stdin, capture_output=True).returncode == 0
    os.close(keyboard)
    os.close(terminal)

    assert ours == kubectls == (has_terminal or mode != "Always")
    assert plugin.runs() == [str(has_terminal and mode != "Never")] * (2 if ours else 0)
