"""A real etcd and kube-apiserver on loopback: `with ControlPlane() as plane`."""

import json
import secrets
import tempfile
from base64 import b64decode, b64encode
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec
import urllib3

from tests.support.keys import write_keys
from tests.support.kinds import ARGO_KINDS, KINDS
from tests.support.programs import Child, free_port, require
from tests.support.waiting import until

# The server answers 429, with Retry-After, while its cache of a kind is still filling.
_WHEN_BUSY = urllib3.Retry(total=30, connect=0, read=0, other=0, allowed_methods=None, raise_on_status=False)


def _key(kind, namespace, name):
    group = "argoproj.io/" if kind in ARGO_KINDS else ""
    return b64encode(f"/registry/{group}{kind.plural}/{namespace}/{name}".encode()).decode()


class ApiError(Exception):
    def __init__(self, status, detail):
        super().__init__(f"{status} {detail}")
        self.status = status


class ControlPlane:
    def __init__(self, crds=True, audit_rules=None, address=None):
        """With `audit_rules`, those of an audit Policy, the server logs requests for `audited`."""
        self._audit_rules = audit_rules
        self._wants_crds = crds
        self._api_server = None
        self.token = secrets.token_urlsafe()
        self.host, self.port = address or ("127.0.0.1", free_port())
        self.url = f"https://{self.host}:{self.port}"
        self._etcd_url = f"http://127.0.0.1:{free_port()}"

    def __enter__(self):
        etcd = require("etcd")
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="refloat-plane-")))
            write_keys(self.folder, self.host)
            self.ca = self.folder / "ca.crt"
            (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
            self.kubeconfig = self.write_kubeconfig()
            self._http = stack.enter_context(urllib3.PoolManager(ca_certs=self.ca, retries=False, maxsize=64))
            flags = [
                f"--data-dir={self.folder / 'etcd'}",
                f"--listen-client-urls={self._etcd_url}",
                f"--advertise-client-urls={self._etcd_url}",
                f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
                "--unsafe-no-fsync",
                "--quota-backend-bytes=8000000000",
            ]
            self._etcd = Child(etcd, flags, self.folder / "etcd.log")
            stack.callback(self._etcd.stop)
            stack.callback(self.stop_api_server)
            self.start_api_server()
            if self._wants_crds:
                self.install_crds()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def start_api_server(self):
        """Return once it is ready. Every start has the same port and data."""
        if self._api_server:
            return
        arguments = [f"--{flag}={value}" for flag, value in self._server_flags().items()]
        self._api_server = Child(require("kube-apiserver"), arguments, self.folder / "kube-apiserver.log")
        until(lambda: self._serves("/readyz"), "the API server", seconds=180)

    def _server_flags(self):
        flags = {
            "etcd-servers": self._etcd_url,
            "storage-media-type": "application/json",  # for overwrite_metadata
            "bind-address": self.host,
            "advertise-address": self.host,
            "endpoint-reconciler-type": "none",  # the others reject a loopback address
            "secure-port": self.port,
            "tls-cert-file": self.folder / "server.crt",
            "tls-private-key-file": self.folder / "server.key",
            "token-auth-file": self.folder / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": "https://refloat.invalid",
            "service-account-key-file": self.folder / "accounts.key",
            "service-account-signing-key-file": self.folder / "accounts.key",
            "service-cluster-ip-range": "10.96.0.0/24",
            # Both rely on controllers that are not running.
            "disable-admission-plugins": "ServiceAccount,StorageObjectInUseProtection",
            # It needs etcd 3.4.31; on older ones, watches without a resourceVersion end at once.
            "feature-gates": "WatchList=false",
        }
        if self._audit_rules:
            policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": self._audit_rules}
            (self.folder / "audit.json").write_text(json.dumps(policy))
            flags |= {"audit-policy-file": self.folder / "audit.json", "audit-log-path": self.folder / "audit.log"}
        return flags

    def audited(self):
        lines = (self.folder / "audit.log").read_text().split("\n")[:-1]  # the last may be half written
        return [json.loads(line) for line in lines]

    def stop_api_server(self):
        if self._api_server:
            self._api_server.stop()
            self._api_server = None
            self._http.clear()

    def install_crds(self):
        for kind in ARGO_KINDS:
            self.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", kind.definition())
        until(lambda: all(self._serves(kind.path()) for kind in ARGO_KINDS), "Argo's CRDs", seconds=60)

    def executor_image(self, version):
        """With no node, no image is ever pulled."""
        return "argoexec:test"

    @contextmanager
    def garbage_collector(self):
        """Delete the dependents of deleted owners, for the length of the block."""
        flags = [
            f"--kubeconfig={self.kubeconfig}",
            "--controllers=garbagecollector",
            "--leader-elect=false",
            "--secure-port=0",
        ]
        child = Child(require("kube-controller-manager"), flags, self.folder / "kube-controller-manager.log")
        try:
            yield
        finally:
            child.stop()

    def request(self, method, path, body=None, token=None):
        """Call the API, as the administrator unless given a token. A PATCH is a merge patch."""
        reply = self.send(method, path, None if body is None else json.dumps(body), token)
        return reply.json() if "json" in reply.headers.get("Content-Type", "") else reply.data.decode()

    def send(self, method, path, text=None, token=None):
        """The same, for a body that is JSON already. The reply is left unparsed."""
        headers = {
            "Authorization": f"Bearer {token or self.token}",
            "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json",
        }
        reply = self._http.request(method, self.url + path, body=text, headers=headers, timeout=60, retries=_WHEN_BUSY)
        if reply.status >= 400:
            raise ApiError(reply.status, f"{method} {path}: {reply.data.decode()}")
        return reply

    def watch(self, path, version):
        """The events after this resourceVersion, until the server ends the watch."""
        headers = {"Authorization": f"Bearer {self.token}"}
        url = f"{self.url}{path}?watch=true&resourceVersion={version}"
        for line in self._http.request("GET", url, headers=headers, preload_content=False):
            yield msgspec.json.decode(line)

    def write_kubeconfig(self, namespace="default", token=None, server=None):
        cluster = {"server": server or self.url}
        if cluster["server"].startswith("https:"):
            cluster["certificate-authority"] = str(self.ca)
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token or self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
            "current-context": "test",
        }
        file = self.folder / f"kubeconfig-{secrets.token_hex(6)}"
        file.write_text(json.dumps(config))
        return file

    def overwrite_metadata(self, kind, namespace, name, fields):
        """Set what the API lets no client set, such as creationTimestamp, by editing this plane's etcd."""
        key = _key(kind, namespace, name)
        (entry,) = self._etcd_call("range", key=key)["kvs"]
        stored = json.loads(b64decode(entry["value"]))
        stored["metadata"] |= fields
        self._etcd_call("put", key=key, value=b64encode(json.dumps(stored).encode()).decode())

    def store(self, objects, delete=False):
        """Straight into etcd, which costs a tenth of what the API does. Each needs a namespace and a UID."""
        for start in range(0, len(objects), 100):
            requests = []
            for each in objects[start : start + 100]:
                key = {"key": _key(KINDS[each["kind"]], each["metadata"]["namespace"], each["metadata"]["name"])}
                value = {} if delete else {"value": b64encode(msgspec.json.encode(each)).decode()}
                requests.append({"request_delete_range" if delete else "request_put": key | value})
            self._etcd_call("txn", success=requests)

    def compact(self):
        """Drop etcd's history. The API server's own goes when it restarts."""
        self._etcd_call("compaction", revision=self._etcd_call("range", key="AA==")["header"]["revision"])

    def _etcd_call(self, verb, **body):
        reply = self._http.request("POST", f"{self._etcd_url}/v3/kv/{verb}", json=body, timeout=60)
        if reply.status != 200:
            raise ApiError(reply.status, f"etcd {verb}: {reply.data.decode()}")
        return reply.json()

    def _serves(self, path):
        self._etcd.check()
        self._api_server.check()
        try:
            return self.request("GET", path)
        except (ApiError, urllib3.exceptions.HTTPError):
            return None
