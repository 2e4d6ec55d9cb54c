"""Which proxy the environment names for a server, by the rules that kubectl has from Go.

Python's own rules differ: they read ALL_PROXY, prefer lower-case variables, send loopback
addresses to the proxy, and know neither `*.` nor address ranges in NO_PROXY.
See https://pkg.go.dev/golang.org/x/net/http/httpproxy.
"""

import os
import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from urllib3.util import Url

Address = IPv4Address | IPv6Address

_DEFAULT_PORTS = {"http": 80, "https": 443}
_HOST_AND_PORT = re.compile(r"(?:\[(?P<ipv6>.*)\]|(?P<other>[^:]*)):(?P<port>[^:]*)")


def from_environment(server: Url) -> str | None:
    scheme = server.scheme or "http"
    host = (server.host or "").strip("[]")
    port = str(server.port or _DEFAULT_PORTS[scheme])
    if _is_loopback(host):
        return None
    exemptions = _variable("no_proxy").lower().split(",")
    if any(_exempts(each.strip(), host, port) for each in exemptions):
        return None
    return _variable(f"{scheme}_proxy") or None


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _is_loopback(host: str) -> bool:
    address = _address(host)
    return host == "localhost" if address is None else address.is_loopback


def _exempts(exemption: str, host: str, port: str) -> bool:
    if exemption == "*":
        return True
    address = _address(host)
    if "/" in exemption:
        return address is not None and _is_in_range(address, exemption)
    if found := _HOST_AND_PORT.fullmatch(exemption):
        if found["port"] not in ("", port):
            return False
        exemption = found["ipv6"] or found["other"] or ""
    if address is not None:
        return address == _address(exemption)
    return _is_in_domain(host, exemption)


def _is_in_range(address: Address, cidr: str) -> bool:
    try:
        return address in ip_network(cidr, strict=False)
    except ValueError:
        return False


def _is_in_domain(host: str, domain: str) -> bool:
    """`example.com` covers itself and its subdomains. After `.` or `*.`, only the subdomains."""
    if domain.startswith((".", "*.")):
        return host.endswith(domain.removeprefix("*"))
    return bool(domain) and (host == domain or host.endswith(f".{domain}"))


def _address(host: str) -> Address | None:
    try:
        address = ip_address(host)
    except ValueError:
        return None
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        return address.ipv4_mapped
    return address
