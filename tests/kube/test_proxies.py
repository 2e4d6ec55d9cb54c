"""Go's rules for the proxy variables. test_like_kubectl.py tries those that need no DNS."""

import os

import pytest
from urllib3.util import parse_url

from fleetkeel.kube import proxies


@pytest.mark.parametrize(
    ("exemptions", "server", "is_direct"),
    [
        ("", "api.example.test", False),
        ("", "api.example.test.", False),
        ("", "localhost:6443", True),
        ("", "127.8.0.1", True),
        ("", "[::1]:6443", True),
        ("", "[::ffff:127.0.0.1]", True),
        ("a.test, *", "api.example.test", True),
        ("*.example.test", "api.example.test", True),
        ("*.example.test", "a.b.example.test", True),
        ("*.example.test", "example.test", False),
        ("*example.test", "api.example.test", False),
        (".example.test", "api.example.test", True),
        (".example.test", "example.test", False),
        ("example.test", "example.test", True),
        (" EXAMPLE.test ,", "API.example.test", True),
        ("example.test", "badexample.test", False),
        ("*.example.test:443", "api.example.test", True),
        ("example.test:443", "api.example.test:6443", False),
        (":443", "api.example.test", False),
        ("192.0.2.0/24", "192.0.2.7:6443", True),
        ("192.0.2.0/24", "198.51.100.7", False),
        ("192.0.2.0/24", "api.example.test", False),
        ("192.0.2.0/24", "[2001:db8::1]", False),
        ("192.0.2.0/33", "192.0.2.7", False),
        ("192.0.2.7:6443", "192.0.2.7:6443", True),
        ("192.0.2.7:6443", "192.0.2.7", False),
        (".2.7", "192.0.2.7", False),
        ("2001:db8::/32", "[2001:db8::1]", True),
        ("2001:db8:0::1", "[2001:db8::1]", True),
        ("[2001:db8::1]:443", "[2001:db8::1]", True),
        ("[2001:db8::1]:80", "[2001:db8::1]", False),
    ],
)
def test_which_servers_are_reached_without_the_proxy(monkeypatch, exemptions, server, is_direct):
    monkeypatch.setattr(os, "environ", {"HTTPS_PROXY": "proxy", "NO_PROXY": exemptions})
    found = proxies.from_environment(parse_url(f"https://{server}"))
    assert found == (None if is_direct else "proxy")
