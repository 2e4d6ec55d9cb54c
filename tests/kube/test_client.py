import base64
import json
import os
import ssl
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs

import pytest
import yaml

from fleetkeel.core.model.cluster import Unreachable
from fleetkeel.core.problems import Refusal
from fleetkeel.engine.moves import leases
from fleetkeel.kube import exec_plugin, throttling
from fleetkeel.kube.calls import CaughtUp
from fleetkeel.kube.client import Api
from tests.kube.servers import ApiServer, Identity, PlainApiServer, Proxy, encoded

SECRET = "hunter2"
PLUGIN = """
import json, os, sys
with open("runs", "a") as runs:
    print(os.environ["KUBERNETES_EXEC_INFO"], file=runs)
count = len(open("runs").readlines())
statuses = json.loads(os.environ["STATUSES"])
print(json.dumps({"status": statuses[min(count, len(statuses)) - 1]}))
"""


@pytest.fixture
def server(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with ApiServer(tmp_path) as running:
        yield running


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    monkeypatch.chdir(tmp_path)  # PLUGIN records its runs in the working folder.
    return tmp_path / "config"


@pytest.fixture
def time():
    return [0.0]


@pytest.fixture
def connect(server, path, time):
    def sleep(seconds):
        time[0] += seconds

    def connect(user=None, cluster=None):
        path.write_text(yaml.safe_dump(kubeconfig(server, user, cluster)))
        return Api.from_kubeconfig(None, lambda: time[0], sleep)

    return connect


def kubeconfig(server, user=None, cluster=None):
    authority = encoded(server.authority.certificate)
    cluster = {"server": server.url, "certificate-authority-data": authority, **(cluster or {})}
    return {
        "current-context": "prod",
        "contexts": [{"name": "prod", "context": {"cluster": "prod", "user": "me"}}],
        "clusters": [{"name": "prod", "cluster": cluster}],
        "users": [{"name": "me", "user": user or {}}],
    }


def plugin(*statuses, code=PLUGIN, **more):
    settings = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": sys.executable,
        "args": ["-S", "-c", code],
        "env": [{"name": "STATUSES", "value": json.dumps(statuses)}],
    }
    return {"exec": settings | more}


def runs(path):
    return [json.loads(line) for line in path.with_name("runs").read_text().splitlines()]


def seen(server, api):
    api.call("GET", "/api")
    return server.requests[-1]


def refusal(action):
    """Its text, having checked that the secret is not even in its causes."""
    with pytest.raises(Refusal) as caught:
        action()
    assert SECRET not in "".join(traceback.format_exception(caught.value, limit=0))
    return str(caught.value)


@pytest.mark.parametrize(
    ("user", "header"),
    [
        ({}, None),
        ({"token": "abc"}, "Bearer abc"),
        ({"tokenFile": "token"}, "Bearer abc"),
        ({"username": "me", "password": "pw"}, f"Basic {encoded('me:pw')}"),
        (plugin({"token": "abc"}), "Bearer abc"),
    ],
)
def test_each_kind_of_user_signs_in(server, connect, path, user, header):
    path.with_name("token").write_bytes("\ufeffabc\r\n".encode())
    assert seen(server, connect(user)).authorization == header


def test_certificates_are_embedded_or_beside_the_file_or_from_a_plugin(server, connect, path):
    me = Identity("me", server.authority)
    for name, text in {"crt": me.certificate, "key": me.key}.items():
        path.with_name(name).write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    path.with_name("ca").write_text(server.authority.certificate)
    cluster = {"certificate-authority-data": None, "certificate-authority": "ca"}
    for user in (
        {"client-certificate-data": encoded(me.certificate), "client-key-data": encoded(me.key)},
        {"client-certificate": "crt", "client-key": str(path.with_name("key"))},
        plugin({"clientCertificateData": me.certificate, "clientKeyData": me.key}),
    ):
        assert seen(server, connect(user, cluster)).client == "me"


def test_a_renewed_client_certificate_gets_new_connections(server, connect, time):
    statuses = [
        {"clientCertificateData": each.certificate, "clientKeyData": each.key}
        for each in (Identity("first", server.authority), Identity("second", server.authority))
    ]
    statuses[0]["expirationTimestamp"] = "1970-01-01T00:15:00Z"
    api = connect(plugin(*statuses))
    assert seen(server, api).client == "first"
    time[0] = 900
    assert seen(server, api).client == "second"


def test_of_several_files_the_first_to_define_something_wins(server, tmp_path, monkeypatch):
    whole = kubeconfig(server, {"token": "second"}) | {"current-context": "other"}
    first = {"current-context": "prod", "users": [{"name": "me", "user": {"tokenFile": "token"}}]}
    (tmp_path / "a").mkdir()
    files = {"missing": None, "empty": "", "a/first": json.dumps(first), "b": json.dumps(whole)}
    for name, text in {**files, "a/token": "first"}.items():
        if text is not None:
            (tmp_path / name).write_text(text)
    monkeypatch.setenv("KUBECONFIG", ":".join(str(tmp_path / name) for name in files) + ":")
    assert seen(server, Api.from_kubeconfig(None)).authorization == "Bearer first"


def test_a_rotated_token_file_is_read_again_when_the_old_token_is_rejected(server, connect, path):
    path.with_name("token").write_text("old")
    api = connect({"tokenFile": "token"})
    server.answer = lambda r: (200 if r.authorization == "Bearer new" else 401, {"kind": "Status"})
    assert "No usable Kubernetes credentials" in refusal(lambda: api.call("GET", "/api"))
    assert len(server.requests) == 1
    path.with_name("token").write_text("new")
    assert api.call("POST", "/api", {"a": 1}).status == 200
    assert server.requests[-1].body == '{"a": 1}'


def test_a_token_file_is_read_every_minute_and_its_last_token_outlives_it(
    server, connect, path, time
):
    file = path.with_name("token")
    file.write_text("old")
    api = connect({"tokenFile": "token"})
    file.write_text("new")
    for time[0], token in ((30, "old"), (60, "new")):
        assert seen(server, api).authorization == f"Bearer {token}"
    file.unlink()
    time[0] = 120
    assert seen(server, api).authorization == "Bearer new"


def test_an_http_server_that_wants_credentials_is_named_as_the_cause(connect):
    with PlainApiServer() as plain:
        plain.answer = lambda _: (401, {"kind": "Status"})
        api = connect({"token": SECRET}, {"server": plain.url})
        assert "not sent to an http:// server" in refusal(lambda: api.call("GET", "/api"))


def busy(server, *refusals):
    """Refuses with each status and Retry-After in turn, and then succeeds."""
    answers = iter([(status, {}, {"Retry-After": seconds}) for status, seconds in refusals])
    server.answer = lambda _: next(answers, (200, {"kind": "Status"}))


@pytest.mark.parametrize("method", ["GET", "POST", "PATCH"])
def test_a_throttled_request_is_sent_again_after_the_time_that_the_server_asks(
    server, connect, time, method
):
    busy(server, (429, "2"), (503, "5"))
    assert connect().call(method, "/api", {"a": 1}).status == 200
    assert [request.body for request in server.requests] == ['{"a": 1}'] * 3
    assert time == [7]


def test_a_throttled_watch_is_opened_again(server, connect, time):
    event = {"type": "BOOKMARK", "object": {}}
    answers = iter([(429, {}, {"Retry-After": "3"}), (200, [json.dumps(event)])])
    server.answer = lambda _: next(answers)
    assert list(connect().watch("/api/v1/pods", "7")) == [event, CaughtUp(3)]


@pytest.mark.parametrize(
    ("seconds", "requests", "waited"),
    [("0", 11, 0), ("5", 4, 15), ("16", 1, 0), ("9" * 400, 1, 0), ("-1", 1, 0), ("soon", 1, 0)],
    ids=lambda value: str(value)[:4],
)
def test_throttling_that_does_not_end_stops_by_the_deadline(
    server, connect, time, seconds, requests, waited
):
    busy(server, *[(429, seconds)] * 20)
    with pytest.raises(Unreachable, match="overloaded"):
        connect().call("GET", "/api")
    assert (len(server.requests), time[0]) == (requests, waited)


def test_a_move_that_is_throttled_keeps_its_leases():
    assert leases.RENEW_SECONDS + throttling.MAX_WAIT_SECONDS < leases.LAPSE_SECONDS


def test_a_refused_eviction_is_left_for_the_gate_to_permit_again(server, connect, time):
    busy(server, (429, "1"))
    assert connect().call("POST", "/eviction", {}, accept=(429,)).status == 429
    assert (len(server.requests), time[0]) == (1, 0)


def test_sixteen_threads_share_one_run_of_the_plugin_and_keep_their_connections(
    server, connect, path, time
):
    api = connect(
        plugin({"token": "a", "expirationTimestamp": "1970-01-01T00:15:00Z"}, {"token": "b"})
    )
    time[0], together = 900, threading.Barrier(16, timeout=60)

    def answer(_):
        together.wait()
        return 200, {"kind": "Status"}

    server.answer = answer
    with ThreadPoolExecutor(16) as threads:
        list(threads.map(lambda _: api.call("GET", "/api"), range(64)))
    assert [request.authorization for request in server.requests] == ["Bearer b"] * 64
    assert len(runs(path)) == 2
    assert len({request.port for request in server.requests}) == 16


def test_an_eks_token_is_reused_for_a_minute(server, time):
    tokens, authority = iter("ab"), encoded(server.authority.certificate)
    api = Api.from_token("eks:prod", server.url, authority, lambda: next(tokens), lambda: time[0])
    for time[0], token in ((0, "a"), (59, "a"), (60, "b")):
        assert seen(server, api).authorization == f"Bearer {token}"


def test_an_eks_authority_that_is_not_text_is_refused():
    with pytest.raises(Refusal, match="not a PEM certificate"):
        Api.from_token("eks:prod", "https://127.0.0.1:9", "vUFC", lambda: "a").call("GET", "/api")


def test_a_plugin_that_asks_is_told_about_the_cluster(server, connect, path):
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x"}}
    connect(plugin({"token": "a"}, provideClusterInfo=True), {"extensions": [extension]})
    assert runs(path)[0]["spec"]["cluster"] == {
        "server": server.url,
        "certificate-authority-data": encoded(server.authority.certificate),
        "config": {"audience": "x"},
    }


@pytest.mark.parametrize(
    ("user", "reason"),
    [
        (plugin(code=f"raise SystemExit('{SECRET}')"), "exited with status 1"),
        (plugin(code=f"print('{SECRET}')"), "did not print a valid ExecCredential"),
        (plugin({"token": SECRET, "expirationTimestamp": SECRET}), "did not print a valid"),
        (plugin(command="./absent", installHint="Get it."), "No such file or directory. Get it."),
        ({"token": f"{SECRET}\nx"}, "holds a line break"),
        ({"token": [SECRET]}, 'token in user "me" is not a string'),
        (plugin(command="absent-plugin"), "is not on PATH. Install it"),
        (plugin({"token": SECRET}, interactiveMode="Always"), "needs a terminal"),
        ({"token": SECRET, "username": "me"}, "both a token and a username or password. Remove"),
        ({"token": SECRET, "as": f"{SECRET}\nx"}, "impersonates holds a line break"),
        ({"token": SECRET, "as-groups": ["a"]}, '"as" does not name a user'),
        ({"tokenFile": "absent"}, 'tokenFile in user "me" cannot be read'),
        ({"client-key-data": encoded(SECRET)}, "not a matching, unencrypted pair"),
        ({"auth-provider": {"name": "azure"}}, "kubectl has removed"),
        ({"auth-provider": {"name": "oidc", "config": {"id-token": SECRET}}}, "OIDC token"),
    ],
)
def test_bad_credentials_are_explained_and_never_quoted(connect, capfd, user, reason):
    assert reason in refusal(lambda: connect(user).call("GET", "/api"))
    assert SECRET not in capfd.readouterr().err


def test_a_plugin_that_hangs_is_ended(connect, monkeypatch):
    monkeypatch.setattr(exec_plugin, "TIMEOUT_SECONDS", 0.1)
    user = plugin(code=f"import time; time.sleep(60)  # {SECRET}")
    assert "did not finish" in refusal(lambda: connect(user))


def test_an_oidc_token_is_renewed_when_it_expires(server, connect, time):
    def jwt(expiry):
        claims = base64.urlsafe_b64encode(json.dumps({"exp": expiry}).encode()).decode()
        return f"a.{claims.rstrip('=')}.c"

    config = {
        "id-token": jwt(100),
        "refresh-token": "again",
        "client-id": "cli",
        "idp-issuer-url": server.url,
        "idp-certificate-authority-data": encoded(server.authority.certificate),
    }
    api = connect({"auth-provider": {"name": "oidc", "config": config}})
    reply = {"kind": "Status", "token_endpoint": f"{server.url}/token", "id_token": jwt(200)}
    server.answer = lambda _: (200, reply)
    for time[0], expiry in ((0, 100), (100, 200)):
        assert seen(server, api).authorization == f"Bearer {jwt(expiry)}"
    assert server.requests[-2].path == "/token"
    assert parse_qs(server.requests[-2].body)["refresh_token"] == ["again"]


def test_an_authority_without_key_identifiers_is_trusted(server, connect, monkeypatch):
    def strict_as_from_python_3_13(create=ssl.create_default_context, **options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict_as_from_python_3_13)
    assert connect().call("GET", "/api").status == 200


@pytest.mark.filterwarnings("error::urllib3.exceptions.InsecureRequestWarning")
def test_the_servers_certificate_is_verified_unless_the_kubeconfig_says_not_to(server, connect):
    stranger = {"certificate-authority-data": encoded(Identity("stranger").certificate)}
    for cluster in (stranger, {"certificate-authority-data": None}, {"tls-server-name": "other"}):
        with pytest.raises(Unreachable, match="cannot be verified"):
            connect({"token": SECRET}, cluster).call("GET", "/api")
    assert server.requests == []
    for cluster in (
        {"tls-server-name": "api.internal"},
        {"certificate-authority-data": None, "insecure-skip-tls-verify": True},
    ):
        assert connect(cluster=cluster).call("GET", "/api").status == 200


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_proxy_is_given_the_servers_name_and_its_own_login(server, connect, scheme):
    with Proxy(scheme, server) as proxy:
        cluster = {
            "server": f"https://localhost:{server.server_port}",
            "tls-server-name": "api.internal",
            "proxy-url": f"{scheme}://me:p%40ss@{proxy.address}",
        }
        assert connect(cluster=cluster).call("GET", "/api").status == 200
    assert proxy.asked == [("localhost", "me:p@ss")]


@pytest.mark.parametrize("key", ["server", "proxy-url"])
@pytest.mark.parametrize(
    "url", ["http://me:{}@127.0.0.1:9", "socks5://me:{}@127.0.0.1:9", "https://me:{}@127.0.0.1:x"]
)
def test_a_password_in_a_url_reaches_no_error(connect, key, url):
    text = refusal(lambda: connect(cluster={key: url.format(SECRET)}).call("GET", "/api"))
    assert "does not answer" in text or "is not an http" in text


def test_a_list_is_read_page_by_page(server, connect):
    pages = iter([([1, 2], {"continue": "next"}), ([3], {})])
    server.answer = lambda _: (
        200,
        dict(zip(("kind", "items", "metadata"), ("List", *next(pages)), strict=True)),
    )
    items = connect().items("/pods", fieldSelector="a=b")
    assert (next(items), len(server.requests)) == (1, 1)
    assert list(items) == [2, 3]
    assert server.requests[1].path == "/pods?limit=500&fieldSelector=a%3Db&continue=next"


def test_a_kubeconfig_of_brackets_is_refused(path):
    """Some versions of libyaml stop at a depth of their own before ours is reached."""
    path.write_text("[" * 100_000)
    with pytest.raises(Refusal, match=r"nested more than 50 deep|not valid YAML at line 1"):
        Api.from_kubeconfig("prod")


def _bomb(level):
    return "a0: &a0 {x: 1}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {level.format(f'*a{n}, ' * 9)}\n" for n in range(30)
    )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("[" * 60, "nested more than 50 deep"),
        ("".join(f"{' ' * n}a:\n" for n in range(2000)), "nested more than 50 deep"),
        (_bomb("[{}]"), "more than 50,000 values"),
        (_bomb("{{<<: [{}]}}"), "more than 50,000 values"),
        ("#" * (5 << 20), "larger than 4 MB"),
        (f"a: 1\ntoken: {SECRET}: {{", "not valid YAML at line 2"),
        (f"token: !!bool {SECRET}", "not valid YAML"),
        ("contexts: [{name: prd}]", 'no context "prod". Did you mean "prd"? Check'),
    ],
    ids=lambda value: value[:20],
)
def test_a_kubeconfig_that_is_broken_or_past_a_limit_is_refused(path, text, reason):
    path.write_text(text)
    assert reason in refusal(lambda: Api.from_kubeconfig("prod"))
