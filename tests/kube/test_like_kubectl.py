"""The real kubectl and our client read the same files, and must look the same to the server.

Each case also states the outcome, so that it cannot pass because both fail for another reason.
"""

import base64
import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass, field
from unittest import mock
from urllib.parse import urlsplit

import pytest
import yaml

from devtools import toolchain
from fleetkeel.core.problems import Refusal
from fleetkeel.kube.client import Api
from tests.kube.servers import ApiServer, Identity, PlainApiServer, Proxy, encoded

VERSION = {"kind": "Version", "major": "1", "minor": "34", "gitVersion": "v1.34.3"}
EXEC_VERSION = "client.authentication.k8s.io/v1"
# Its token tells where it is, where it ran and what it was told.
PLUGIN = f"""#!{sys.executable} -S
import base64, json, os, sys
told = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
place = os.path.basename(os.path.dirname(os.path.abspath(sys.argv[0])))
words = [place, os.path.basename(os.getcwd()), *sys.argv[1:]]
if "cluster" in told["spec"]:
    words = [base64.b64encode(json.dumps(told["spec"], sort_keys=True).encode()).decode()]
print(json.dumps({{**told, "status": {{"token": "/".join(words)}}}}))
"""
ID_TOKEN = "a.{}.c".format(encoded('{"exp": 99999999999}').rstrip("="))
OIDC = {
    "name": "oidc",
    "config": {"id-token": ID_TOKEN, "client-id": "cli", "idp-issuer-url": "https://127.0.0.1:9"},
}
IMPERSONATION = {
    "as": "zoë",
    "as-uid": "7",
    "as-groups": ["on call", "a, b"],
    "as-user-extra": {"example.com/Why%": ["one", "two"]},
}
IMPERSONATED = {
    "impersonate-user": ["zoë"],
    "impersonate-uid": ["7"],
    "impersonate-group": ["on call", "a, b"],
    "impersonate-extra-example.com%2fwhy%25": ["one", "two"],
}
CERTIFICATE = {"client-certificate": "me.crt", "client-key": "me.key"}
REFUSED = "refused before any request"


@dataclass(frozen=True)
class Seen:
    """What the servers can tell of one request."""

    authorization: str | None = "Bearer abc"
    client: str | None = None
    impersonation: dict = field(default_factory=dict)
    path: str = "/version"
    is_compressed: bool = True
    proxied_to: str | None = None


def plugin(command="./plugin", **more):
    settings = {"apiVersion": EXEC_VERSION, "command": command, "interactiveMode": "Never"}
    return {"exec": settings | more}


def basic(login):
    return f"Basic {encoded(login)}"


class Bench:
    """The kubeconfig is in `kube`, the clients run in `work`, and PATH holds `bin`."""

    def __init__(self, home, stack):
        self.home, self.file = home, home / "kube" / "config"
        self.server = stack.enter_context(ApiServer(home))
        self.plain = stack.enter_context(PlainApiServer())
        self.proxy = stack.enter_context(Proxy("http", self.server))
        self.environment = {
            "HOME": str(home),
            "KUBECONFIG": str(self.file),
            "PATH": str(home / "bin"),
        }
        self.throttling = []
        """The status and headers of each reply before the one that succeeds."""
        for folder in ("kube", "work", "bin"):
            (home / folder).mkdir()
            (home / folder / "plugin").write_text(PLUGIN)
            (home / folder / "plugin").chmod(0o755)
        me = Identity("me", self.server.authority)
        authority = self.server.authority.certificate
        files = {"token": "filed\n", "empty": "", "ca.crt": authority}
        for name, text in (files | {"me.crt": me.certificate, "me.key": me.key}).items():
            self.file.with_name(name).write_text(text)

    def config(self, user=None, cluster=None):
        cluster = {"server": self.server.url, "certificate-authority": "ca.crt"} | (cluster or {})
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "prod",
            "contexts": [{"name": "prod", "context": {"cluster": "prod", "user": "me"}}],
            "clusters": [{"name": "prod", "cluster": cluster}],
            "users": [{"name": "me", "user": user or {"token": "abc"}}],
        }

    def write(self, user=None, cluster=None):
        self.file.write_text(yaml.safe_dump(self.config(user, cluster)))

    def both(self):
        theirs, ours = self.kubectl(), self.fleetkeel()
        assert ours == theirs
        return ours

    def kubectl(self):
        self._reset()
        done = subprocess.run(
            [toolchain.program("kubectl"), "version"],
            cwd=self.home / "work",
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        )
        return self._outcome(has_succeeded=done.returncode == 0)

    def fleetkeel(self):
        self._reset()
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.home / "work")
            patch.setattr(socket, "getaddrinfo", _without_dns)
            try:
                with mock.patch.dict(os.environ, self.environment, clear=True):
                    Api.from_kubeconfig(None).call("GET", "/version")
            except Refusal:
                return self._outcome(has_succeeded=False)
        return self._outcome(has_succeeded=True)

    def _reset(self):
        replies = iter([(status, {}, headers) for status, headers in self.throttling])
        self.proxy.asked.clear()
        for server in (self.server, self.plain):
            server.requests.clear()
            server.answer = lambda _: next(replies, (200, VERSION))

    def _outcome(self, has_succeeded):
        seen = [self._seen(each) for each in (*self.server.requests, *self.plain.requests)]
        if has_succeeded:
            return seen
        return f"failed after {len(seen)} requests" if seen else REFUSED

    def _seen(self, request):
        impersonation = {}
        for name, value in request.headers.items():
            if name.lower().startswith("impersonate-"):
                impersonation.setdefault(name.lower(), []).append(value.encode("latin-1").decode())
        target = urlsplit(request.path)
        return Seen(
            request.authorization,
            request.client,
            impersonation,
            target.path,
            request.headers["Accept-Encoding"] == "gzip",
            self.proxy.asked[0][0] if self.proxy.asked else target.hostname,
        )


def _without_dns(host, port, *arguments, resolve=socket.getaddrinfo):
    return resolve(host, port, *arguments, flags=socket.AI_NUMERICHOST)


@pytest.fixture
def bench(tmp_path):
    with ExitStack() as stack:
        yield Bench(tmp_path, stack)


USERS = {
    "token": ({"token": "abc"}, Seen()),
    "impersonation": ({"token": "abc", **IMPERSONATION}, Seen(impersonation=IMPERSONATED)),
    "impersonation with a certificate": (
        CERTIFICATE | IMPERSONATION,
        Seen(None, "me", IMPERSONATED),
    ),
    "impersonation with a plugin": (
        plugin() | IMPERSONATION,
        Seen("Bearer kube/work", None, IMPERSONATED),
    ),
    "empty impersonation": ({"token": "abc", "as": "", "as-user-extra": {}}, Seen()),
    "token file before token": ({"token": "abc", "tokenFile": "token"}, Seen("Bearer filed")),
    "token if its file is missing": ({"token": "abc", "tokenFile": "absent"}, Seen()),
    "token if its file is empty": ({"token": "abc", "tokenFile": "empty"}, Seen()),
    "token and certificate": ({"token": "abc", **CERTIFICATE}, Seen(client="me")),
    "password": ({"username": "me", "password": "pä"}, Seen(basic("me:pä"))),
    "oidc": ({"auth-provider": OIDC}, Seen(f"Bearer {ID_TOKEN}")),
    "token before oidc": ({"token": "abc", "auth-provider": OIDC}, Seen()),
    "token before plugin": ({"token": "abc", **plugin()}, Seen()),
    "password before plugin": ({"username": "me", **plugin()}, Seen(basic("me:"))),
    "certificate before plugin": (CERTIFICATE | plugin(), Seen(None, "me")),
    "plugin beside the file": (plugin(args=["a", ""]), Seen("Bearer kube/work/a/")),
    "plugin in another folder": (plugin("../bin/plugin"), Seen("Bearer bin/work")),
    "plugin on our PATH, not its own": (
        plugin("plugin", env=[{"name": "PATH", "value": "."}]),
        Seen("Bearer bin/work"),
    ),
    "unknown key": ({"token": "abc", "comment": 1}, Seen()),
}


@pytest.mark.parametrize(("user", "expected"), USERS.values(), ids=USERS)
def test_a_user_signs_in_the_same_way(bench, user, expected):
    bench.write(user)
    assert bench.both() == [expected]


BAD_USERS = {
    "groups without a user": {"token": "abc", "as-groups": ["a"]},
    "uid without a user": {"token": "abc", "as-uid": "7"},
    "extra without a user": {"token": "abc", "as-user-extra": {"a": ["b"]}},
    "groups that are not a list": {"token": "abc", "as": "zoe", "as-groups": "a"},
    "extra that is not a list": {"token": "abc", "as": "zoe", "as-user-extra": {"a": "b"}},
    "user that is not text": {"token": "abc", "as": False},
    "user with a line break": {"token": "abc", "as": "zoe\nx"},
    "token that is a number": {"token": 123},
    "missing token file": {"tokenFile": "absent"},
    "empty token file": {"tokenFile": "empty"},
    "token and password": {"token": "abc", "username": "me", "password": "pw"},
    "token file and password": {"tokenFile": "token", "username": "me"},
    "certificate without a key": {"client-certificate": "me.crt"},
    "certificate twice": CERTIFICATE | {"client-certificate-data": encoded("x")},
    "key twice": CERTIFICATE | {"client-key-data": encoded("x")},
    "plugin and oidc": plugin() | {"auth-provider": OIDC},
    "plugin without settings": {"exec": {}},
    "plugin that needs a terminal": plugin(interactiveMode="Always"),
    "removed provider": {"token": "abc", "auth-provider": {"name": "gcp"}},
}


@pytest.mark.parametrize("user", BAD_USERS.values(), ids=BAD_USERS)
def test_both_refuse_a_user(bench, user):
    bench.write(user)
    assert bench.both() == REFUSED


NO_AUTHORITY = {"certificate-authority": None}
CLUSTERS = {
    "unknown authority": (NO_AUTHORITY, REFUSED),
    "not verified": (NO_AUTHORITY | {"insecure-skip-tls-verify": True}, [Seen()]),
    "not verified, in quotes": ({"insecure-skip-tls-verify": "true"}, REFUSED),
    "not verified, with an authority": ({"insecure-skip-tls-verify": True}, REFUSED),
    "authority twice": ({"certificate-authority-data": encoded("x")}, REFUSED),
    "missing authority": ({"certificate-authority": "absent"}, REFUSED),
    "empty authority": ({"certificate-authority": "empty"}, REFUSED),
    "path through a missing folder": ({"certificate-authority": "absent/../ca.crt"}, [Seen()]),
    "right name": ({"tls-server-name": "api.internal"}, [Seen()]),
    "wrong name": ({"tls-server-name": "other"}, REFUSED),
    "no compression": ({"disable-compression": True}, [Seen(is_compressed=False)]),
    "unknown kind of proxy": ({"proxy-url": "ftp://127.0.0.1:9"}, REFUSED),
}


@pytest.mark.parametrize(("cluster", "expected"), CLUSTERS.values(), ids=CLUSTERS)
def test_a_cluster_is_trusted_on_the_same_terms(bench, cluster, expected):
    bench.write(cluster=cluster)
    assert bench.both() == expected


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://{}/", Seen()),
        ("https://{}/clusters/a?b=c#d", Seen(path="/clusters/a/version")),
        ("https://me:p%40ss@{}", Seen(basic("me:p@ss"))),
    ],
)
def test_a_servers_url_is_read_the_same_way(bench, url, expected):
    bench.write(cluster={"server": url.format(f"127.0.0.1:{bench.server.server_port}")})
    assert bench.both() == [expected]


@pytest.mark.parametrize("scheme", ["http://", ""])
@pytest.mark.parametrize("user", [{"token": "abc"}, {"username": "me"}, plugin("./absent")])
def test_a_server_without_tls_gets_impersonation_but_no_credential(bench, scheme, user):
    server = f"{scheme}127.0.0.1:{bench.plain.server_port}"
    bench.write(user | IMPERSONATION, NO_AUTHORITY | {"server": server})
    assert bench.both() == [Seen(None, None, IMPERSONATED)]


def test_groups_stay_apart_through_the_proxy_of_a_server_without_tls(bench):
    bench.write(IMPERSONATION, {"server": "http://0.0.0.0:9"})
    bench.environment["HTTP_PROXY"] = bench.plain.url
    assert bench.both() == [Seen(None, None, IMPERSONATED, proxied_to="0.0.0.0")]


def test_a_plugin_is_told_the_same_about_the_cluster(bench):
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"a": [1, True]}}
    cluster = {
        "extensions": [extension],
        "tls-server-name": "api.internal",
        "disable-compression": True,
    }
    bench.write(plugin(provideClusterInfo=True), cluster)
    (seen,) = bench.both()
    told = json.loads(base64.b64decode(seen.authorization.removeprefix("Bearer ")))
    assert told["cluster"]["config"] == {"a": [1, True]}


# A connection to 0.0.0.0 reaches our server on loopback, yet Go does not count it as loopback. So
# it can go either way with no DNS. A name is used only where the proxy is the one to resolve it.
@pytest.mark.parametrize(
    ("host", "variables", "is_proxied"),
    [
        ("127.0.0.1", {"HTTPS_PROXY": "{proxy}"}, False),
        ("0.0.0.0", {"HTTPS_PROXY": "{proxy}"}, True),
        ("0.0.0.0", {"https_proxy": "http://{proxy}", "HTTPS_PROXY": ""}, True),
        ("0.0.0.0", {"HTTPS_PROXY": "{proxy}", "https_proxy": "127.0.0.1:9"}, True),
        ("0.0.0.0", {"HTTP_PROXY": "{proxy}", "ALL_PROXY": "{proxy}"}, False),
        ("0.0.0.0", {"HTTPS_PROXY": "{proxy}", "NO_PROXY": "a.test, *"}, False),
        ("0.0.0.0", {"HTTPS_PROXY": "{proxy}", "no_proxy": "0.0.0.0/8"}, False),
        ("0.0.0.0", {"HTTPS_PROXY": "{proxy}", "NO_PROXY": "a.test", "no_proxy": "*"}, True),
        ("0.0.0.0", {"HTTPS_PROXY": "{proxy}", "NO_PROXY": "0.0.0.0:{port}"}, False),
        ("0.0.0.0", {"HTTPS_PROXY": "{proxy}", "NO_PROXY": "0.0.0.0:9,*.0.0"}, True),
        ("a.test", {"HTTPS_PROXY": "{proxy}", "NO_PROXY": "*.a.test,.a.test,a.test:9,est"}, True),
    ],
)
def test_the_environment_names_the_same_proxy(bench, host, variables, is_proxied):
    port = bench.server.server_port
    bench.write(cluster={"server": f"https://{host}:{port}", "tls-server-name": "api.internal"})
    for name, value in variables.items():
        bench.environment[name] = value.format(proxy=bench.proxy.address, port=port)
    assert bench.both() == [Seen(proxied_to=host if is_proxied else None)]


def test_the_kubeconfigs_own_proxy_has_no_exemptions(bench):
    bench.write(cluster={"proxy-url": f"http://{bench.proxy.address}"})
    bench.environment["NO_PROXY"] = "*"
    assert bench.both() == [Seen(proxied_to="127.0.0.1")]


SPELLINGS = {
    "JSON with tabs": lambda config: json.dumps(config, indent="\t"),
    "JSON with tabs and CRLF": lambda config: json.dumps(config, indent="\t").replace("\n", "\r\n"),
    "JSON on one line": lambda config: json.dumps(config, separators=(",", ":")),
    "tabs around values": lambda config: yaml.dump(config).replace(": abc", ":\tabc\t# mine"),
    "byte-order mark": lambda config: "\ufeff" + yaml.dump(config).replace("\n", "\r\n"),
    "second document": lambda config: f"---\n{yaml.dump(config)}---\ncurrent-context: other\n",
    "name like a date": lambda config: yaml.dump(config).replace("prod", "2026-01-31"),
    "repeated key": lambda config: yaml.dump(config).replace("token:", "token: x\n    token:"),
    "merge key": lambda config: yaml.dump(config).replace("token: abc", "<<: {token: abc}"),
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_a_file_is_read_however_it_is_spelled(bench, spell):
    bench.file.write_bytes(spell(bench.config()).encode())
    assert bench.both() == [Seen()]


def test_a_file_that_powershell_saved_as_utf_16_is_read(bench):
    bench.file.write_text(yaml.dump(bench.config()), "utf-16")
    assert bench.both() == [Seen()]


@pytest.mark.parametrize("kind", ["users", "clusters", "contexts"])
def test_both_refuse_a_name_that_one_file_defines_twice(bench, kind):
    config = bench.config()
    config[kind] *= 2
    bench.file.write_text(json.dumps(config))
    assert bench.both() == REFUSED


def test_the_first_file_to_define_a_user_gives_all_of_it(bench):
    bench.write({"token": "second", "as": "zoe"})
    first = bench.home / "first"
    first.write_text(json.dumps({"users": [{"name": "me", "user": {"tokenFile": "kube/token"}}]}))
    paths = [bench.home / "absent", first, bench.file]
    bench.environment["KUBECONFIG"] = os.pathsep.join(map(str, paths))
    assert bench.both() == [Seen("Bearer filed")]


def test_paths_start_at_a_linked_file_and_not_at_its_target(bench):
    bench.write({"tokenFile": "token"})
    bench.file.symlink_to(bench.file.rename(bench.home / "elsewhere"))
    assert bench.both() == [Seen("Bearer filed")]


AT_ONCE = {"Retry-After": "0"}


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        ([(429, AT_ONCE)], [Seen()] * 2),
        ([(503, AT_ONCE), (429, AT_ONCE)], [Seen()] * 3),
        ([(429, AT_ONCE)] * 11, "failed after 11 requests"),
        ([(429, {})], "failed after 1 requests"),
        ([(403, AT_ONCE)], "failed after 1 requests"),
    ],
)
def test_a_busy_server_is_asked_as_often(bench, replies, expected):
    bench.write()
    bench.throttling = replies
    assert bench.both() == expected


def test_we_refuse_a_blank_name_to_impersonate_where_kubectl_keeps_the_callers_rights(bench):
    bench.write({"token": "abc", "as": " "})
    assert bench.kubectl() == [Seen(impersonation={"impersonate-user": [""]})]
    assert bench.fleetkeel() == REFUSED


def test_we_refuse_a_key_without_a_certificate_where_kubectl_drops_it(bench):
    bench.write({"token": "abc", "client-key": "me.key"})
    assert (bench.kubectl(), bench.fleetkeel()) == ([Seen()], REFUSED)


def test_we_use_the_authority_of_a_server_with_no_scheme_where_kubectl_drops_it(bench):
    bench.write(cluster={"server": bench.server.url.removeprefix("https://")})
    assert (bench.kubectl(), bench.fleetkeel()) == (REFUSED, [Seen()])
