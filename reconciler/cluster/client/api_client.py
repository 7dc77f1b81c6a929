"""The `kubernetes` package's ApiClient, set up to reach whatever kubectl reaches."""

import ssl
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3
from kubernetes.client import ApiClient
from kubernetes.client.rest import RESTClientObject, RESTResponse
from urllib3.contrib.socks import SOCKSProxyManager

from reconciler.cluster.client.kubeconfig import Credentials
from reconciler.cluster.client.proxies import proxy_for
from reconciler.cluster.errors import ClusterError

_CONNECTIONS = 32


class _StreamingRestClient(RESTClientObject):  # type: ignore[misc]
    def request(self, method: str, url: str, headers: Any = None, body: Any = None, **options: Any) -> Any:
        """Send a body piece by piece, which lets a write confirm its claim before the last byte."""
        if not isinstance(body, Iterator):
            return super().request(method, url, headers, body, **options)
        timeout = urllib3.Timeout(None, *options["_request_timeout"])
        return RESTResponse(
            self.pool_manager.request(method, url, body, headers=headers, timeout=timeout, preload_content=False)
        )


def client_for(credentials: Credentials) -> Any:
    configuration = credentials.configuration
    configuration.keep_alive = True
    configuration.connection_pool_maxsize = _CONNECTIONS
    configuration.retries = False  # urllib3 would send a DELETE twice
    configuration.proxy = configuration.no_proxy = ""
    if not configuration.verify_ssl:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)  # the kubeconfig asks for this
    client = ApiClient(configuration)
    client.user_agent = "refloat"
    rest = client.rest_client = _StreamingRestClient(configuration)
    files = dict.fromkeys(("ca_certs", "cert_file", "key_file"))  # the context holds them
    options = rest.pool_manager.connection_pool_kw | files | {"ssl_context": _tls_context(credentials)}
    try:
        rest.pool_manager = _pool(proxy_for(credentials.server, credentials.proxy_url), options)
    except (urllib3.exceptions.HTTPError, ValueError):  # its text could hold the proxy's password
        raise ClusterError(
            "The proxy's address cannot be used; check the kubeconfig's proxy-url, and HTTPS_PROXY."
        ) from None
    return client


def _pool(proxy: str, options: dict[str, Any]) -> urllib3.PoolManager:
    if not proxy:
        return urllib3.PoolManager(**options)
    url = urlsplit(proxy)
    address = url.netloc.rpartition("@")[2]
    user = unquote(url.username or "")
    password = unquote(url.password or "")
    if url.scheme in ("socks5", "socks5h"):  # with either, kubectl leaves the name for the proxy to resolve
        return SOCKSProxyManager(f"socks5h://{address}", user or None, password or None, **options)
    headers = urllib3.make_headers(proxy_basic_auth=f"{user}:{password}") if user else None
    return urllib3.ProxyManager(
        f"{url.scheme}://{address}", proxy_headers=headers, proxy_ssl_context=options["ssl_context"], **options
    )


def _tls_context(credentials: Credentials) -> ssl.SSLContext:
    configuration = credentials.configuration
    try:
        context = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
        # Python 3.13's strict mode refuses the authorities of older EKS and GKE clusters. Go also trusts intermediates.
        context.verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST | ssl.VERIFY_X509_PARTIAL_CHAIN
        context.check_hostname = configuration.verify_ssl
        if credentials.issued.client_certificate_data:
            with tempfile.TemporaryDirectory() as folder:
                pem = Path(folder, "client.pem")
                pem.write_text(f"{credentials.issued.client_certificate_data}\n{credentials.issued.client_key_data}")
                context.load_cert_chain(pem)
        elif configuration.cert_file:
            context.load_cert_chain(configuration.cert_file, configuration.key_file, password="")
    except OSError as error:
        raise ClusterError(
            f"A TLS certificate or key of the kubeconfig cannot be read ({error.strerror}); try `kubectl get ns`."
        ) from None
    return context
