"""Calls a Kubernetes API server. Replies stay JSON, since typed models are slow to build."""

import base64
import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from typing import Any
from urllib.parse import urlencode

import urllib3

from fleetkeel import __version__, logs
from fleetkeel.core.model.cluster import Json, NoSuchCluster, Unreachable
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.kube import impersonation, kubeconfig, service_account, throttling, users
from fleetkeel.kube.calls import CaughtUp, Reply, pages
from fleetkeel.kube.clocks import Clocks
from fleetkeel.kube.credentials import Credential, Credentials, bearer, unusable
from fleetkeel.kube.pump import Pump, Step
from fleetkeel.kube.transport import Server, Transport

# Only the end of a watch tells a quiet cluster from a dead connection, so watches are short.
WATCH_SECONDS = 4
_SILENCE_SECONDS = 2 * WATCH_SECONDS
_BACKLOG_EVENTS = 500
_CHUNK_BYTES = 1 << 16
_MANAGED_FIELDS = b'"managedFields":['
# EKS accepts a token for 15 minutes, but the AWS credentials that signed it may expire sooner.
TOKEN_REUSE_SECONDS = 70


class Api:
    """Safe to share between threads."""

    concurrency = 16
    """The most calls to make side by side."""

    def __init__(
        self,
        name: str,
        server: Server,
        credentials: Credentials,
        now: Callable[[], float],
        sleep: Callable[[float], None],
        impersonating: Iterable[tuple[str, str]] = (),
    ) -> None:
        self.name = name
        self.clocks = Clocks(now)
        self.sleep = sleep
        self._server = server
        self._transport = Transport(server)
        self._credentials = credentials
        self._impersonating = tuple(impersonating)

    @classmethod
    def from_kubeconfig(
        cls,
        context: str | None,
        now: Callable[[], float] = time.time,
        sleep: Callable[[float], None] = time.sleep,
    ) -> "Api":
        """With no context, a pod that has no kubeconfig uses its service account."""
        as_pod = False
        try:
            as_pod = not context and service_account.is_in_pod() and kubeconfig.is_absent()
            cluster, user = service_account.load() if as_pod else kubeconfig.load(context)
            name = None if as_pod else context or kubeconfig.current_context()
            server = kubeconfig.server(cluster)
            credentials = Credentials(users.source(user, cluster, now), now)
            impersonating = impersonation.headers(user)
        except kubeconfig.BadKubeconfig as error:
            raise _no_service_account(error) if as_pod else _no_context(context, error) from None
        credentials.get()  # A plugin that asks for a login should ask before any work starts.
        return cls(name or server.url, server, credentials, now, sleep, impersonating)

    @classmethod
    def from_token(
        cls,
        name: str,
        url: str,
        authority: str,
        token: Callable[[], str],
        now: Callable[[], float] = time.time,
        sleep: Callable[[float], None] = time.sleep,
    ) -> "Api":
        """`authority` is a base64 PEM certificate. `token` is asked about once a minute."""

        def sign() -> Credential:
            return Credential(bearer(token()), expires=now() + TOKEN_REUSE_SECONDS)

        server = Server(url, base64.b64decode(authority).decode("ascii", "ignore") or None)
        return cls(name, server, Credentials(sign, now), now, sleep)

    def items(self, path: str, **query: str) -> Iterator[Json]:
        for page in pages(self.call, path, **query):
            yield from page["items"]

    def call(
        self, method: str, path: str, body: Json | None = None, accept: tuple[int, ...] = ()
    ) -> Reply:
        """Raises a Refusal unless the status is a success or is in `accept`.

        A caller that accepts 429 decides for itself when to try again. So an eviction is never
        sent later than the gate permitted it.
        """
        send = partial(self._request, method, path, body)
        response = send(0) if 429 in accept else self._patiently(send)
        reply = Reply(response.status, _object(response.data))
        if reply.status in accept or (reply.status < 300 and "kind" in reply.body):
            return reply
        raise self._refusal(reply)

    def watch(self, path: str, version: str) -> Iterator[Json | CaughtUp]:
        """The events after that version, as they come, for a few seconds."""
        query = {
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": WATCH_SECONDS,
        }
        count = 0
        target = f"{path}?{urlencode(query)}"
        asked, response = self._open_watch(target)
        try:
            if response.status != 200:
                raise self._refusal(Reply(response.status, _object(response.data)))
            for event in map(_object, _lines(response)):
                if "type" not in event or "object" not in event:
                    raise _unreachable(f"{self.name} sent a broken watch event. Try again.")
                count += 1
                yield event
                if event["type"] == "BOOKMARK":
                    yield CaughtUp(asked)
        except urllib3.exceptions.HTTPError as error:
            raise self._connection_failure(error) from error
        finally:
            response.close()
            response.release_conn()
        # A server ends a watch early when it shuts down, or when the reader has fallen behind.
        # It ends one on time even in the middle of a backlog, so a busy one needs its bookmark.
        if self.clocks.local() - asked > WATCH_SECONDS - 1 and count < _BACKLOG_EVENTS:
            yield CaughtUp(asked)

    def pump(self, steps: Iterable[Step]) -> Pump:
        return Pump(steps, self.clocks.local)

    def _open_watch(self, target: str) -> tuple[float, urllib3.BaseHTTPResponse]:
        """When the request that was answered was sent, and its response.

        We cannot tell how long an event was on its way, only that it was sent after we asked.
        """
        asked = self.clocks.local()

        def send(retries: int) -> urllib3.BaseHTTPResponse:
            nonlocal asked
            asked = self.clocks.local()
            return self._request("GET", target, None, retries, _SILENCE_SECONDS)

        response = self._patiently(send)
        return asked, response

    def _patiently(self, send: throttling.Send) -> urllib3.BaseHTTPResponse:
        return throttling.send_patiently(send, self.clocks.local, self.sleep)

    def _request(
        self,
        method: str,
        path: str,
        body: Json | None,
        retries: int,
        stream_seconds: float | None = None,
    ) -> urllib3.BaseHTTPResponse:
        credential = self._credentials.get()
        response = self._send(method, path, body, credential, stream_seconds, retries)
        if response.status == 401:
            # The server did nothing, so it is safe to send even a write again.
            renewed = self._credentials.get(rejected=credential)
            if not renewed.is_same_proof(credential):
                response.drain_conn()
                response = self._send(method, path, body, renewed, stream_seconds, retries + 1)
        if date := parsedate_tz(response.headers.get("Date")):
            self.clocks.note_date(mktime_tz(date))
        return response

    def _send(
        self,
        method: str,
        path: str,
        body: Json | None,
        credential: Credential,
        stream_seconds: float | None,
        retries: int,
    ) -> urllib3.BaseHTTPResponse:
        what = f"kubernetes:{method} {path.partition('&continue=')[0]}"
        data = None if body is None else json.dumps(body).encode()
        headers, start = self._headers(method, credential), time.monotonic()
        try:
            response = self._transport.send(
                method, path, headers, data, credential.certificate, stream_seconds
            )
        except urllib3.exceptions.HTTPError as error:
            logs.call(what, type(error).__name__, None, retries, time.monotonic() - start)
            raise self._connection_failure(error) from error
        audit_id = response.headers.get("Audit-Id")
        logs.call(what, response.status, audit_id, retries, time.monotonic() - start)
        return response

    def _headers(self, method: str, credential: Credential) -> urllib3.HTTPHeaderDict:
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = urllib3.HTTPHeaderDict(self._impersonating)
        headers["Accept"] = "application/json"
        headers["Content-Type"] = f"application/{kind}"
        headers["User-Agent"] = f"fleetkeel/{__version__}"
        if self._server.compression:
            headers["Accept-Encoding"] = "gzip"
        if credential.authorization:
            headers["Authorization"] = credential.authorization
        return headers

    def _refusal(self, reply: Reply) -> Refusal:
        said = f"{self.name} said: {reply.message}."
        if reply.status == 401 or "system:anonymous" in reply.message:
            remedy = (
                "Log in again, and check that the cluster knows this identity. On EKS, it needs an "
                "access entry."
            )
            if self._server.url.startswith("http:"):
                remedy = "Credentials are not sent to an http:// server. Use its https:// address."
            return unusable(said, remedy)
        if reply.status == 403:
            remedy = "Grant the role in docs/reference/access.md."
            if "cannot impersonate" in reply.message:
                remedy = 'Grant the verb "impersonate", or correct "as" in the kubeconfig.'
            return Refusal(Problem("Kubernetes access denied", f"{said} {remedy}"))
        # 410 is a list whose next page has expired.
        if reply.status >= 500 or reply.status in (410, 429):
            return _unreachable(f"{said} The API server may be overloaded. Try again.")
        remedy = "Check that this is the cluster's API server."
        return Refusal(Problem("Kubernetes refused the request", f"{said} {remedy}"))

    def _connection_failure(self, error: Exception) -> Unreachable:
        if reason := getattr(error.args and error.args[0], "verify_message", None):
            return _unreachable(
                f"The certificate of {self.name} cannot be verified: {reason.rstrip('.')}. Check "
                "the context's certificate authority and tls-server-name, and any proxy."
            )
        return _unreachable(
            f"{self.name} does not answer: {error}. Check the network and the context."
        )


def _unreachable(detail: str) -> Unreachable:
    return Unreachable(Problem("Cannot reach Kubernetes", detail))


def _no_context(context: str | None, error: kubeconfig.BadKubeconfig) -> Refusal:
    wanted = f'context "{context}"' if context else "the current context"
    reason = str(error).rstrip(". ")
    detail = (
        f"Cannot load {wanted} from {kubeconfig.search_path()}: {reason}"
        f"{'' if reason.endswith('?') else '.'} Check it with kubectl, set KUBECONFIG, "
        "or name another context or eks:CLUSTER."
    )
    return NoSuchCluster(Problem("No usable kubeconfig", detail))


def _no_service_account(error: kubeconfig.BadKubeconfig) -> Refusal:
    fault = f"There is no kubeconfig, and {service_account.folder()} is of no use: {error}."
    remedy = "Set automountServiceAccountToken to true in the pod, or set KUBECONFIG."
    return unusable(fault, remedy)


def _lines(response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
    rest = b""
    while chunk := response.read1(_CHUNK_BYTES, decode_content=True):
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines
    if rest:
        yield rest


def _object(data: bytes) -> Json:
    """Empty unless the data is a JSON object. A proxy may answer in HTML."""
    # Managed fields are nearly half of a list, and we have no use for them, so they are cut out
    # before parsing. If a cut ends at a bracket inside a string, the rest has an odd number of
    # quotes and does not parse. The uncut data is then parsed instead.
    first, *others = data.split(_MANAGED_FIELDS)
    lean = _MANAGED_FIELDS.join([first, *(each[each.find(b"]") :] for each in others)])
    for text in (lean, data):
        with suppress(ValueError, RecursionError):
            parsed: Any = json.loads(text)
            return parsed if isinstance(parsed, dict) else {}
    return {}
