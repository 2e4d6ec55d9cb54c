"""The one way in: logs each call, applies callbacks and faults, and picks who answers."""

import itertools
from collections.abc import Callable
from email.utils import formatdate
from typing import TypeVar

from fleetkeel.sandbox.autoscaling import ec2_instances
from fleetkeel.sandbox.autoscaling.service import AutoScaling
from fleetkeel.sandbox.balancers import actions
from fleetkeel.sandbox.cloudwatch.service import CloudWatch
from fleetkeel.sandbox.eks.service import Eks
from fleetkeel.sandbox.protocol import cbor, messages, query
from fleetkeel.sandbox.protocol.calls import USER, Call, Json, Rule, use_first
from fleetkeel.sandbox.protocol.errors import AwsError, ReplyLost, not_modelled
from fleetkeel.sandbox.protocol.messages import ACCESS_KEY, Reply, Request
from fleetkeel.sandbox.world import moto_services
from fleetkeel.sandbox.world.faults import throttled
from fleetkeel.sandbox.world.rate_limit import BALANCER_READS, LOW_AUTOSCALING, Quota, RateLimit
from fleetkeel.sandbox.world.state import World

Callback = Callable[[Call], object]
Result = TypeVar("Result")

_OURS = ("autoscaling", "cloudwatch")
_TYPED_FORMS = (*_OURS, "elb", "elbv2")
_SECRETS = ("WebIdentityToken", "SAMLAssertion", "TokenCode", "Password", "Plaintext")


class Gateway:
    def __init__(self, world: World) -> None:
        self.calls: list[Call] = []
        self.before: list[Rule[Callback]] = []
        self.after: list[Rule[Callback]] = []
        self.autoscaling = AutoScaling(world)
        self.eks = Eks(world, self.autoscaling)
        self.cloudwatch = CloudWatch(world)
        self._world = world
        self._rate_limits: dict[tuple[str, str, str], RateLimit] = {}
        """By service, account and region."""
        self._request_numbers = itertools.count(1)

    def handle(self, request: Request, caller: str = USER, account: str | None = None) -> Reply:
        """May raise ReplyLost, or whatever a callback raises."""
        request_id = f"00000000-0000-4000-8000-{next(self._request_numbers):012x}"
        try:
            call = self._read(request, caller, account)
            reply = self.perform(call, lambda: self._answer(request, call, request_id))
        except AwsError as error:
            if cbor.is_spoken(request):
                reply = cbor.error_reply(error)
            else:
                reply = messages.error_reply(request, error, request_id)
        reply.headers["Date"] = formatdate(self._world.timeline.now, usegmt=True)
        if not any(name.lower() == "x-amzn-requestid" for name in reply.headers):
            reply.headers["x-amzn-RequestId"] = request_id
        return reply

    def perform(self, call: Call, answer: Callable[[], Result]) -> Result:
        faults = self._world.faults
        self._tell(self.before, call)
        outcome: Result | AwsError
        with self._world.timeline.present():
            call.time = self._world.timeline.now
            self.calls.append(call)
            refusal = use_first(faults.errors, call) or self._over_rate(call)
            lost = not refusal and use_first(faults.lost_replies, call)
            try:
                outcome = refusal(call) if refusal else answer()
            except AwsError as error:
                outcome = error
            if isinstance(outcome, AwsError):
                call.error = outcome.code
        self._tell(self.after, call)
        if lost:
            raise ReplyLost
        if isinstance(outcome, AwsError):
            raise outcome
        return outcome

    def _over_rate(self, call: Call) -> Callable[[Call], AwsError] | None:
        if call.caller != USER or not (quota := self._quota(call)):
            return None
        key = (call.service, call.account, call.region)
        limit = self._rate_limits.setdefault(key, RateLimit(quota, call.time))
        return None if limit.admits(call.time) else throttled

    def _quota(self, call: Call) -> Quota | None:
        if call.service in ("elb", "elbv2") and not call.is_write:
            return BALANCER_READS
        if call.service == "autoscaling" and self._world.switches["low-rate-limit"]:
            return LOW_AUTOSCALING
        return None

    def _tell(self, rules: list[Rule[Callback]], call: Call) -> None:
        """Callbacks run outside the lock, so one may block while other calls are served."""
        for rule in [each for each in rules if each.active]:
            with self._world.timeline.present():
                callback = rule.use() if rule.matches(call) else None
            if callback:
                callback(call)

    def _read(self, request: Request, caller: str, account: str | None) -> Call:
        key, region, _ = request.scope
        if account is None:
            ours = key == ACCESS_KEY
            account = moto_services.DEFAULT_ACCOUNT if ours else self._world.moto.account_of(key)
        action, params = _action_and_params(request)
        params |= {name: "(hidden)" for name in _SECRETS if name in params}
        if request.service == "ssm" and "Value" in params:
            params["Value"] = "(hidden)"
        now = self._world.timeline.clock.now()
        return Call(now, request.service, action, params, caller, None, region, account)

    def result(self, call: Call) -> Json:
        """The answer to a call about groups, targets or alarms, before it is serialised."""
        if call.service == "autoscaling":
            return self.autoscaling.answer(call)
        if call.service == "cloudwatch":
            return self.cloudwatch.answer(call)
        if (call.service, call.action) not in actions.ACTIONS:
            raise not_modelled(f"{call.permission} without a client")
        query.validate(call.service, call.action, call.params)
        region = self.autoscaling.region(call.account, call.region)
        return actions.ACTIONS[call.service, call.action](region, call.params)

    def _answer(self, request: Request, call: Call, request_id: str) -> Reply:
        if call.service in _OURS or (call.service, call.action) in actions.ACTIONS:
            result = self.result(call)
            if cbor.is_spoken(request):
                return cbor.reply(result)
            if request.is_json:
                return messages.json_result(result)
            document = query.result_document(call.service, call.action, result, request_id)
            return messages.xml_reply(document)
        if (call.service, call.action) == ("ec2", "DescribeInstances"):
            region = self.autoscaling.region(call.account, call.region)
            if described := ec2_instances.describe(region, call.params):
                return messages.xml_reply(described)
        serve = self.eks.answer if call.service == "eks" else self._world.moto.serve
        reply = serve(request, call)
        call.error = messages.error_code(reply)
        if call.service == "elbv2" and call.is_write:
            actions.follow_listeners(self.autoscaling.region(call.account, call.region))
        return reply


def _action_and_params(request: Request) -> tuple[str, Json]:
    if request.service == "eks":
        action, in_path = moto_services.route(request)
        return action, request.json() | request.form | in_path
    if cbor.is_spoken(request):
        return cbor.action_and_params(request)
    if request.is_json:
        return request.headers.get("x-amz-target", "").rpartition(".")[2], request.json()
    form = {key: value for key, value in request.form.items() if key not in ("Action", "Version")}
    if "Action" not in request.form:
        raise AwsError(
            "MissingAction", "This is a Fleetkeel sandbox, and the request has no Action."
        )
    action = request.form["Action"]
    typed = request.service in _TYPED_FORMS
    return action, query.parse(request.service, action, form) if typed else form
