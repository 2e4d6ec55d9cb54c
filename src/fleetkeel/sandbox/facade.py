"""The sandbox as tests and the CLI use it."""

import math
import traceback
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Self

from botocore.exceptions import ClientError

from fleetkeel.sandbox.fixtures import Fixtures
from fleetkeel.sandbox.gateway import Callback, Gateway
from fleetkeel.sandbox.protocol import in_process
from fleetkeel.sandbox.protocol.calls import USER, Call, Json, Rule
from fleetkeel.sandbox.protocol.errors import AwsError
from fleetkeel.sandbox.protocol.messages import ACCESS_KEY, DEFAULT_REGION, Reply, Request
from fleetkeel.sandbox.protocol.server import Server
from fleetkeel.sandbox.world.clocks import Clock, FastClock, SteppedClock
from fleetkeel.sandbox.world.events import InstanceEvent, TargetEvent
from fleetkeel.sandbox.world.moto_services import DEFAULT_ACCOUNT
from fleetkeel.sandbox.world.scripts import Scripts
from fleetkeel.sandbox.world.state import Timing, World
from fleetkeel.sandbox.world.timeline import Timer

TEST = "test"


class Sandbox(Fixtures):
    """A local AWS. It works in-process at once, and inside `with` also serves HTTP on loopback.

    The other durations default to a third of the shortest boot, so with no boot time everything
    is immediate, except that an EKS update takes at least a second. A group reacts to a new
    size after `reaction_seconds`.
    """

    def __init__(
        self,
        clock: Clock | None = None,
        boot_seconds: float | tuple[float, float] = 0.0,
        seed: int = 0,
        port: int = 0,
        *,
        shutdown_seconds: float | None = None,
        health_check_seconds: float | None = None,
        drain_seconds: float | None = None,
        delete_seconds: float | None = None,
        update_seconds: float | None = None,
        reaction_seconds: float = 0,
        group_quota: int = 500,
        switches: Iterable[str] = (),
    ) -> None:
        low, high = (boot_seconds,) * 2 if isinstance(boot_seconds, int | float) else boot_seconds
        if not 0 <= low <= high < math.inf:
            raise ValueError(f"{boot_seconds} is not a number of seconds or a (low, high) range.")
        given = (shutdown_seconds, health_check_seconds, drain_seconds, delete_seconds)
        shutdown, health, drain, delete = (low / 3 if each is None else each for each in given)
        update = max(low / 3, 1) if update_seconds is None else update_seconds
        self.timing = Timing((low, high), shutdown, health, drain, delete, update, reaction_seconds)
        self.clock = clock or FastClock(1)
        self._world = World(self.clock, self.timing, seed, group_quota)
        super().__init__(self._world, Gateway(self._world))
        self._scripts = Scripts(self._timeline, self.report)
        self._clients: dict[tuple[str, ...], Any] = {}
        self._port = port
        self._server: Server | None = None
        self.faults = self._world.faults
        self.switches = self._world.switches
        for name in switches:
            self.switches.turn(name)
        self.calls = self._gateway.calls
        self.failures: list[Exception] = []
        """Raised in the sandbox's own threads. Leaving the `with` block raises the first."""
        self.control: Callable[[Request], Reply | None] = lambda request: None
        """Is offered each HTTP request first."""
        if isinstance(self.clock, SteppedClock):
            self.clock.lead(self._timeline)

    def __enter__(self) -> Self:
        self._server = Server(
            self._port, lambda each: self.control(each) or self._gateway.handle(each), self.report
        )
        self._gateway.eks.clusters.issuer.open()
        if not isinstance(self.clock, SteppedClock):
            self._scripts.start()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._scripts.stop()
        self._gateway.eks.clusters.issuer.close()
        if self._server:
            self._server.stop()
        if self.failures and kind is None:
            raise self.failures[0]

    @property
    def url(self) -> str:
        """Outside `with`, a closed port, which a connected session never calls."""
        return self._server.url if self._server else in_process.NO_SERVER

    def environment(self) -> dict[str, str]:
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_REGION": DEFAULT_REGION,
            "AWS_DEFAULT_REGION": DEFAULT_REGION,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": in_process.SECRET_KEY,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def client(
        self, service: str, region: str = DEFAULT_REGION, account: str = DEFAULT_ACCOUNT
    ) -> Any:
        """A boto3 client for setting up and observing. Faults and callbacks ignore its calls."""
        key = (service, region, account)
        if key not in self._clients:
            handle = partial(self._gateway.handle, caller=TEST, account=account)
            self._clients[key] = in_process.client(service, region, handle)
        return self._clients[key]

    def connect(self, session: Any) -> None:
        """Serves in-process the clients that a boto3 or botocore session makes from now on."""
        events = getattr(session, "events", None) or session.get_component("event_emitter")
        in_process.route(events, self._gateway.handle)

    def call(
        self,
        action: str,
        /,
        caller: str = TEST,
        region: str = DEFAULT_REGION,
        service: str = "autoscaling",
        **params: Any,
    ) -> Json:
        """A call about groups, targets or alarms, like `client`'s without the cost of botocore."""
        now = self._timeline.now
        call = Call(now, service, action, _copy(params), caller, None, region, DEFAULT_ACCOUNT)
        try:
            result: Json = self._gateway.perform(call, lambda: _copy(self._gateway.result(call)))
        except AwsError as error:
            detail: Any = {"Error": {"Code": error.code, "Message": error.message}}
            raise ClientError(detail, action) from None
        return result

    def group(self, name: str, region: str = DEFAULT_REGION) -> Json | None:
        """The group as described now, if it exists."""
        found = self.call("DescribeAutoScalingGroups", region=region, AutoScalingGroupNames=[name])
        return next(iter(found["AutoScalingGroups"]), None)

    def writes(self, service: str | None = None) -> list[Call]:
        """Those of the code under test, refused ones included."""
        return [call for call in self._user_calls(service) if call.is_write]

    def reads(self, service: str | None = None) -> list[Call]:
        return [call for call in self._user_calls(service) if not call.is_write]

    def before(self, action: str, callback: Callback, times: int | None = 1) -> Rule[Callback]:
        """Runs `callback(call)` before a matching call by the code under test."""
        self._gateway.before.append(rule := Rule(callback, times, action))
        return rule

    def after(self, action: str, callback: Callback, times: int | None = 1) -> Rule[Callback]:
        """Runs `callback(call)` once such a call has been answered, before the reply is sent."""
        self._gateway.after.append(rule := Rule(callback, times, action))
        return rule

    def at(self, seconds_from_now: float, callback: Callable[[], object]) -> Timer:
        return self._scripts.at(seconds_from_now, callback)

    def every(self, seconds: float, callback: Callable[[], object]) -> Timer:
        return self._scripts.every(seconds, callback)

    def on_instance(
        self, callback: Callable[[InstanceEvent], object], replay: bool = False
    ) -> None:
        """Runs `callback(event)` for each change of state, in order, while calls wait.

        With `replay`, it is first given the changes so far.
        """
        self._world.instance_events.observe(callback, replay)

    def on_target(self, callback: Callable[[TargetEvent], object], replay: bool = False) -> None:
        """Like `on_instance`, for each change of a target's health."""
        self._world.target_events.observe(callback, replay)

    def run_instance(self, zone: str) -> str:
        """One of no group, as Karpenter launches. Its events have an empty group's name."""
        instance_id = f"i-{self._world.random.getrandbits(68):017x}"
        self._announce(instance_id, zone, None, "Pending")
        boot = self._world.random.uniform(*self.timing.boot)
        self.at(boot, lambda: self._announce(instance_id, zone, "Pending", "InService"))
        return instance_id

    def terminate_instance(self, instance_id: str, zone: str) -> None:
        """One that `run_instance` has brought into service."""
        self._announce(instance_id, zone, "InService", "Terminated")

    def _announce(self, instance_id: str, zone: str, old: str | None, new: str) -> None:
        event = InstanceEvent(self.now(), "", instance_id, zone, 1, old, new, ())
        self._world.instance_events.announce(event)

    def on_drain(self, callback: Callable[[str], bool]) -> None:
        """EKS repeats `callback(instance_id)` to drain a managed node, until that is true."""
        self._world.drain_node = callback

    @property
    def instance_events(self) -> list[InstanceEvent]:
        self._timeline.catch_up()
        return self._world.instance_events.history

    @property
    def target_events(self) -> list[TargetEvent]:
        self._timeline.catch_up()
        return self._world.target_events.history

    def target_health(self, target_group: str) -> dict[str, str]:
        """Each target's state, by ID. A classic load balancer's name works too."""
        with self._timeline.present():
            targets = self._gateway.autoscaling.targets(target_group)
            return {each: targets.state(each) for each in targets.members}

    def healthy_targets(self, target_group: str) -> frozenset[str]:
        with self._timeline.present():
            return frozenset(self._gateway.autoscaling.targets(target_group).healthy)

    def now(self) -> float:
        with self._timeline.present():
            return self._timeline.now

    def _user_calls(self, service: str | None) -> list[Call]:
        return [c for c in self.calls if c.caller == USER and service in (None, c.service)]

    def report(self, error: Exception) -> None:
        """Prints an error that a background thread has caught, and adds it to `failures`."""
        self.failures.append(error)
        traceback.print_exception(error)


def _copy(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: item if type(item) is str else _copy(item)
            for key, item in value.items()
            if item is not None
        }
    return [_copy(item) for item in value] if isinstance(value, list) else value
