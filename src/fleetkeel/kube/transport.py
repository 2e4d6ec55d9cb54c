"""Kept-alive connections to an API server: its TLS settings and the proxy in front of it."""

import ipaddress
import ssl
import tempfile
import threading
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.contrib.socks import SOCKSProxyManager
from urllib3.util import Url, parse_url

from fleetkeel import bundle
from fleetkeel.core.problems import Problem, Refusal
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
        headers: dict[str, str],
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
        return pool.urlopen(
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
    machines = None if server.authority else bundle.authorities()
    try:
        context = ssl.create_default_context(cafile=machines, cadata=server.authority)
    except (OSError, TypeError):
        authority = machines or f"The certificate authority of {server.url}"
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
    text = server.proxy or _proxy_from_environment(parse_url(server.url))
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


def _proxy_from_environment(url: Url) -> str | None:
    proxies = getproxies()
    host, exempt = (url.host or "").strip("[]"), proxies.get("no", "").split(",")
    if proxy_bypass(url.netloc or "") or any(_covers(net, host) for net in exempt):
        return None
    return proxies.get(url.scheme or "") or proxies.get("all")


def _covers(network: str, host: str) -> bool:
    """NO_PROXY may list address ranges, which the standard library does not read."""
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network.strip(), strict=False)
    except ValueError:
        return False
