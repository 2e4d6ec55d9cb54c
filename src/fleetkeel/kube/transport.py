"""Kept-alive connections to an API server: its TLS settings and the proxy in front of it."""

import ssl
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

import urllib3
from urllib3.contrib.socks import SOCKSProxyManager
from urllib3.util import Url, parse_url

from fleetkeel import bundle
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.kube import proxies
from fleetkeel.kube.credentials import unusable

_KEPT_CONNECTIONS = 32
_CONNECT_SECONDS = 10
_READ_SECONDS = 20


@dataclass(frozen=True)
class Server:
    url: str
    authority: str | None = None
    """In PEM. Without it, the system's authorities are trusted."""
    tls_name: str | None = None
    insecure: bool = False
    proxy: str | None = field(default=None, repr=False)
    compression: bool = True


class Transport:
    """Safe to share between threads."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._lock = threading.Lock()
        self._certificate: bytes | None = None
        self._pool: urllib3.PoolManager | None = None

    def send(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str],
        body: bytes | None = None,
        certificate: bytes | None = None,
        stream_seconds: float | None = None,
    ) -> urllib3.BaseHTTPResponse:
        """Sends once, and follows no redirect.

        With `stream_seconds` the body is left to be read, and may be silent for that long.
        """
        with self._lock:
            # A connection keeps the client certificate with which it was opened.
            if self._pool is None or certificate != self._certificate:
                self._pool, self._certificate = _pool(self._server, certificate), certificate
            pool = self._pool
        # ProxyManager's own urlopen would join repeated headers, and so make two groups one.
        return urllib3.PoolManager.urlopen(
            pool,
            method,
            self._server.url + path,
            redirect=False,
            body=body,
            headers=headers,
            retries=False,
            timeout=urllib3.Timeout(connect=_CONNECT_SECONDS, read=stream_seconds or _READ_SECONDS),
            preload_content=stream_seconds is None,
        )


def _pool(server: Server, certificate: bytes | None) -> urllib3.PoolManager:
    options: dict[str, Any] = {"maxsize": _KEPT_CONNECTIONS}
    if server.url.startswith("https:"):
        context = _tls_context(server, certificate)
        options |= {
            "ssl_context": context,
            "cert_reqs": context.verify_mode,
            "server_hostname": server.tls_name,
        }
    proxy = _proxy(server)
    if proxy is None:
        return urllib3.PoolManager(**options)
    user, _, password = map(unquote, (proxy.auth or "").partition(":"))
    address = proxy._replace(auth=None)
    if proxy.scheme not in ("http", "https"):
        # As with kubectl, the proxy resolves the name: a private endpoint has no public one.
        return SOCKSProxyManager(address._replace(scheme="socks5h").url, user, password, **options)
    headers = urllib3.make_headers(proxy_basic_auth=f"{user}:{password}" if user else None)
    return urllib3.ProxyManager(address.url, proxy_headers=headers, **options)


def _tls_context(server: Server, certificate: bytes | None) -> ssl.SSLContext:
    system_file = None if server.authority else bundle.authorities()
    try:
        context = ssl.create_default_context(cafile=system_file, cadata=server.authority)
    except (OSError, TypeError):
        authority = system_file or f"The certificate authority of {server.url}"
        detail = f"{authority} is not a PEM certificate. Correct it."
        raise Refusal(Problem("No usable kubeconfig", detail)) from None
    # Python 3.13 turned this on. It rejects the authorities of older clusters, EKS's among them,
    # which have no key identifiers. The chain and the host name are verified without it.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if server.insecure:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    if certificate:
        with tempfile.NamedTemporaryFile(buffering=0) as file:  # ssl reads keys only from files.
            file.write(certificate)
            try:
                context.load_cert_chain(file.name, password="")
            except ssl.SSLError:
                fault = "The client certificate and its key are not a matching, unencrypted pair."
                raise unusable(fault) from None
    return context


def _proxy(server: Server) -> Url | None:
    text = server.proxy or proxies.from_environment(parse_url(server.url))
    if not text:
        return None
    try:
        proxy = parse_url(text if "://" in text else f"http://{text}")
    except ValueError:  # Its message quotes the proxy's password.
        proxy = Url()
    if not proxy.host or proxy.scheme not in ("http", "https", "socks5", "socks5h"):
        detail = (
            f"The proxy for {server.url} is not an http, https or socks5 URL. Correct proxy-url in "
            "the kubeconfig, or HTTPS_PROXY."
        )
        raise Refusal(Problem("Cannot reach Kubernetes", detail))
    return proxy
