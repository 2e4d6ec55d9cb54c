"""Connects the product to a sandbox, with nothing left to the real clock or to chance.

Clients are the product's own, made once because each costs as much as a whole seed.
"""

import os
import random
from collections.abc import Callable
from contextlib import contextmanager
from email.utils import formatdate
from functools import cache, partial
from types import SimpleNamespace
from unittest.mock import patch

from botocore.awsrequest import AWSResponse
from botocore.endpoint import Endpoint
from botocore.exceptions import ConnectionClosedError
from botocore.retries.quota import RetryQuota

from devtools import modelled_cluster
from devtools.simulation.account import REGION, Account
from fleetkeel.aws.client.connection import Settings
from fleetkeel.aws.client.region import Region
from fleetkeel.aws.client.session import Session
from fleetkeel.core.clock import Interrupted
from fleetkeel.kube import parse
from fleetkeel.kube.client import Api
from fleetkeel.provider import configuration
from fleetkeel.provider.context import Context
from fleetkeel.provider.protocol import codec
from fleetkeel.sandbox.protocol import in_process
from fleetkeel.sandbox.protocol.errors import AwsError, ReplyLost
from fleetkeel.sandbox.protocol.messages import ACCESS_KEY

_SHORTENED = ("autoscaling", "elb", "elbv2")
_SUCCESS = AWSResponse(in_process.NO_SERVER, 200, {}, None)
_PROVIDER_BLOCK = codec.conform(configuration.PROVIDER, {"region": REGION})


class Crash(Exception):
    """Stands for any bug: an exception that the product does not expect."""


class ControlC(KeyboardInterrupt):
    """Told apart from the real key, which must still stop the simulation."""


class Killed(BaseException):
    """kill -9."""


class Process:
    """One run of the provider or the command: its clock, its caches and its fate."""

    default_region = REGION

    def __init__(self, account: Account, *, over_http: bool) -> None:
        self.aws = account
        self.over_http = over_http
        self.is_interrupted = False
        self.fate: type[BaseException] | None = None
        """Raised when the call in hand returns."""
        self.before_cluster_call: Callable[[str], None] = lambda action: None
        self.on_turn: Callable[[], None] = lambda: None
        """Is told whenever this process goes on after others may have run."""
        self._has_threads = self._heard_control_c = False
        self._region = Region(REGION, self, self)
        _clients().serve(self)

    def now(self) -> float:
        return self.aws.clock.now()

    def sleep(self, seconds: float) -> None:
        if self.is_interrupted:
            raise Interrupted
        self.aws.clock.sleep(seconds)
        self._take_turn()
        if self.is_interrupted:
            raise Interrupted

    def linger(self, seconds: float) -> None:
        """Spends time within a call. A thread may hold a lock there, so none of its own may run."""
        if self._has_threads:
            self.aws.clock.advance(seconds)
        else:
            self.aws.clock.sleep(seconds)
            self._take_turn()

    def together(self, jobs) -> None:
        def live(job: Callable[[], None]) -> None:
            self._take_turn()
            job()

        had_threads = self._has_threads
        self._has_threads |= len(jobs) > 1
        try:
            self.aws.clock.together([partial(live, job) for job in jobs])
        finally:
            self._has_threads = had_threads
            self._take_turn()
            if self.fate is Killed:
                raise Killed
            if self._heard_control_c and not had_threads:
                self._heard_control_c = False
                raise ControlC

    def _take_turn(self) -> None:
        _clients().process = self
        self.on_turn()

    def provider(self) -> Context:
        context = Context(_PROVIDER_BLOCK, self)
        context._session = self
        return context

    def region(self, name: str | None = None) -> Region:
        return self._region

    def client(self, service: str, region: str, *, retrying: bool = True):
        return _clients().get(service, retrying)

    def account(self, region: str) -> str:
        return self.client("sts", region).get_caller_identity()["Account"]

    def call(self, send):
        if self.fate is Killed:  # Clean-up code still runs in Python, but must reach nobody.
            raise Killed
        try:
            return send()
        finally:
            self._meet_fate()

    def _meet_fate(self) -> None:
        fate = self.fate
        self.fate = Killed if fate is Killed else None
        if fate is ControlC and self._has_threads:
            # Only the main thread hears it, and that ends the sleeps of the others.
            self.is_interrupted = self._heard_control_c = True
        elif fate:
            raise fate


class _Connection(modelled_cluster.Api):
    """Troubles strike a call to the cluster as they do one to AWS."""

    def __init__(self, process: Process) -> None:
        super().__init__(process.aws.cluster)
        self._process, self.sleep = process, process.linger

    def call(self, method, *arguments, **named):
        self._process.before_cluster_call(f"Kubernetes {method}")
        return self._process.call(partial(super().call, method, *arguments, **named))


@contextmanager
def seeded(seed: int):
    """botocore's back-off and jitter, and the product's tokens, follow the seed."""
    tokens, state = random.Random(f"tokens {seed}"), random.getstate()
    random.seed(seed)
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("AWS_", "FLEETKEEL_"))}
    try:
        with (
            patch.dict(os.environ, kept | {"AWS_EC2_METADATA_DISABLED": "true"}, clear=True),
            patch("botocore.endpoint.time", SimpleNamespace(sleep=_linger)),
            patch("secrets.token_hex", lambda size: tokens.randbytes(size).hex()),
            patch("socket.gethostname", lambda: "runner"),
            patch.multiple(parse, pod=_once_for_each(parse.pod), node=_once_for_each(parse.node)),
            patch.object(Api, "from_kubeconfig", lambda *_, **__: _Connection(_clients().process)),
        ):
            yield
    finally:
        random.setstate(state)


def _linger(seconds: float) -> None:
    _clients().process.linger(seconds)


def _once_for_each(read: Callable[[dict], object]) -> Callable[[dict], object]:
    """The modelled cluster replaces a document that changes, so the same one reads the same."""
    known: dict[int, tuple[dict, object]] = {}

    def remembered(document: dict) -> object:
        if id(document) not in known:
            known[id(document)] = document, read(document)  # Kept, so that its id is not reused.
        return known[id(document)][1]

    return remembered


class _Clients:
    def __init__(self) -> None:
        reach = Settings(
            REGION,
            access_key=ACCESS_KEY,
            secret_key=in_process.SECRET_KEY,
            endpoints=dict.fromkeys((*_SHORTENED, "sts", "ec2"), in_process.NO_SERVER),
            variables={"config_file": os.devnull, "credentials_file": os.devnull},
        )
        self._session = Session(reach, clock=None)
        events = self._session.botocore.get_component("event_emitter")
        in_process.route(events, lambda r: self.process.aws.gateway.handle(r))
        self._quotas: list[RetryQuota] = []
        self._made = {}

    def serve(self, process: Process) -> None:
        self.process = process
        for quota in self._quotas:
            quota.release(RetryQuota.INITIAL_CAPACITY)

    def get(self, service: str, retrying: bool):
        if (service, retrying) not in self._made:
            self._quotas.append(quota := RetryQuota())
            with patch("botocore.retries.quota.RetryQuota", lambda: quota):
                client = self._session.client(service, REGION, retrying=retrying)
            short = _Shortcut(client, quota, retrying).call if service in _SHORTENED else None
            client._make_api_call = partial(self._call, service, client._make_api_call, short)
            client.get_paginator = cache(client.get_paginator)
            self._made[service, retrying] = client
        return self._made[service, retrying]

    def _call(self, service: str, whole, short, action: str, params: dict):
        process = self.process
        is_short = short and not process.over_http and process.aws.can_answer(service, action)
        send = partial(short, process.aws) if is_short else whole
        return process.call(partial(send, action, params))


_clients = cache(_Clients)


class _Shortcut(Endpoint):
    """botocore's retry loop without the signing and the XML, which are most of a call's cost."""

    def __init__(self, client, quota: RetryQuota, retrying: bool) -> None:
        super().__init__(in_process.NO_SERVER, "", client.meta.events, http_session=object())
        self._client, self._service = client, client.meta.service_model
        self._quota, self._is_retrying = quota, retrying

    def call(self, account: Account, action: str, params: dict) -> dict:
        model, context = self._service.operation_model(action), {}
        answer = partial(account.answer, self._service.service_name, action, params)
        request = SimpleNamespace(answer=answer, clock=account.clock, reset_stream=lambda: None)
        http, parsed = self._send_request({"context": context, "request": request}, model)
        if http is _SUCCESS and self._quota.available_capacity == RetryQuota.INITIAL_CAPACITY:
            return parsed  # The handlers only refill the quota and annotate errors.
        event = f"after-call.{self._service.service_id.hyphenize()}.{action}"
        self._event_emitter.emit(
            event, http_response=http, parsed=parsed, model=model, context=context
        )
        if http.status_code >= 300:
            raise self._client.exceptions.from_code(parsed["Error"]["Code"])(parsed, action)
        return parsed

    def create_request(self, params, operation_model=None):
        return params["request"]

    def _update_retries_context(self, context, attempt, success_response=None):
        """It only feeds the request's headers."""

    def _needs_retry(self, attempts, model, request_dict, response=None, caught_exception=None):
        if response and response[0] is _SUCCESS:
            if self._is_retrying:
                random.random()  # Over HTTP, the product's handler draws its jitter all the same.
            return False
        return super()._needs_retry(attempts, model, request_dict, response, caught_exception)

    def _get_response(self, request, operation_model, context):
        try:
            status, parsed = 200, request.answer()
        except ReplyLost:
            return None, ConnectionClosedError(endpoint_url=self.host)
        except AwsError as error:
            status, parsed = error.status, {"Error": {"Code": error.code, "Message": error.message}}
        headers = {"date": _date(int(request.clock.now()))}
        parsed["ResponseMetadata"] = {"HTTPStatusCode": status, "HTTPHeaders": headers}
        http = _SUCCESS if status == 200 else AWSResponse(self.host, status, {}, None)
        return (http, parsed), None


@cache
def _date(seconds: int) -> str:
    return formatdate(seconds, usegmt=True)
